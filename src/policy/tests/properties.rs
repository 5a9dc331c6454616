//! What must hold after any sequence of events.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::world::World;
use crate::ErrorKind;
use crate::ledger::{Kind, LeaseId};
use crate::policy;

#[derive(Clone, Debug)]
enum Event {
    Ask { uid: u32, keys: String },
    AskWithin(Index, u32, &'static str),
    Release(Index),
    Kill(Index),
    Force(Index),
    Stop(Index),
    Use { gpu: usize, gib: u64 },
    Drain(usize),
    Undrain(usize),
    Cycle(u64),
}

fn keys() -> impl Strategy<Value = String> {
    let filter = select(
        &[
            "",
            "",
            "devices=0-3",
            "devices=2,7",
            "prefer=5",
            "ignore-unmanaged",
            "nvlink",
        ][..],
    );
    (1..10u32, filter, extras())
        .prop_map(|(gpus, filter, extras)| format!("gpus={gpus} {filter} {extras}"))
}

fn extras() -> impl Strategy<Value = &'static str> {
    select(
        &[
            "",
            "",
            "",
            "gpu-mem=40%",
            "gpu-mem=10G",
            "cpus=3",
            "cpus=1 ports=2",
            "resource=fpga",
        ][..],
    )
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        6 => (1..4u32, keys()).prop_map(|(uid, keys)| Event::Ask { uid, keys }),
        2 => (any::<Index>(), 0..3u32, extras()).prop_map(|(outer, gpus, extras)| Event::AskWithin(outer, gpus, extras)),
        2 => any::<Index>().prop_map(Event::Release),
        2 => any::<Index>().prop_map(Event::Kill),
        1 => any::<Index>().prop_map(Event::Force),
        1 => any::<Index>().prop_map(Event::Stop),
        1 => (0..8usize, select(&[0, 20][..])).prop_map(|(gpu, gib)| Event::Use { gpu, gib }),
        1 => (0..8usize).prop_map(Event::Drain),
        1 => (0..8usize).prop_map(Event::Undrain),
        2 => select(&[1, 2500, 6000, 31_000][..]).prop_map(Event::Cycle),
    ];
    prop::collection::vec(event, 1..50)
}

fn happen(world: &mut World, event: &Event) {
    let ids: Vec<LeaseId> = world.ledger.leases.iter().map(|entry| entry.id).collect();
    let pick = |index: &Index| {
        if ids.is_empty() {
            LeaseId(0)
        } else {
            *index.get(&ids)
        }
    };
    let mut ask = |uid, keys: &str| {
        let before = world.ledger.clone();
        if let Err(error) = world.try_ask(uid, keys) {
            assert_eq!(
                (error.kind(), &world.ledger),
                (ErrorKind::Impossible, &before),
                "{error}"
            );
        }
    };
    match event {
        Event::Ask { uid, keys } => ask(*uid, keys),
        Event::AskWithin(_, 0, extras) if extras.starts_with("gpu-mem") => {}
        Event::AskWithin(outer, gpus, extras) => {
            ask(0, &format!("gpus={gpus} {extras} within={}", pick(outer)))
        }
        Event::Release(lease) => world.release(pick(lease)),
        Event::Kill(lease) => world.kill(pick(lease)),
        Event::Force(lease) => {
            policy::force_end(&mut world.ledger, pick(lease), world.now);
            world.settle(None);
        }
        Event::Stop(lease) => world.stopped.push(pick(lease)),
        Event::Use { gpu, gib } => world.use_without_lease(*gpu, *gib),
        Event::Drain(gpu) => {
            world.drain(&[*gpu], "");
            world.settle(None);
        }
        Event::Undrain(gpu) => {
            world.undrain(&[*gpu]);
            world.settle(None);
        }
        Event::Cycle(millis) => world.pass(*millis),
    }
}

pub fn check_bookings(world: &World) {
    const MEMORY: u64 = 32 << 30;
    let ledger = &world.ledger;
    assert!(ledger.is_sound());
    let mut left = HashMap::new();
    for (entry, hold) in ledger.holders() {
        let booking = &hold.booking;
        let counts = booking
            .addresses
            .iter()
            .map(|(name, all)| (name.clone(), all.len() as u32));
        let given = (
            booking.devices.len() as u32,
            &booking.amounts,
            &counts.collect(),
        );
        assert_eq!(
            given,
            (entry.need.gpus, &entry.need.amounts, &entry.need.counts),
            "a partial grant"
        );
        let mut units = Vec::new();
        units.extend(
            hold.bookings()
                .flat_map(|booking| booking.parts())
                .map(|(slot, bytes)| {
                    (
                        Kind::Gpus,
                        slot.to_string(),
                        bytes.unwrap_or(MEMORY),
                        MEMORY,
                    )
                }),
        );
        units.extend(
            booking
                .amounts
                .iter()
                .map(|(&amount, &size)| (Kind::Amount(amount), "cpus".to_owned(), size, 4000)),
        );
        for (name, addresses) in &booking.addresses {
            units.extend(
                addresses
                    .iter()
                    .map(|address| (Kind::Addresses(name), address.clone(), 1, 1)),
            );
        }
        for (kind, unit, size, capacity) in units {
            let source = ledger.source(entry.within, kind);
            let there = left
                .entry((source, unit.clone()))
                .or_insert(if source.is_none() { capacity } else { 0 });
            *there = there
                .checked_sub(size)
                .unwrap_or_else(|| panic!("{unit} is overbooked"));
            left.insert((Some(entry.id), unit), size);
        }
    }
}

fn order() -> impl Strategy<Value = String> {
    let rest = "capacity = { cpus = 4, ports = '100-104' }\nresources.fpga = ['a', 'b']";
    select(&["fair", "fifo", "best-effort"][..])
        .prop_map(move |order| format!("order = '{order}'\n{rest}"))
}

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_time: 10_000,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_gpu_is_booked_twice_and_no_grant_is_partial(config in order(), events in events()) {
        let mut world = World::new("dgx-1", &config);
        for event in &events {
            happen(&mut world, event);
            check_bookings(&world);
        }
    }

    #[test]
    fn pool_grants_no_drained_gpu(config in order(), events in events()) {
        let mut world = World::new("dgx-1", &config);
        for event in &events {
            let held_before: Vec<_> = world.ledger.holders().map(|(entry, _)| entry.id).collect();
            happen(&mut world, event);
            let ledger = &world.ledger;
            for (entry, _) in ledger.holders().filter(|(entry, _)| !held_before.contains(&entry.id)) {
                let is_inner = ledger.source(entry.within, Kind::Gpus).is_some();
                prop_assert!(is_inner || entry.booked_slots().all(|slot| ledger.drain_of(slot).is_none()));
            }
        }
    }

    #[test]
    fn no_waiter_that_answers_is_left_with_an_offer(config in order(), events in events()) {
        let mut world = World::new("dgx-1", &config);
        for event in events.iter().filter(|event| !matches!(event, Event::Use { .. })) {
            happen(&mut world, event);
            let unheard = world.plan().reservations.into_iter().filter(|reservation| reservation.is_offer);
            prop_assert!(unheard.map(|reservation| reservation.by).all(|id| world.stopped.contains(&id)));
        }
    }

    #[test]
    fn every_queue_drains_as_jobs_end(config in order(), events in events()) {
        let mut world = World::new("dgx-1", &config);
        events.iter().for_each(|event| happen(&mut world, event));
        world.stopped.clear();
        world.undrain(&[0, 1, 2, 3, 4, 5, 6, 7]);
        (0..8).for_each(|gpu| world.use_without_lease(gpu, 0));
        world.pass(1);
        loop {
            let running = world.ledger.holders().find(|(_, hold)| hold.deserted_at.is_none());
            let Some(id) = running.map(|(entry, _)| entry.id) else { break };
            world.kill(id);
        }
        prop_assert_eq!(world.ledger.leases, []);
    }

    #[test]
    fn fifo_waiter_starts_once_those_before_it_have_run(sizes in prop::collection::vec(1..9u32, 2..12)) {
        let mut world = World::new("dgx-1", "order = 'fifo'");
        let asked: Vec<_> = sizes.iter().map(|gpus| world.ask(1, &format!("gpus={gpus}"))).collect();
        for id in asked {
            prop_assert!(world.is_held(id));
            world.ask(2, "gpus=1");
            world.release(id);
        }
    }
}
