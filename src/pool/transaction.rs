//! One transaction on the ledger: lock, read, reap, decide, wake, commit, unlock.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::recovery::{self, Recovered};
use super::{Shared, lock};
use crate::config::Config;
use crate::history::{self, EventRecorder};
use crate::inventory::Query;
use crate::ledger::{Entry, LeaseId, Ledger, Now, OwnerToken};
use crate::liveness::{self, fifo, process, release_note};
use crate::policy::{self, Admission, Backup, Departure, Liveness, Plan, WatchAssignment};
use crate::store::{self, LedgerFiles, Locked, Mark, Marks};
use crate::sys::clock;
use crate::{Error, ErrorKind, Result, printable};

/// Leftover files are also removed whenever an owner's exit is noticed. This covers the rest.
const SWEEP_EVERY: u64 = 1024;
/// How many waiters every transaction probes.
const FRONT: usize = 64;

/// Dropping it without [`Transaction::commit`] changes nothing.
pub(crate) struct Transaction<'a> {
    pub ledger: Ledger,
    pub now: Now,
    /// An error here holds back every grant, and is the waiters' reason.
    pub config: Result<Arc<Config>>,
    /// Whether to remove leftover files from the directory.
    pub sweeps: bool,
    /// Whether the ledger may grow by more than a release can make it.
    pub grows: bool,
    pub recorder: EventRecorder,
    pool: &'a Shared,
    marks: Option<Marks>,
    files: LedgerFiles,
    fifos_before: Vec<fifo::Fifo>,
    made: MadeFifos<'a>,
    /// Each owned lease's state at the start. An owner is woken if its state changes.
    notices_before: Vec<(LeaseId, Notice)>,
    to_wake: Vec<LeaseId>,
    owed_releases: usize,
}

/// Owns the lock, and takes back the FIFOs of a transaction that is not committed.
struct MadeFifos<'a> {
    dir: Locked<'a>,
    names: Vec<String>,
}

impl Drop for MadeFifos<'_> {
    fn drop(&mut self) {
        self.names.iter().for_each(|name| self.dir.remove(name));
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Notice {
    waits: bool,
    stops: bool,
    suspended: bool,
}

fn notice(entry: &Entry) -> Notice {
    Notice {
        waits: entry.state().is_pending(),
        stops: entry.stop().is_some(),
        suspended: entry.suspended,
    }
}

/// The ledger as a transaction left it.
pub(crate) struct Outcome {
    pub ledger: Arc<Ledger>,
    pub assignment: WatchAssignment,
    pub now: Now,
    pub config: Result<Arc<Config>>,
}

impl<'a> Transaction<'a> {
    /// Begins, and reaps.
    pub fn begin(pool: &'a Shared) -> Result<Self> {
        let mut transaction = Self::open(pool, true)?;
        transaction.reap();
        Ok(transaction)
    }

    /// Begins without reaping.
    pub fn open(pool: &'a Shared, writable: bool) -> Result<Self> {
        Self::restoring(pool, writable, None)
    }

    /// The same for an owner, whose lease is put back if the ledger has lost it.
    pub fn restoring(pool: &'a Shared, writable: bool, backup: Option<&Backup>) -> Result<Self> {
        // Every probe rests on this.
        process::identify_self()?;
        let dir = Locked::take(&pool.location, pool.lock_timeout)?;
        let (local, now) = (pool.local(), clock::now());
        let last = lock(&local.committed).take();
        let (files, reading) = LedgerFiles::open(&dir, writable, last)?;
        let Recovered {
            mut ledger,
            marks,
            has_changed,
        } = recovery::recover(pool, &dir, (reading, files.generation()), backup, now)?;
        let owed_releases = lock(&local.owed_releases).clone();
        for &(token, how) in &owed_releases {
            policy::leave(&mut ledger, token, how);
        }
        let all_are_known = recovery::check_all_are_known(&pool.location, &ledger);
        let config = match all_are_known.and_then(|()| local.config(&dir)) {
            Err(error) if error.lacks_descriptors() => return Err(error),
            config => config,
        };
        Ok(Self {
            now,
            recorder: EventRecorder::begin(&ledger),
            config,
            sweeps: files.needs_repair()
                || !owed_releases.is_empty()
                || files.generation() % SWEEP_EVERY == 0,
            grows: has_changed,
            notices_before: ledger
                .leases
                .iter()
                .filter(|entry| !entry.owner_gone)
                .map(|entry| (entry.id, notice(entry)))
                .collect(),
            fifos_before: fifo::referenced(&ledger),
            made: MadeFifos {
                dir,
                names: Vec::new(),
            },
            to_wake: Vec::new(),
            pool,
            marks,
            ledger,
            files,
            owed_releases: owed_releases.len(),
        })
    }

    pub fn dir(&self) -> &Locked<'a> {
        &self.made.dir
    }

    /// Ends the leases whose processes are gone.
    pub fn reap(&mut self) {
        self.reap_among(|_| true);
    }

    /// Like `reap`, for a change to one lease. With nobody waiting, other leases are not probed.
    pub fn reap_around(&mut self, id: LeaseId) {
        let matters_to_others =
            |entry: &Entry| entry.state().is_pending() || entry.within.is_some();
        if self.ledger.leases.iter().any(matters_to_others) {
            self.reap_front(&[id]);
        } else {
            self.reap_among(|entry| entry.id == id);
        }
    }

    /// Like `reap`, but of a long queue it probes only the oldest waiters and `these`. Every other
    /// waiter has its own watcher, and the lead watches any waiter with an offer.
    pub fn reap_front(&mut self, these: &[LeaseId]) {
        let Some((last, _)) = self.ledger.waiters().nth(FRONT) else {
            return self.reap();
        };
        let (last, waiting) = (last.id, self.ledger.waiters().count());
        self.reap_among(|entry| {
            entry.hold.is_some() || entry.id <= last || these.contains(&entry.id)
        });
        // Waiters tend to die together.
        if self.ledger.waiters().count() < waiting {
            self.reap();
        }
    }

    fn reap_among(&mut self, is_probed: impl Fn(&Entry) -> bool) {
        if !self.ledger.has_only_known_features() {
            return;
        }
        let mut all = Vec::with_capacity(self.ledger.leases.len());
        for at in 0..self.ledger.leases.len() {
            let had_owner = !self.ledger.leases[at].owner_gone;
            let probed = is_probed(&self.ledger.leases[at]).then(|| self.probe(at));
            let has_died = had_owner && probed.is_some_and(|probed| probed.owner_gone);
            self.sweeps |= has_died;
            let entry = &self.ledger.leases[at];
            if has_died || entry.owner_gone || entry.state().is_pending() {
                self.recorder
                    .note_possible_end(&self.ledger, entry, self.now);
            }
            all.extend(probed.map(|probed| (entry.id, probed)));
        }
        policy::reap(&mut self.ledger, &all, self.now);
    }

    /// Probes the lease at this position, and records what else its files show.
    fn probe(&mut self, at: usize) -> Liveness {
        let (dir, entry) = (&self.made.dir, &self.ledger.leases[at]);
        let probed = liveness::probe(dir, entry, self.now);
        if probed.owner_gone && release_note::awaits(dir, entry) {
            let token = (entry.id, entry.tenure);
            policy::leave(&mut self.ledger, token, Departure::Release);
            return self.probe(at);
        }
        recovery::note_evidence(dir, &mut self.ledger.leases[at], probed, self.now);
        probed
    }

    /// Refuses to go on with a ledger that this version would misread.
    pub fn require_known_features(&self) -> Result<()> {
        if self.ledger.has_only_known_features() {
            return Ok(());
        }
        let message = format!(
            "the ledger in {} uses features that this gpudibs lacks ({}); upgrade it",
            self.dir().path().display(),
            printable(&self.ledger.requires.join(", "))
        );
        Err(Error::new(ErrorKind::LedgerTooNew, message))
    }

    /// A lease that is about to be changed.
    pub fn entry(&self, id: LeaseId) -> Result<&Entry> {
        self.require_known_features()?;
        self.ledger.get(id).ok_or_else(|| id.ended())
    }

    /// Like `entry`, but fails unless the token's owner still owns the lease.
    pub fn own_entry(&self, token: OwnerToken) -> Result<&Entry> {
        self.require_known_features()?;
        self.ledger
            .owned(token)
            .filter(|entry| !entry.owner_gone)
            .ok_or_else(|| token.0.ended())
    }

    /// Opens one of a lease's FIFOs to hold it, and records which file that is.
    pub fn hold_fifo(&mut self, fifo @ (id, attempt): fifo::Fifo) -> Result<OwnedFd> {
        let made_before = self.made.names.len();
        let fd = self.open_or_make_fifo(fifo)?;
        let inode = rustix::fs::fstat(&fd).ok().map(|it| it.st_ino);
        let is_new = self.made.names.len() > made_before;
        let entry = self.ledger.get_mut(id).ok_or_else(|| id.ended())?;
        match attempt {
            Some(_) => policy::note_keep_fifo(entry, inode, is_new),
            None => policy::note_owner_fifo(entry, inode),
        }
        Ok(fd)
    }

    /// Marks a holder outside the state directory, where that can be done.
    pub fn mark(&mut self, id: LeaseId) -> Result<Option<Mark>> {
        let known = self.entry(id)?.hold.as_ref().and_then(|hold| hold.stamp);
        let stamp = policy::stamp(&mut self.ledger, id, self.now);
        let mark = self.marks.take().map(|marks| marks.mark(stamp));
        if known.is_none() && self.config.is_ok() {
            // The other default directory has its own lock, and may have granted meanwhile.
            recovery::check_all_are_known(&self.pool.location, &self.ledger)?;
        }
        Ok(mark)
    }

    /// A FIFO that the ledger already refers to is reused, as other processes may hold it too.
    fn open_or_make_fifo(&mut self, fifo: fifo::Fifo) -> Result<OwnedFd> {
        let name = fifo::name(fifo);
        if self.fifos_before.binary_search(&fifo).is_ok() {
            match self.dir().open_fifo(&name, OFlags::RDWR) {
                Err(Errno::NOENT) => {}
                opened => return opened.map_err(|cause| self.dir().failed("open", &name, cause)),
            }
        }
        let fd = self
            .dir()
            .make_fifo(&name)
            .map_err(|cause| self.dir().failed("create", &name, cause))?;
        self.made.names.push(name);
        Ok(fd)
    }

    /// Tells a lease's owner that someone else has changed it.
    pub fn wake(&mut self, id: LeaseId) {
        self.to_wake.push(id);
    }

    /// Serves the queue. With a bad config nobody's turn can be known, so all go on waiting.
    pub fn schedule(&mut self, confirming: Option<LeaseId>) -> Plan {
        match &self.config {
            Ok(config) if self.ledger.has_only_known_features() => {
                policy::schedule(&mut self.ledger, config, confirming, self.now)
            }
            _ => Plan::by_arrival(&self.ledger),
        }
    }

    /// Serves the queue, and grants the caller's request if its turn has come. If that decision needs
    /// fresher facts, it returns them as a query, and the transaction must be dropped.
    pub fn serve(
        &mut self,
        id: LeaseId,
        admission: &Admission<'_>,
        is_new: bool,
    ) -> Result<Plan, Query> {
        let ticket = self.ledger.get(id).and_then(|entry| entry.ticket.clone());
        let plan = self.schedule(Some(id));
        let needed = self.ledger.get(id).zip(ticket).map(|(entry, ticket)| {
            policy::evidence::needed(&self.ledger, &plan, admission, entry, &ticket, is_new)
        });
        match needed {
            Some(query) if !admission.facts.machine.answers(&query) => Err(query),
            _ => Ok(plan),
        }
    }

    /// Serves the queue and commits, for a caller that is not waiting itself.
    pub fn finish(mut self) -> Result<Outcome> {
        let plan = self.schedule(None);
        self.commit(plan, None)
    }

    /// Ends a read-only transaction.
    pub fn abandon(mut self) -> Outcome {
        self.schedule(None);
        Outcome {
            ledger: Arc::new(self.ledger),
            assignment: WatchAssignment::default(),
            now: self.now,
            config: self.config,
        }
    }

    pub fn commit(mut self, plan: Plan, caller: Option<LeaseId>) -> Result<Outcome> {
        let (assignment, waiters) = if self.ledger.has_only_known_features() {
            policy::assign_watches(&mut self.ledger, &plan, caller, self.now)
        } else {
            (WatchAssignment::default(), plan.queue.clone())
        };
        for &(id, before) in self
            .notices_before
            .iter()
            .filter(|(id, _)| Some(*id) != caller)
        {
            let now = self
                .ledger
                .get(id)
                .filter(|entry| !entry.owner_gone)
                .map(notice);
            // A holder that is gone needs no wake-up: its owner has left, or was woken by whoever ended
            // it.
            if now.map_or(before.waits, |now| now != before) {
                self.to_wake.push(id);
            }
        }
        let dir = &self.made.dir;
        // Waking before the commit means that a kill cannot lose a wake-up.
        self.to_wake
            .iter()
            .chain(&waiters)
            .try_for_each(|&id| fifo::wake(dir, id))?;
        let ledger = Arc::new(self.ledger);
        self.pool
            .local()
            .remember(self.files.commit(dir, &ledger, self.grows)?);
        self.made.names.clear();
        let has_lost_owner = |&&id: &&LeaseId| ledger.get(id).is_none_or(|it| it.owner_gone);
        self.to_wake
            .iter()
            .filter(has_lost_owner)
            .for_each(|&id| fifo::dismiss(dir, id));
        let events = self.recorder.finish(&ledger, self.now);
        if !events.is_empty() {
            // A failure to record history must not fail the lease.
            let _ = store::history::append(dir, &history::encode(&events));
        }
        lock(&self.pool.local().owed_releases).drain(..self.owed_releases);
        if self.sweeps && ledger.has_only_known_features() && ledger.continuity.missing.is_empty() {
            fifo::sweep(dir, &ledger);
        }
        // Unlocked first, so that woken waiters need not wait for the clean-up. FIFO names are never
        // reused.
        dir.unlock();
        let fifos = fifo::referenced(&ledger);
        let unused = self
            .fifos_before
            .iter()
            .filter(|fifo| fifos.binary_search(fifo).is_err());
        unused.for_each(|&unused| dir.remove(&fifo::name(unused)));
        Ok(Outcome {
            ledger,
            assignment,
            now: self.now,
            config: self.config,
        })
    }
}
