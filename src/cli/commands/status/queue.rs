//! The queue: its front, the caller's own requests, and a count of the rest.

use std::collections::BTreeMap;

use gpudibs::{LeaseState, LeaseStatus, format_indices};

use super::{Detail, View, leases};
use crate::ui::screen::{Tone, clip};
use crate::ui::table::Table;

/// How many users are named in the summary of the requests that get no row.
const MOST_USERS: usize = 4;

impl View<'_> {
    fn waiters(&self) -> impl Iterator<Item = &LeaseStatus> {
        let leases = self.snapshot.leases.iter();
        leases.filter(|lease| lease.state == LeaseState::Waiting)
    }

    /// Such as "12 waiting; your next is #3."
    pub(super) fn queue_summary(&self) -> String {
        let own = self.waiters().find(|lease| lease.user == self.caller);
        match (self.waiters().count(), own.and_then(|lease| lease.position)) {
            _ if self.snapshot.leases.is_empty() => "No leases.".to_owned(),
            (0, _) => "Nobody is waiting.".to_owned(),
            (count, None) => format!("{count} waiting."),
            (count, Some(position)) => format!("{count} waiting; your next is #{position}."),
        }
    }

    pub(super) fn queue(&self) -> Option<Table> {
        self.waiters().next()?;
        // This many requests from the front get a row, and as many of the caller's own.
        let most = match self.detail {
            Detail::Brief => 2,
            Detail::Usual => 10,
            Detail::All => usize::MAX,
        };
        let mut table = leases::new_table("QUEUE");
        let (mut own, mut left_out, mut last_reason) = (0, Vec::new(), None);
        for (at, lease) in self.waiters().enumerate() {
            let is_own = lease.user == self.caller;
            own += usize::from(is_own);
            if at >= most && !(is_own && own <= most) {
                left_out.push(lease);
                continue;
            }
            self.add_lease(&mut table, lease);
            let reason = lease.reason.as_deref();
            if std::mem::replace(&mut last_reason, reason) != reason {
                table.remark(reason.unwrap_or_default());
            }
        }
        if !left_out.is_empty() {
            let (count, users) = (left_out.len(), by_user(&left_out));
            table.remark(Tone::Faint.of(format!("{count} more, which --all lists: {users}")));
        }
        let own = left_out.iter().filter(|lease| lease.user == self.caller);
        let places: Vec<u32> = own.filter_map(|lease| lease.position).collect();
        if !places.is_empty() {
            let places = format_indices(&places);
            table.remark(Tone::Strong.of(format!("yours among them: #{}", clip(&places, 140))));
        }
        Some(table)
    }
}

/// Such as "ana 180, bo 7", the largest first.
fn by_user(leases: &[&LeaseStatus]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for lease in leases {
        *counts.entry(&lease.user).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let named = counts
        .iter()
        .take(MOST_USERS)
        .map(|(user, count)| format!("{user} {count}"));
    let others: usize = counts.iter().skip(MOST_USERS).map(|(_, count)| count).sum();
    let others = (others > 0).then(|| format!("others {others}"));
    named.chain(others).collect::<Vec<_>>().join(", ")
}
