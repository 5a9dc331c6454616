//! Changing the terms of a lease that waits or runs. It keeps its id, and so its place.

use std::time::Duration;

use crate::config::Config;
use crate::ledger::{Entry, LeaseId, Ledger, Millis, Now};
use crate::policy::explain;
use crate::{Error, ErrorKind, Result, Update, format_duration};

/// `uid` is the caller's. After a failure the ledger must be dropped.
pub(crate) fn update(
    ledger: &mut Ledger,
    config: &Config,
    ids: &[LeaseId],
    (update, uid): (&Update, u32),
    now: Now,
) -> Result<()> {
    let promised = explain(ledger, config, now).starts_by;
    for &id in ids {
        let named = |error: Error| Error::new(error.kind(), format!("lease {id}: {error}"));
        update_one(ledger, id, update, now).map_err(named)?;
    }
    if uid == 0 || promised.is_empty() {
        return Ok(());
    }
    // A short limit lets a request pass a waiter, so a longer one afterwards would jump the queue.
    let still_promised = explain(ledger, config, now).starts_by;
    let is_delayed = |waiter: &Entry| {
        let (before, after) = (promised.get(&waiter.id), still_promised.get(&waiter.id));
        before.is_some_and(|before| after.is_none_or(|after| after > before))
    };
    for (waiter, ticket) in ledger.waiters().filter(|(waiter, _)| is_delayed(waiter)) {
        let has_passed = |id: &&LeaseId| {
            let hold = ledger.get(**id).and_then(|entry| entry.state().granted());
            let times = hold.zip(ticket.turn_since);
            times.is_some_and(|(hold, turn_since)| hold.granted_at >= turn_since)
        };
        if let Some(id) = ids.iter().find(has_passed) {
            let message = format!(
                "lease {id} started ahead of lease {}, which has been promised its GPUs; only root can extend it now",
                waiter.id
            );
            return Err(Error::new(ErrorKind::PermissionDenied, message));
        }
    }
    Ok(())
}

fn update_one(ledger: &mut Ledger, id: LeaseId, update: &Update, now: Now) -> Result<()> {
    let old = ledger.get(id).ok_or_else(|| id.ended())?;
    let mut new = old.clone();
    update.change(&mut new.terms, &mut new.note)?;
    let has_new_limit = new.terms.time_limit != old.terms.time_limit;
    let has_new_term = new.terms.term != old.terms.term;
    let stops_for_good = old.stop().is_some() && old.why_no_requeue(ledger, now).is_some();
    if (has_new_limit || has_new_term) && stops_for_good {
        return Err(Error::invalid("it is already stopping"));
    }
    if has_new_limit {
        check_is_ahead(new.terms.time_limit, new.time_held(now))?;
    }
    if let Some(hold) = new.hold.as_mut().filter(|_| has_new_term) {
        check_is_ahead(new.terms.term, now.millis.saturating_sub(hold.granted_at))?;
        let end = new.terms.term.map(|it| hold.granted_at.saturating_add(it));
        hold.until = end.filter(|_| !hold.released);
    }
    let gang_deadline = new.time_is_up_at();
    for entry in &mut ledger.leases {
        if entry.id == id {
            std::mem::swap(entry, &mut new);
        } else if let Some(hold) = &mut entry.hold
            && has_new_limit
            && entry.launcher == Some(id)
        {
            hold.gang_deadline = gang_deadline;
        }
    }
    Ok(())
}

/// Somebody who gives a time that is already over most likely means that much more.
fn check_is_ahead(limit: Option<Millis>, held: Millis) -> Result<()> {
    let Some(limit) = limit.filter(|&limit| limit <= held) else {
        return Ok(());
    };
    let [limit, held] = [limit, held].map(|it| format_duration(Duration::from_millis(it)));
    Err(Error::invalid(format!(
        "it has been held for {held}, so {limit} is already over; write +{limit} for that much more"
    )))
}
