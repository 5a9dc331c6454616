//! Changing a lease that waits or runs.

use super::Pool;
use super::admin::survivors;
use super::transaction::Transaction;
use crate::inventory::{Detail, Device, LinkCheck};
use crate::ledger::{Ledger, Slot};
use crate::request::Selector;
use crate::sys::users;
use crate::{Error, LeaseId, LeaseStatus, Result, Update, policy};

impl Pool {
    /// Changes the leases with this id, name or app, which keep their places. Gives those that it
    /// found. If one of them cannot be changed, none is.
    pub fn update(&self, lease: &str, update: &Update) -> Result<Vec<LeaseId>> {
        let mut transaction = Transaction::begin(&self.0)?;
        transaction.require_known_features()?;
        let (uid, now) = (users::current(), transaction.now);
        let ids = policy::look_up(&transaction.ledger, lease, uid)?;
        let config = transaction.config.clone().unwrap_or_default();
        policy::update(&mut transaction.ledger, &config, &ids, (update, uid), now)?;
        // Owners keep timers for these limits, and a copy of the lease.
        for id in policy::whole_gangs(&transaction.ledger, &ids) {
            transaction.wake(id);
        }
        transaction.grows = true;
        transaction.finish().map(|_| ids)
    }

    /// Gives back these of a lease's devices, listed as for the key `devices`, and returns the lease
    /// as it is then. Its processes must be done with them. The owner's [`grant`](crate::Lease::grant)
    /// has changed by the end of its next [`info`](crate::Lease::info).
    pub fn release_devices(&self, lease: &str, devices: &str) -> Result<LeaseStatus> {
        let selectors = Selector::parse_list(devices)?;
        let machine = self.0.machine(Detail::Identity, LinkCheck::None)?;
        let all = machine.list();
        let named = policy::resolve(&selectors, &all)?;

        let mut transaction = Transaction::begin(&self.0)?;
        transaction.require_known_features()?;
        let (ledger, now) = (&mut transaction.ledger, transaction.now);
        let id = policy::look_up_one(ledger, lease, users::current())?.id;
        let slots = named.iter().map(|&at| slot_of(ledger, id, all[at]));
        let slots: Vec<_> = slots.collect::<Result<_>>()?;
        let returned = policy::release_devices(ledger, id, &slots, now)?;
        transaction
            .recorder
            .note_partial_release(ledger, &returned, now);
        transaction.wake(id);
        transaction.grows = true;

        let outcome = transaction.finish()?;
        let entry = outcome.ledger.get(id).ok_or_else(|| id.ended())?;
        let report = outcome.report(Some(&machine));
        Ok(report.lease(entry, survivors(&self.0, entry)))
    }
}

/// A device's slot, and what to call it.
fn slot_of(ledger: &Ledger, lease: LeaseId, device: Device<'_>) -> Result<(Slot, String)> {
    let name = match device.instance {
        Some(_) => device.uuid().to_owned(),
        None => format!("GPU {}", device.gpu.index),
    };
    let slot = ledger
        .devices
        .iter()
        .position(|it| it.uuid == device.uuid());
    let unknown = || Error::invalid(format!("lease {lease} does not have {name}"));
    Ok((slot.ok_or_else(unknown)?, name))
}
