//! What a transaction does about state that was removed, renamed or replaced under live leases.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::Shared;
use crate::ledger::{Entry, Hold, Ledger, Now};
use crate::liveness::{self, fifo};
use crate::policy::{self, Backup, Liveness};
use crate::store::{ADMIN_DIR, Dir, Location, Marks};
use crate::sys::files::if_readable;
use crate::{Error, ErrorKind, Result};

/// The ledger that a transaction starts from.
pub(super) struct Recovered {
    pub ledger: Ledger,
    pub marks: Option<Marks>,
    /// Whether a loss was found or mended.
    pub has_changed: bool,
}

/// Notes the leases that the ledger has lost, and restores the caller's own from its `backup`.
pub(super) fn recover(
    pool: &Shared,
    dir: &Dir<'_>,
    (reading, generation): (Option<Ledger>, u64),
    backup: Option<&Backup>,
    now: Now,
) -> Result<Recovered> {
    let marks = pool.location.marks()?;
    let marked_after = |stamp| marks.as_ref().map(|it| it.after(stamp)).unwrap_or_default();
    let mut ledger = match reading {
        Some(ledger) => ledger,
        None if !fifo::any_is_held(dir)? => Ledger::default(),
        // A holder with no mark, as of version 0.1.0, is protected only while there is no ledger.
        None if backup.is_some() && fifo::count_holders(dir)? <= marked_after(0).len() => {
            Ledger::default()
        }
        None => {
            if backup.is_none() {
                fifo::wake_all(dir);
            }
            return Err(fifo::still_held(dir));
        }
    };
    let went_back = pool.local().generation.swap(generation, Relaxed) > generation;
    if !ledger.has_only_known_features() {
        return Ok(Recovered {
            ledger,
            marks,
            has_changed: false,
        });
    }
    let continuity = &mut ledger.continuity;
    let lost = marked_after(continuity.last_stamp);
    // A process that cannot read the parent cannot tell that a job has ended.
    continuity
        .missing
        .retain(|&stamp| marks.as_ref().is_none_or(|it| it.has(stamp)));
    let mut has_changed = went_back || generation == 0 || !lost.is_empty();
    if has_changed || continuity.epoch == 0 {
        continuity.begin_epoch(now);
    }
    continuity.last_stamp = lost.iter().copied().fold(continuity.last_stamp, u64::max);
    continuity.missing.extend(lost);
    if has_changed {
        fifo::wake_all(dir);
    }
    if let Some(backup) = backup.filter(|it| it.is_lost(&ledger)) {
        backup.restore(&mut ledger, now);
        has_changed = true;
    }
    Ok(Recovered {
        ledger,
        marks,
        has_changed,
    })
}

/// Records what a lease's FIFOs show besides whether its processes live.
pub(super) fn note_evidence(dir: &Dir<'_>, entry: &mut Entry, probed: Liveness, now: Now) {
    let lacks_fifo = |id| dir.inode(&fifo::owner_name(id)).is_err();
    if let Some(ticket) = entry
        .ticket
        .as_mut()
        .filter(|it| it.is_legacy() && lacks_fifo(entry.id))
    {
        // A waiter of version 0.1.0 goes on checking in, but takes an offer only when it is woken.
        policy::pass_over(ticket, now);
    }
    let is_kept =
        |hold: &Hold| !probed.keepers_gone && liveness::has_unmarked_heirs(dir, entry, hold);
    if probed.owner_gone && entry.hold.as_ref().is_some_and(is_kept) {
        policy::note_unmarked_heirs(entry);
    }
    let has_just_ended = probed.owner_gone && !entry.owner_gone && entry.hold.is_some();
    if has_just_ended && fifo::had_clean_end(dir, entry.id) {
        policy::note_clean_end(entry);
    }
}

/// Fails while a job that the ledger does not know may have a GPU.
pub(super) fn check_all_are_known(location: &Location, ledger: &Ledger) -> Result<()> {
    if let count @ 1.. = ledger.continuity.missing.len() {
        return Err(location.lost_leases(count));
    }
    let Some(rival) = location.rival() else {
        return Ok(());
    };
    // The two may be one directory, through a link or a mount.
    let identity = |path| rustix::fs::stat(path).ok().map(|it| (it.st_dev, it.st_ino));
    if identity(rival) == identity(location.path()) || !has_holders(rival)? {
        return Ok(());
    }
    let message = format!(
        "jobs still hold leases from {}, which {} knows nothing of\n\
         Nothing is granted here until they have ended. New requests use {ADMIN_DIR} if it exists.",
        rival.display(),
        location.path().display()
    );
    Err(Error::new(ErrorKind::LedgerDamaged, message))
}

/// Whether another pool has jobs, as far as this process may look.
fn has_holders(pool: &Path) -> Result<bool> {
    if Marks::of(pool)?.is_some_and(|marks| !marks.after(0).is_empty()) {
        return Ok(true);
    }
    let dir = if_readable(pool.display(), Dir::open_foreign(pool))?;
    match dir.map_or(Ok(0), |dir| fifo::count_holders(&dir)) {
        Err(error) if error.lacks_descriptors() => Err(error),
        count => Ok(count.is_ok_and(|count| count > 0)),
    }
}
