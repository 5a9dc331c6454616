//! The terminal's size, and job control.

use std::os::fd::AsFd;

use rustix::termios::{tcgetpgrp, tcgetwinsize};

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
