//! Which GPUs a request gets.

use std::cmp::Reverse;

use proptest::prelude::*;

use super::properties::seeded;
use super::world::World;
use crate::ErrorKind;
use crate::inventory::{Gpu, Link, Machine};

fn ask(world: &mut World, keys: &str) -> Vec<usize> {
    let id = world.ask(1, keys);
    world.gpus(id)
}

#[test]
fn four_pairs_on_a_dgx_1_are_all_double_linked() {
    let mut world = World::new("dgx-1", "");
    for _ in 0..4 {
        let pair = ask(&mut world, "gpus=2");
        assert_eq!(
            world.machine.devices[pair[0]].links[pair[1]],
            Link::Nv(2),
            "{pair:?}"
        );
    }
}

#[test]
fn two_fours_on_a_dgx_1_get_a_board_each() {
    let mut world = World::new("dgx-1", "");
    assert_eq!(
        [(); 2].map(|()| ask(&mut world, "gpus=4")),
        [[0, 1, 2, 3], [4, 5, 6, 7]]
    );
}

#[test]
fn linked_pair_is_found_and_is_not_broken_by_a_single() {
    for (keys, expected) in [("gpus=2", &[1, 3][..]), ("gpus=1", &[2])] {
        let mut world = World::new("rtx-3090-x4", "");
        world.ask(1, "devices=0");
        assert_eq!(ask(&mut world, keys), expected);
    }
}

#[test]
fn no_pair_spans_sockets_while_one_need_not() {
    for held in 0..u8::MAX {
        let mut world = World::new("rtx-4090-x8", "");
        let (taken, free): (Vec<usize>, Vec<usize>) = (0..8).partition(|gpu| held >> gpu & 1 == 1);
        taken
            .iter()
            .for_each(|gpu| _ = world.ask(1, &format!("devices={gpu}")));
        if free.windows(2).any(|pair| pair[0] / 4 == pair[1] / 4) {
            let pair = ask(&mut world, "gpus=2");
            assert_eq!(pair[0] / 4, pair[1] / 4, "{pair:?} of {free:?}");
        }
    }
}

#[test]
fn single_spares_a_free_socket() {
    let mut world = World::new("rtx-4090-x8", "");
    world.ask(1, "devices=6");
    assert_eq!(ask(&mut world, "gpus=1"), [4]);
}

#[test]
fn nvlink_waits_for_a_linked_set_and_keeps_its_free_part() {
    let mut world = World::new("rtx-3090-x4", "");
    assert_eq!(
        world.try_ask(1, "gpus=3 nvlink").unwrap_err().kind(),
        ErrorKind::Impossible
    );
    let [first, _] = ["devices=0", "devices=1"].map(|keys| world.ask(1, keys));
    let linked = world.ask_and_wait(1, "gpus=2 nvlink");
    assert_eq!(ask(&mut world, "gpus=1"), [3]);
    world.release(first);
    assert_eq!(world.gpus(linked), [0, 2]);
}

/// Each link with its strength, as the manual gives them.
const LINKS: [(Link, u64); 7] = [
    (Link::Sys, 10),
    (Link::Node, 20),
    (Link::Phb, 30),
    (Link::Pxb, 40),
    (Link::Pix, 50),
    (Link::Nv(1), 100),
    (Link::Nv(2), 200),
];

fn machine(nodes: &[u32], link: impl Fn(usize, usize) -> Link) -> Machine {
    let gpu = |(a, &node)| Gpu {
        index: a as u32,
        uuid: format!("GPU-{a}"),
        numa_nodes: vec![node],
        links: (0..nodes.len())
            .map(|b| if a == b { Link::Itself } else { link(a, b) })
            .collect(),
        ..Gpu::default()
    };
    Machine {
        description: None,
        devices: nodes.iter().enumerate().map(gpu).collect(),
    }
}

#[test]
fn large_machine_gets_a_whole_island() {
    let mut world = World::new("dgx-1", "");
    world.machine = machine(&[0; 72], |a, b| {
        if a % 9 == b % 9 {
            Link::Nv(18)
        } else {
            Link::Sys
        }
    });
    world.ask(1, "devices=0");
    assert_eq!(
        ask(&mut world, "gpus=8 nvlink"),
        [1, 10, 19, 28, 37, 46, 55, 64]
    );
}

/// 512 GPUs. Those of each island are 8 apart, and one late island has the stronger links.
fn host_of_eight_islands() -> World {
    let mut world = World::new("dgx-1", "");
    world.machine = machine(&[0; 512], |a, b| match (a % 8, b % 8) {
        (6, 6) => Link::Nv(18),
        (a, b) if a == b => Link::Nv(12),
        _ => Link::Sys,
    });
    world
}

#[test]
fn huge_host_gives_its_strongest_island_and_then_fills_the_smallest_that_fits() {
    let mut world = host_of_eight_islands();
    world.ask(1, "devices=2,5,13,21");
    for (keys, island) in [
        ("gpus=64", 6),
        ("gpus=62 nvlink", 2),
        ("gpus=60", 5),
        ("gpus=64 nvlink", 0),
    ] {
        let set = ask(&mut world, keys);
        assert!(!set.is_empty(), "{keys}");
        assert!(set.iter().all(|gpu| gpu % 8 == island), "{keys}: {set:?}");
    }
    let too_many = world.try_ask(1, "gpus=65 nvlink").unwrap_err();
    assert_eq!(too_many.kind(), ErrorKind::Impossible);
}

#[test]
fn all_but_one_of_a_huge_host_leaves_out_a_weakly_linked_gpu() {
    let set = ask(&mut host_of_eight_islands(), "gpus=511");
    assert_eq!(set.len(), 511);
    assert_eq!(set.iter().filter(|&gpu| gpu % 8 == 6).count(), 64);
}

#[test]
fn huge_host_without_a_topology_gives_the_preferred_and_then_the_lowest_gpus() {
    let mut world = host_of_eight_islands();
    for gpu in &mut world.machine.devices {
        (gpu.links, gpu.numa_nodes) = (Vec::new(), Vec::new());
    }
    world.ask(1, "devices=1");
    assert_eq!(ask(&mut world, "gpus=4 prefer=300"), [0, 2, 3, 300]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn choice_is_the_best_by_brute_force(
        nodes in prop::collection::vec(0..2u32, 1..=10),
        cells in prop::collection::vec(0..LINKS.len(), 100),
        held in any::<[bool; 10]>(),
        wanted in 1..=10usize,
    ) {
        let cell = |a: usize, b: usize| LINKS[cells[a.min(b) * 10 + a.max(b)]];
        let strength = |a: usize, b: usize| cell(a, b).1 + if nodes[a] == nodes[b] { 5 } else { 0 };
        let mut world = World::new("dgx-1", "");
        world.machine = machine(&nodes, |a, b| cell(a, b).0);
        let (taken, free): (Vec<usize>, Vec<usize>) = (0..nodes.len()).partition(|&gpu| gpu % 3 == 2 && held[gpu]);
        taken.iter().for_each(|gpu| _ = world.ask(1, &format!("devices={gpu}")));
        let count = (wanted - 1) % free.len() + 1;
        let links_among = |set: &[usize]| -> u64 {
            set.iter().flat_map(|&a| set.iter().filter(move |&&b| a < b).map(move |&b| strength(a, b))).sum()
        };
        let splits = (0..1u32 << nodes.len()).map(|bits| free.iter().partition::<Vec<usize>, _>(|&&gpu| bits >> gpu & 1 == 1));
        let best = splits
            .filter(|(set, _)| set.len() == count)
            .max_by_key(|(set, rest)| (links_among(set), links_among(rest), Reverse(set.clone())));
        prop_assert_eq!(ask(&mut world, &format!("gpus={count}")), best.unwrap().0);
    }
}
