//! The tables that stand between `generated` markers in docs/reference.

use clap::{Arg, Command};
use syn::{Attribute, Expr, Item, Lit, Meta};

use super::{is_key, is_own, notes, read};
use crate::args::{grammar, help};

/// A marker's name, and its Markdown.
type Part = (String, String);

/// The structs that are printed as JSON.
const RECORDS: [(&str, &[&str]); 5] = [
    (
        "src/report/records.rs",
        &[
            "Snapshot",
            "DeviceStatus",
            "DeviceProcess",
            "LeaseStatus",
            "Booked",
            "StopNotice",
            "Survivor",
            "ResourceStatus",
        ],
    ),
    ("src/cli/commands/status/users.rs", &["UserStatus"]),
    ("src/history/mod.rs", &["Event"]),
    ("src/history/summary.rs", &["GpuHours"]),
    ("src/doctor/mod.rs", &["Finding"]),
];

pub fn pages() -> [(&'static str, Vec<Part>); 4] {
    let top = grammar::built();
    let mut commands = Vec::from_iter(grammar::leaves(&top).into_iter().map(command));
    commands.push((
        "gpudibs".into(),
        flags(top.get_arguments().filter(|it| it.is_global_set())),
    ));
    commands.push(("index".into(), index()));
    let records = RECORDS.iter().flat_map(|(file, names)| {
        names
            .iter()
            .map(|name| (name.to_string(), fields(file, name)))
    });
    [
        ("commands", commands),
        (
            "keys",
            vec![("keys".into(), keys(top.find_subcommand("run").unwrap()))],
        ),
        ("json", records.collect()),
        ("limits", vec![("sizes".into(), sizes())]),
    ]
}

fn table(headings: [&str; 2], rows: impl Iterator<Item = [String; 2]>) -> String {
    let row = |cells: [String; 2]| {
        format!(
            "| {} |\n",
            cells.map(|it| it.replace('|', "\\|")).join(" | ")
        )
    };
    format!(
        "| {} |\n|---|---|\n{}",
        headings.join(" | "),
        String::from_iter(rows.map(row))
    )
}

fn flags<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let row = |arg: &Arg| {
        let short = arg.get_short().map(|it| format!("-{it}, "));
        let mut help = arg.get_help().unwrap().to_string();
        if arg.get_action().takes_values() {
            let choices = Vec::from_iter(
                arg.get_possible_values()
                    .iter()
                    .map(|it| format!("`{}`", it.get_name())),
            );
            if !choices.is_empty() {
                help += &format!(": {}", choices.join(", "));
            }
            help.extend(
                arg.get_default_values()
                    .iter()
                    .map(|it| format!(" [default: {}]", it.display())),
            );
        }
        [format!("`{}{arg}`", short.unwrap_or_default()), help]
    };
    table(["Argument", "Meaning"], args.map(row))
}

fn index() -> String {
    let row = |group: &help::Group| {
        let links = Vec::from_iter(group.names().map(|name| format!("[`{name}`](#{name})")));
        [group.heading.to_owned(), links.join(", ")]
    };
    table(["To", "Commands"], help::COMMAND_GROUPS.iter().map(row))
}

fn command((path, command): (String, &Command)) -> Part {
    let mut text = format!("{}.", command.get_about().unwrap());
    if command.get_arguments().any(is_key) {
        text += " It takes the [request keys](keys.md).";
    }
    // The page has a table of exit statuses, which the notes of `run` repeat.
    let notes = notes(command).filter(|_| path != "run");
    text.extend(notes.map(|it| format!(" {it}")));
    let examples = Vec::from_iter(help::examples(&path)).join("\n");
    text += &format!("\n\n```text\n{examples}\n```\n");
    let own = || {
        command
            .get_arguments()
            .filter(|it| is_own(it) && !is_for_waiting(it, command))
    };
    if own().next().is_some() {
        text += &format!("\n{}", flags(own()));
    }
    (path, text)
}

/// Every command that makes a request has these, so they stand once, with the keys.
fn is_for_waiting(arg: &Arg, command: &Command) -> bool {
    command.get_arguments().any(is_key)
        && ["timeout", "no-wait", "quiet"].contains(&arg.get_id().as_str())
}

fn keys(run: &Command) -> String {
    let group = |group: &help::Group| {
        let args = group
            .names()
            .filter_map(|name| run.get_arguments().find(|it| it.get_id() == name));
        format!("## {}\n\n{}\n", group.heading, flags(args))
    };
    let waiting = flags(run.get_arguments().filter(|it| is_for_waiting(it, run)));
    let note = "These flags are not keys, as the libraries take a timeout with each call. `submit` takes only `--quiet`.";
    format!(
        "{}## Waiting\n\n{note}\n\n{waiting}",
        String::from_iter(help::KEY_GROUPS.iter().map(group))
    )
}

fn items(file: &str) -> Vec<Item> {
    syn::parse_file(&read(file)).unwrap().items
}

fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|it| match &it.meta {
        Meta::NameValue(doc) => match &doc.value {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(line),
                ..
            }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    String::from_iter(lines).trim().to_owned()
}

fn fields(file: &str, name: &str) -> String {
    let record = items(file).into_iter().find_map(|item| match item {
        Item::Struct(record) if record.ident == name => Some(record),
        _ => None,
    });
    let rows = record.expect(name).fields.into_iter().filter_map(|field| {
        let serde = field
            .attrs
            .iter()
            .find_map(|it| Some(it.meta.require_list().ok()?.tokens.to_string()));
        let name = match serde
            .as_deref()
            .map(|it| it.split_once("rename = ").ok_or(it))
        {
            Some(Err("skip")) => return None,
            Some(Ok((_, renamed))) => renamed.trim_matches('"').to_owned(),
            _ => field.ident?.to_string(),
        };
        Some([
            format!("`{name}`"),
            doc(&field.attrs).replace("None ", "Null "),
        ])
    });
    table(["Field", "Meaning"], rows)
}

fn number(expr: &Expr) -> u64 {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Int(it), ..
        }) => it.base10_parse().unwrap(),
        Expr::Binary(it) if matches!(it.op, syn::BinOp::Shl(_)) => {
            number(&it.left) << number(&it.right)
        }
        Expr::Binary(it) if matches!(it.op, syn::BinOp::Mul(_)) => {
            number(&it.left) * number(&it.right)
        }
        _ => panic!("write a limit as a number, a shift or a product"),
    }
}

fn sizes() -> String {
    let rows = items("src/limits.rs").into_iter().filter_map(|item| {
        let Item::Const(limit) = item else {
            return None;
        };
        let value = number(&limit.expr);
        let shown = match limit.ident.to_string().rsplit('_').next() {
            Some("BYTES") => gpudibs::format_size(value),
            Some("MILLIS") => gpudibs::format_duration(std::time::Duration::from_millis(value)),
            _ => value.to_string(),
        };
        Some([doc(&limit.attrs).trim_end_matches('.').to_owned(), shown])
    });
    table(["What", "Limit"], rows)
}
