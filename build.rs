//! Generates the bindings' mechanical parts and names the shared library.

#[path = "bindings/generator/mod.rs"]
mod generator;

fn main() {
    for input in generator::INPUTS {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    // Cargo passes these to the shared libraries of dependants too, so a dependency sets none.
    if option_env!("CARGO_PRIMARY_PACKAGE").is_some() {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpudibs.so.0");
        // Leases and fork handlers belong to the process, so they must outlast a dlclose.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    // A build leaves the source tree alone: `make header` updates what is committed.
    let out_dir = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    generator::generate(out_dir.as_ref());
}
