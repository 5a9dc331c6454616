//! Times the search for the best GPUs, for every request size on a host of the given size.
//! Prints the slowest size and its median time in nanoseconds.

#[path = "../src/policy/resources/placement.rs"]
mod placement;

use std::hint::black_box;
use std::time::Instant;

use placement::Choice;

const ROUNDS: usize = 15;

/// The strength of the link between two GPUs.
type Wiring = fn(usize, usize) -> u32;

const WIRINGS: [Wiring; 3] = [
    // A switch, where all sets tie.
    |_, _| 1800,
    // Linked groups of four.
    |a, b| if a / 4 == b / 4 { 200 } else { 10 },
    // Later sets are better, so the best so far keeps changing.
    |a, b| (a * b) as u32,
];

fn idle_host(gpus: usize, wiring: Wiring) -> Choice {
    let row = |a| (0..gpus).map(move |b| if a == b { 0 } else { wiring(a, b) });
    Choice {
        costs: vec![0; gpus],
        links: (0..gpus).flat_map(row).collect(),
        ties_to_free: (0..gpus).map(|a| row(a).map(u64::from).sum()).collect(),
        is_favoured: vec![false; gpus],
        least_link: 0,
    }
}

fn median_nanos(host: &Choice, count: usize) -> u128 {
    let mut times = [(); ROUNDS].map(|()| {
        let start = Instant::now();
        let set = black_box(black_box(host).best(count));
        let time = start.elapsed();
        assert_eq!(set.map(|set| set.len()), Some(count));
        time
    });
    times.sort_unstable();
    times[ROUNDS / 2].as_nanos()
}

fn main() {
    let gpus = std::env::args().nth(1).and_then(|word| word.parse().ok());
    let gpus = gpus.expect("the argument is the number of GPUs");
    let hosts = WIRINGS.map(|wiring| idle_host(gpus, wiring));
    let cases = hosts
        .iter()
        .flat_map(|host| (1..=gpus).map(move |count| (median_nanos(host, count), count)));
    let (nanos, count) = cases.max().expect("at least one GPU");
    println!("{count} {nanos}");
}
