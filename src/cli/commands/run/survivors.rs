//! Descendants that outlive their command.

use gpudibs::{Lease, Pool};

use crate::supervisor::Process;

/// Records the first few, so that status names them and they keep the lease without a keeper.
pub fn attach(pool: &Pool, lease: &Lease, survivors: &[Process]) {
    const MOST: usize = 32;
    let pids: Vec<u32> = survivors.iter().take(MOST).map(|it| it.pid).collect();
    let _ = pool.attach(lease.id(), &pids);
}
