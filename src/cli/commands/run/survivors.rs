//! Descendants that outlive their command.

use gpudibs::{Lease, Pool, printable};

use crate::supervisor::Process;

/// Records the first few, so that status names them and they keep the lease without a keeper.
pub fn attach(pool: &Pool, lease: &Lease, survivors: &[Process]) {
    const MOST: usize = 32;
    let pids: Vec<u32> = survivors.iter().take(MOST).map(|it| it.pid).collect();
    let _ = pool.attach(lease.id(), &pids);
}

/// Such as `pid 12 (python), pid 13 (sleep)`, cut short after the first few.
pub fn names(survivors: &[Process]) -> String {
    const SHOWN: usize = 8;
    let name = |it: &Process| format!("pid {} ({})", it.pid, printable(&it.name));
    let names: Vec<String> = survivors.iter().take(SHOWN).map(name).collect();
    match survivors.len() {
        0 => "processes that /proc does not show".to_owned(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names.join(", "), count - SHOWN),
    }
}
