//! Java's properties format, in which spark-defaults.conf is written.

/// Each key and its value, trimmed as Spark trims them.
pub fn parse(text: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    let mut lines = text.lines().map(str::trim_start);
    while let Some(first) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        while line.chars().rev().take_while(|&it| it == '\\').count() % 2 == 1 {
            line.pop();
            line.push_str(lines.next().unwrap_or_default());
        }
        let ends_key = |it: char| it.is_whitespace() || it == '=' || it == ':';
        let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
        let rest = rest.trim_start();
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
        pairs.push((key.to_owned(), unescape(value.trim())));
    }
    pairs
}

/// Spark takes the mark for part of the first key, and reads every file as UTF-8.
pub fn lost_to_byte_order_mark(content: &[u8]) -> Option<String> {
    if content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff") {
        return Some("all of it".to_owned());
    }
    let text = String::from_utf8_lossy(content.strip_prefix("\u{feff}".as_bytes())?);
    let (key, _) = parse(text.lines().next()?).pop()?;
    Some(format!(
        "its first line, which sets {}",
        gpudibs::printable(&key)
    ))
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text.chars();
    while let Some(next) = rest.next() {
        if next != '\\' {
            plain.push(next);
            continue;
        }
        plain.extend(match rest.next() {
            Some('t') => Some('\t'),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('f') => Some('\x0c'),
            Some('u') => {
                let digits: String = rest.by_ref().take(4).collect();
                let code = u32::from_str_radix(&digits, 16).ok();
                code.and_then(char::from_u32).or(Some('\u{fffd}'))
            }
            other => other,
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_separator_comment_and_continuation_is_read() {
        let text =
            "# a 1\\\n! b 2\n\n c  3 \r\nd=4\ne : x=5\nf 6,\\\n   7\ng\nh \\u00e9\\:\\\\\ni 9";
        let pairs = super::parse(text);
        let pairs: Vec<_> = pairs.iter().map(|(k, v)| format!("{k}>{v}")).collect();
        assert_eq!(
            pairs,
            ["c>3", "d>4", "e>x=5", "f>6,7", "g>", "h>é:\\", "i>9"]
        );
    }
}
