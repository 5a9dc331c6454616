//! Where text is shown: how wide it may be, and whether in colour.

use std::env;
use std::io::{IsTerminal, stdout};

use gpudibs::printable;
use unicode_width::UnicodeWidthStr;

use crate::sys::terminal;

#[derive(Clone, Copy)]
pub struct Screen {
    /// None for a pipe or a file, where a line stays whole for grep.
    pub columns: Option<usize>,
    has_colour: bool,
}

impl Screen {
    pub const PLAIN: Self = Self {
        columns: None,
        has_colour: false,
    };

    pub fn of_stdout() -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
        let columns = terminal::size(stdout()).map(|size| size.columns);
        Self {
            columns: columns.or(asked.filter(|&columns| columns > 0)),
            has_colour: takes_escapes(stdout())
                && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    pub fn paint(self, text: &str, tone: Tone) -> String {
        match tone.code().filter(|_| self.has_colour && !text.is_empty()) {
            Some(code) => format!("\x1b[{code}m{text}\x1b[0m"),
            None => text.to_owned(),
        }
    }

    /// The painted lines of a text that starts `indent` columns in.
    pub fn fold(self, text: &Text, indent: usize) -> Vec<String> {
        let lines = match self.columns {
            Some(columns) => wrap(&text.text, columns.saturating_sub(indent)),
            None => vec![text.text.as_str()],
        };
        let painted = lines.into_iter().map(|line| self.paint(line, text.tone));
        painted.collect()
    }

    pub fn paragraph(self, text: impl Into<Text>, indent: usize) -> String {
        let lines = self.fold(&text.into(), indent).into_iter();
        lines
            .map(|line| format!("{:indent$}{line}\n", ""))
            .collect()
    }
}

pub fn takes_escapes(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Caution,
    Bad,
}

impl Tone {
    pub fn of(self, text: impl AsRef<str>) -> Text {
        Text {
            text: printable(text.as_ref()).into_owned(),
            tone: self,
        }
    }

    fn code(self) -> Option<u8> {
        match self {
            Self::Plain => None,
            Self::Strong => Some(1),
            Self::Faint => Some(2),
            Self::Bad => Some(31),
            Self::Good => Some(32),
            Self::Caution => Some(33),
            Self::Busy => Some(36),
        }
    }
}

/// Text that cannot steer a terminal, whoever wrote it.
pub struct Text {
    text: String,
    pub tone: Tone,
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

/// The longest start of `text` that fits.
fn head(text: &str, columns: usize) -> &str {
    let starts = text
        .char_indices()
        .map(|(at, c)| &text[..at + c.len_utf8()]);
    let fitting = starts.take_while(|start| start.width() <= columns);
    fitting.last().unwrap_or_default()
}

pub fn clip(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    format!("{}…", head(text, columns.saturating_sub(1)))
}

/// Breaks at spaces, and inside a word only if it is longer than a line.
fn wrap(mut text: &str, columns: usize) -> Vec<&str> {
    // Room for any one character.
    let columns = columns.max(4);
    let mut lines = Vec::new();
    while text.width() > columns {
        let fitting = head(text, columns);
        let space = fitting.rfind(' ').filter(|&at| at > 0);
        let space = space.filter(|_| !text[fitting.len()..].starts_with(' '));
        let (line, rest) = text.split_at(space.unwrap_or(fitting.len()));
        lines.push(line.trim_end());
        text = rest.trim_start_matches(' ');
    }
    lines.extend((lines.is_empty() || !text.is_empty()).then_some(text));
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!(clip("学习率扫描", 6), "学习…");
        assert_eq!(
            wrap("lr sweep 学习率扫描", 8),
            ["lr sweep", "学习率扫", "描"]
        );
    }

    proptest! {
        #[test]
        fn wrapping_fits_and_loses_only_spaces(text in "[a 学🎉\u{301}]{0,60}", columns in 4..30usize) {
            let lines = wrap(&text, columns);
            prop_assert!(lines.iter().all(|line| line.width() <= columns));
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
