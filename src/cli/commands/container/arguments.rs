//! Reads the arguments of `docker run` or `podman run`, as far as a lease depends on them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use gpudibs::printable;

use crate::failure::{Failure, Result};

/// The options of either engine that take no value. Any other does.
const SWITCHES: [&str; 26] = [
    "detach",
    "disable-content-trust",
    "env-host",
    "help",
    "http-proxy",
    "init",
    "interactive",
    "no-healthcheck",
    "no-hostname",
    "no-hosts",
    "oom-kill-disable",
    "passwd",
    "privileged",
    "publish-all",
    "quiet",
    "read-only",
    "read-only-tmpfs",
    "replace",
    "rm",
    "rmi",
    "rootfs",
    "sig-proxy",
    "tls-verify",
    "tty",
    "unsetenv-all",
    "use-api-socket",
];
/// The one-letter options that are switches, or whose values matter here.
const LETTERS: [(u8, &str); 8] = [
    (b'a', "attach"),
    (b'd', "detach"),
    (b'e', "env"),
    (b'i', "interactive"),
    (b'P', "publish-all"),
    (b'q', "quiet"),
    (b't', "tty"),
    (b'v', "volume"),
];

/// One option. A group such as `-dit` makes several.
pub struct Flag {
    /// The long name if it is known, and otherwise the letter.
    pub name: String,
    value: Option<OsString>,
}

impl Flag {
    pub fn text(&self) -> String {
        let value = self.value.as_deref().unwrap_or_default();
        value.to_string_lossy().into_owned()
    }

    /// Whether a switch is on, by the rule of Go's `ParseBool`.
    pub fn is_on(&self) -> bool {
        !["0", "f", "F", "false", "False", "FALSE"].contains(&&*self.text())
    }

    fn words(&self) -> Vec<OsString> {
        if self.name.len() == 1 {
            let letter = OsString::from(format!("-{}", self.name));
            return [letter].into_iter().chain(self.value.clone()).collect();
        }
        let mut word = OsString::from(format!("--{}", self.name));
        if let Some(value) = &self.value {
            word.extend([OsStr::new("="), value]);
        }
        vec![word]
    }
}

pub struct Arguments {
    pub flags: Vec<Flag>,
    pub image: OsString,
    pub command: Vec<OsString>,
}

impl Arguments {
    /// As in the engines, the options end at the first word that is neither an option nor a value.
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut words = words.into_iter();
        let mut flags = Vec::new();
        let image = loop {
            let Some(word) = words.next() else { break None };
            match word.as_bytes() {
                b"--" => break words.next(),
                [b'-', b'-', long @ ..] => flags.push(long_flag(long)),
                [b'-', letters @ ..] if !letters.is_empty() => flags.extend(short_flags(letters)),
                _ => break Some(word),
            }
            if let Some(last) = flags.last_mut()
                && last.value.is_none()
                && !SWITCHES.contains(&&*last.name)
            {
                let name = printable(&word.to_string_lossy()).into_owned();
                let missing = || Failure::usage(format!("{name} needs a value"));
                last.value = Some(words.next().ok_or_else(missing)?);
            }
        };
        Ok(Self {
            flags,
            image: image.ok_or(Failure::usage(
                "no image is named after the engine's options",
            ))?,
            command: words.collect(),
        })
    }

    /// The last one counts.
    pub fn find(&self, name: &str) -> Option<&Flag> {
        self.flags.iter().rfind(|flag| flag.name == name)
    }

    pub fn is_on(&self, switch: &str) -> bool {
        self.find(switch).is_some_and(Flag::is_on)
    }

    /// The options whose names are `wanted`, for the engine to read.
    pub fn options(&self, wanted: impl Fn(&str) -> bool) -> Vec<OsString> {
        let flags = self.flags.iter().filter(|flag| wanted(&flag.name));
        flags.flat_map(Flag::words).collect()
    }
}

fn long_flag(text: &[u8]) -> Flag {
    let mut parts = text.splitn(2, |&byte| byte == b'=');
    Flag {
        name: String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned(),
        value: parts.next().map(|value| OsStr::from_bytes(value).into()),
    }
}

/// Reads `dit`, `d=false`, `eA=1` or `ite`, whose value is the next word.
fn short_flags(mut letters: &[u8]) -> Vec<Flag> {
    let mut flags = Vec::new();
    while let [letter, rest @ ..] = letters {
        let long = LETTERS.iter().find(|known| known.0 == *letter);
        let name = long.map_or(char::from(*letter).to_string(), |known| known.1.to_owned());
        let value = match rest {
            [b'=', value @ ..] if !value.is_empty() => Some(value),
            [_, ..] if !SWITCHES.contains(&&*name) => Some(rest),
            _ => None,
        };
        letters = if value.is_some() { &[] } else { rest };
        let value = value.map(|value| OsStr::from_bytes(value).into());
        flags.push(Flag { name, value });
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(line.split(' ').map(OsString::from)).unwrap()
    }

    #[test]
    fn options_end_at_the_image() {
        for (line, options, command) in [
            ("img -d --gpus all", "", "-d --gpus all"),
            ("-dit img sh", "--detach --interactive --tty", "sh"),
            ("-ite A=1 img", "--interactive --tty --env=A=1", ""),
            ("-eA=1 -e=B=2 -w/d img", "--env=A=1 --env=B=2 -w /d", ""),
            ("--name --gpus --rm img x", "--name=--gpus --rm", "x"),
            (
                "--entrypoint= -d=false img",
                "--entrypoint= --detach=false",
                "",
            ),
            ("--rm -- img -- x", "--rm", "-- x"),
        ] {
            let arguments = parse(line);
            assert_eq!(arguments.image, "img", "{line}");
            let space = OsStr::new(" ");
            assert_eq!(arguments.options(|_| true).join(space), options);
            assert_eq!(arguments.command.join(space), command);
        }
    }

    #[test]
    fn the_last_use_of_a_switch_counts() {
        assert!(parse("--detach=false -td img").is_on("detach"));
        assert!(!parse("-d --detach=0 img").is_on("detach"));
        assert!(!parse("-ud img").is_on("detach"));
    }
}
