//! What a command line asks of a pool, as the text that the library's parsers take.

use std::ffi::OsString;
use std::time::Duration;

use clap::ArgMatches;
use clap::parser::ValueSource;
use gpudibs::{KEYS, Options, Request, parse_duration};

use crate::args::POOL_OPTIONS;
use crate::failure::Result;

#[derive(Default)]
pub struct Given {
    /// Each option's name and value. A flag's is `true`.
    options: Vec<(String, String)>,
    pub command: Vec<OsString>,
}

impl Given {
    pub fn of(matches: &ArgMatches) -> Self {
        let mut given = Self::default();
        let names = matches.ids().map(clap::Id::as_str);
        let is_typed = |name: &&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        for name in names.filter(is_typed) {
            for value in matches.get_raw(name).unwrap_or_default() {
                match name {
                    "command" => given.command.push(value.to_owned()),
                    _ => given.add(name, &value.to_string_lossy()),
                }
            }
        }
        given
    }

    /// Reads the usual form of `run` without clap, whose grammar costs more than a transaction to
    /// build. Anything else, and so all help and errors, is left to the grammar.
    pub fn of_plain_run(words: &[OsString]) -> Option<Self> {
        let mut words = words.iter().skip(1);
        words.next().filter(|word| *word == "run")?;
        let mut given = Self::default();
        loop {
            let word = words.next()?.to_str()?;
            if word == "--" {
                given.command = words.cloned().collect();
                return (!given.command.is_empty()).then_some(given);
            }
            let (name, takes_value) = plain_option(word).filter(|(name, _)| !given.has(name))?;
            let value = match takes_value {
                true => words.next()?.to_str().filter(|it| !it.starts_with('-'))?,
                false => "true",
            };
            given.add(name, value);
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        self.options.push((name.to_owned(), value.to_owned()));
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.options.iter().filter(move |(known, _)| known == name);
        named.map(|(_, value)| value.as_str())
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        parse_duration(self.value(name)?).ok()
    }

    /// How long to wait; `None` is for ever.
    pub fn timeout(&self) -> Option<Duration> {
        let no_wait = self.has("no-wait").then_some(Duration::ZERO);
        no_wait.or_else(|| self.duration("timeout"))
    }

    pub fn pool_options(&self) -> Result<Options> {
        let mut options = Options::new();
        // A waiter, a keeper or a watch would otherwise stand in the way of a GPU's reset.
        options.set("keep-driver", "false")?;
        for (name, ..) in POOL_OPTIONS {
            if let Some(value) = self.value(name) {
                options.set(name, value)?;
            }
        }
        Ok(options)
    }

    pub fn request(&self) -> Result<Request> {
        let mut request = Request::new();
        for key in KEYS {
            for value in self.values(key.name) {
                request.set(key.name, value)?;
            }
        }
        Ok(request)
    }
}

/// The name of an option of which the grammar checks nothing, and whether a value follows.
fn plain_option(word: &str) -> Option<(&'static str, bool)> {
    let keys = KEYS
        .iter()
        .map(|key| (key.name, key.short, key.value_name.is_some()));
    let of_pool = POOL_OPTIONS.map(|(name, ..)| (name, None, true));
    let flags = [("quiet", Some('q'), false), ("no-wait", None, false)];
    let spelling = word.strip_prefix('-')?;
    let is_meant = |&(name, short, _): &(&str, Option<char>, bool)| match spelling.strip_prefix('-')
    {
        Some(long) => long == name,
        None => short.is_some_and(|short| spelling.chars().eq([short])),
    };
    let (name, _, takes_value) = keys.chain(of_pool).chain(flags).find(is_meant)?;
    Some((name, takes_value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    fn sorted(mut given: Given) -> (Vec<(String, String)>, Vec<OsString>) {
        given.options.sort();
        (given.options, given.command)
    }

    #[test]
    fn usual_run_needs_no_grammar() {
        let line = words("gpudibs run -q -g 2 --nvlink --dir /pool -- python -g --");
        let given = Given::of_plain_run(&line).unwrap();
        assert_eq!(given.value("gpus"), Some("2"));
        assert!(given.has("quiet") && given.has("nvlink") && !given.has("requeue"));
        assert_eq!(given.command, words("python -g --"));
    }

    #[test]
    fn whatever_is_read_without_the_grammar_is_read_alike_with_it() {
        let mut grammar = args::command();
        grammar.build();
        let run = grammar.find_subcommand("run").unwrap();
        let longs = run.get_arguments().filter_map(|arg| arg.get_long());
        let options: Vec<_> = longs.map(|long| format!("--{long}")).collect();
        let others: Vec<_> = "-g -q -g2 -qg -h -1 - --  2 2 2 kill run --gpus=2 --gpu"
            .split(' ')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for _ in 0..20_000 {
            let mut line = words("gpudibs run");
            for _ in 0..random.usize(..6) {
                line.push(match random.bool() {
                    true => random.choice(&options).unwrap().into(),
                    false => random.choice(&others).unwrap().into(),
                });
            }
            line.extend(words("-- true -q").into_iter().take(random.usize(..4)));
            let Some(plain) = Given::of_plain_run(&line) else {
                continue;
            };
            let whole = grammar.try_get_matches_from_mut(&line);
            let whole = whole.unwrap_or_else(|refusal| panic!("{line:?}: {refusal}"));
            let whole = Given::of(whole.subcommand_matches("run").unwrap());
            assert_eq!(sorted(plain), sorted(whole), "{line:?}");
            read += 1;
        }
        assert!(read > 1000, "{read}");
    }
}
