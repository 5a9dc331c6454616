//! `gpudibs status --by-user`.

use std::collections::BTreeMap;
use std::time::Duration;

use gpudibs::{GpuHours, LeaseState, LeaseStatus};
use serde::Serialize;

use super::{Detail, View};
use crate::ui::screen::Tone;
use crate::ui::table::{Table, or_nothing};

const RECENT_DAYS: u64 = 7;
/// The period of the GPU-hours.
pub(super) const RECENT: Duration = Duration::from_secs(RECENT_DAYS * 24 * 3600);
/// Users who have only GPU-hours get no row past this one.
const MOST_ROWS: usize = 10;

#[derive(Default, Serialize)]
pub(super) struct UserStatus {
    /// The user.
    pub name: String,
    /// The GPUs that are charged to them. A share counts as its fraction.
    held_gpus: f64,
    /// Their leases that have been granted.
    held_leases: u32,
    /// Their requests in the queue.
    waiting_requests: u32,
    /// The place in the queue of the user's first request.
    next_position: Option<u32>,
    /// Their recent GPU-hours. None if the history cannot be read.
    gpu_hours: Option<f64>,
}

impl UserStatus {
    fn is_active(&self) -> bool {
        self.held_leases + self.waiting_requests > 0
    }
}

/// Everyone who has a lease or recent GPU-hours. Whoever holds the most comes first.
pub(super) fn add_up(leases: &[LeaseStatus], hours: Option<&[GpuHours]>) -> Vec<UserStatus> {
    let mut users = BTreeMap::<&str, UserStatus>::new();
    for lease in leases {
        let user = users.entry(&lease.user).or_default();
        match lease.state {
            LeaseState::Suspended => {}
            LeaseState::Waiting => {
                user.waiting_requests += 1;
                user.next_position = user.next_position.or(lease.position);
            }
            _ => {
                user.held_leases += 1;
                user.held_gpus += lease.charged_gpus;
            }
        }
    }
    for total in hours.unwrap_or_default() {
        users.entry(&total.name).or_default().gpu_hours = Some(total.gpu_hours);
    }
    let finish = |(name, user): (&str, UserStatus)| UserStatus {
        name: name.to_owned(),
        gpu_hours: user.gpu_hours.or(hours.and(Some(0.0))),
        ..user
    };
    let mut users: Vec<_> = users.into_iter().map(finish).collect();
    let rank = |user: &UserStatus| (user.is_active(), user.held_gpus, user.gpu_hours);
    users.sort_by(|a, b| {
        rank(b)
            .partial_cmp(&rank(a))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    users
}

impl View<'_> {
    pub(super) fn users(&self, users: &[UserStatus]) -> Option<Table> {
        let hours = format!("GPU-HOURS IN {RECENT_DAYS} DAYS");
        let mut table = Table::new(["USER", "GPUS", "LEASES", "WAITING", "NEXT", &hours])
            .clipping(&["USER"])
            .dropping(&["LEASES", "NEXT"]);
        let (mut rows, mut left_out) = (0, 0);
        for user in users.iter().filter(|user| self.lists(&user.name)) {
            let is_needed = user.is_active() || user.name == self.caller;
            if rows >= MOST_ROWS && !is_needed && self.detail != Detail::All {
                left_out += 1;
                continue;
            }
            rows += 1;
            // A tiny share must not read as nothing.
            let least = f64::from(user.held_gpus > 0.0);
            let gpus = (user.held_gpus * 100.0).round().max(least) / 100.0;
            table.row([
                self.tone_of(&user.name).of(&user.name),
                gpus.to_string().into(),
                user.held_leases.to_string().into(),
                user.waiting_requests.to_string().into(),
                or_nothing(user.next_position.map(|place| format!("#{place}"))).into(),
                or_nothing(user.gpu_hours.map(|hours| format!("{hours:.2}"))).into(),
            ]);
        }
        if left_out > 0 {
            let more = format!("{left_out} more with only GPU-hours, which --all lists");
            table.remark(Tone::Faint.of(more));
        }
        (rows > 0).then_some(table)
    }
}
