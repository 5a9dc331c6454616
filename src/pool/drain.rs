//! Taking devices out of use, and putting them back.

use super::transaction::Transaction;
use super::{Pool, Shared};
use crate::history::{EventKind, Line};
use crate::inventory::{Detail, LinkCheck, UNIDENTIFIED};
use crate::ledger::{Account, Drain, Ledger, Slot};
use crate::policy::{self, HostFacts};
use crate::request::Selector;
use crate::sys::users;
use crate::{Error, ErrorKind, Result, store, text};

impl Pool {
    /// Grants nothing new on these devices, listed as for the key `devices`, until they are
    /// undrained. Holders stay, and waiters are told the reason.
    pub fn drain(&self, devices: &str, reason: Option<&str>) -> Result<()> {
        let selectors = Selector::parse_list(devices)?;
        let reason = reason.filter(|reason| !reason.trim().is_empty());
        let reason = reason.map(text::free_text).transpose()?;
        let (mut transaction, slots) = self.find_devices(&selectors)?;
        let drain = Drain {
            reason: reason.clone(),
            uid: users::current(),
            since: transaction.now.unix_seconds(),
            unknown: Default::default(),
        };
        policy::drain(&mut transaction.ledger, &slots, drain);
        transaction.grows = true;
        let recorded = record(&self.0, transaction, EventKind::Drain, &slots, reason);
        // A reset may come next.
        self.0.local().session.let_go();
        recorded
    }

    /// Puts devices back in use. One that has left the host can be named by its UUID.
    pub fn undrain(&self, devices: &str) -> Result<()> {
        let (mut transaction, slots) = self.find_devices(&Selector::parse_list(devices)?)?;
        let records = &transaction.ledger.devices;
        let mut lifted: Vec<_> = (0..records.len())
            .filter(|&slot| records[slot].drain.is_some())
            .collect();
        policy::undrain(&mut transaction.ledger, &slots);
        lifted.retain(|&slot| transaction.ledger.devices[slot].drain.is_none());
        record(&self.0, transaction, EventKind::Undrain, &lifted, None)
    }

    /// Ignores the caller's mask, since an operator means the indices that nvidia-smi prints.
    fn find_devices(&self, selectors: &[Selector]) -> Result<(Transaction<'_>, Vec<Slot>)> {
        let facts = HostFacts {
            machine: self.0.machine(Detail::Identity, LinkCheck::None)?,
            requester: self.0.owner()?.0,
            ..HostFacts::default()
        };
        let mut transaction = Transaction::begin(&self.0)?;
        transaction.require_known_features()?;
        // A bad config must not stand between an operator and a failing GPU.
        let config = transaction.config.clone().unwrap_or_default();
        let seen = policy::observe(&mut transaction.ledger, &facts, &config, transaction.now)?;
        let devices = facts.machine.list();
        let mut slots = Vec::new();
        for selector in selectors {
            match policy::resolve(std::slice::from_ref(selector), &devices) {
                Ok(found) if devices[found[0]].uuid().starts_with(UNIDENTIFIED) => {
                    return Err(Error::impossible(format!(
                        "GPU {selector} does not answer and its UUID is unknown; it is not \
                         granted meanwhile, so try again once it answers"
                    )));
                }
                Ok(found) => slots.extend(found.into_iter().map(|at| seen[at])),
                Err(unclear) if unclear.kind() == ErrorKind::InvalidRequest => return Err(unclear),
                Err(unknown) => slots.push(drained(&transaction.ledger, selector).ok_or(unknown)?),
            }
        }
        slots.sort_unstable();
        slots.dedup();
        Ok((transaction, slots))
    }
}

/// The one drained device that the selector names.
fn drained(ledger: &Ledger, selector: &Selector) -> Option<Slot> {
    let records = ledger.devices.iter().enumerate();
    let mut named = records.filter(|(_, record)| {
        record.drain.is_some() && selector.matches(&record.uuid, record.bus_id.as_deref())
    });
    named
        .next()
        .filter(|_| named.next().is_none())
        .map(|(slot, _)| slot)
}

fn record(
    pool: &Shared,
    mut transaction: Transaction<'_>,
    event: EventKind,
    slots: &[Slot],
    note: Option<String>,
) -> Result<()> {
    if !slots.is_empty() {
        let (time, user) = (
            transaction.now.unix_seconds(),
            Account::Uid(users::current()),
        );
        let line = Line::new(
            time,
            event,
            user,
            transaction.ledger.uuids(slots.iter().copied()),
        );
        transaction.recorder.tell(Line { note, ..line });
    }
    transaction.finish()?;
    store::sync(&pool.location.open()?)
}
