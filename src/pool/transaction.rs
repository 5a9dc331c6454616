//! One turn at the ledger: lock, read, reap, decide, ring, commit, unlock.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::shared::Local;
use super::{Shared, lock};
use crate::config::Config;
use crate::history::{self, Chronicle};
use crate::inventory::Query;
use crate::ledger::{Entry, LeaseId, Ledger, Now, Title};
use crate::liveness::{self, fifo};
use crate::policy::{self, Applicant, Duty, Plan};
use crate::store::{self, LedgerFiles, Locked, Reading};
use crate::sys::clock;
use crate::{Error, ErrorKind, Result, printable};

/// Strays are also swept whenever a death is noticed, so this only bounds the rest.
const SWEEP_EVERY: u64 = 1024;
/// How many waiters every transaction probes.
const FRONT: usize = 64;

/// Dropping it without [`Transaction::commit`] changes nothing.
pub(super) struct Transaction<'a> {
    pub ledger: Ledger,
    pub now: Now,
    pub config: Result<Arc<Config>>,
    /// Whether the directory should be cleared of strays.
    pub sweeps: bool,
    /// Whether the ledger may grow by more than a release can make it.
    pub adds: bool,
    pub chronicle: Chronicle,
    local: &'a Local,
    files: LedgerFiles,
    fifos_before: Vec<fifo::Fifo>,
    made: MadeFifos<'a>,
    /// What each owner that should hear of a change was last told.
    notices_before: Vec<(LeaseId, Notice)>,
    to_ring: Vec<LeaseId>,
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
pub(super) struct Outcome {
    pub ledger: Arc<Ledger>,
    pub duty: Duty,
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
        let dir = Locked::take(&pool.location, pool.lock_timeout)?;
        let local = pool.local();
        let last = lock(&local.committed).take();
        let (files, reading) = LedgerFiles::open(&dir, writable, last)?;
        let mut ledger = match reading {
            Reading::Whole(ledger) => ledger,
            Reading::Lost => fifo::refuse_if_any_is_held(&dir).map(|()| Ledger::default())?,
        };
        let owed_releases = lock(&local.owed_releases).clone();
        for &(title, how) in &owed_releases {
            policy::leave(&mut ledger, title, how);
        }
        let now = clock::now();
        Ok(Self {
            now,
            chronicle: Chronicle::begin(&ledger),
            config: local.config(&dir),
            sweeps: files.needs_repair() || files.generation() % SWEEP_EVERY == 0,
            adds: files.needs_repair() && files.generation() == 0,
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
            to_ring: Vec::new(),
            local,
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

    /// The same, for a change to one lease. With nobody waiting, unrelated ones can be left unprobed.
    pub fn reap_around(&mut self, id: LeaseId) {
        let matters_to_others =
            |entry: &Entry| entry.state().is_pending() || entry.within.is_some();
        if self.ledger.leases.iter().any(matters_to_others) {
            self.reap_front(&[id]);
        } else {
            self.reap_among(|entry| entry.id == id);
        }
    }

    /// The same, but of a long queue it probes only the oldest and these. Every other waiter has
    /// someone who watches it, and one that is offered anything is watched by the sentinel.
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
        if !self.ledger.is_understood() {
            return;
        }
        let mut all = Vec::with_capacity(self.ledger.leases.len());
        for entry in &self.ledger.leases {
            let vitals = is_probed(entry).then(|| liveness::vitals(self.dir(), entry, self.now));
            let has_died = vitals.is_some_and(|vitals| vitals.owner_gone) && !entry.owner_gone;
            self.sweeps |= has_died;
            if has_died || entry.owner_gone || entry.state().is_pending() {
                self.chronicle.may_end(&self.ledger, entry, self.now);
            }
            all.extend(vitals.map(|vitals| (entry.id, vitals)));
        }
        policy::reap(&mut self.ledger, &all, self.now);
    }

    /// Refuses to go on with a ledger that this version would misread.
    pub fn require_understanding(&self) -> Result<()> {
        if self.ledger.is_understood() {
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
        self.require_understanding()?;
        self.ledger.get(id).ok_or_else(|| id.ended())
    }

    /// The same, for its owner.
    pub fn own_entry(&self, title: Title) -> Result<&Entry> {
        self.require_understanding()?;
        self.ledger
            .owned(title)
            .filter(|entry| !entry.owner_gone)
            .ok_or_else(|| title.0.ended())
    }

    /// Opens a FIFO as one of its holders. One that the ledger has stays, as others may hold it too.
    pub fn hold_fifo(&mut self, fifo: fifo::Fifo) -> Result<OwnedFd> {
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
    pub fn ring(&mut self, id: LeaseId) {
        self.to_ring.push(id);
    }

    /// Serves the queue. With a bad config nobody's turn can be known, so all go on waiting.
    pub fn schedule(&mut self, confirming: Option<LeaseId>) -> Plan {
        match &self.config {
            Ok(config) if self.ledger.is_understood() => {
                policy::schedule(&mut self.ledger, config, confirming, self.now)
            }
            _ => Plan::by_arrival(&self.ledger),
        }
    }

    /// Serves the queue, and grants the caller's request if its turn has come. If that rests on
    /// facts which are not fresh, it gives those, and the transaction must be dropped.
    pub fn serve(
        &mut self,
        id: LeaseId,
        applicant: &Applicant<'_>,
        is_new: bool,
    ) -> Result<Plan, Query> {
        let ticket = self.ledger.get(id).and_then(|entry| entry.ticket.clone());
        let plan = self.schedule(Some(id));
        let needed = self.ledger.get(id).zip(ticket).map(|(entry, ticket)| {
            policy::evidence::needed(&self.ledger, &plan, applicant, entry, &ticket, is_new)
        });
        match needed {
            Some(query) if !applicant.sight.machine.answers(&query) => Err(query),
            _ => Ok(plan),
        }
    }

    /// Serves the queue and commits, for a caller that is not waiting itself.
    pub fn finish(mut self) -> Result<Outcome> {
        let plan = self.schedule(None);
        self.commit(plan, None)
    }

    /// Ends a transaction that is only for looking.
    pub fn abandon(mut self) -> Outcome {
        self.schedule(None);
        Outcome {
            ledger: Arc::new(self.ledger),
            duty: Duty::default(),
            now: self.now,
            config: self.config,
        }
    }

    pub fn commit(mut self, plan: Plan, caller: Option<LeaseId>) -> Result<Outcome> {
        let (duty, waiters) = if self.ledger.is_understood() {
            policy::assign_duties(&mut self.ledger, &plan, caller, self.now)
        } else {
            (Duty::default(), plan.queue.clone())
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
            // A holder that is gone has died or let go, or else was rung by whoever ended it.
            if now.map_or(before.waits, |now| now != before) {
                self.to_ring.push(id);
            }
        }
        let dir = &self.made.dir;
        // Ringing first means that a kill cannot lose a wake-up.
        self.to_ring
            .iter()
            .chain(&waiters)
            .for_each(|&id| fifo::ring(dir, id));
        let ledger = Arc::new(self.ledger);
        *lock(&self.local.committed) = self.files.commit(dir, &ledger, self.adds)?;
        self.made.names.clear();
        let events = self.chronicle.finish(&ledger, self.now);
        if !events.is_empty() {
            // The lease matters more than the record of it.
            let _ = store::history::append(dir, &history::encode(&events));
        }
        lock(&self.local.owed_releases).drain(..self.owed_releases);
        if self.sweeps && ledger.is_understood() {
            fifo::sweep(dir, &ledger);
        }
        // Those who were rung need not wait for the rest, as these names are never used again.
        dir.unlock();
        let fifos = fifo::referenced(&ledger);
        let unused = self
            .fifos_before
            .iter()
            .filter(|fifo| fifos.binary_search(fifo).is_err());
        unused.for_each(|&unused| dir.remove(&fifo::name(unused)));
        Ok(Outcome {
            ledger,
            duty,
            now: self.now,
            config: self.config,
        })
    }
}
