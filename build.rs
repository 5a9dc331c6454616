//! Generates the C header and names the shared library.

use std::env;
use std::path::{Path, PathBuf};

fn main() {
    for input in ["build.rs", "cbindgen.toml", "src/ffi"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    // Not rustc-cdylib-link-arg, which would give this name to the libraries of dependants too.
    println!("cargo::rustc-link-arg=-Wl,-soname,libgpudibs.so.0");
    // Leases and fork handlers belong to the process, so they must outlast a dlclose.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    generate_header(&out_dir);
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
