//! Which GPUs a request gets, and the CPUs near them.

use gpudibs::Lease;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::*;

/// What each request gets while the earlier ones hold theirs.
fn placed(pool: &TestPool, requests: &[&str]) -> Vec<Vec<u32>> {
    let jobs: Vec<Job> = requests.iter().map(|keys| pool.holder(keys)).collect();
    jobs.iter().map(Job::indices).collect()
}

#[test]
fn dgx_1_gives_double_linked_pairs_and_whole_quads() {
    let pool = TestPool::simulating("dgx-1");
    let machine = pool.run("devices --json").succeeds().stdout;
    let machine: serde_json::Value = serde_json::from_str(&machine).unwrap();
    for pair in placed(&pool, &["-g 2"; 4]) {
        let link = &machine["devices"][pair[0] as usize]["links"][pair[1] as usize];
        assert_eq!(link, "NV2", "{pair:?}");
    }
    let quads = placed(&TestPool::simulating("dgx-1"), &["-g 4"; 2]);
    assert_eq!(quads, [[0, 1, 2, 3], [4, 5, 6, 7]]);
}

#[test]
fn bridged_pair_is_chosen_and_singles_spare_it() {
    let pool = || TestPool::simulating("rtx-3090-x4");
    assert_eq!(placed(&pool(), &["--devices 0", "-g 2"])[1], [1, 3]);
    assert_eq!(placed(&pool(), &["", ""]), [[0], [2]]);
}

#[test]
fn no_pair_spans_sockets_while_one_need_not() {
    let pool = TestPool::simulating("rtx-4090-x8");
    let pairs = placed(&pool, &["-g 1", "-g 2", "-g 2", "-g 2"]);
    assert!(
        pairs[1..].iter().all(|pair| pair[0] / 4 == pair[1] / 4),
        "{pairs:?}"
    );
}

#[test]
fn nvlink_waits_for_a_linked_set_and_refuses_where_there_is_none() {
    let pool = TestPool::simulating("rtx-3090-x4");
    refusal(&pool, "-g 3 --nvlink", FAILED).says("NVLink");
    let (mut zero, _one) = (pool.holder("--devices 0"), pool.holder("--devices 1"));
    assert_eq!(mask_for(&pool, "-g 2"), "2,3");
    let linked = pool.waiter("-g 2 --nvlink");
    zero.finish();
    assert_eq!(linked.indices(), [0, 2]);
}

/// The score of docs/reference/resources.md, worked out here from the machine file alone.
#[test]
fn choice_is_the_best_by_the_documented_score_on_random_machines() {
    const LINKS: [(&str, i64); 7] = [
        ("NV2", 200),
        ("NV1", 100),
        ("PIX", 50),
        ("PXB", 40),
        ("PHB", 30),
        ("NODE", 20),
        ("SYS", 10),
    ];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(2..=10);
        let nodes: Vec<u8> = (0..size).map(|_| random.u8(0..2)).collect();
        let draws: Vec<_> = (0..size * size)
            .map(|_| random.choice(LINKS).unwrap())
            .collect();
        let link = |a: usize, b: usize| match draws[a.min(b) * size + a.max(b)] {
            _ if a == b => ("X", 0),
            (name, strength) => (name, strength + if nodes[a] == nodes[b] { 5 } else { 0 }),
        };
        let gpu = |a: usize| {
            let links: Vec<_> = (0..size).map(|b| link(a, b).0).collect();
            json!({"index": a, "uuid": format!("GPU-{a}"), "name": "GPU", "numa_nodes": [nodes[a]], "links": links})
        };
        let pool = TestPool::editable("dgx-1");
        pool.edit_machine(|machine| machine["devices"] = (0..size).map(gpu).collect());
        let between = |some: &[usize], others: &[usize]| -> i64 {
            some.iter()
                .flat_map(|&a| others.iter().map(move |&b| link(a, b).1))
                .sum()
        };

        let (library, mut leases) = (open(&pool), Vec::<Lease>::new());
        let mut free: Vec<usize> = (0..size).collect();
        while !free.is_empty() {
            let count = random.usize(1..=free.len());
            let sets = (0..1u32 << free.len()).filter(|bits| bits.count_ones() == count as u32);
            let best = sets
                .map(|bits| {
                    let members = (0..free.len()).filter(|at| bits >> at & 1 == 1);
                    let set: Vec<usize> = members.map(|at| free[at]).collect();
                    (-between(&set, &set), between(&set, &free), set)
                })
                .min();
            let lease = library
                .acquire(&request(&[("gpus", &count.to_string())]), None)
                .unwrap();
            let grant = lease.grant().unwrap();
            let got: Vec<usize> = grant.devices.iter().map(|it| it.index as usize).collect();
            assert_eq!(got, best.unwrap().2, "seed {seed}");
            free.retain(|gpu| !got.contains(gpu));
            leases.push(lease);
        }
    }
}

#[test]
fn bind_cpus_narrows_the_callers_affinity_or_says_why_not() {
    let own = sched_getaffinity(None).unwrap();
    let last = (0..CpuSet::MAX_CPU).rfind(|&cpu| own.is_set(cpu)).unwrap();
    let pool = TestPool::editable("rtx-3090-x4");
    pool.edit_machine(|machine| {
        machine["devices"][0]["cpus"] = json!(format!("{last}-{}", last + 3));
        machine["devices"][1]["cpus"] = json!((last + 1).to_string());
        machine["devices"][2]["cpus"] = json!(null);
    });
    let run = |keys: &str| {
        let show = "grep Cpus_allowed_list /proc/self/status";
        pool.run(&format!("run {keys} -- {show}")).succeeds()
    };
    let bound = run("--bind-cpus --devices 0,1");
    assert_eq!(bound.stdout, format!("Cpus_allowed_list:\t{last}\n"));
    assert_eq!(bound.stderr, "");
    let unbound = run("--devices 0").stdout;
    for (keys, why) in [
        ("--devices 1", "but this process may use only"),
        ("--devices 2", "not known"),
        ("-g 0 --cpus 1", "no GPU"),
    ] {
        assert_eq!(
            run(&format!("--bind-cpus {keys}")).says(why).stdout,
            unbound
        );
    }
}
