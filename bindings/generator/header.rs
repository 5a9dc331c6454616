//! `gpudibs.h`: what cbindgen makes of `src/ffi`, with the main calls first and then one section for each module.

use super::concat;
use super::model::Key;

/// What a first program needs, in the order in which it does, and without the `gpudibs_`.
const MAIN: &str = "status pool_open request_new request_set pool_acquire lease_device_count lease_device \
    lease_env_count lease_env lease_free request_free pool_free error_message error_free";

/// C needs each record to be declared before the functions that use it.
const SECTIONS: &str =
    "error request options text sizes lease_status pool lease grant admin snapshot history doctor";

pub fn generate(keys: &[Key]) -> String {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let introduction = config.header.take().expect("cbindgen.toml has a header");
    let mut output = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config);
    let bindings = builder.with_src("src/ffi/mod.rs").generate();
    bindings.expect("src/ffi parses").write(&mut output);
    let output = String::from_utf8(output).expect("src/ffi is UTF-8");

    let mut declarations: Vec<_> = output.trim().split("\n\n").collect();
    let mut take = |belongs: &dyn Fn(&str) -> bool| {
        let found = declarations.extract_if(.., |text| belongs(code_of(text)));
        concat(found, |text| format!("{text}\n\n"))
    };
    let is_handle = |code: &str| code.starts_with("typedef struct") && !code.contains('{');
    let mut main = heading("Handles, whose contents are private.") + &take(&is_handle);
    main += &heading("The main calls.");
    for name in MAIN.split(' ') {
        main += &take(&|code| name_of(code) == format!("gpudibs_{name}"));
    }
    let mut body = String::new();
    for module in SECTIONS.split(' ') {
        let source = std::fs::read_to_string(format!("src/ffi/{module}.rs")).expect(module);
        body += &heading(&source.lines().next().expect(module)["//! ".len()..]);
        body += &take(&|code| defines(&source, name_of(code)));
    }
    assert!(declarations.is_empty(), "in no section: {declarations:?}");

    let key_macros = concat(keys, |key| {
        format!("#define {} \"{}\"\n", key.c_macro(), key.name)
    });
    introduction
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@MAJOR@", env!("CARGO_PKG_VERSION_MAJOR"))
        .replace("@MINOR@", env!("CARGO_PKG_VERSION_MINOR"))
        .replace("@PATCH@", env!("CARGO_PKG_VERSION_PATCH"))
        .replace("@MAIN@\n\n", &main)
        .replace("@KEYS@\n", &key_macros)
        .replace("@SECTIONS@\n\n", &body)
}

fn heading(title: &str) -> String {
    let rule = "=".repeat(96);
    format!("/* {rule}\n * {title}\n * {rule} */\n\n")
}

/// A declaration without the comment above it.
fn code_of(declaration: &str) -> &str {
    declaration.split_once("*/\n").expect(declaration).1
}

fn name_of(code: &str) -> &str {
    let head = code.split(['(', '{', ';']).next().unwrap_or(code);
    let mut words = head.split([' ', '*']);
    let name = words.rfind(|word| word.to_lowercase().starts_with("gpudibs_"));
    name.expect(code)
}

/// Whether this Rust source is where a C name comes from.
fn defines(source: &str, name: &str) -> bool {
    let forms = [("fn", "("), ("const", ":"), ("struct", " "), ("type", " ")];
    let is_defined = |(keyword, end)| source.contains(&format!("{keyword} {name}{end}"));
    forms.into_iter().any(is_defined)
}
