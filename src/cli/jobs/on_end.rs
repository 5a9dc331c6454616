//! `--on-end`: a shell command that runs when the whole job is over.

use std::path::Path;
use std::process::Command;

use super::directory::{make_private_dir, private_file};
use super::job::Job;
use crate::failure::{Context, Result};

pub fn run(job: &Job) -> Result<()> {
    let dir = &job.dir;
    let Some(script) = &job.spec.on_end else {
        return Ok(());
    };
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script.get());
    // If the job's directory is gone, the message must still go out, and relative paths must hit nothing.
    let (own, empty) = (Path::new(job.spec.directory.get()), dir.path.join("empty"));
    let is_gone = !own.is_dir() && make_private_dir(&empty).is_ok();
    command.current_dir(if is_gone { &empty } else { own });
    let exit_code = job.exit_code().ok().flatten().map(|code| code.to_string());
    command.envs([
        ("GPUDIBS_JOB_STATE", job.state().as_str()),
        (
            "GPUDIBS_JOB_NAME",
            job.spec.name.as_deref().unwrap_or_default(),
        ),
        (
            "GPUDIBS_EXIT_CODE",
            exit_code.as_deref().unwrap_or_default(),
        ),
    ]);
    let log = || {
        private_file()
            .append(true)
            .open(dir.path.join("on-end.log"))
    };
    if let (Ok(out), Ok(err)) = (log(), log()) {
        command.stdout(out).stderr(err);
    }
    command
        .status()
        .map(drop)
        .cannot("run the --on-end command")
}
