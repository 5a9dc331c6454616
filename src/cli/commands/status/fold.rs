//! Folds like leases into one row.

use std::collections::HashMap;
use std::hash::Hash;

use gpudibs::{LeaseStatus, format_indices};
use unicode_width::UnicodeWidthStr;

use super::{Detail, View, leases, queue};
use crate::ui::screen::clip;

/// Up to this many leases each get a row, since their ids are worth more than the space.
const MOST_UNFOLDED: usize = 6;

/// The leases of one row, in order. There is always a first, whose id, pid and age the row shows.
pub(super) type Row<'a> = Vec<&'a LeaseStatus>;

impl<'a> View<'a> {
    pub(super) fn folds(&self) -> bool {
        match self.detail {
            Detail::Brief => true,
            Detail::Usual => self.listed().count() > MOST_UNFOLDED,
            Detail::All => false,
        }
    }

    /// Each row stands where its first lease did.
    pub(super) fn rows(&self, leases: impl IntoIterator<Item = &'a LeaseStatus>) -> Vec<Row<'a>> {
        if !self.folds() {
            return leases.into_iter().map(|lease| vec![lease]).collect();
        }
        group_by(leases, |lease| self.likeness(lease))
    }

    /// All that a row says only once, and so must be true of each of its leases.
    fn likeness(&self, lease: &'a LeaseStatus) -> impl Hash + Eq {
        let booked = &lease.booked;
        let size = (
            (lease.gpus, lease.devices.len(), self.mig_profiles(lease)),
            (&booked.gpu_mem_bytes, booked.millicpus),
            (booked.host_mem_bytes, booked.disk_bytes),
            (booked.ports.len(), Vec::from_iter(booked.resources.keys())),
        );
        // The reason begins with the size that a waiter asks for, and goes on to its obstacles.
        let mut reason = leases::reason(lease).unwrap_or_default();
        if let Some(end) = reason
            .find(" requested")
            .filter(|_| !lease.obstacles.is_empty())
        {
            reason.truncate(end);
        }
        let state = (
            lease.state.as_str(),
            (reason, queue::lasting_obstacles(lease)),
            leases::idleness(lease),
            lease.starts_by.is_some(),
        );
        let terms = (
            leases::scheduling_keys(lease),
            lease.time_limit_ms,
            lease.idle_timeout_ms,
        );
        // These have lines of their own under them.
        let stands_alone = lease.over_booking || self.outer_leases.contains(&lease.id);
        (
            (&lease.user, &lease.program, &lease.script, lease.within),
            (lease.name.is_some(), lease.note.is_some()),
            (size, state, terms),
            stands_alone.then_some(lease.id),
        )
    }
}

/// Keeps the order of the items, and orders the groups by their first items.
fn group_by<T: Copy, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let at = *places.entry(key(item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(item);
    }
    groups
}

/// Lists names or notes, each once and in about `columns`. The tasks of an array are joined as the
/// commands for jobs take them: `sweep.1-3,7`.
pub(super) fn list_labels<'a>(
    labels: impl IntoIterator<Item = &'a String>,
    columns: usize,
) -> Option<String> {
    let split = labels.into_iter().map(|label| split_task(label));
    let groups = group_by(split, |(stem, task)| (stem, task.is_some()));
    let mut labels = groups.iter().map(|group| {
        let tasks: Vec<u32> = group.iter().filter_map(|&(_, task)| task).collect();
        match tasks.is_empty() {
            true => group[0].0.to_owned(),
            false => format!("{}.{}", group[0].0, super::index_list(tasks)),
        }
    });
    let mut list = clip(&labels.next()?, columns);
    for (listed, label) in labels.enumerate() {
        if list.width() + ", ".len() + label.width() > columns {
            return Some(format!("{list} and {} more", groups.len() - listed - 1));
        }
        list.extend([", ", &label]);
    }
    Some(list)
}

/// `sweep.3` is task 3 of `sweep`, but `lr=0.1` and `v1.05` are not tasks.
fn split_task(label: &str) -> (&str, Option<u32>) {
    let split = label.rsplit_once('.').and_then(|(stem, digits)| {
        let task: u32 = digits.parse().ok()?;
        let word = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_job = word == stem || word == "job " || word.ends_with(char::is_alphabetic);
        (is_job && task.to_string() == digits).then_some((stem, Some(task)))
    });
    split.unwrap_or((label, None))
}

/// The places in the queue, such as `1-3,7`.
pub(super) fn places<'a>(leases: impl IntoIterator<Item = &'a &'a LeaseStatus>) -> String {
    let places = leases.into_iter().filter_map(|lease| lease.position);
    format_indices(&places.collect::<Vec<_>>())
}

/// Cuts a list such as `1-3,7,12` at a comma, so that no number is shown in part.
pub(super) fn clip_list(list: &str, columns: usize) -> String {
    let commas = list.match_indices(',').map(|(at, _)| at).enumerate();
    let fitting = commas.take_while(|&(nth, at)| nth == 0 || at + ",…".width() <= columns);
    match fitting.last().filter(|_| list.len() > columns) {
        Some((_, at)) => format!("{},…", &list[..at]),
        None => list.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(labels: &str, columns: usize) -> String {
        let labels: Vec<String> = labels.split('|').map(str::to_owned).collect();
        list_labels(&labels, columns).unwrap()
    }

    #[test]
    fn tasks_are_joined_and_other_numbers_are_left_alone() {
        for (labels, list) in [
            ("a.3|b.1|a.1|a.2|a.7|a", "a.1-3,7, b.1, a"),
            ("job 12.1|job 12.2|gpt2.4|gpt2.5", "job 12.1-2, gpt2.4-5"),
            ("lr=0.1|lr=0.2|lr=0.1", "lr=0.1, lr=0.2"),
            (
                "a.01|a.+2|a.|a.99999999999",
                "a.01, a.+2, a., a.99999999999",
            ),
        ] {
            assert_eq!(listed(labels, 80), list);
        }
    }

    #[test]
    fn labels_that_do_not_fit_are_counted() {
        assert_eq!(listed("red|green|blue|grey", 12), "red, green and 2 more");
        assert_eq!(listed("学习率扫描|b", 6), "学习… and 1 more");
    }

    #[test]
    fn list_is_cut_only_between_numbers() {
        assert_eq!(clip_list("1,3,15,17", 9), "1,3,15,17");
        assert_eq!(clip_list("1,3,15,17", 7), "1,3,…");
        assert_eq!(clip_list("1000-2000,2002", 7), "1000-2000,…");
        assert_eq!(clip_list("1000-2000", 7), "1000-2000");
    }
}
