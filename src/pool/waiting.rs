//! How a lease's owner hears of changes and answers them.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::io::Errno;

use super::lease::{Handle, Phase, State};
use super::reactor::Source;
use super::transaction::{self, Outcome, Transaction};
use crate::ledger::Entry;
use crate::liveness::{self, Life, fifo};
use crate::policy::{self, Applicant, Duty, Plan, Sight};
use crate::store::Dir;
use crate::store::heartbeat::{self, Beat};
use crate::sys::clock;
use crate::{Error, ErrorKind, Grant, Result};

/// Leases beyond this many are left to the timer, to spare the caller's descriptors.
const MOST_WATCHES: usize = 128;
const RETRY: Duration = Duration::from_millis(100);
/// How long the inventory may keep failing before a waiting request fails with it.
const BLIND_LIMIT: Duration = Duration::from_secs(3);

/// What a waiter keeps an eye on between transactions.
#[derive(Default)]
pub(super) struct Vigil {
    duty: Duty,
    /// Each watched lease as last read, and whatever keeps it going now.
    watches: Vec<(Entry, Arc<Source>)>,
    due: Option<Instant>,
    /// The last that it saw, and when it first did.
    heartbeat: Option<(Beat, Instant)>,
    /// A call is needed, and was put off or has failed.
    owes_call: bool,
    blind_since: Option<Instant>,
    /// When it last polled the devices.
    looked_at: Option<Instant>,
    /// One for each thread in `wait`, to wake it when another thread changes something.
    sleepers: Vec<Arc<OwnedFd>>,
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

impl State {
    fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.doorbell
            .iter()
            .chain(self.vigil.watches.iter().map(|(_, source)| source))
    }
}

impl Handle {
    pub fn wait(&self, deadline: Option<Instant>) -> Result<bool> {
        loop {
            let mut state = self.state();
            if state.phase == Phase::Waiting {
                self.answer(&mut state)?;
            }
            if !matches!(state.phase, Phase::Waiting | Phase::Stopping) {
                self.reactor.set_news(self.id, false);
            }
            match &state.phase {
                Phase::Held | Phase::Stopping => return Ok(true),
                Phase::Over(why) => return Err(why.clone()),
                Phase::Waiting if deadline.is_some_and(|end| end <= Instant::now()) => {
                    return Ok(false);
                }
                Phase::Waiting => {}
            }
            let nudge = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
            let nudge = Arc::new(nudge.map_err(|cause| Error::io("wait for the lease", cause))?);
            state.vigil.sleepers.push(Arc::clone(&nudge));
            let sources: Vec<_> = state.sources().cloned().collect();
            let until = deadline.into_iter().chain(state.vigil.due).min();
            drop(state);
            let fds: Vec<_> = sources
                .iter()
                .map(|source| source.as_fd())
                .chain([nudge.as_fd()])
                .collect();
            let polled = poll(&fds, until);
            self.state()
                .vigil
                .sleepers
                .retain(|other| !Arc::ptr_eq(other, &nudge));
            polled?;
        }
    }

    /// Does whatever its descriptors and timer call for.
    pub fn attend(&self) -> Result<()> {
        self.answer(&mut self.state())
    }

    fn answer(&self, state: &mut State) -> Result<()> {
        let Some(doorbell) = state.doorbell.clone() else {
            return Ok(());
        };
        let fds: Vec<_> = state.sources().map(|source| source.as_fd()).collect();
        let ready = poll(&fds, Some(Instant::now()))?;
        let is_due = state.vigil.due.is_some_and(|due| due <= Instant::now());
        let is_stirred = ready[0]
            || (is_due && state.vigil.owes_call)
            || (ready.contains(&true) && self.follow_deaths(state, &ready[1..]));
        if !is_stirred && (!is_due || self.others_are_looking(state)) {
            return Ok(());
        }
        let wants_facts =
            state.phase == Phase::Waiting && (is_stirred || state.vigil.duty.polls_devices);
        fifo::silence(&*doorbell);
        if wants_facts && state.vigil.duty.polls_devices {
            // Another process may see as free what this one sees in use, and offer it without end.
            let rested = state.vigil.looked_at.map_or(RETRY, |at| at.elapsed());
            if rested < RETRY {
                self.call_again(state, RETRY - rested);
                return Ok(());
            }
            state.vigil.looked_at = Some(Instant::now());
        }
        let called = match wants_facts
            .then(|| self.pool.sight(&self.request))
            .transpose()
        {
            Ok(sight) => {
                state.vigil.blind_since = None;
                self.check_in(state, sight.as_ref()).map(drop)
            }
            Err(error)
                if state
                    .vigil
                    .blind_since
                    .get_or_insert_with(Instant::now)
                    .elapsed()
                    > BLIND_LIMIT =>
            {
                return self.leave(state, error, policy::let_go);
            }
            Err(_) => {
                self.call_again(state, RETRY);
                Ok(())
            }
        };
        match called.inspect_err(|_| self.call_again(state, RETRY)) {
            // Someone else's stall must not cost a request its place.
            Err(error) if error.kind() == ErrorKind::LockTimeout => Ok(()),
            other => other,
        }
    }

    /// Moves each ready watch on to what keeps its lease now. Says whether any lease has nothing left.
    fn follow_deaths(&self, state: &mut State, ready: &[bool]) -> bool {
        let Ok(dir) = self.pool.location.open() else {
            return true;
        };
        let mut any_gone = false;
        for (watch, &ready) in std::mem::take(&mut state.vigil.watches)
            .into_iter()
            .zip(ready)
        {
            if ready {
                any_gone |= !self.watch(&mut state.vigil, &dir, watch.0);
            } else {
                state.vigil.watches.push(watch);
            }
        }
        self.set_due(state, state.vigil.due);
        any_gone
    }

    /// False if the lease is dead. One that cannot be watched is left to the timer.
    fn watch(&self, vigil: &mut Vigil, dir: &Dir<'_>, entry: Entry) -> bool {
        match liveness::mainstay(dir, &entry, clock::now()) {
            Life::Alive(Some(fd)) => {
                let source = self.reactor.watch(self.id, fd);
                vigil
                    .watches
                    .extend(source.ok().map(|source| (entry, source)));
                true
            }
            life => !life.is_dead(),
        }
    }

    /// Should every watcher ahead be stopped or killed, the heartbeat stops and this waiter looks.
    fn others_are_looking(&self, state: &mut State) -> bool {
        let duty = &state.vigil.duty;
        if duty.is_sentinel || duty.polls_devices || state.phase != Phase::Waiting {
            return false;
        }
        let (Some(beat), now) = (heartbeat::read(&self.pool.location), Instant::now()) else {
            return false;
        };
        // The queue may have grown since this waiter last called, and the sentinel slowed down.
        let period = duty
            .period
            .max(policy::standby_period(beat.rough_lease_count()));
        let unchanged = state.vigil.heartbeat.filter(|&(known, _)| known == beat);
        let since = unchanged.map_or(now, |(_, since)| since);
        let due = since + Duration::from_millis(period);
        state.vigil.heartbeat = Some((beat, since));
        self.set_due(state, Some(due));
        due > now
    }

    /// The owner's transaction. Only with fresh facts can it take up an offer.
    pub fn check_in(&self, state: &mut State, sight: Option<&Sight>) -> Result<Outcome> {
        let mut transaction = Transaction::open(&self.pool, true)?;
        match sight {
            // It was rung or saw a death, and the rest is left to the patrol.
            Some(_) => transaction.reap_front(&state.vigil.duty.watch),
            None => transaction.reap(),
        }
        if state.phase != Phase::Waiting || transaction.ledger.owned(self.title()).is_none() {
            let plan = transaction.schedule(None);
            return self.conclude(state, transaction, plan, None);
        }
        transaction.require_understanding()?;
        heartbeat::beat(transaction.dir());
        if let Some(doorbell) = state.doorbell.as_ref().filter(|_| sight.is_some()) {
            fifo::silence(&**doorbell);
        }
        let mut refusal = None;
        if let (Some(sight), Ok(config)) = (sight, &transaction.config) {
            let slots = policy::observe(&mut transaction.ledger, sight, config, transaction.now)?;
            let applicant = Applicant {
                request: &self.request,
                sight,
                slots: &slots,
                config,
            };
            refusal = policy::refresh(&mut transaction.ledger, &applicant, self.id).err();
        }
        if let Some(refusal) = refusal {
            transaction.ledger.get_mut(self.id).map(policy::let_go);
            policy::reap(&mut transaction.ledger, &[], transaction.now);
            let outcome = transaction.finish()?;
            self.close(state, refusal);
            self.reactor.set_news(self.id, true);
            return Ok(outcome);
        }
        policy::answer(&mut transaction.ledger, self.id, transaction.now);
        let plan = transaction.schedule(sight.map(|_| self.id));
        self.conclude(state, transaction, plan, sight)
    }

    /// Commits, and brings the handle in line with the ledger.
    pub fn conclude(
        &self,
        state: &mut State,
        mut transaction: Transaction<'_>,
        plan: Plan,
        sight: Option<&Sight>,
    ) -> Result<Outcome> {
        let granted = transaction
            .ledger
            .get(self.id)
            .filter(|entry| entry.ticket.is_none());
        let attempt = granted
            .filter(|_| sight.is_some() && state.phase == Phase::Waiting)
            .map(|entry| entry.attempt);
        let keep = attempt
            .map(|attempt| transaction.hold_fifo((self.id, Some(attempt))))
            .transpose()?;
        if keep.is_some() && !state.enlisted.is_empty() {
            let hold = transaction.entry(self.id)?.hold.iter_mut();
            hold.for_each(|hold| hold.attached.clone_from(&state.enlisted));
            transaction.adds = true;
        }
        let outcome = transaction.commit(plan, Some(self.id))?;
        let before = state.phase.clone();
        match (
            outcome
                .ledger
                .get(self.id)
                .filter(|entry| !entry.owner_gone && entry.tenure == self.tenure),
            keep.zip(sight),
        ) {
            _ if matches!(before, Phase::Over(_)) => {}
            (None, _) => self.close(state, transaction::ended(self.id)),
            (Some(entry), _) if entry.ticket.is_some() => {
                if std::mem::replace(&mut state.phase, Phase::Waiting) != Phase::Waiting {
                    self.close_keep_fd();
                }
                self.take_up(state, &outcome);
            }
            (Some(entry), granted) => {
                if let Some((keep, sight)) = granted {
                    state.enlisted.clear();
                    let config = outcome.config.clone().unwrap_or_default();
                    self.accept(
                        Grant::of(&self.pool, &outcome.ledger, entry, sight, &config),
                        keep,
                    );
                }
                state.phase = if entry.stop().is_some() {
                    Phase::Stopping
                } else {
                    Phase::Held
                };
                let left = entry
                    .next_deadline()
                    .map(|deadline| deadline.saturating_sub(outcome.now.millis).max(1));
                self.stand_down(
                    state,
                    left.map(|left| Instant::now() + Duration::from_millis(left)),
                );
            }
        }
        if state.phase != before {
            self.reactor
                .set_news(self.id, state.phase != Phase::Waiting);
        }
        Ok(outcome)
    }

    fn take_up(&self, state: &mut State, outcome: &Outcome) {
        let vigil = &mut state.vigil;
        vigil.watches.clear();
        vigil.duty = outcome.duty.clone();
        vigil.heartbeat = heartbeat::read(&self.pool.location).map(|beat| (beat, Instant::now()));
        vigil.owes_call = false;
        let mut any_gone = false;
        if let Ok(dir) = self.pool.location.open() {
            let watched = outcome
                .duty
                .watch
                .iter()
                .filter_map(|&id| outcome.ledger.get(id));
            for entry in watched.take(MOST_WATCHES) {
                any_gone |= !self.watch(vigil, &dir, entry.clone());
            }
        }
        if any_gone {
            return self.call_again(state, Duration::from_micros(200));
        }
        // A suspended request has no duty, and waits only to be rung.
        let period = (outcome.duty.period > 0).then(|| Duration::from_millis(outcome.duty.period));
        self.set_due(state, period.map(|period| Instant::now() + period));
    }

    pub fn stand_down(&self, state: &mut State, due: Option<Instant>) {
        let sleepers = std::mem::take(&mut state.vigil.sleepers);
        state.vigil = Vigil {
            sleepers,
            ..Vigil::default()
        };
        self.set_due(state, due);
    }

    fn call_again(&self, state: &mut State, delay: Duration) {
        state.vigil.watches.clear();
        state.vigil.owes_call = true;
        self.set_due(state, Some(Instant::now() + delay));
    }

    /// Every change to what is polled ends here, so this is where other threads are told.
    fn set_due(&self, state: &mut State, due: Option<Instant>) {
        state.vigil.due = due;
        self.reactor.set_due(self.id, due);
        for sleeper in &state.vigil.sleepers {
            let _ = rustix::io::write(sleeper, &1u64.to_ne_bytes());
        }
    }
}
