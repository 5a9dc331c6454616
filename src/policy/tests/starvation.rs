//! The bound on a turn in docs/reference/scheduling.md, under an endless stream of other requests.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::properties::{check_bookings, seeded};
use super::world::World;
use crate::ledger::{Entry, LeaseId};

const STEP: u64 = 60_000;
/// No lease lasts longer, and no limit with its grace.
const LONGEST: u64 = 6 * STEP;
const OVERDUE: u64 = 15 * STEP;
const STEPS: u64 = 120;

/// Each user asks for the same again and again, for that many steps.
fn habits() -> impl Strategy<Value = Vec<(String, u64)>> {
    let pick = |keys: &'static [&'static str]| select(keys);
    let size = pick(&[
        "",
        "",
        "gpus=2",
        "gpus=3",
        "gpus=4",
        "gpus=6",
        "gpus=8",
        "gang=w:members=3,gpus=2",
    ]);
    let kind = pick(&[
        "",
        "",
        "",
        "gpu-mem=40%",
        "gpu-mem=70%",
        "nvlink",
        "devices=0-3 gpus=2",
        "devices=3-7 gpus=1",
        "prefer=5",
        "model=V100",
        "min-gpu-mem=16G",
        "export-uuids",
    ]);
    let host = pick(&["", "", "cpus=1", "cpus=3", "ports=2", "resource=fpga"]);
    let limit = pick(&[
        "",
        "",
        "run time-limit=5m",
        "for=6m",
        "time-limit=5m",
        "run",
    ]);
    let terms = pick(&[
        "",
        "",
        "app=a",
        "app=a",
        "preemptible",
        "priority=-1",
        "priority=-1 preemptible",
        "priority=-1 preemptible requeue",
        "within",
    ]);
    let keys = (size, kind, host, limit, terms).prop_map(|all| <[&str; 5]>::from(all).join(" "));
    prop::collection::vec((keys, 1..6u64), 2..7)
}

struct Stream {
    world: World,
    /// The step at which each holder ends.
    ends: BTreeMap<LeaseId, u64>,
    /// When each waiter became its user's oldest, and how many waiters had done so by then.
    turns: BTreeMap<LeaseId, (u64, u64)>,
}

impl Stream {
    fn ids(&self, test: impl Fn(&Entry) -> bool) -> Vec<LeaseId> {
        let found = self.world.ledger.leases.iter().filter(|entry| test(entry));
        found.map(|entry| entry.id).collect()
    }

    fn end_jobs(&mut self, step: u64) {
        for id in self
            .ids(|entry| entry.stop().is_some() && entry.terms.requeue && entry.within.is_none())
        {
            let entry = self.world.ledger.get(id).unwrap();
            if entry
                .why_no_requeue(&self.world.ledger, self.world.now)
                .is_none()
            {
                self.ends.remove(&id);
                self.world.requeue(id);
            }
        }
        let is_over = |id| self.ends.get(&id).is_some_and(|&end| end <= step);
        for id in
            self.ids(|it| it.stop().is_some() || is_over(it.id) || it.within.is_some_and(is_over))
        {
            self.world.release(id);
        }
    }

    /// Keeps two requests of the user in the queue.
    fn ask(&mut self, uid: u32, keys: &str) {
        let outer =
            self.ids(|entry| entry.uid == uid && entry.within.is_none() && entry.hold.is_some());
        let keys = match outer.first().filter(|_| keys.contains("within")) {
            Some(outer) => format!("within={outer}"),
            None => keys.replace("within", ""),
        };
        for _ in self
            .ids(|entry| entry.uid == uid && entry.ticket.is_some())
            .len()..2
        {
            let _ = self.world.try_ask(uid, &keys);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn no_turn_outlasts_the_bound(
        habits in habits(),
        limits in select(&["", "", "max-gpus-per-user = 6", "queues.default = { quota = 6, borrow-limit = 0 }"][..]),
    ) {
        let config = format!("overdue-after = '15m'\n{limits}\ncapacity = {{ cpus = 4, ports = '100-104' }}\nresources.fpga = ['a', 'b']");
        let mut stream = Stream { world: World::new("dgx-1", &config), ends: BTreeMap::new(), turns: BTreeMap::new() };
        for step in 0..STEPS {
            stream.world.now.millis += STEP;
            stream.world.settle(None);
            stream.end_jobs(step);
            (1..).zip(&habits).for_each(|(uid, (keys, _))| stream.ask(uid, keys));
            let Stream { world, ends, turns } = &mut stream;
            check_bookings(world);
            for (entry, _) in world.ledger.holders() {
                // Staggered, so that the GPUs seldom come free together.
                let length = 1 + (habits[entry.uid as usize - 1].1 + entry.id.0) % 5;
                ends.entry(entry.id).or_insert(step + length);
            }
            let mut oldest = BTreeMap::new();
            for (entry, _) in world.ledger.waiters().filter(|(it, _)| it.terms.priority == 0 && it.within.is_none()) {
                oldest.entry(entry.uid).or_insert(entry.id);
            }
            for &id in oldest.values() {
                let (began, with_earlier) = *turns.entry(id).or_insert((step, oldest.len() as u64));
                let each = if limits.is_empty() { LONGEST } else { 2 * LONGEST };
                let bound = OVERDUE.max(2 * LONGEST) + with_earlier * each;
                prop_assert!((step - began) * STEP <= bound, "{:?}", world.status(id));
            }
        }
    }
}
