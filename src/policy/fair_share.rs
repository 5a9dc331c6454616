//! How much GPU time each user has had lately. Time counts half as much for each half-life of age.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use crate::config::Config;
use crate::ledger::{Account, Entry, LeaseId, Ledger, Millis, Now, UserUsage};
use crate::limits;

#[derive(Clone, Copy)]
struct Decay {
    half_life: Millis,
    now: Millis,
}

impl Decay {
    fn mean_life(self) -> f64 {
        self.half_life.max(1) as f64 / LN_2
    }

    /// What use at that moment counts for now, from 1 down. A later moment is from an earlier boot.
    fn weight(self, moment: Millis) -> f64 {
        libm::exp(-(self.now.saturating_sub(moment) as f64) / self.mean_life())
    }

    /// A holder's use from its grant to `end`, in GPU-microseconds.
    fn of_holder(self, ledger: &Ledger, holder: &Entry, end: Millis) -> f64 {
        let held = holder
            .hold
            .as_ref()
            .map(|it| end.saturating_sub(it.granted_at));
        let millis =
            -libm::expm1(-(held.unwrap_or(0) as f64) / self.mean_life()) * self.mean_life();
        ledger.charge(holder, holder.bookings()) as f64 / 1000.0 * millis * self.weight(end)
    }
}

/// Each user's GPU-microseconds, running leases included.
pub(crate) fn recent_use(ledger: &Ledger, config: &Config, now: Now) -> BTreeMap<Account, f64> {
    let decay = Decay {
        half_life: config.usage_half_life,
        now: now.millis,
    };
    let weight = decay.weight(ledger.fair_share.at);
    let ended = ledger.fair_share.users.iter();
    let mut all =
        BTreeMap::from_iter(ended.map(|it| (it.user.clone(), it.gpu_micros as f64 * weight)));
    for (holder, _) in ledger.holders() {
        *all.entry(holder.account()).or_default() += decay.of_holder(ledger, holder, now.millis);
    }
    all
}

pub(crate) fn note_grant(ledger: &mut Ledger, config: &Config, now: Now) {
    let record = &mut ledger.fair_share;
    (record.half_life, record.last_grant) = (config.usage_half_life, now.millis);
}

/// Adds the time of an attempt that is ending to its user's.
pub(crate) fn charge(ledger: &mut Ledger, id: LeaseId, now: Now) {
    if let Some(holder) = ledger.get(id).filter(|it| it.hold.is_some()) {
        let micros =
            decay_at(ledger, now).of_holder(ledger, holder, last_known_use(ledger, holder, now));
        add(ledger, holder.account(), micros as u64, now);
    }
}

/// The same for devices that a running lease gives back. `part` is the lease with only those.
pub(crate) fn charge_part(ledger: &mut Ledger, part: &Entry, now: Now) {
    let micros = decay_at(ledger, now).of_holder(ledger, part, now.millis);
    add(ledger, part.account(), micros as u64, now);
}

fn decay_at(ledger: &Ledger, now: Now) -> Decay {
    Decay {
        half_life: ledger.fair_share.half_life,
        now: now.millis,
    }
}

fn add(ledger: &mut Ledger, user: Account, micros: u64, now: Now) {
    if micros == 0 {
        return;
    }
    let (decay, record) = (decay_at(ledger, now), &mut ledger.fair_share);
    let weight = decay.weight(std::mem::replace(&mut record.at, now.millis));
    for one in &mut record.users {
        one.gpu_micros = (one.gpu_micros as f64 * weight) as u64;
    }
    match record.users.iter_mut().find(|one| one.user == user) {
        Some(one) => one.gpu_micros = one.gpu_micros.saturating_add(micros),
        None => record.users.push(UserUsage {
            user,
            gpu_micros: micros,
            unknown: Default::default(),
        }),
    }
    record.users.retain(|one| one.gpu_micros > 0);
    record.users.sort_by_key(|one| Reverse(one.gpu_micros));
    record.users.truncate(limits::USERS);
}

/// A waiter notices a death at once. With no waiter it may go unnoticed for days, which must not be
/// charged.
fn last_known_use(ledger: &Ledger, holder: &Entry, now: Now) -> Millis {
    if ledger.waiters().next().is_some() {
        return now.millis;
    }
    let released_at = holder.hold.as_ref().and_then(|hold| hold.released_at);
    let known = ledger.fair_share.last_grant.max(released_at.unwrap_or(0));
    known.min(now.millis)
}
