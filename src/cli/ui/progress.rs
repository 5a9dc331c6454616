//! What a waiting `run` or `acquire` says on stderr.
//!
//! Reading the lease's status is a transaction, whose cost grows with the queue, so it is done rarely.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::time::{Duration, Instant};

use gpudibs::{Lease, LeaseState, LeaseStatus, printable};
use rustix::time::{ClockId, clock_gettime};

use crate::sys::terminal;
use crate::ui::output::say;
use crate::ui::screen::{clip, takes_escapes};

/// The delay from a wake-up to reading the status. The grant often comes first and saves the read.
const SETTLE: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// The first waiter in the queue refreshes this often at most, the second half as often, and so on.
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
/// The first waiter pauses this many times as long as a read took, so 1,000 use under 1% of a core.
const REST: u32 = 1000;

#[derive(Default)]
pub struct Progress {
    latest: Option<LeaseStatus>,
    /// When to read the status, after a wake-up or a failed read.
    owed: Option<Instant>,
    /// No wake-up causes a read before this, as a waiter in another's way is woken again and again.
    rested_at: Option<Instant>,
    wakeups: u64,
    /// Only on a terminal: when to refresh the place in the queue, and how often.
    refresh: Option<(Instant, Duration)>,
    has_drawn: bool,
    has_failed: bool,
}

impl Progress {
    /// Says what is due, and returns when to call again if nothing happens.
    pub fn report(&mut self, lease: &Lease) -> Option<Instant> {
        let now = Instant::now();
        let was_woken = std::mem::replace(&mut self.wakeups, lease.wakeups()) != self.wakeups;
        if was_woken && self.latest.is_some() {
            self.owed
                .get_or_insert((now + SETTLE).max(self.rested_at.unwrap_or(now)));
        }
        let is_live = self.refresh.is_some() && !terminal::is_background(stderr());
        // The shell has written past the line that we left.
        self.has_drawn &= is_live;
        let mut is_due = self.owed.take_if(|owed| *owed <= now).is_some();
        if let Some((next, period)) = self.refresh.as_mut().filter(|(next, _)| *next <= now) {
            *next = now + *period;
            is_due |= is_live;
        }
        if is_due || (self.latest.is_none() && !self.has_failed) {
            self.look(lease, is_live);
        }
        self.draw();
        let refresh = self.refresh.map(|(next, _)| next);
        self.owed.into_iter().chain(refresh).min()
    }

    fn look(&mut self, lease: &Lease, is_live: bool) {
        let started = cpu_time();
        let info = match lease.info() {
            Ok(info) => info,
            // A report that fails must not cost the request its place.
            Err(error) => {
                if !std::mem::replace(&mut self.has_failed, true) {
                    say(format_args!("lease {} still waits: {error}", lease.id()));
                }
                self.owed = Some(Instant::now() + AFTER_FAILURE);
                return;
            }
        };
        let rest = (cpu_time().saturating_sub(started) * REST).min(SHORTEST_PERIOD * 10);
        self.rested_at = Some(Instant::now() + rest);
        // Scripts give the jobs that they start side by side another stdin.
        if takes_escapes(stderr()) && stdin().is_terminal() {
            let period = rest.max(SHORTEST_PERIOD) * info.position.unwrap_or(1);
            self.refresh = Some((Instant::now() + period, period));
        }
        match &self.latest {
            None => announce(&info),
            Some(before) if before.reason != info.reason && !is_live => announce_change(&info),
            Some(_) => {}
        }
        self.latest = Some(info);
    }

    fn draw(&mut self) {
        let Some(info) = self.latest.as_ref().filter(|_| self.refresh.is_some()) else {
            return;
        };
        if let (Some(size), false) = (terminal::size(stderr()), terminal::is_background(stderr())) {
            let place = info
                .position
                .map(|place| format!("#{place} in the queue: "));
            let reason = printable(info.reason.as_deref().unwrap_or_default());
            let line = format!("gpudibs: {}{reason}", place.unwrap_or_default());
            // Three columns are left for the echo of Ctrl-C, which must not wrap the line.
            overwrite(&clip(&line, size.columns.saturating_sub(3)));
            self.has_drawn = true;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.has_drawn && !terminal::is_background(stderr()) {
            overwrite("");
        }
    }
}

fn overwrite(line: &str) {
    let _ = stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

fn announce(info: &LeaseStatus) {
    if info.state == LeaseState::Waiting {
        let within = info.within.map(|outer| format!(" within {outer}"));
        let (id, within) = (info.id, within.unwrap_or_default());
        say(format_args!("waiting as lease {id}{within}{}", why(info)));
    } else {
        announce_change(info);
    }
}

fn announce_change(info: &LeaseStatus) {
    let (id, reason) = (info.id, info.reason.as_deref().unwrap_or_default());
    match info.state {
        LeaseState::Waiting => say(format_args!("lease {id} still waits: {reason}")),
        LeaseState::Suspended => say(format_args!("lease {id} is {reason}")),
        _ => {}
    }
}

pub fn why(info: &LeaseStatus) -> String {
    let reason = info.reason.iter().map(|reason| format!(": {reason}"));
    let obstacles = info.obstacles.iter().map(|line| format!("\n  {line}"));
    reason.chain(obstacles).collect()
}
