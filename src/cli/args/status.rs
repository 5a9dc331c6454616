//! The grammar of `status`.

use clap::Arg;

use super::grammar::flag;

/// These are also accepted with no command, since `status` is the default.
pub const FLAGS: [(&str, &str); 3] = [
    ("json", "Print the status as JSON"),
    ("watch", "Keep the status up to date until Ctrl-C"),
    ("all", "Show the whole queue, and notes in full"),
];

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    FLAGS.into_iter().map(|(name, help)| flag(name, help))
}
