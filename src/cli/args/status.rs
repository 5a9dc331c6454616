//! The grammar of `status`.

use clap::Arg;

use super::grammar::flag;

/// These are also accepted with no command, since `status` is the default.
pub const FLAGS: [(&str, &str); 5] = [
    ("json", "Print the status as JSON"),
    ("watch", "Keep the status up to date until Ctrl-C"),
    ("all", "Give every lease a row, and show notes in full"),
    ("mine", "Show only your leases and their GPUs"),
    (
        "by-user",
        "Show each user's GPUs, waiting requests and recent GPU-hours",
    ),
];

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    FLAGS.into_iter().map(|(name, help)| flag(name, help))
}
