//! The keeper and the command's process, as `run` sees them. They are started before the grant,
//! so that it can record them, and a hand-over has only an exec left to do.

use std::os::fd::AsFd;
use std::time::Instant;

use super::descendants;
use super::keeper::{Brief, Order, Report};
use crate::channel::{self, Channel};
use crate::failure::{Failure, Result};
use crate::sys::descriptors::wait_hung_up;
use crate::sys::process;

/// Dropping it before the start ends both processes.
pub struct Crew {
    pub keeper: u32,
    pub channel: Channel<Order, Report>,
    /// Children that this process had before.
    pub strangers: Vec<u32>,
    pub command: u32,
    pub has_started: bool,
}

impl Crew {
    pub fn hire(brief: Brief<'_>) -> Result<Self> {
        let strangers = descendants::children_so_far();
        process::adopt_orphans()?;
        let (channel, to_run) = channel::pair()?;
        let Some(keeper) = process::fork()? else {
            drop(channel);
            process::end_after(|| brief.keep(to_run))
        };
        drop(to_run);
        let mut crew = Self {
            keeper,
            channel,
            strangers,
            command: 0,
            has_started: false,
        };
        // While the keeper gets ready.
        brief.pool.warm_up();
        crew.command = match crew.channel.receive() {
            Some(Report::Ready(pid)) => pid,
            Some(Report::Failed(failure)) => return Err(failure),
            _ => return Err(Self::lost()),
        };
        Ok(crew)
    }

    pub fn pids(&self) -> [u32; 2] {
        [self.keeper, self.command]
    }

    /// Whether someone killed one of them during the wait.
    pub fn is_gone(&self) -> bool {
        let answer = wait_hung_up(self.channel.as_fd(), [None, None], Some(Instant::now()));
        answer.is_ok_and(|[hung_up, ..]| hung_up)
    }

    pub fn lost() -> Failure {
        Failure::other("the keeper was killed before the command could start")
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.has_started {
            self.channel.hang_up();
            process::reap(self.keeper);
        }
    }
}
