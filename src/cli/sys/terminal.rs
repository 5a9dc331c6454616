//! The terminal's size, and job control.

use std::os::fd::AsFd;

use rustix::stdio::stdin;
use rustix::termios::{
    OptionalActions, Termios, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr, tcsetpgrp,
};

use super::signals;

pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// `None` if the stream is not a terminal. A terminal of unknown size counts as 80 by 24.
pub fn size(stream: impl AsFd) -> Option<Size> {
    let size = tcgetwinsize(stream).ok()?;
    let or = |count: u16, usual| if count == 0 { usual } else { count.into() };
    Some(Size {
        columns: or(size.ws_col, 80),
        rows: or(size.ws_row, 24),
    })
}

/// Whether another job of our session has the terminal.
pub fn is_background(stream: impl AsFd) -> bool {
    tcgetpgrp(stream).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// The terminal's settings from before an interactive shell takes it over.
pub struct SavedTerminal(Termios);

impl SavedTerminal {
    /// `None` unless standard input is a terminal that this job has. From now on this process can
    /// write to the terminal and set it from the background.
    pub fn save() -> Option<Self> {
        let settings = tcgetattr(stdin())
            .ok()
            .filter(|_| !is_background(stdin()))?;
        signals::block(libc::SIGTTOU);
        Some(Self(settings))
    }

    /// Takes the terminal back from a shell that had no chance to return it. Unread input is
    /// dropped, since it was typed for that shell.
    pub fn restore(&self) {
        let _ = tcsetpgrp(stdin(), rustix::process::getpgrp());
        let _ = tcsetattr(stdin(), OptionalActions::Flush, &self.0);
    }
}
