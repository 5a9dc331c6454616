//! Makes the completions and the man page in packaging/generated from the grammar.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::completions::SCRIPTS;
use super::grammar::{self, REQUEST_HEADING};

/// The sections that the grammar knows nothing of.
const CLOSING: &str = include_str!("../../../packaging/man-closing.roff");
/// What every piece of roff starts with, and a page needs once.
const PREAMBLE: &str = ".ie \\n(.g .ds Aq \\(aq\n.el .ds Aq '\n";

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn completions(shell: Shell) -> String {
    written(|out| {
        clap_complete::generate(shell, &mut grammar::command(), "gpudibs", out);
        Ok(())
    })
}

fn paragraph(text: impl ToString) -> String {
    Roff::new()
        .control("PP", [])
        .text([roman(text.to_string())])
        .render()
}

/// The list of those of a built command's arguments that are wanted, without its headings.
fn options(command: &Command, wanted: impl Fn(&Arg) -> bool) -> String {
    let shown = command.clone().mut_args(|arg| {
        let hidden = !wanted(&arg);
        arg.hide(hidden)
    });
    let section = written(|out| Man::new(shown).render_options_section(out));
    let lines = section.split_inclusive('\n');
    lines.filter(|line| !line.starts_with(".SH")).collect()
}

fn is_key(arg: &Arg) -> bool {
    arg.get_help_heading() == Some(REQUEST_HEADING)
}

fn subsections(parent: &Command) -> String {
    let subsection = |command: &Command| {
        if command.has_subcommands() {
            return subsections(command);
        }
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ");
        let mut text = Roff::new()
            .control("SS", [&*usage.replace('-', "\\-")])
            .render();
        text += &paragraph(format!("{}.", command.get_about().unwrap()));
        if command.get_arguments().any(is_key) {
            text += &paragraph("It also takes the options under REQUEST.");
        }
        text += &options(command, |arg| {
            !is_key(arg) && !arg.is_global_set() && arg.get_id() != "help"
        });
        text.extend(command.get_after_help().map(paragraph));
        text
    };
    parent.get_subcommands().map(subsection).collect()
}

/// One page for all commands.
fn man_page() -> String {
    let mut top = grammar::command().disable_help_subcommand(true);
    top.build();
    let man = Man::new(top.clone()).manual("User Commands");
    let body = [
        written(|out| man.render_title(out)),
        written(|out| man.render_name_section(out)),
        written(|out| man.render_synopsis_section(out)),
        format!(".SH OPTIONS\n{}", options(&top, |_| true)),
        format!(".SH COMMANDS\n{}", subsections(&top)),
        format!(
            ".SH REQUEST\n{}",
            options(top.find_subcommand("run").unwrap(), is_key)
        ),
    ];
    format!("{PREAMBLE}{}{CLOSING}", body.concat().replace(PREAMBLE, ""))
}

#[test]
fn committed_files_match_the_grammar() {
    let scripts = SCRIPTS.map(|(shell, _)| (shell, completions(shell.parse().unwrap())));
    for (extension, content) in scripts.into_iter().chain([("1", man_page())]) {
        let name = format!("packaging/generated/gpudibs.{extension}");
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
        if std::env::var_os("REGENERATE").is_some() {
            fs::write(&path, &content).unwrap();
        }
        let is_current = fs::read_to_string(path).is_ok_and(|committed| committed == content);
        assert!(is_current, "{name} is out of date; run `make generated`");
    }
}
