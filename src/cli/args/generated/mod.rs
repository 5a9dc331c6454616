//! What `make generated` writes: the completions, the man page and the manual's reference tables.

mod man;
mod reference;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Command};
use clap_complete::Shell;
use gpudibs::KEYS;

use super::completions::SCRIPTS;
use super::grammar;

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn is_key(arg: &Arg) -> bool {
    arg.get_help_heading().is_some() && KEYS.iter().any(|key| arg.get_id() == key.name)
}

/// Whether it is described with its command, and not with the keys or the pool's options.
fn is_own(arg: &Arg) -> bool {
    !is_key(arg) && !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help"
}

fn notes(command: &Command) -> Option<String> {
    let notes = command.get_after_long_help().or(command.get_after_help());
    notes.map(ToString::to_string)
}

fn completions(shell: Shell) -> String {
    written(|out| {
        clap_complete::generate(shell, &mut grammar::command(), "gpudibs", out);
        Ok(())
    })
}

fn project_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(project_path(name)).expect(name)
}

fn assert_current(name: &str, content: &str) {
    if std::env::var_os("REGENERATE").is_some() {
        fs::write(project_path(name), content).unwrap();
    }
    assert!(
        read(name) == content,
        "{name} is out of date; run `make generated`"
    );
}

#[test]
fn completions_and_man_page_match_the_grammar() {
    let scripts = SCRIPTS.map(|(shell, _)| (shell, completions(shell.parse().unwrap())));
    for (extension, content) in scripts.into_iter().chain([("1", man::page())]) {
        assert_current(
            &format!("packaging/generated/gpudibs.{extension}"),
            &content,
        );
    }
}

#[test]
fn reference_matches_the_code() {
    for (page, parts) in reference::pages() {
        let name = format!("docs/reference/{page}.md");
        let mut text = read(&name);
        for (part, content) in parts {
            let marker = format!("<!-- generated: {part} -->\n");
            let (before, rest) = text
                .split_once(&marker)
                .unwrap_or_else(|| panic!("{name} lacks {marker}"));
            let after = &rest[rest.find("<!-- end -->").unwrap()..];
            text = format!("{before}{marker}\n{content}\n{after}");
        }
        assert_current(&name, &text);
    }
}
