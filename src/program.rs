//! What is stored of a command line: the program, and the script if that is an interpreter. Any other
//! argument may hold a secret.

use std::path::Path;

use crate::printable;

const LONGEST: usize = 32;
const LONGEST_SCRIPT: usize = 64;

/// The file name of the command's program.
pub(crate) fn name(command: &[impl AsRef<str>]) -> String {
    let name = command
        .first()
        .and_then(|word| file_name(word.as_ref(), LONGEST));
    name.unwrap_or_else(|| "?".to_owned())
}

/// The file name of the script, or a Python module's name. None for code on the command line, and after
/// an option that might take the next word as its value.
pub(crate) fn script(command: &[impl AsRef<str>]) -> Option<String> {
    let program = name(command);
    let family = program
        .trim_start_matches('-')
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // The one-letter options that take no value, and those that take one.
    let (flags, valued) = match family {
        "python" | "pypy" => ("bBdEiIOPqsSuv", "WX"),
        "sh" | "bash" | "dash" | "ksh" | "zsh" => ("aeflnuvx", "o"),
        "fish" | "ipython" | "julia" | "node" | "perl" | "Rscript" | "ruby" => ("", ""),
        _ => return None,
    };
    let takes_modules = matches!(family, "python" | "pypy");
    let mut words = command.iter().skip(1).map(AsRef::as_ref);
    let script = loop {
        let word = words.next()?;
        let Some(letters) = word.strip_prefix('-') else {
            break word;
        };
        let mut rest = letters.trim_start_matches(|c| flags.contains(c)).chars();
        match (rest.next(), rest.as_str()) {
            (None, _) if !letters.is_empty() => {}
            (Some('m'), "") if takes_modules => break words.next()?,
            (Some('m'), module) if takes_modules => break module,
            (Some(letter), "") if valued.contains(letter) => _ = words.next(),
            (Some(letter), _) if valued.contains(letter) => {}
            _ => return None,
        }
    };
    file_name(script, LONGEST_SCRIPT)
}

fn file_name(path: &str, longest: usize) -> Option<String> {
    let name = Path::new(path).file_name()?.to_str()?;
    Some(printable(name).chars().take(longest).collect())
}

#[test]
fn only_the_script_is_kept() {
    for (command, expected) in [
        (
            "/usr/bin/python3.11 exp/train.py --token secret",
            Some("train.py"),
        ),
        ("python -u -W ignore -Xdev train.py", Some("train.py")),
        (
            "python -um torch.distributed.run x.py",
            Some("torch.distributed.run"),
        ),
        ("python -mpip", Some("pip")),
        ("bash -eo pipefail go.sh secret", Some("go.sh")),
        ("Rscript fit.R", Some("fit.R")),
        ("python -c secret", None),
        ("python -uc secret", None),
        ("python - secret", None),
        ("python --check-hash-based-pycs always x.py", None),
        ("sh -ec secret", None),
        ("bash -s secret", None),
        ("perl -e secret", None),
        ("-bash", None),
        ("pythonista secret", None),
        ("./train secret", None),
    ] {
        let words = Vec::from_iter(command.split(' '));
        assert_eq!(script(&words).as_deref(), expected, "{command}");
    }
}
