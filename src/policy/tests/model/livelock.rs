//! Finds processes that could go on taking steps for ever, which stateright does not look for.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

/// The steps seen so far, as pairs of hashed states.
#[derive(Default)]
pub struct Steps {
    hasher: RandomState,
    edges: Vec<(u64, u64)>,
}

impl Steps {
    pub fn add<T: Hash>(&mut self, from: &T, to: &T) {
        self.edges
            .push((self.hasher.hash_one(from), self.hasher.hash_one(to)));
    }

    /// Kahn's algorithm: takes away the states that nothing leads to, until only cycles are left.
    pub fn have_cycle(&mut self) -> bool {
        self.edges.sort_unstable();
        let mut ways_in = HashMap::<u64, u32>::new();
        for &(from, to) in &self.edges {
            ways_in.entry(from).or_default();
            *ways_in.entry(to).or_default() += 1;
        }
        let sources = ways_in.iter().filter(|&(_, &count)| count == 0);
        let mut sources = Vec::from_iter(sources.map(|(&state, _)| state));
        let mut left = self.edges.len();
        while let Some(state) = sources.pop() {
            let out = &self.edges[self.edges.partition_point(|&(from, _)| from < state)..];
            for (_, to) in out.iter().take_while(|&&(from, _)| from == state) {
                left -= 1;
                let count = ways_in.get_mut(to).unwrap();
                *count -= 1;
                sources.extend((*count == 0).then_some(*to));
            }
        }
        left > 0
    }
}
