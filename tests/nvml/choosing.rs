//! Placement, shares and MIG, on facts read through NVML.

use serde_json::json;

use crate::common::{Job, Run};
use crate::host::*;

#[test]
fn direct_links_decide_the_placement() {
    let host = Host::new("dgx-1");
    let pairs = [(); 4].map(|()| host.holder("-g 2"));
    for pair in pairs.iter().map(Job::indices) {
        let links = &host.scenario["devices"][pair[0] as usize]["links"];
        assert_eq!(links[pair[1] as usize], "NV2", "{pair:?}");
    }
    let host = Host::new("dgx-1");
    host.run("run -g 5 --nvlink -- true").exits(125);
    let quads = [(); 2].map(|()| host.holder("-g 4"));
    assert_eq!(
        quads.each_ref().map(Job::indices),
        [[0, 1, 2, 3], [4, 5, 6, 7]]
    );

    let host = Host::new("rtx-3090-x4");
    let _zero = host.holder("--devices 0");
    assert_eq!(host.holder("-g 2").indices(), [1, 3]);
}

#[test]
fn switch_links_every_pair() {
    let host = Host::new("dgx-h100");
    host.run("run -g 8 --nvlink -- true").succeeds();
    assert_eq!(host.holder("--devices 0,7 --nvlink").indices(), [0, 7]);
}

#[test]
fn numa_nodes_keep_pairs_on_one_socket() {
    let host = Host::new("rtx-4090-x8");
    host.run("run -g 2 --nvlink -- true").exits(125);
    let jobs = ["-g 1", "-g 2", "-g 2", "-g 2"].map(|keys| host.holder(keys));
    for pair in jobs[1..].iter().map(Job::indices) {
        assert_eq!(pair[0] / 4, pair[1] / 4, "{pair:?}");
    }
}

#[test]
fn mig_instances_beyond_an_empty_slot_are_granted() {
    let mut host = Host::new("a100-mig");
    let all = host.scenario["devices"][0]["mig"].clone();
    host.set_gpu(0, json!({"mig": [null, all[1], null, all[3]]}));
    host.run("run --mig 1g.20gb -g 3 -- true").exits(125);
    host.run("run --devices 0 -- true").exits(125);
    let job = host.holder("--mig 1g.20gb -g 2");
    let uuids = [1, 3].map(|at| all[at]["uuid"].as_str().unwrap());
    assert_eq!(job.env("CUDA_VISIBLE_DEVICES"), Some(uuids.join(",")));
    host.run("run --mig 1g.20gb --no-wait -- true").exits(75);
}

#[test]
fn shares_count_a_strangers_memory_but_not_their_own_twice() {
    let mut host = Host::new("a100-mig");
    let (job, stranger) = (
        host.holder("--devices 1 --gpu-mem 20G"),
        host.pool.command("cat").start(),
    );
    let processes = json!([
        {"pid": job.command_pid(), "memory": 19 * GIB},
        {"pid": stranger.pid(), "memory": 21 * GIB},
    ]);
    host.set_gpu(1, json!({"processes": processes, "memory_used": 40 * GIB}));
    for (size, code) in [("39G", 0), ("40G", 75), ("82G", 125)] {
        host.run(&format!(
            "run --devices 1 --gpu-mem {size} --no-wait -- true"
        ))
        .exits(code);
    }
}
