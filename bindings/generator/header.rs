//! `gpudibs.h`: what cbindgen makes of `src/ffi`, sorted into one section for each module.

use super::concat;
use super::model::Key;

/// C needs each record to be declared before the functions that use it.
const SECTIONS: &str =
    "error text request options sizes lease_status pool lease grant admin snapshot history doctor";

pub fn generate(keys: &[Key]) -> String {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let introduction = config.header.take().expect("cbindgen.toml has a header");
    let mut output = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config);
    let bindings = builder.with_src("src/ffi/mod.rs").generate();
    bindings.expect("src/ffi parses").write(&mut output);
    let output = String::from_utf8(output).expect("src/ffi is UTF-8");

    let mut declarations: Vec<_> = output.trim().split("\n\n").collect();
    let mut section = |title: &str, belongs: &dyn Fn(&str) -> bool| {
        let found = declarations.extract_if(.., |text| belongs(code_of(text)));
        let (rule, found) = ("=".repeat(96), concat(found, |text| format!("{text}\n\n")));
        format!("/* {rule}\n * {title}\n * {rule} */\n\n{found}")
    };
    let is_handle = |code: &str| code.starts_with("typedef struct") && !code.contains('{');
    let mut body = section("Handles, whose contents are private.", &is_handle);
    for module in SECTIONS.split(' ') {
        let source = std::fs::read_to_string(format!("src/ffi/{module}.rs")).expect(module);
        let title = &source.lines().next().expect(module)["//! ".len()..];
        body += &section(title, &|code| defines(&source, code));
    }
    assert!(declarations.is_empty(), "in no section: {declarations:?}");

    let key_macros = concat(keys, |key| {
        format!("#define {} \"{}\"\n", key.c_macro(), key.name)
    });
    introduction
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@KEYS@\n", &key_macros)
        .replace("@SECTIONS@\n\n", &body)
}

/// A declaration without the comment above it.
fn code_of(declaration: &str) -> &str {
    declaration.split_once("*/\n").expect(declaration).1
}

/// Whether this Rust source is where a C declaration comes from.
fn defines(source: &str, code: &str) -> bool {
    let head = code.split(['(', '{', ';']).next().unwrap_or(code);
    let mut words = head.split([' ', '*']);
    let name = words.rfind(|word| word.to_lowercase().starts_with("gpudibs_"));
    let name = name.expect(code);
    let forms = [("fn", "("), ("const", ":"), ("struct", " "), ("type", " ")];
    let is_defined = |(keyword, end)| source.contains(&format!("{keyword} {name}{end}"));
    forms.into_iter().any(is_defined)
}
