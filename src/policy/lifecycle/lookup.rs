//! Finding the leases that someone means, and may change.

use crate::ledger::{Entry, LeaseId, Ledger};
use crate::text::quoted;
use crate::{Error, ErrorKind, Result};

/// The leases with this id, or else this name or app. The caller's own hide those of other users.
pub(crate) fn look_up(ledger: &Ledger, wanted: &str, uid: u32) -> Result<Vec<LeaseId>> {
    let by_id = wanted.parse().ok().and_then(|id| ledger.get(id));
    let named = |entry: &&Entry| {
        [&entry.name, &entry.app]
            .iter()
            .any(|name| name.as_deref() == Some(wanted))
    };
    let mut found: Vec<&Entry> = match by_id {
        Some(entry) => vec![entry],
        None => ledger.leases.iter().filter(named).collect(),
    };
    if found.iter().any(|entry| entry.is_of(uid)) {
        found.retain(|entry| entry.is_of(uid));
    }
    found.iter().try_for_each(|entry| entry.check_user(uid))?;
    if found
        .iter()
        .any(|entry| entry.account() != found[0].account())
    {
        let message = format!(
            "several users have a lease called {}; give its id",
            quoted(wanted)
        );
        return Err(Error::invalid(message));
    }
    Ok(found.iter().map(|entry| entry.id).collect())
}

/// Like `look_up`, for what can be done to only one lease.
pub(crate) fn look_up_one<'a>(ledger: &'a Ledger, wanted: &str, uid: u32) -> Result<&'a Entry> {
    let (name, ids) = (quoted(wanted), look_up(ledger, wanted, uid)?);
    if ids.len() > 1 {
        let message = format!("{name} names {} leases; give one's id", ids.len());
        return Err(Error::invalid(message));
    }
    ids.first().and_then(|&id| ledger.get(id)).ok_or_else(|| {
        let message = format!("no lease has the id or name {name}; it may have ended");
        Error::new(ErrorKind::NotFound, message)
    })
}
