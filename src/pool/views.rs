//! Ways to look at a pool.

use std::time::Duration;

use super::admin::survivors;
use super::transaction::{Outcome, Transaction};
use super::{Pool, Shared};
use crate::history::{self, History, HistoryReader};
use crate::inventory::{Detail, LinkCheck, Machine};
use crate::report::{self, Report};
use crate::store::Locked;
use crate::store::history::HistoryFiles;
use crate::sys::clock;
use crate::{ErrorKind, Result, Snapshot};

impl Pool {
    /// Every device and lease. It works without NVML and with a bad config, and then has warnings.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let machine = self.0.machine(Detail::Display, LinkCheck::None);
        let outcome = look(&self.0, machine.as_deref().ok())?;
        let report = outcome.report(machine.as_deref().ok());
        let (ordinals, mut warnings) = match &machine {
            Ok(machine) => (self.0.environment.cuda.ordinals(machine), Vec::new()),
            Err(error) => (Vec::new(), vec![error.to_string()]),
        };
        match &outcome.config {
            Ok(config) => warnings.extend(config.warnings.iter().cloned()),
            Err(error) => warnings.push(error.to_string()),
        }
        if !outcome.ledger.has_only_known_features() {
            warnings
                .push("a later gpudibs uses this pool, so this view may be incomplete".to_owned());
        }
        let devices = report.devices(&ordinals);
        let leases = report.in_order().map(|entry| {
            let mut lease = report.lease(entry, survivors(&self.0, entry));
            lease.note_use(&devices);
            lease
        });
        Ok(Snapshot {
            leases: leases.collect(),
            devices,
            resources: report.resources(),
            dir: self.dir().display().to_string(),
            simulated: self.simulated().map(str::to_owned),
            warnings,
        })
    }

    /// A snapshot in Prometheus's text format.
    pub fn metrics(&self) -> Result<String> {
        Ok(report::metrics(
            &self.snapshot()?,
            clock::now().unix_seconds(),
        ))
    }

    /// What happened in the last `span`, or else all that is kept. It needs no NVML.
    pub fn history(&self, span: Option<Duration>) -> Result<History> {
        let mut events = Vec::new();
        let summary = self
            .read_history(span)?
            .summarize(|event| events.push(event))?;
        Ok(History {
            events,
            users: summary.users,
            queues: summary.queues,
        })
    }

    /// Like [`history`](Self::history), but it reads one event at a time.
    pub fn read_history(&self, span: Option<Duration>) -> Result<HistoryReader> {
        // Looking records the crashes that nobody has noticed yet.
        let (files, outcome) = match look(&self.0, None) {
            Err(error) if error.kind() == ErrorKind::LockTimeout || error.lacks_descriptors() => {
                return Err(error);
            }
            // The past can be read whatever has become of the ledger.
            looked => {
                let dir = Locked::take(&self.0.location, self.0.lock_timeout)?;
                (HistoryFiles::open(&dir)?, looked.ok())
            }
        };
        let now = clock::now().unix_seconds();
        let start = span.map_or(0, |span| {
            now.saturating_sub(span.as_millis().div_ceil(1000) as u64)
        });
        let running = outcome
            .iter()
            .flat_map(|outcome| history::held_so_far(&outcome.ledger, outcome.now));
        Ok(HistoryReader::new(files, start, running.collect()))
    }
}

/// The ledger without its dead leases, and with a sample of `machine`. The file is changed to match, if
/// the caller may write it.
fn look(pool: &Shared, machine: Option<&Machine>) -> Result<Outcome> {
    match tidy(pool, machine) {
        Err(error) if error.lacks_descriptors() => Err(error),
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Io) => {
            let mut transaction = Transaction::open(pool, false)?;
            transaction.reap();
            Ok(transaction.abandon())
        }
        other => other,
    }
}

fn tidy(pool: &Shared, machine: Option<&Machine>) -> Result<Outcome> {
    let mut transaction = Transaction::begin(pool)?;
    if !transaction.ledger.has_only_known_features() {
        return Ok(transaction.abandon());
    }
    transaction.sweeps = true;
    machine
        .into_iter()
        .for_each(|it| transaction.note_sample(it));
    transaction.finish()
}

impl Outcome {
    pub(super) fn report<'a>(&'a self, machine: Option<&'a Machine>) -> Report<'a> {
        Report::new(&self.ledger, self.config.as_deref(), self.now, machine)
    }
}
