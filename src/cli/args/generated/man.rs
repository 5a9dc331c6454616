//! The man page: one for all commands.

use clap::{Arg, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{is_key, is_own, notes, written};
use crate::args::{grammar, help};

/// The sections that the grammar knows nothing of.
const CLOSING: &str = include_str!("../../../../packaging/man-closing.roff");
/// What every piece of roff starts with, and a page needs once.
const PREAMBLE: &str = ".ie \\n(.g .ds Aq \\(aq\n.el .ds Aq '\n";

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
        arg.hide(hidden).hide_short_help(false)
    });
    let section = written(|out| Man::new(shown).render_options_section(out));
    let lines = section.split_inclusive('\n');
    lines.filter(|line| !line.starts_with(".SH")).collect()
}

fn subsection((path, command): (String, &Command)) -> String {
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ");
    let mut text = Roff::new()
        .control("SS", [&*usage.replace('-', "\\-")])
        .render();
    text += &paragraph(format!("{}.", command.get_about().unwrap()));
    if command.get_arguments().any(is_key) {
        text += &paragraph("It also takes the options under REQUEST.");
    }
    text += &options(command, is_own);
    text.extend(notes(command).map(paragraph));
    text.extend(help::examples(&path).map(|it| paragraph(format!("Example: {it}"))));
    text
}

pub fn page() -> String {
    let top = grammar::built();
    let commands = String::from_iter(grammar::leaves(&top).into_iter().map(subsection));
    let man = Man::new(top.clone()).manual("User Commands");
    let body = [
        written(|out| man.render_title(out)),
        written(|out| man.render_name_section(out)),
        written(|out| man.render_synopsis_section(out)),
        format!(".SH OPTIONS\n{}", options(&top, |_| true)),
        format!(".SH COMMANDS\n{commands}"),
        format!(
            ".SH REQUEST\n{}",
            options(top.find_subcommand("run").unwrap(), is_key)
        ),
    ];
    format!("{PREAMBLE}{}{CLOSING}", body.concat().replace(PREAMBLE, ""))
}

#[test]
fn every_key_has_its_help() {
    let page = page().replace("\\-", "-").replace("\\*(Aq", "'");
    for key in gpudibs::KEYS {
        assert!(page.contains(key.help), "{}", key.name);
    }
}
