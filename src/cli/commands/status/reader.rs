//! Reads from the pool what a status shows.

use std::time::{Duration, Instant};

use gpudibs::{GpuHours, Pool, Snapshot};
use serde::Serialize;

use super::users::{self, RECENT, UserStatus};

/// The history may be tens of megabytes, so `--watch` adds it up only this often.
const HISTORY_PERIOD: Duration = Duration::from_secs(30);

/// Its JSON is what `--json` prints.
#[derive(Serialize)]
pub(super) struct Status {
    #[serde(flatten)]
    pub snapshot: Snapshot,
    #[serde(flatten)]
    pub by_user: Option<ByUser>,
}

#[derive(Serialize)]
pub(super) struct ByUser {
    pub users: Vec<UserStatus>,
    gpu_hours_period_ms: u64,
}

impl Status {
    /// Drops other users' leases and totals. The devices stay, to look the UUIDs up in.
    pub fn keep_only(&mut self, user: &str) {
        self.snapshot.leases.retain(|lease| lease.user == user);
        if let Some(by_user) = &mut self.by_user {
            by_user.users.retain(|it| it.name == user);
        }
    }
}

pub(super) struct Reader<'a> {
    pub pool: &'a Pool,
    by_user: bool,
    /// Each user's GPU-hours, and when they were added up.
    hours: Option<(Vec<GpuHours>, Instant)>,
}

impl<'a> Reader<'a> {
    pub fn new(pool: &'a Pool, by_user: bool) -> Self {
        Self {
            pool,
            by_user,
            hours: None,
        }
    }

    pub fn read(&mut self) -> gpudibs::Result<Status> {
        let mut snapshot = self.pool.snapshot()?;
        let by_user = self.by_user.then(|| {
            let hours = self.recent_hours().inspect_err(|error| {
                let warning = format!("the GPU-hours are unknown: {error}");
                snapshot.warnings.push(warning);
            });
            ByUser {
                users: users::add_up(&snapshot.leases, hours.ok()),
                gpu_hours_period_ms: RECENT.as_millis() as u64,
            }
        });
        Ok(Status { snapshot, by_user })
    }

    fn recent_hours(&mut self) -> gpudibs::Result<&[GpuHours]> {
        let hours = match self.hours.take() {
            Some((hours, at)) if at.elapsed() < HISTORY_PERIOD => (hours, at),
            _ => {
                let summary = self.pool.read_history(Some(RECENT))?.summarize(drop)?;
                (summary.users, Instant::now())
            }
        };
        Ok(&self.hours.insert(hours).0)
    }
}
