//! `gpudibs status --watch`.

use std::io::stdout;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use super::reader::{Reader, Status};
use super::{Detail, Selection, View, for_json, print_once};
use crate::failure::{Exit, Result};
use crate::supervisor::watchdog::interruptibly;
use crate::sys::descriptors::wait_readable;
use crate::sys::signals::{Signals, block_ctrl_z, obey_ctrl_z};
use crate::sys::terminal;
use crate::ui::output::{json_line, print, say};
use crate::ui::screen::{Screen, Tone, clip, takes_escapes};

const PERIOD: Duration = Duration::from_secs(2);
/// The alternate screen, with no cursor and no wrapping.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub(super) fn watch(mut reader: Reader, selection: Selection, json: bool) -> Result<Exit> {
    if takes_escapes(stdout()) && !json {
        return in_place(reader, selection);
    }
    loop {
        match reader.read() {
            Ok(status) if json => print(&json_line(&for_json(status, selection))?)?,
            Ok(status) => print_once(&status, selection).and_then(|()| print("\n"))?,
            Err(error) => say(error),
        }
        std::thread::sleep(PERIOD);
    }
}

/// Gives the terminal back as it was when dropped.
struct AlternateScreen;

impl AlternateScreen {
    fn begin() -> Result<Self> {
        print(ENTER).map(|()| Self)
    }

    fn end() {
        let _ = print(LEAVE);
    }
}

impl Drop for AlternateScreen {
    fn drop(&mut self) {
        Self::end();
    }
}

fn in_place(mut reader: Reader, selection: Selection) -> Result<Exit> {
    let pool = reader.pool;
    let signals = Signals::block()?;
    let ctrl_z = block_ctrl_z()?;
    let mut screen = None;
    let (mut latest, mut trouble, mut due) = (None, None, Instant::now());
    loop {
        if Instant::now() >= due {
            let look = || Ok(reader.read());
            match interruptibly(pool, &signals, AlternateScreen::end, look)? {
                Ok(status) => (latest, trouble) = (Some(status), None),
                Err(error) => trouble = Some(format!("Out of date: {error}")),
            }
            due = Instant::now() + PERIOD;
        }
        if !terminal::is_background(stdout()) {
            if screen.is_none() {
                screen = Some(AlternateScreen::begin()?);
            }
            print(&frame(latest.as_ref(), trouble.as_ref(), selection))?;
        }
        let fds = [Some(signals.as_fd()), Some(ctrl_z.as_fd())];
        let [_, suspended] = wait_readable(fds, Some(due))?;
        signals.check()?;
        if suspended {
            screen = None;
            obey_ctrl_z();
        }
    }
}

/// Overwrites the window, which clearing it first would make flicker.
fn frame(status: Option<&Status>, trouble: Option<&String>, selection: Selection) -> String {
    let screen = Screen::of_stdout();
    let rows = terminal::size(stdout()).map_or(usize::MAX, |size| size.rows);
    let render = |detail| {
        let warnings = status.iter().flat_map(|it| &it.snapshot.warnings);
        let alarms = trouble
            .into_iter()
            .chain(warnings)
            .flat_map(|it| it.lines());
        let alarms = alarms.map(|line| screen.paragraph(Tone::Bad.of(line), 0));
        let selection = Selection {
            detail,
            ..selection
        };
        let status = status.map(|status| View::new(status, selection).render(screen));
        alarms.chain(status).collect::<String>()
    };
    let mut text = render(selection.detail);
    if text.lines().count() > rows && selection.detail == Detail::Usual {
        text = render(Detail::Brief);
    }
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if lines.len() > rows {
        let more = format!("{} more lines do not fit", lines.split_off(rows - 1).len());
        lines.push(screen.paint(&clip(&more, screen.columns.unwrap_or(80)), Tone::Faint));
    }
    // Each line is erased before it is written: afterwards, a full one would lose its end.
    format!("\x1b[H\x1b[K{}\x1b[J", lines.join("\n\x1b[K"))
}
