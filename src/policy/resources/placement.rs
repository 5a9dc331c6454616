//! Choosing the best few of the devices that would do.
//!
//! Sets are compared by, in turn: the lowest total cost; the strongest links among themselves; the
//! weakest links to the devices left free, which spares linked pairs and whole sockets; the most
//! favoured devices; and the lowest positions. Adding the best-linked device one at a time does not
//! find the best set: its first pair may lie across two well-linked groups.

use std::cmp::Reverse;

/// Up to this many sets, which covers any request among 16 devices, all are tried.
const EXHAUSTIVE_LIMIT: u64 = 13_000;
/// The most GPUs in a real host. Beyond this many, the search does no more than a few passes over
/// the links.
pub(crate) const LARGEST_HOST: usize = 72;
/// Sets are grown from at least this many devices, however large the host.
const FEWEST_SEEDS: usize = 4;

/// The devices to choose from, by position.
pub(crate) struct Choice {
    /// Lower is better, whatever the links.
    pub costs: Vec<u64>,
    /// The strength of each pair's link, row by row.
    pub links: Vec<u32>,
    /// Each one's total link strength to all free devices.
    pub ties_to_free: Vec<u64>,
    pub is_favoured: Vec<bool>,
    /// Every pair must be at least this strong.
    pub least_link: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    cost: u64,
    inner: Reverse<u64>,
    ties_to_free: u64,
    unfavoured: u32,
}

impl Choice {
    /// The positions of the best `count`, in order.
    pub fn best(&self, count: usize) -> Option<Vec<usize>> {
        let mut best = None;
        if count <= LARGEST_HOST && combinations(self.costs.len(), count) <= EXHAUSTIVE_LIMIT {
            self.try_all(
                count,
                &mut Vec::with_capacity(count),
                Score::default(),
                &mut best,
            );
        } else {
            best = self.grow_from_best_seeds(count);
        }
        best.map(|(_, set)| set)
    }

    fn link(&self, a: usize, b: usize) -> u32 {
        self.links[a * self.costs.len() + b]
    }

    fn with(&self, score: Score, next: usize, links_to_set: u64) -> Score {
        Score {
            cost: score.cost + self.costs[next],
            inner: Reverse(score.inner.0 + links_to_set),
            ties_to_free: score.ties_to_free + self.ties_to_free[next],
            unfavoured: score.unfavoured + u32::from(!self.is_favoured[next]),
        }
    }

    fn try_all(
        &self,
        count: usize,
        set: &mut Vec<usize>,
        score: Score,
        best: &mut Option<(Score, Vec<usize>)>,
    ) {
        if set.len() == count {
            if best.as_ref().is_none_or(|(known, _)| score < *known) {
                *best = Some((score, set.clone()));
            }
            return;
        }
        let end = (self.costs.len() + set.len() + 1).saturating_sub(count);
        for next in set.last().map_or(0, |last| last + 1)..end {
            let links = set.iter().map(|&member| self.link(member, next));
            if links.clone().all(|link| link >= self.least_link) {
                let score = self.with(score, next, links.map(u64::from).sum());
                set.push(next);
                self.try_all(count, set, score, best);
                set.pop();
            }
        }
    }

    /// Grows a set from every device, or on a large host from only the most promising.
    fn grow_from_best_seeds(&self, count: usize) -> Option<(Score, Vec<usize>)> {
        let devices = self.costs.len();
        let most = (LARGEST_HOST.pow(3) / (devices * count)).max(FEWEST_SEEDS);
        let mut seeds = Vec::from_iter(0..devices);
        if most < devices {
            let estimates =
                (0..devices).filter_map(|seed| Some((self.estimate(seed, count)?, seed)));
            let mut estimates = Vec::from_iter(estimates);
            estimates.sort_unstable();
            seeds = estimates.into_iter().map(|(_, seed)| seed).collect();
        }
        // A seed that fails is not counted, so the limit never hides a linked set.
        let sets = seeds.into_iter().filter_map(|seed| self.grow(seed, count));
        sets.take(most).min()
    }

    /// The score of the seed's best set if only its own links counted. None if too few are strong enough.
    fn estimate(&self, seed: usize, count: usize) -> Option<Score> {
        let mut others: Vec<(Score, usize)> = (0..self.costs.len())
            .filter(|&other| other != seed && self.link(seed, other) >= self.least_link)
            .map(|other| {
                (
                    self.with(Score::default(), other, self.link(seed, other).into()),
                    other,
                )
            })
            .collect();
        if others.len() >= count {
            others.select_nth_unstable(count - 1);
        }
        let alone = self.with(Score::default(), seed, 0);
        let best = others.get(..count - 1)?.iter();
        Some(best.fold(alone, |score, &(own, other)| {
            self.with(score, other, own.inner.0)
        }))
    }

    /// Starts from one device and keeps adding the one that scores best.
    fn grow(&self, seed: usize, count: usize) -> Option<(Score, Vec<usize>)> {
        // None once a device is in the set, or is too weakly linked to it.
        let mut links_to_set = vec![Some(0); self.costs.len()];
        let (mut score, mut next) = (self.with(Score::default(), seed, 0), seed);
        let mut set = vec![seed];
        while set.len() < count {
            for (other, sum) in links_to_set.iter_mut().enumerate() {
                let link = self.link(next, other);
                *sum = sum
                    .filter(|_| other != next && link >= self.least_link)
                    .map(|sum| sum + u64::from(link));
            }
            let scored = links_to_set
                .iter()
                .enumerate()
                .filter_map(|(at, sum)| Some((self.with(score, at, (*sum)?), at)));
            (score, next) = scored.min()?;
            set.push(next);
        }
        set.sort_unstable();
        Some((score, set))
    }
}

/// Exact up to the limit, and merely larger than it beyond.
fn combinations(of: usize, count: usize) -> u64 {
    let mut sets = 1;
    for taken in 0..count.min(of.saturating_sub(count)) as u64 {
        sets = sets * (of as u64 - taken) / (taken + 1);
        if sets > EXHAUSTIVE_LIMIT {
            break;
        }
    }
    sets
}
