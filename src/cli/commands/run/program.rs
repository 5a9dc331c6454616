//! Catches a mistyped command before it waits hours for its GPUs.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gpudibs::{KEYS, printable};
use rustix::fs::Access;

use crate::failure::{Failure, NOT_EXECUTABLE, NOT_FOUND, Result};

/// Where execvp looks when PATH is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// `words` is the whole command line, which ends with `command`. Gives a warning, if there is one.
/// A path that `may_appear` while the request waits gets only that.
pub fn check(words: &[OsString], command: &[OsString], may_appear: bool) -> Result<Option<String>> {
    let Some(program) = command.first() else {
        return Ok(None);
    };
    let name = printable(&program.to_string_lossy()).into_owned();
    let before = words.iter().rev().nth(command.len());
    let before = before
        .map(|word| word.to_string_lossy())
        .unwrap_or_default();
    let lacks_dashes = before != "--" && command.len() > 1;
    let has_later_dashes = lacks_dashes && command.iter().any(|word| word == "--");
    let is_boolean =
        ["true", "false", "yes", "no", "on", "off", "1", "0"].contains(&&*name.to_lowercase());
    if lacks_dashes && is_boolean && is_flag(&before) {
        return Err(Failure::usage(format!(
            "{before} takes no value, so {name} would be run as the command; give the flag by \
             itself to turn it on, or leave it out"
        )));
    }
    let cannot_run = |code, why| Failure::new(code, format!("cannot run {name}: it {why}"));
    if program.as_bytes().contains(&b'/') {
        let is_dir = Path::new(program).is_dir();
        return match obstacle([PathBuf::from(program)]) {
            None => Ok(None),
            Some(_) if is_dir && may_appear => {
                Ok(Some(format!("{name} is a directory, and cannot be run")))
            }
            Some((_, why)) if may_appear => {
                Ok(Some(format!("{name} {why} yet; it must be by the grant")))
            }
            Some(_) if is_dir => Err(cannot_run(NOT_EXECUTABLE, "is a directory")),
            Some((code, why)) => Err(cannot_run(code, why)),
        };
    }
    match obstacle(places(program)) {
        Some(_) if has_later_dashes => Err(Failure::usage(format!(
            "{name} stands before -- and belongs to no flag; put quotes around a value with \
             spaces, and commas in a list"
        ))),
        Some((NOT_FOUND, _)) => {
            let hint = match Path::new(program).is_file() {
                true => format!("; for the file here, write ./{name}"),
                false if name.contains(' ') => "; leave out the quotes, or use sh -c".to_owned(),
                false => String::new(),
            };
            Err(Failure::new(
                NOT_FOUND,
                format!("cannot run {name}: not found on PATH{hint}"),
            ))
        }
        Some((code, why)) => Err(cannot_run(code, why)),
        None => Ok(None),
    }
}

fn is_flag(word: &str) -> bool {
    let keys = KEYS.iter().filter(|key| key.value_name.is_none());
    let mut flags = keys
        .map(|key| key.name)
        .chain(["no-wait", "quiet", "bind-cpus"]);
    word == "-q" || flags.any(|flag| word.strip_prefix("--") == Some(flag))
}

fn places(program: &OsStr) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
    env::split_paths(&path)
        .map(|dir| dir.join(program))
        .collect()
}

/// The exit status and the reason, if none of the files can be run.
fn obstacle(files: impl IntoIterator<Item = PathBuf>) -> Option<(i32, &'static str)> {
    let mut found = (NOT_FOUND, "is not there");
    for file in files.into_iter().filter(|file| file.is_file()) {
        rustix::fs::access(&file, Access::EXEC_OK).err()?;
        found = (NOT_EXECUTABLE, "is not executable");
    }
    Some(found)
}
