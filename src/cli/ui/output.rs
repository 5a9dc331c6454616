//! Results go to stdout and everything else to stderr. Neither panics on a closed stream.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};

use crate::failure::{Context, Exit, Failure, Result};

pub fn print(text: &str) -> Result<()> {
    let mut out = stdout().lock();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .cannot("write to standard output")
}

/// Prints the texts as they come, in large writes.
pub fn print_all(texts: impl Iterator<Item = Result<String>>) -> Result<()> {
    const BATCH_BYTES: usize = 1 << 16;
    let mut batch = String::new();
    for text in texts {
        batch += &text?;
        if batch.len() >= BATCH_BYTES {
            print(&std::mem::take(&mut batch))?;
        }
    }
    print(&batch)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).cannot("write JSON")?;
    print(&inert_json(&json))
}

/// One line of JSON Lines.
pub fn json_line(value: &impl serde::Serialize) -> Result<String> {
    Ok(inert_json(
        &serde_json::to_string(value).cannot("write JSON")?,
    ))
}

/// Escapes what JSON allows raw but would steer a terminal, and ends the line.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c > '~' && !gpudibs::printable(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            let units = c.encode_utf16(&mut [0; 2]).to_vec();
            inert.extend(units.iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            inert.push(c);
        }
    }
    inert + "\n"
}

/// Always in quotes, for a shell to read.
pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

/// In quotes only if a reader could not tell where it ends, or that no shell will expand it.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_{}".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => quote(word),
    }
}

/// One write, so that the messages of jobs that share a log do not mix.
pub fn say(message: impl Display) {
    let _ = stderr().write_all(format!("gpudibs: {message}\n").as_bytes());
}

/// Starts a new line on a terminal, whose cursor may stand after a shell's prompt.
pub fn leave_prompt() {
    if stderr().is_terminal() {
        let _ = stderr().write_all(b"\r\n");
    }
}

/// Prints a failure's message, and returns how the program is to end.
pub fn report(failure: Failure) -> Exit {
    failure.message.iter().for_each(say);
    failure.exit
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        say(format_args!("warning: {warning}"));
    }
}
