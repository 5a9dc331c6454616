//! Writes the mechanical parts of every binding, from `src/ffi` and the table of request keys.
//! CONTRIBUTING.md says which outputs are committed, and what is still written by hand.

mod cpp;
mod header;
mod java;
mod jni;
mod model;
mod python;
mod rust;

use std::fs;
use std::path::Path;

pub const INPUTS: [&str; 3] = ["cbindgen.toml", "src/ffi", model::KEY_TABLE];

pub fn generate(out_dir: &Path) {
    let keys = model::keys();
    let header = header::generate(&keys);
    let api = model::Api::parse(&header);
    let mut files = java::files(&api);
    files.extend([
        ("gpudibs.h".into(), header),
        ("convert.rs".into(), rust::conversions(&api)),
        ("setters.hpp".into(), cpp::setters(&keys)),
        ("records.hpp".into(), cpp::records(&api)),
        ("keys.py".into(), python::keys(&keys)),
        ("records.py".into(), python::records(&api)),
    ]);
    // Otherwise a class from an earlier build would stay in the jar.
    let _ = fs::remove_dir_all(out_dir.join("jvm"));
    fs::create_dir_all(out_dir.join("jvm/org/gpudibs")).expect("OUT_DIR is writable");
    for (name, text) in files {
        fs::write(out_dir.join(name), text).expect("OUT_DIR is writable");
    }
}

fn concat<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> String) -> String {
    items.into_iter().map(write).collect()
}

/// `lease_state` and `LEASE_STATE` both give `LeaseState`.
fn pascal_case(name: &str) -> String {
    concat(name.split('_'), |word| {
        word[..1].to_uppercase() + &word[1..].to_lowercase()
    })
}

fn camel_case(name: &str) -> String {
    name[..1].to_owned() + &pascal_case(name)[1..]
}
