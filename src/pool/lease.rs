//! The owner's handle on a lease.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::host::HostReader;
use super::reactor::{Reactor, Source};
use super::transaction::{self, Transaction};
use super::waiting::WatchState;
use super::{Grant, Shared, admin, attach, lock};
use crate::inventory::Machine;
use crate::ledger::{Attached, Ledger, OwnerToken};
use crate::liveness::release_note;
use crate::policy::{self, Admission, Backup, Departure};
use crate::store::Mark;
use crate::sys::clock;
use crate::sys::fork::{ForkEpoch, ForkGuard};
use crate::{Error, ErrorKind, LeaseId, LeaseStatus, Request, Result, limits};

/// A request in the ledger, from its submission to its end. Dropping it releases it.
///
/// In a forked child it only answers [`id`](Self::id), [`grant`](Self::grant) and
/// [`keep_fd`](Self::keep_fd), and releases nothing.
pub struct Lease(pub(super) Arc<Handle>);

pub(super) struct Handle {
    pub id: LeaseId,
    pub tenure: u32,
    pub pool: Arc<Shared>,
    pub reactor: Arc<Reactor>,
    pub request: Request,
    pub epoch: ForkEpoch,
    state: Mutex<State>,
    /// Locked only under a `ForkGuard`, so that a forked child can always read it.
    granted: Mutex<Granted>,
}

#[derive(Default)]
pub(super) struct Granted {
    pub grant: Option<Arc<Grant>>,
    pub keep: Option<OwnedFd>,
    pub mark: Option<Mark>,
}

pub(super) struct State {
    pub phase: Phase,
    /// None once the lease is over.
    pub owner_fifo: Option<Arc<Source>>,
    pub watching: WatchState,
    pub wakeups: u64,
    /// To be attached with the grant.
    pub enlisted: Vec<Attached>,
    /// The GPUs as last read for this request.
    pub machine: Arc<Machine>,
    pub backup: Option<Backup>,
    /// Why its latest check-in failed.
    pub trouble: Option<Error>,
    /// When the state directory's parent was first found missing.
    pub orphaned_at: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Phase {
    Waiting,
    Held,
    /// Held, and asked to stop.
    Stopping,
    /// With the error that `wait` returns.
    Over(Error),
}

impl Lease {
    /// Its id, the same from submission to the end.
    pub fn id(&self) -> LeaseId {
        self.0.id
    }

    /// Waits to be granted; None waits for ever. False means still pending, with its place kept.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        self.own()?.wait_for_grant(deadline(timeout))
    }

    /// Waits to be asked to stop; None waits for ever. False means that time ran out, and
    /// [`info`](Self::info) has the notice otherwise. Fails once the lease is over, even if another
    /// thread released it. The stop is still news for [`Pool::next`](super::Pool::next).
    pub fn wait_for_stop(&self, timeout: Option<Duration>) -> Result<bool> {
        self.own()?.wait_for_stop(deadline(timeout))
    }

    /// Withdraws a waiting request, from any thread. It has no effect once the lease is granted.
    pub fn cancel(&self) -> Result<()> {
        let message = format!("the request for lease {} was cancelled", self.id());
        self.give_up(
            Error::new(ErrorKind::Cancelled, message),
            |phase| *phase == Phase::Waiting,
            Departure::Release,
        )
    }

    /// Checks in once more, then withdraws the request and says who was in the way.
    pub(super) fn time_out(&self) -> Result<()> {
        let (outcome, machine) = self.0.check_in_and_look()?;
        if self.wait(Some(Duration::ZERO))? {
            return Ok(());
        }
        self.release()?;
        Err(outcome
            .report(machine.as_deref())
            .busy(self.id(), Some("timed out")))
    }

    /// What it was given, or None before the grant.
    pub fn grant(&self) -> Option<Arc<Grant>> {
        self.0.with_granted(|granted| granted.grant.clone())
    }

    /// Its state in the ledger now.
    pub fn info(&self) -> Result<LeaseStatus> {
        let (outcome, machine) = self.own()?.check_in_and_look()?;
        let report = outcome.report(machine.as_deref());
        Ok(match outcome.ledger.get(self.id()) {
            Some(entry) => report.lease(entry, admin::survivors(&self.0.pool, entry)),
            None => LeaseStatus::ended(self.id(), self.grant().map_or(1, |grant| grant.attempt)),
        })
    }

    /// A count that grows when the lease is woken or meets a new fault, so that its
    /// [`info`](Self::info) may have changed. Reading it costs no transaction.
    pub fn wakeups(&self) -> u64 {
        self.own().map_or(0, |handle| handle.state().wakeups)
    }

    /// A descriptor that keeps the lease for whoever has it open, should the owner die.
    /// It belongs to the lease and is closed on exec; clear that flag in the child.
    pub fn keep_fd(&self) -> Result<RawFd> {
        let fd = self
            .0
            .with_granted(|granted| granted.keep.as_ref().map(AsRawFd::as_raw_fd));
        fd.ok_or_else(|| match self.grant() {
            Some(_) => self.id().ended(),
            None => self.id().not_granted(),
        })
    }

    /// Makes processes keep the lease, even past its release, for as long as they run.
    pub fn attach(&self, pids: &[u32]) -> Result<()> {
        self.record(attach::identify(pids, false)?)
    }

    /// Like [`attach`](Self::attach), for processes that have the [keep descriptor](Self::keep_fd) or
    /// will get it before they use the devices. Other PID namespaces then judge them by that
    /// descriptor.
    pub fn enlist(&self, pids: &[u32]) -> Result<()> {
        self.record(attach::identify(pids, true)?)
    }

    fn record(&self, processes: Vec<Attached>) -> Result<()> {
        self.change(|transaction| attach::record(transaction, self.id(), processes))
    }

    /// A transaction that leaves the handle's phase as it is.
    fn change(&self, change: impl FnOnce(&mut Transaction<'_>) -> Result<()>) -> Result<()> {
        let handle = self.own()?;
        let mut state = handle.state();
        let mut transaction = handle.open_transaction(&mut state)?;
        change(&mut transaction)?;
        handle.back_up(&mut state, &transaction.finish()?);
        Ok(())
    }

    /// Keeps the lease for this long from now even with no process left, unless it is released.
    pub fn hold_for(&self, duration: Duration) -> Result<()> {
        let millis = duration.as_millis().min(limits::DURATION_MILLIS.into()) as u64;
        let held = self.change(|transaction| {
            transaction.reap();
            transaction.own_entry(self.0.token())?;
            transaction.grows = true;
            policy::hold_until(
                &mut transaction.ledger,
                self.id(),
                transaction.now.millis + millis,
            )
        });
        if held.is_err() && duration.is_zero() {
            self.own()?.state().note_clean_end();
        }
        held
    }

    /// Ends the lease, at once or else with its attached processes and inner leases.
    /// It needs no free descriptor. After a failure, a later transaction makes up for it.
    pub fn release(&self) -> Result<()> {
        self.give_up(self.id().ended(), |_| true, Departure::Release)
    }

    /// Gives the resources back and queues for the next attempt, with the same id and arrival. It is
    /// what a holder with `requeue` does once it has stopped as asked. Follow it with [`wait`](Self::wait).
    pub fn requeue(&self) -> Result<()> {
        let handle = self.own()?;
        let mut state = handle.state();
        match &state.phase {
            Phase::Held | Phase::Stopping => {}
            Phase::Waiting => return Err(self.id().not_granted()),
            Phase::Over(why) => return Err(why.clone()),
        }
        let facts = handle.host_reader(&state)?.facts(&handle.request)?;
        let mut transaction = handle.open_transaction(&mut state)?;
        transaction.reap();
        transaction.own_entry(handle.token())?;
        let (config, now) = (transaction.config.clone()?, transaction.now);
        let slots = policy::observe(&mut transaction.ledger, &facts, &config, now)?;
        let admission = Admission {
            request: &handle.request,
            facts: &facts,
            slots: &slots,
            config: &config,
        };
        policy::requeue(&mut transaction.ledger, &admission, self.id(), now)?;
        transaction.grows = true;
        transaction.reap();
        // Not confirmed at once: these facts were read while the last attempt had the devices.
        let plan = transaction.schedule(None);
        handle
            .conclude(&mut state, transaction, plan, None)
            .map(drop)
    }

    /// Gives up ownership. The lease lasts while other processes keep it.
    pub fn detach(&self) -> Result<()> {
        let message = format!("lease {} was detached", self.id());
        self.give_up(
            Error::new(ErrorKind::Ended, message),
            |_| true,
            Departure::Detach,
        )
    }

    fn give_up(&self, why: Error, applies: fn(&Phase) -> bool, change: Departure) -> Result<()> {
        let Ok(handle) = self.own() else {
            return Ok(());
        };
        let mut state = handle.state();
        if matches!(state.phase, Phase::Over(_)) || !applies(&state.phase) {
            return Ok(());
        }
        // A waiting request only detaches, since what it would take over is not its own yet.
        let change = if state.phase == Phase::Waiting {
            Departure::Detach
        } else {
            change
        };
        handle.leave(&mut state, why, change)
    }

    fn own(&self) -> Result<&Handle> {
        if self.0.epoch.is_current() {
            return Ok(&self.0);
        }
        Err(Error::invalid(format!(
            "lease {} belongs to the process that this one was forked from",
            self.id()
        )))
    }
}

fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.release();
        if self.own().is_ok() {
            self.0.reactor.forget(&self.0);
        } else {
            // Another thread of the parent may have been changing it.
            std::mem::forget(Arc::clone(&self.0));
            self.0.close_keep_fd();
        }
    }
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Lease({})", self.id())
    }
}

impl Handle {
    pub fn new(
        pool: Arc<Shared>,
        (id, tenure): OwnerToken,
        request: Request,
        enlisted: Vec<Attached>,
        owner_fifo: Arc<Source>,
    ) -> Arc<Self> {
        let reactor = Arc::clone(&owner_fifo.reactor);
        let state = State {
            phase: Phase::Waiting,
            owner_fifo: Some(owner_fifo),
            watching: WatchState::default(),
            wakeups: 0,
            enlisted,
            machine: Arc::default(),
            backup: None,
            trouble: None,
            orphaned_at: None,
        };
        Arc::new(Self {
            id,
            tenure,
            pool,
            reactor,
            request,
            epoch: ForkEpoch::current(),
            state: Mutex::new(state),
            granted: Mutex::default(),
        })
    }

    pub fn token(&self) -> OwnerToken {
        (self.id, self.tenure)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn granted<'a>(&'a self, _guard: &'a ForkGuard) -> MutexGuard<'a, Granted> {
        lock(&self.granted)
    }

    pub fn with_granted<R>(&self, action: impl FnOnce(&mut Granted) -> R) -> R {
        action(&mut self.granted(&ForkGuard::enter()))
    }

    /// Stops being the owner, whether or not the ledger can be told.
    pub fn leave(&self, state: &mut State, why: Error, change: Departure) -> Result<()> {
        let keep = self.with_granted(|granted| granted.keep.take());
        state.backup_to_restore();
        let backup = state.backup.take();
        let told = Transaction::restoring(&self.pool, true, backup.as_ref()).and_then(
            |mut transaction| {
                // Closed before the reaping, which would otherwise find this process keeping it.
                drop((keep, state.owner_fifo.take()));
                policy::leave(&mut transaction.ledger, self.token(), change);
                transaction.reap_around(self.id);
                transaction.finish()
            },
        );
        let others_can_tell = told.is_err() && self.leave_without_ledger(state, change);
        self.close(state, why, told.as_ref().ok().map(|it| &*it.ledger));
        match told {
            // The caller could do nothing more about it, and often releases for that very reason.
            Err(error) if others_can_tell && error.lacks_descriptors() => Ok(()),
            told => told.map(drop),
        }
    }

    /// Leaves the departure to a later transaction. False if only one of this process's will do.
    fn leave_without_ledger(&self, state: &State, change: Departure) -> bool {
        lock(&self.pool.local().owed_releases).push((self.token(), change));
        if change == Departure::Detach {
            // A request ends when its FIFO is closed.
            return state.phase == Phase::Waiting;
        }
        state.note_clean_end();
        release_note::leave(self.pool.location.path(), self.token())
    }

    /// Ends the handle. Forked children keep the mark, unless `ledger` shows that the lease has ended.
    pub fn close(&self, state: &mut State, why: Error, ledger: Option<&Ledger>) {
        let mark = self.close_keep_fd();
        let has_ended = ledger.is_some_and(|it| it.get(self.id).is_none());
        mark.into_iter().filter(|_| has_ended).for_each(Mark::erase);
        (state.owner_fifo, state.backup) = (None, None);
        state.phase = Phase::Over(why);
        self.stop_watching(state, None);
    }

    /// Also gives up the mark, which the caller may erase.
    pub fn close_keep_fd(&self) -> Option<Mark> {
        self.with_granted(|granted| {
            granted.keep = None;
            granted.mark.take()
        })
    }

    pub fn host_reader(&self, state: &State) -> Result<HostReader<'_>> {
        HostReader::resume(&self.pool, self.request.link_check(), &state.machine)
    }

    /// A transaction for a report. Only a waiter's report is about devices. If trouble keeps a waiter
    /// from checking in, the report is of its backup, with that trouble as the reason.
    fn check_in_and_look(&self) -> Result<(transaction::Outcome, Option<Arc<Machine>>)> {
        let mut state = self.state();
        let host = (state.phase == Phase::Waiting).then(|| self.host_reader(&state));
        let machine = host.and_then(Result::ok).map(|host| host.machine);
        let checked = match &state.trouble {
            Some(trouble) if state.phase == Phase::Waiting => Err(trouble.clone()),
            _ => self.check_in(&mut state),
        };
        let outcome = match (checked, &state.backup) {
            (Err(trouble), Some(backup)) if state.phase == Phase::Waiting => transaction::Outcome {
                ledger: Arc::new(backup.0.clone()),
                assignment: Default::default(),
                now: clock::now(),
                config: Err(trouble),
            },
            (checked, _) => checked?,
        };
        Ok((outcome, machine))
    }
}
