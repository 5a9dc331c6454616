//! The file of `--lines`: as people save it, and as a job stores it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::ffi::OsStringExt;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::tasks::{MOST_TASKS, too_many};

const MOST_BYTES: u64 = 256 << 20;
/// Linux passes no longer argument to `sh -c`.
const LONGEST_COMMAND: usize = (128 << 10) - 1;

/// Commands, each followed by a line feed.
#[derive(Debug, Default)]
pub struct Commands {
    pub text: Vec<u8>,
    pub count: u32,
}

/// Leaves out blank lines and comments, and joins a line that ends in a backslash to the next.
pub fn clean(input: impl Read) -> Result<Commands, String> {
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let mut input = BufReader::new(decoded.take(MOST_BYTES));
    let (mut commands, mut command, mut number) = (Commands::default(), Vec::new(), 0);
    for text in input.by_ref().split(b'\n') {
        let text = text.map_err(|cause| cause.to_string())?;
        for line in text
            .strip_suffix(b"\r")
            .unwrap_or(&text)
            .split(|&it| it == b'\r')
        {
            number += 1;
            if line.contains(&0) {
                return Err(format!(
                    "line {number} has a NUL; save the file as UTF-8 text"
                ));
            }
            let bare = line.trim_ascii();
            if command.is_empty() && (bare.is_empty() || bare.starts_with(b"#")) {
                continue;
            }
            // Joined to the next line, a comment would swallow it.
            let mut words = bare.split(u8::is_ascii_whitespace);
            if bare.ends_with(b"\\") && words.any(|word| word.starts_with(b"#")) {
                return Err(format!(
                    "line {number} has a # and ends in a backslash; remove one of them"
                ));
            } else if bare.starts_with(b"#") {
                return Err(format!(
                    "line {number} is a comment inside a command; move it above"
                ));
            }
            command.extend(if command.is_empty() {
                bare
            } else {
                line.trim_ascii_end()
            });
            let backslashes = command.iter().rev().take_while(|&&it| it == b'\\').count();
            if command.len() > LONGEST_COMMAND {
                return Err(format!("line {number} is over 128 KiB; put it in a script"));
            } else if backslashes % 2 == 1 {
                command.pop();
            } else if u64::from(commands.count) == MOST_TASKS {
                return Err(too_many());
            } else {
                commands.text.extend(command.drain(..).chain([b'\n']));
                commands.count += 1;
            }
        }
    }
    if input.get_ref().limit() == 0 {
        Err("it is over 256 MiB; split it".to_owned())
    } else if !command.is_empty() {
        Err(format!(
            "line {number} ends in a backslash, but is the last"
        ))
    } else if commands.count == 0 {
        Err("it has no command, only blank lines or comments".to_owned())
    } else {
        Ok(commands)
    }
}

/// Finds tasks' commands in the stored file. It is quick when they are asked for in order.
pub struct LineReader {
    file: BufReader<File>,
    /// How many lines have been read.
    position: u32,
}

impl LineReader {
    pub fn new(file: File) -> Self {
        let file = BufReader::new(file);
        Self { file, position: 0 }
    }

    /// Tasks count from 1.
    pub fn line(&mut self, task: u32) -> io::Result<OsString> {
        // After a failure the position is unknown, so the next call starts again.
        let mut position = std::mem::replace(&mut self.position, u32::MAX);
        if task <= position {
            self.file.rewind()?;
            position = 0;
        }
        let mut line = Vec::new();
        for _ in position..task {
            line.clear();
            self.file.read_until(b'\n', &mut line)?;
        }
        // Half a command must never run.
        if line.pop() != Some(b'\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.position = task;
        Ok(OsString::from_vec(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let plain = "echo é # 1\necho b  c\n";
        let wide = plain.encode_utf16().flat_map(u16::to_le_bytes);
        for saved in [
            b"\xff\xfe".iter().copied().chain(wide).collect(),
            format!("\u{feff}{}", plain.replace('\n', "\r\n")).into_bytes(),
            plain.replace('\n', "\r").into_bytes(),
            "#!/bin/sh \\\n\n  echo é # 1 \n \t\n  # no\necho b \\\r\n c".into(),
        ] {
            let commands = clean(&saved[..]).unwrap();
            assert_eq!((&commands.text[..], commands.count), (plain.as_bytes(), 2));
        }
        assert_eq!(clean(&b"cat caf\xe9"[..]).unwrap().text, b"cat caf\xe9\n");
    }

    #[test]
    fn what_is_no_list_of_commands_is_refused() {
        for (saved, cause) in [
            ("# x\n\n", "no command"),
            ("a\nb\0", "line 2"),
            ("a \\", "backslash"),
            ("a # x \\\nb", "line 1 has a #"),
            ("a \\\n# --old \\\n--new", "line 2 has a #"),
            ("a \\\n# x\n--new", "line 2 is a comment"),
        ] {
            assert!(clean(saved.as_bytes()).unwrap_err().contains(cause));
        }
    }
}
