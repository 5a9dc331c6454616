//! How a lease's owner waits for changes and responds to them.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::io::Errno;

use super::lease::{Handle, Phase, State};
use super::reactor::Source;
use super::transaction::Outcome;
use super::{audit, sampling};
use crate::inventory::Driver;
use crate::ledger::Entry;
use crate::liveness::{self, Life};
use crate::policy::{self, WatchAssignment};
use crate::store::heartbeat::{self, Beat};
use crate::store::{Dir, Mark, Marks};
use crate::sys::clock;
use crate::{Error, ErrorKind, Result};

/// Leases beyond this many are left to the timer, to spare the caller's descriptors.
const MOST_WATCHES: usize = 128;
const RETRY: Duration = Duration::from_millis(100);
const RETRY_AFTER_TROUBLE: Duration = Duration::from_millis(400);

/// What a waiter watches between transactions.
#[derive(Default)]
pub(super) struct WatchState {
    pub assignment: WatchAssignment,
    /// Each watched lease as last read, with the descriptor of the process that keeps it now.
    watches: Vec<(Entry, Arc<Source>)>,
    due: Option<Instant>,
    /// When to look at the directory, for a lease with no waiter's timer.
    audit_at: Option<Instant>,
    /// The latest heartbeat, and when it was first seen.
    heartbeat: Option<(Beat, Instant)>,
    /// A transaction was put off or has failed.
    owes_check_in: bool,
    /// The lead's mark, which keeps newcomers from making a lost directory again.
    mark: Option<Mark>,
    /// NVML, kept open by a waiter that will soon need it.
    driver: Option<Arc<Driver>>,
    /// When it last polled the devices.
    looked_at: Option<Instant>,
    /// When it last sampled the holders' GPUs.
    sampled_at: Option<Instant>,
    /// One for each thread in `wait`, to wake it when another thread changes something.
    sleepers: Vec<Arc<OwnedFd>>,
}

/// Why an owner checks in.
#[derive(Clone, Copy, PartialEq)]
enum Trigger {
    /// Something has changed, or an earlier check-in is still owed.
    WakeUp,
    Timer,
}

fn is_stuck(trouble: &Error) -> bool {
    trouble.kind() == ErrorKind::LockTimeout
}

fn retry_delay(trouble: &Error, assignment: &WatchAssignment) -> Duration {
    match is_stuck(trouble) && !assignment.is_lead {
        // A long queue that all spun at the lock would take a core.
        true => RETRY_AFTER_TROUBLE.max(Duration::from_millis(10 * assignment.period)),
        false => RETRY_AFTER_TROUBLE,
    }
}

/// Which of the descriptors are ready, after waiting at most until the deadline.
fn poll(fds: &[BorrowedFd<'_>], deadline: Option<Instant>) -> Result<Vec<bool>> {
    let mut polled: Vec<_> = fds
        .iter()
        .map(|fd| PollFd::new(fd, PollFlags::IN))
        .collect();
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    match rustix::event::poll(
        &mut polled,
        left.and_then(|left| left.try_into().ok()).as_ref(),
    ) {
        Ok(_) | Err(Errno::INTR) => Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect()),
        Err(cause) => Err(Error::io("wait for the lease", cause)),
    }
}

impl WatchState {
    fn wake_at(&self) -> Option<Instant> {
        self.due.into_iter().chain(self.audit_at).min()
    }
}

impl State {
    fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.owner_fifo
            .iter()
            .chain(self.watching.watches.iter().map(|(_, source)| source))
    }
}

impl Handle {
    /// True once it is granted. What this returns is no longer news, but for a request to stop.
    pub fn wait_for_grant(&self, deadline: Option<Instant>) -> Result<bool> {
        self.wait_until(deadline, |state| {
            if state.phase == Phase::Waiting {
                self.answer(state)?;
            }
            if !matches!(state.phase, Phase::Waiting | Phase::Stopping) {
                self.reactor.set_news(self.id, false);
            }
            Ok(state.phase != Phase::Waiting)
        })
    }

    /// True once it is asked to stop. All news is left for `Pool::next`.
    pub fn wait_for_stop(&self, deadline: Option<Instant>) -> Result<bool> {
        self.wait_until(deadline, |state| {
            self.answer(state)?;
            Ok(state.phase == Phase::Stopping)
        })
    }

    /// Calls `is_done` after every wake-up. Fails once the lease is over.
    fn wait_until(
        &self,
        deadline: Option<Instant>,
        is_done: impl Fn(&mut State) -> Result<bool>,
    ) -> Result<bool> {
        loop {
            let mut state = self.state();
            let is_done = is_done(&mut state)?;
            if let Phase::Over(why) = &state.phase {
                return Err(why.clone());
            }
            if is_done || deadline.is_some_and(|end| end <= Instant::now()) {
                return Ok(is_done);
            }
            let nudge = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
            let nudge = nudge.ok().map(Arc::new);
            state.watching.sleepers.extend(nudge.clone());
            // With no descriptor to spare, it has to look for other threads' changes.
            let look_at = nudge.is_none().then(|| Instant::now() + RETRY);
            let sources: Vec<_> = state.sources().cloned().collect();
            let until = [deadline, look_at, state.watching.wake_at()]
                .into_iter()
                .flatten()
                .min();
            drop(state);
            let fds: Vec<_> = sources
                .iter()
                .map(|source| source.as_fd())
                .chain(nudge.as_ref().map(AsFd::as_fd))
                .collect();
            let polled = poll(&fds, until);
            if let Some(nudge) = &nudge {
                let sleepers = &mut self.state().watching.sleepers;
                sleepers.retain(|other| !Arc::ptr_eq(other, nudge));
            }
            polled?;
        }
    }

    /// Checks in if a descriptor or the timer calls for it.
    pub fn handle_events(&self) -> Result<()> {
        self.answer(&mut self.state())
    }

    fn answer(&self, state: &mut State) -> Result<()> {
        if state.owner_fifo.is_some()
            && let Some(trigger) = self.find_trigger(state)?
        {
            self.respond(state, trigger);
        }
        Ok(())
    }

    /// What calls for a check-in now, if anything does.
    fn find_trigger(&self, state: &mut State) -> Result<Option<Trigger>> {
        let fds: Vec<_> = state.sources().map(|source| source.as_fd()).collect();
        let ready = poll(&fds, Some(Instant::now()))?;
        state.wakeups += u64::from(ready.contains(&true));
        let has_come = |moment: Option<Instant>| moment.is_some_and(|at| at <= Instant::now());
        let is_due = has_come(state.watching.due);
        let is_woken = ready[0]
            || (is_due && state.watching.owes_check_in)
            || (ready.contains(&true) && self.renew_watches(state, &ready[1..]));
        // A wake-up shows that a stuck lock has come free. Other trouble is left to the timer.
        if state.trouble.as_ref().is_some_and(|it| !is_stuck(it)) && !is_due {
            state.take_wakeups();
            return Ok(None);
        }
        let is_audited = is_due || has_come(state.watching.audit_at);
        let is_intact = !is_audited || self.audit(state);
        Ok(if state.orphaned_at.is_some() {
            state.take_wakeups();
            self.set_due(state, None);
            None
        } else if is_woken || !is_intact {
            Some(Trigger::WakeUp)
        } else if is_due && !self.heartbeat_is_fresh(state) {
            Some(Trigger::Timer)
        } else {
            if is_audited {
                self.set_due(state, state.watching.due);
            }
            None
        })
    }

    /// Checks in, with as much of the host read as the trigger calls for.
    fn respond(&self, state: &mut State, trigger: Trigger) {
        let is_woken = trigger == Trigger::WakeUp;
        let rested = state
            .watching
            .looked_at
            .map_or(Duration::MAX, |at| at.elapsed());
        let poll = state.watching.assignment.poll.map(Duration::from_millis);
        let wants_facts =
            state.phase == Phase::Waiting && (is_woken || poll.is_some_and(|it| rested >= it));
        state.take_wakeups();
        if wants_facts && poll.is_some() {
            // Rate-limited, since another process may see a GPU as free that this one sees in use, and
            // would offer it again at once.
            if rested < RETRY {
                return self.retry_after(state, RETRY - rested);
            }
            state.watching.looked_at = Some(Instant::now());
        }
        self.sample_if_due(&mut state.watching, trigger);
        let lists_devices = state.watching.assignment.lists_devices && !is_woken;
        let called = match wants_facts {
            _ if lists_devices && self.devices_have_changed(state) => {
                self.check_in_with_device_list(state)
            }
            true => self.check_in_with_facts(state),
            false => self.check_in(state).map(drop),
        };
        // No trouble may cost a request its place, or a holder its lease.
        state.trouble = called.err();
        if let Some(trouble) = &state.trouble {
            let delay = retry_delay(trouble, &state.watching.assignment);
            if wants_facts && trouble.kind() == ErrorKind::Io {
                // A full disk refuses a grant, but takes the answer that keeps the request's turn.
                let _ = self.check_in(state);
            }
            self.retry_after(state, delay);
        }
    }

    /// A sample that fails leaves a gap, and never counts as idle.
    fn sample_if_due(&self, watching: &mut WatchState, trigger: Trigger) {
        let Some(period) = watching.assignment.sample.map(Duration::from_millis) else {
            return;
        };
        // A wake-up may be a hand-over, so it waits for a sample only if wake-ups keep the timer off.
        let is_due = match (watching.sampled_at, trigger) {
            (None, trigger) => trigger == Trigger::Timer,
            (Some(at), Trigger::Timer) => at.elapsed() >= period,
            (Some(at), Trigger::WakeUp) => at.elapsed() >= 2 * period,
        };
        if is_due {
            watching.sampled_at = Some(Instant::now());
            let _ = sampling::take_sample(&self.pool);
        }
    }

    /// Replaces each watch that fired by one on the lease's next live process. True if some lease has
    /// none left.
    fn renew_watches(&self, state: &mut State, ready: &[bool]) -> bool {
        let Ok(dir) = self.pool.location.open() else {
            return true;
        };
        let mut any_gone = false;
        for (watch, &ready) in std::mem::take(&mut state.watching.watches)
            .into_iter()
            .zip(ready)
        {
            if ready {
                any_gone |= !self.watch(&mut state.watching, &dir, watch.0);
            } else {
                state.watching.watches.push(watch);
            }
        }
        self.set_due(state, state.watching.due);
        any_gone
    }

    /// Returns false if the lease is dead. A lease that cannot be watched is left to the timer.
    fn watch(&self, watching: &mut WatchState, dir: &Dir<'_>, entry: Entry) -> bool {
        match liveness::first_alive(dir, &entry, clock::now()) {
            Life::Alive(Some(fd)) => {
                let source = self.reactor.watch(self.id, fd);
                watching
                    .watches
                    .extend(source.ok().map(|source| (entry, source)));
                true
            }
            life => !life.is_dead(),
        }
    }

    /// If every watcher ahead is stopped or killed, the heartbeat stops and this waiter checks in
    /// itself.
    fn heartbeat_is_fresh(&self, state: &mut State) -> bool {
        let assignment = &state.watching.assignment;
        if assignment.has_own_timer() || state.phase != Phase::Waiting {
            return false;
        }
        let (Some(beat), now) = (
            heartbeat::read_for_standby(&self.pool.location),
            Instant::now(),
        ) else {
            return false;
        };
        // The queue may have grown since this waiter checked in, which slows the lead down.
        let period = assignment
            .period
            .max(policy::standby_period(beat.rough_lease_count()));
        let unchanged = state.watching.heartbeat.filter(|&(known, _)| known == beat);
        let since = unchanged.map_or(now, |(_, since)| since);
        let due = since + Duration::from_millis(period);
        state.watching.heartbeat = Some((beat, since));
        self.set_due(state, Some(due));
        due > now
    }

    pub fn start_watching(&self, state: &mut State, outcome: &Outcome) {
        let watching = &mut state.watching;
        watching.watches.clear();
        let before = std::mem::replace(&mut watching.assignment, outcome.assignment.clone());
        self.settle_driver(watching, &before);
        if !watching.assignment.is_lead {
            watching.mark.take().into_iter().for_each(Mark::erase);
        } else if watching.mark.is_none() {
            let marks = self.pool.location.marks().ok().flatten();
            watching.mark = marks.map(|it| it.mark(Marks::OF_QUEUE));
        }
        watching.heartbeat =
            heartbeat::read_for_standby(&self.pool.location).map(|beat| (beat, Instant::now()));
        watching.owes_check_in = false;
        let mut any_gone = false;
        if let Ok(dir) = self.pool.location.open() {
            let watched = outcome
                .assignment
                .watch
                .iter()
                .filter_map(|&id| outcome.ledger.get(id));
            for entry in watched.take(MOST_WATCHES) {
                any_gone |= !self.watch(watching, &dir, entry.clone());
            }
        }
        if any_gone {
            return self.retry_after(state, Duration::from_micros(200));
        }
        // A suspended request has no check-in to make until it is woken.
        let period = (outcome.assignment.period > 0)
            .then(|| Duration::from_millis(outcome.assignment.period));
        self.set_due(state, period.map(|period| Instant::now() + period));
    }

    /// Starting NVML takes most of a hand-over, so the oldest waiter has it open beforehand.
    fn settle_driver(&self, watching: &mut WatchState, before: &WatchAssignment) {
        let keeps = |assignment: &WatchAssignment| {
            assignment.may_keep_driver
                && assignment.has_own_timer()
                && (assignment.lists_devices || self.request.needs_devices())
        };
        if !keeps(&watching.assignment) {
            watching.driver = None;
        } else if !keeps(before) && self.pool.inventory.simulated().is_none() {
            watching.driver = self.pool.driver().ok();
        }
        if !watching.assignment.may_keep_driver {
            self.pool.local().session.let_go();
        }
    }

    pub fn stop_watching(&self, state: &mut State, due: Option<Instant>) {
        state.watching.mark.take().into_iter().for_each(Mark::erase);
        let sleepers = std::mem::take(&mut state.watching.sleepers);
        state.watching = WatchState {
            sleepers,
            ..WatchState::default()
        };
        self.set_due(state, due);
    }

    fn retry_after(&self, state: &mut State, delay: Duration) {
        state.watching.watches.clear();
        state.watching.owes_check_in = true;
        self.set_due(state, Some(Instant::now() + delay));
    }

    /// Every change to the watched descriptors ends here, so this also wakes the other threads in
    /// `wait`.
    fn set_due(&self, state: &mut State, due: Option<Instant>) {
        state.watching.due = due;
        let is_audited = state.owner_fifo.is_some() && state.watching.assignment.period == 0;
        state.watching.audit_at = is_audited.then(|| Instant::now() + audit::PERIOD);
        self.reactor.set_due(self.id, state.watching.wake_at());
        for sleeper in &state.watching.sleepers {
            let _ = rustix::io::write(sleeper, &1u64.to_ne_bytes());
        }
    }
}
