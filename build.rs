//! Generates the C header, names the shared library and orders the command's code.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const HOT_CODE: &str = "src/cli/hot-code.ld";

fn main() {
    for input in ["build.rs", "cbindgen.toml", "src/ffi", HOT_CODE] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    // Not rustc-cdylib-link-arg, which would give this name to the libraries of dependants too.
    println!("cargo::rustc-link-arg=-Wl,-soname,libgpudibs.so.0");
    // Leases and fork handlers belong to the process, so they must outlast a dlclose.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    generate_header(&out_dir);
    order_hot_code(&out_dir);
}

/// Only where a trial shows that the linker takes the script. gold and mold do not.
fn order_hot_code(out_dir: &Path) -> Option<()> {
    env::var_os("CARGO_FEATURE_CLI")?;
    // Cargo corrects only paths under OUT_DIR when a built checkout is moved.
    let copy = out_dir.join("hot-code.ld");
    fs::copy(HOT_CODE, &copy).ok()?;
    let script = format!("-T{}", copy.to_str()?);
    let trial = out_dir.join("trial.rs");
    fs::write(&trial, "fn main() {}").ok()?;
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let linked = Command::new(env::var_os("RUSTC")?)
        .args(flags.split_terminator('\x1f'))
        .args(linker)
        .arg(format!("-Clink-arg={script}"))
        .args(["--target", &env::var("TARGET").ok()?, "--out-dir"])
        .args([out_dir, &trial])
        .stderr(Stdio::null())
        .status();
    let is_taken = linked.ok()?.success();
    is_taken.then(|| println!("cargo::rustc-link-arg-bins={script}"))
}

/// A build leaves the source tree alone: `make header` copies the result to include/.
fn generate_header(out_dir: &Path) {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let version = env!("CARGO_PKG_VERSION");
    config.after_includes = config
        .after_includes
        .map(|text| text.replace("@VERSION@", version));
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("src/ffi/mod.rs")
        .generate()
        .expect("src/ffi parses")
        .write_to_file(out_dir.join("gpudibs.h"));
}
