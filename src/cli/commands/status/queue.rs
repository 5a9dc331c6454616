//! The queue: its front, the caller's own requests, and a count of the rest.

use std::collections::BTreeMap;

use gpudibs::{LeaseState, LeaseStatus};

use super::fold::{clip_list, places};
use super::{Detail, View, leases};
use crate::ui::screen::Tone;
use crate::ui::table::Table;

/// How many users are named in the summary of the requests that get no row.
const MOST_USERS: usize = 4;

impl<'a> View<'a> {
    fn waiters(&self) -> impl Iterator<Item = &'a LeaseStatus> {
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
        let rows = self.rows(self.waiters().filter(|lease| self.lists(&lease.user)));
        rows.first()?;
        // This many rows from the front are shown, and as many of the caller's own.
        let most = match self.detail {
            Detail::Brief => 2,
            Detail::Usual => 10,
            Detail::All => usize::MAX,
        };
        let mut table = leases::new_table("QUEUE");
        let (mut own, mut left_out, mut above) = (0, Vec::new(), None);
        for (at, row) in rows.into_iter().enumerate() {
            let is_own = row[0].user == self.caller;
            own += usize::from(is_own);
            if at >= most && !(is_own && own <= most) {
                left_out.extend(row);
                continue;
            }
            self.add_row(&mut table, &row);
            if (is_own || self.detail != Detail::Brief)
                && let Some(reason) = self.reason_below(above.replace(row[0]), row[0])
            {
                table.remark(reason);
            }
        }
        if !left_out.is_empty() {
            let (count, users) = (left_out.len(), by_user(&left_out));
            table.remark(Tone::Faint.of(format!("{count} more, which --all lists: {users}")));
        }
        left_out.sort_by_key(|lease| lease.position);
        let own = places(left_out.iter().filter(|lease| lease.user == self.caller));
        if !own.is_empty() {
            let own = clip_list(&own, leases::LONGEST_REMARK);
            table.remark(Tone::Strong.of(format!("yours among them: #{own}")));
        }
        Some(table)
    }

    /// A waiter's reason, without what the row above it has said. On a full host, every reason has
    /// the same long list of holders.
    fn reason_below(&self, above: Option<&LeaseStatus>, lease: &LeaseStatus) -> Option<String> {
        const BEFORE_LIST: &str = " free; waiting for ";
        let reason = lease.reason.as_ref()?;
        if above.is_some_and(|above| above.reason == lease.reason) {
            return None;
        }
        let has_list = |it: &&LeaseStatus| it.reason.iter().any(|it| it.contains(BEFORE_LIST));
        let obstacles = lasting_obstacles(lease);
        let is_repeated = !obstacles.is_empty()
            && above.filter(has_list).map(lasting_obstacles) == Some(obstacles);
        Some(match reason.split_once(BEFORE_LIST) {
            Some((size, list)) if is_repeated && self.folds() => {
                let advice = list.find("; ").map_or("", |at| &list[at..]);
                format!("{size}{BEFORE_LIST}the same{advice}")
            }
            _ => reason.clone(),
        })
    }
}

/// What is in a waiter's way, other than the requests ahead, which differ with each place.
pub(super) fn lasting_obstacles(lease: &LeaseStatus) -> Vec<&String> {
    let lines = lease.obstacles.iter();
    lines
        .filter(|line| !line.contains(", who is ahead in the queue for "))
        .collect()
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
