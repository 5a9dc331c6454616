//! Where things are, and the C compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Run;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gpudibs");

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The Python environment that `make test` sets up.
pub fn venv() -> PathBuf {
    let venv = project_path("build/venv");
    assert!(
        venv.join("ready").exists(),
        "build/venv is missing; run `make test`, or `make build/venv/ready`"
    );
    venv
}

/// The C or C++ compiler, with warnings as errors.
pub fn c_compiler(cpp: bool) -> Command {
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    cc::Build::new()
        .cpp(cpp)
        .target(&triple)
        .host(&triple)
        .opt_level(1)
        .debug(true)
        .cargo_metadata(false)
        .emit_rerun_if_env_changed(false)
        .warnings(true)
        .warnings_into_errors(true)
        .get_compiler()
        .to_command()
}

/// Compiles and links `source`, a path in the project. `flags` come last, so they may name libraries.
#[track_caller]
pub fn compile_c(source: &str, output: &Path, flags: &[&str]) {
    c_compiler(source.ends_with(".cpp"))
        .arg(project_path(source))
        .arg("-o")
        .arg(output)
        .args(flags)
        .run()
        .succeeds();
}
