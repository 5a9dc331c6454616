//! Text that people wrote, and text shown to them.

use std::borrow::Cow;
use std::io;

use crate::{Error, Result, limits};

/// Escapes what would steer a terminal or reorder its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if steers(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// Writes indices the way `devices` takes them: `0-3,5`.
pub fn format_indices(indices: &[u32]) -> String {
    let runs = indices.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let runs = runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Someone's input for use in a message, cut to a readable length.
pub(crate) fn quoted(input: &str) -> String {
    match input.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &input[..end]),
        None => format!("{input:?}"),
    }
}

/// "1 GPU", "2 GPUs".
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Says that `name` is unknown, and suggests the nearest of `known` or else lists them.
pub(crate) fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = name.to_lowercase().chars().take(64).collect();
    let scored = known.iter().map(|k| (strsim::jaro_winkler(&typed, k), k));
    let advice = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.75 => format!("did you mean {nearest:?}?"),
        Some(_) => format!("choose from {}", known.join(", ")),
        None => "there are none".to_owned(),
    };
    format!("unknown {what} {}; {advice}", quoted(name))
}

/// Checks a free text that will be stored.
pub(crate) fn free_text(text: &str) -> Result<String> {
    if text.len() > limits::TEXT_BYTES {
        let (length, limit) = (text.len(), limits::TEXT_BYTES);
        return Err(Error::invalid(format!(
            "the text has {length} bytes and the limit is {limit}"
        )));
    }
    if text.contains('\0') {
        return Err(Error::invalid("the text contains a NUL character"));
    }
    Ok(text.to_owned())
}

/// Checks a text that something will be found by.
pub(crate) fn label(text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::invalid("the text is empty"));
    }
    free_text(text)
}

/// Decodes a file as editors save it: UTF-8, or UTF-8 or UTF-16 behind a byte order mark.
pub(crate) fn decode(content: &[u8]) -> io::Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty())
    };
    let text = match content {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_defused_and_emoji_kept() {
        assert_eq!(
            printable("a\x1b[2J\n\u{202e}🎉"),
            "a\\u{1b}[2J\\n\\u{202e}🎉"
        );
    }

    #[test]
    fn indices_collapse_into_ranges() {
        assert_eq!(format_indices(&[0, 1, 2, 3, 5, 7, 8]), "0-3,5,7-8");
    }

    #[test]
    fn byte_order_marks_are_read_and_dropped() {
        for saved in [
            &b"hi"[..],
            b"\xef\xbb\xbfhi",
            b"\xff\xfeh\0i\0",
            b"\xfe\xff\0h\0i",
        ] {
            assert_eq!(decode(saved).unwrap(), "hi");
        }
        assert!(decode(b"caf\xe9").is_err());
    }
}
