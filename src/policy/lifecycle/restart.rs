//! Giving a lease a new owner.

use crate::ledger::{Entry, LeaseId, Ledger, Terms, Ticket};
use crate::policy::HostFacts;
use crate::policy::look_up_one;
use crate::text::quoted;
use crate::{Error, ErrorKind, Result, printable};

/// The position of the same user's lease of the same name.
pub(crate) fn same_name(ledger: &Ledger, entry: &Entry) -> Option<usize> {
    let name = entry.name.as_ref()?;
    ledger.leases.iter().position(|old| {
        old.uid == entry.uid && old.user == entry.user && old.name.as_ref() == Some(name)
    })
}

fn require_no_owner(old: &Entry) -> Result<()> {
    if old.owner_gone {
        return Ok(());
    }
    let (program, pid) = (printable(&old.program), old.owner.pid);
    let name = old
        .name
        .as_deref()
        .map(|name| format!(" named {}", quoted(name)))
        .unwrap_or_default();
    let message = format!(
        "lease {}{name} still has its owner, {program} (pid {pid}); end that or release the lease first",
        old.id
    );
    Err(Error::new(ErrorKind::InUse, message))
}

/// Makes `new` the next attempt of `old`. It is granted the same things once the survivors are gone.
pub(crate) fn take_over(old: &mut Entry, new: Entry) -> Result<LeaseId> {
    require_no_owner(old)?;
    let id = old.id;
    let remedy = format!("ask for the same again, or run `gpudibs release {id}` first");
    if old.need != new.need {
        let name = quoted(new.name.as_deref().unwrap_or_default());
        let message = format!(
            "the lease named {name} has {}, not {}; {remedy}",
            old.need, new.need
        );
        return Err(Error::invalid(message));
    }
    let would_do = |slot| {
        new.ticket
            .as_ref()
            .is_some_and(|ticket| ticket.candidates.contains(&slot))
    };
    if !old.held_slots().all(would_do) {
        return Err(Error::impossible(format!(
            "lease {id} has a device that this request cannot use; {remedy}"
        )));
    }
    // A gang's placeholders ended with its old owner, an eviction must not be undone, and devices that
    // were given back may be another lease's. Each of these queues again.
    let takes_over = new.gang.is_empty() && old.stop().is_none() && !old.has_given_devices_back();
    *old = Entry {
        ticket: new.ticket.map(|ticket| Ticket {
            takes_over,
            ..ticket
        }),
        tenure: old.tenure.wrapping_add(1),
        displaced: Some(Box::new(Entry {
            hold: None,
            ..old.clone()
        })),
        held_before: old.held_before,
        // The resources that it takes over stay charged to the same user and queue.
        user: old.user.take(),
        terms: Terms {
            queue: old.terms.queue.take(),
            ..new.terms
        },
        id,
        attempt: old.attempt.saturating_add(1),
        within: old.within,
        hold: old.hold.take(),
        unknown: std::mem::take(&mut old.unknown),
        ..new
    };
    Ok(id)
}

/// Gives a lease that has no owner to the owner of `new`, and otherwise leaves it as it is.
pub(crate) fn adopt(
    ledger: &mut Ledger,
    wanted: &str,
    new: Entry,
    facts: &HostFacts,
) -> Result<LeaseId> {
    let old = look_up_one(ledger, wanted, new.uid)?;
    require_no_owner(old)?;
    let visible = facts.machine.list();
    let seen = |slot: usize| {
        visible
            .iter()
            .any(|device| device.uuid() == ledger.devices[slot].uuid)
    };
    if !old.held_slots().all(seen) {
        return Err(Error::impossible(format!(
            "lease {} has a device that this process cannot see",
            old.id
        )));
    }
    let id = old.id;
    let old = ledger.get_mut(id).ok_or_else(|| id.ended())?;
    (old.owner, old.owner_gone) = (new.owner, false);
    old.tenure = old.tenure.wrapping_add(1);
    (old.program, old.script, old.supervised) = (new.program, new.script, new.supervised);
    // The term was the old owner's promise.
    old.terms.term = None;
    if let Some(hold) = &mut old.hold {
        (hold.released, hold.released_at, hold.deserted_at) = (false, None, None);
    }
    Ok(old.id)
}
