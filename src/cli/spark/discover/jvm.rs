//! The JVM that runs the discovery script, seen through /proc.

use std::fs;
use std::iter::successors;

use crate::failure::{Failure, Result};
use crate::supervisor::{Process, ProcessWatch};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ksh", "zsh", "busybox"];

/// Our parent, or the JVM above it if only a site's wrapper scripts are in between.
pub fn find() -> Result<(Process, ProcessWatch)> {
    let parent = Process::read(std::os::unix::process::parent_id());
    let runs = |process: &Process, programs: &[&str]| {
        let program = fs::read_link(format!("/proc/{}/exe", process.pid)).unwrap_or_default();
        programs.iter().any(|name| program.ends_with(name))
    };
    let mut ancestors = successors(parent.clone(), |child| Process::read(child.parent));
    let above_shells = ancestors.find(|it| !runs(it, &SHELLS));
    let jvm = above_shells.filter(|it| runs(it, &["java"])).or(parent);
    let watch = jvm.as_ref().and_then(|jvm| ProcessWatch::new(jvm.pid));
    jvm.zip(watch).ok_or_else(|| {
        Failure::other("cannot find the JVM that runs this script; is /proc mounted?")
    })
}
