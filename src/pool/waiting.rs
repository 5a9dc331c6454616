//! How a lease's owner hears of changes and answers them.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use rustix::io::Errno;

use super::lease::{Handle, Phase, State};
use super::reactor::Source;
use super::transaction::{Outcome, Transaction};
use crate::inventory::{Detail, Driver, Query};
use crate::ledger::{self, Entry};
use crate::liveness::{self, Life, fifo};
use crate::policy::{self, Applicant, Duty, Plan, Sight};
use crate::store::Dir;
use crate::store::heartbeat::{self, Beat};
use crate::sys::clock;
use crate::{Error, ErrorKind, Grant, Result};

/// Leases beyond this many are left to the timer, to spare the caller's descriptors.
const MOST_WATCHES: usize = 128;
const RETRY: Duration = Duration::from_millis(100);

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
    /// NVML, kept open by a waiter that will soon need it.
    driver: Option<Arc<Driver>>,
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
        let rested = state
            .vigil
            .looked_at
            .map_or(Duration::MAX, |at| at.elapsed());
        let poll = state.vigil.duty.poll.map(Duration::from_millis);
        let wants_facts =
            state.phase == Phase::Waiting && (is_stirred || poll.is_some_and(|it| rested >= it));
        fifo::silence(&*doorbell);
        if wants_facts && poll.is_some() {
            // Another process may see as free what this one sees in use, and offer it without end.
            if rested < RETRY {
                self.call_again(state, RETRY - rested);
                return Ok(());
            }
            state.vigil.looked_at = Some(Instant::now());
        }
        let called = match wants_facts {
            true => self.check_in_with_facts(state),
            false => self.check_in(state).map(drop),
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
        if duty.is_sentinel || duty.poll.is_some() || state.phase != Phase::Waiting {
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

    /// The owner's transaction. Without facts of the devices it takes up no offer.
    pub fn check_in(&self, state: &mut State) -> Result<Outcome> {
        let mut transaction = Transaction::begin(&self.pool)?;
        self.show_life(state, &mut transaction)?;
        let plan = transaction.schedule(None);
        self.conclude(state, transaction, plan, None)
    }

    /// Tells the queue that this waiter answers. False if the lease is not waiting.
    fn show_life(&self, state: &State, transaction: &mut Transaction<'_>) -> Result<bool> {
        if state.phase != Phase::Waiting || transaction.ledger.owned(self.title()).is_none() {
            return Ok(false);
        }
        transaction.require_understanding()?;
        heartbeat::beat(transaction.dir());
        policy::answer(&mut transaction.ledger, self.id, transaction.now);
        Ok(true)
    }

    /// Asks the driver only if the outcome depends on it, so most rings leave NVML closed.
    fn check_in_with_facts(&self, state: &mut State) -> Result<()> {
        let mut survey = self.resume_survey(state);
        let mut did_fit = false;
        loop {
            let sight = survey.as_ref().map_err(Error::clone);
            let sight = sight.and_then(|survey| survey.sight(&self.request));
            let Some(query) = self.try_check_in(state, sight.as_ref(), &mut did_fit)? else {
                return Ok(());
            };
            survey = survey.and_then(|mut survey| survey.read(&query).map(|()| survey));
        }
    }

    /// Gives the facts that must be read first, if it changed nothing for lack of them. `did_fit` notes
    /// that the request fits the GPUs as it remembers them.
    fn try_check_in(
        &self,
        state: &mut State,
        sight: Result<&Sight, &Error>,
        did_fit: &mut bool,
    ) -> Result<Option<Query>> {
        let mut transaction = Transaction::open(&self.pool, true)?;
        // It was rung or saw a death, and the rest is left to the patrol.
        transaction.reap_front(&state.vigil.duty.watch);
        let is_waiting = self.show_life(state, &mut transaction)?;
        if let Some(doorbell) = state.doorbell.as_ref().filter(|_| is_waiting) {
            fifo::silence(&**doorbell);
        }
        let now = transaction.now;
        let trouble = match (sight, transaction.config.clone()) {
            _ if !is_waiting => None,
            (_, Err(_)) => None,
            (Err(error), _) => Some(error.clone()),
            (Ok(sight), Ok(config)) => {
                let (machine, ledger) = (&sight.machine, &mut transaction.ledger);
                let recheck = policy::outage::recheck(ledger, self.id);
                let slots = policy::observe(ledger, sight, &config, now)?;
                let applicant = Applicant {
                    request: &self.request,
                    sight,
                    slots: &slots,
                    config: &config,
                };
                let health = Query::all(Detail::Health);
                match policy::refresh(ledger, &applicant, self.id, now) {
                    Ok(()) => {
                        *did_fit = true;
                        if !machine.answers(&recheck) {
                            return Ok(Some(recheck));
                        }
                        return match transaction.serve(self.id, &applicant, false) {
                            Ok(plan) => self
                                .conclude(state, transaction, plan, Some(sight))
                                .map(|_| None),
                            Err(query) => Ok(Some(query)),
                        };
                    }
                    Err(_) if !machine.answers(&health) => return Ok(Some(health)),
                    // The driver's answers have changed, and may change back.
                    Err(refusal) if *did_fit || machine.has_fault() => Some(refusal),
                    Err(refusal) => {
                        return self.withdraw(state, transaction, refusal).map(|()| None);
                    }
                }
            }
        };
        if let Some(error) = trouble {
            policy::outage::stall(&mut transaction.ledger, self.id, &error, now);
        }
        let plan = transaction.schedule(None);
        self.conclude(state, transaction, plan, None).map(|_| None)
    }

    fn withdraw(
        &self,
        state: &mut State,
        mut transaction: Transaction<'_>,
        why: Error,
    ) -> Result<()> {
        policy::withdraw(&mut transaction.ledger, self.id, transaction.now);
        transaction.finish()?;
        self.close(state, why);
        self.reactor.set_news(self.id, true);
        Ok(())
    }

    /// Commits, and brings the handle in line with the ledger. Only a call with `sight` can be granted.
    pub fn conclude(
        &self,
        state: &mut State,
        mut transaction: Transaction<'_>,
        plan: Plan,
        sight: Option<&Sight>,
    ) -> Result<Outcome> {
        let hold = transaction
            .ledger
            .get(self.id)
            .and_then(|it| it.state().granted());
        let new_hold = hold.filter(|_| sight.is_some() && state.phase == Phase::Waiting);
        let keep_fifo = new_hold.map(|hold| (self.id, Some(hold.attempt)));
        let keep = keep_fifo
            .map(|fifo| transaction.hold_fifo(fifo))
            .transpose()?;
        if keep.is_some() && !state.enlisted.is_empty() {
            policy::attach(&mut transaction.ledger, self.id, state.enlisted.clone())?;
            transaction.adds = true;
        }
        let outcome = transaction.commit(plan, Some(self.id))?;
        if let Some(sight) = sight {
            state.machine = Arc::clone(&sight.machine);
        }
        let before = state.phase.clone();
        let entry = outcome
            .ledger
            .owned(self.title())
            .filter(|it| !it.owner_gone);
        match entry.map(|entry| (entry, entry.state())) {
            _ if matches!(before, Phase::Over(_)) => {}
            None => self.close(state, self.id.ended()),
            Some((_, stored)) if stored.is_pending() => {
                if std::mem::replace(&mut state.phase, Phase::Waiting) != Phase::Waiting {
                    self.close_keep_fd();
                }
                self.take_up(state, &outcome);
            }
            Some((entry, stored)) => {
                if let Some((keep, sight)) = keep.zip(sight) {
                    state.enlisted.clear();
                    let config = outcome.config.clone().unwrap_or_default();
                    self.accept(
                        Grant::of(&self.pool, &outcome.ledger, entry, sight, &config),
                        keep,
                    );
                }
                state.phase = match stored {
                    ledger::State::Stopping(..) => Phase::Stopping,
                    _ => Phase::Held,
                };
                let left = entry
                    .next_deadline()
                    .map(|at| at.saturating_sub(outcome.now.millis));
                let due = left.map(|left| Instant::now() + Duration::from_millis(left.max(1)));
                self.stand_down(state, due);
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
        let before = std::mem::replace(&mut vigil.duty, outcome.duty.clone());
        self.settle_driver(vigil, &before);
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

    /// Starting NVML takes most of a hand-over, so the oldest waiter has it open beforehand.
    fn settle_driver(&self, vigil: &mut Vigil, before: &Duty) {
        let keeps = |duty: &Duty| duty.may_keep_driver && (duty.is_sentinel || duty.poll.is_some());
        if !keeps(&vigil.duty) {
            vigil.driver = None;
        } else if !keeps(before)
            && self.pool.inventory.simulated().is_none()
            && self.request.needs_devices()
        {
            vigil.driver = self.pool.driver().ok();
        }
        if !vigil.duty.may_keep_driver {
            self.pool.local().session.let_go();
        }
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
