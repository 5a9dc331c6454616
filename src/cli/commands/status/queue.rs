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
        let (mut own, mut left_out, mut last_reason) = (0, Vec::new(), String::new());
        for (at, row) in rows.into_iter().enumerate() {
            let is_own = row[0].user == self.caller;
            own += usize::from(is_own);
            if at >= most && !(is_own && own <= most) {
                left_out.extend(row);
                continue;
            }
            self.add_row(&mut table, &row);
            let reason = leases::reason(row[0]).unwrap_or_default();
            if reason != last_reason && self.folds() {
                table.remark(abridged(&reason, &last_reason));
            } else if reason != last_reason {
                table.remark(&reason);
            }
            last_reason = reason;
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
}

/// On a full host every reason has the same long list of holders, which is then given only once.
fn abridged(reason: &str, above: &str) -> String {
    const SAME: &str = "waiting for the same";
    let is_repeated = |clause: &str| {
        clause.starts_with("waiting for ")
            && clause.len() > SAME.len()
            && above.split("; ").any(|it| it == clause)
    };
    let clauses = reason.split("; ");
    Vec::from_iter(clauses.map(|it| if is_repeated(it) { SAME } else { it })).join("; ")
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
