//! Faults that pass, and requests that wait them out.

use serde_json::{Value, json};

use crate::common::{Job, wait_until};
use crate::host::*;

fn wait_for_reason(host: &Host, job: &Job, part: &str) {
    wait_until(part, || {
        assert!(
            job.try_wait().is_none() && !job.has_started(),
            "{}",
            job.stderr()
        );
        let status = host.status();
        let lease = status
            .leases()
            .iter()
            .find(|lease| lease["pid"] == job.pid());
        lease.is_some_and(|lease| lease["reason"].to_string().contains(part))
    });
}

/// Two requests wait for the one GPU while `breaks` is in force, and are then served in order.
#[track_caller]
fn assert_queue_survives(breaks: Value, reason: &str) {
    let mut host = Host::with_one(json!({}));
    let healthy = host.scenario.clone();
    let mut holder = host.holder("");
    let (mut first, second) = (host.waiter(""), host.waiter(""));
    match breaks.get("host") {
        Some(fields) => host.set(fields.clone()),
        None => host.set_gpu(0, breaks),
    }
    holder.finish().succeeds();
    wait_for_reason(&host, &first, reason);
    wait_for_reason(&host, &second, reason);
    wait_until("it to say why", || first.stderr().contains(reason));

    host.nvml.play(&healthy);
    first.wait_started();
    assert!(!second.has_started());
    first.finish().succeeds();
    second.wait_started();
}

#[test]
fn queue_survives_errors_of_a_gpu() {
    assert_queue_survives(json!({"errors": {"*": UNKNOWN}}), "unknown error");
    assert_queue_survives(json!({"errors": {"*": NOT_READY}}), "not ready");
}

#[test]
fn queue_survives_until_a_gpu_is_repaired() {
    assert_queue_survives(json!({"unreachable": "lost"}), "off the bus");
    assert_queue_survives(json!({"unreachable": "forbidden"}), "no permission");
    assert_queue_survives(json!({"recovery_action": 1}), "reset");
}

#[test]
fn queue_survives_a_reload_of_the_driver() {
    let errors = json!({"nvmlInit": DRIVER_NOT_LOADED, "nvmlDeviceGetCount_v2": DRIVER_NOT_LOADED});
    assert_queue_survives(json!({"host": {"errors": errors}}), "not loaded");
    assert_queue_survives(json!({"host": {"devices": []}}), "has only 0");
}

#[test]
fn request_that_waits_for_a_repair_holds_up_nobody() {
    let mut host = Host::new("rtx-3090-x4");
    let mut holder = host.holder("--devices 3");
    let large = host.waiter("-g 4");
    host.set_gpu(3, json!({"remap_failed": true}));
    holder.finish().succeeds();
    wait_for_reason(&host, &large, "row remap");
    host.run("run -g 3 --no-wait -- true").succeeds();
    host.set_gpu(3, json!({"remap_failed": false}));
    assert_eq!(large.indices(), [0, 1, 2, 3]);
}

#[test]
fn waiter_that_alone_cannot_reach_the_driver_holds_up_nobody() {
    let host = Host::with_one(json!({}));
    let mut container = Host::with_one(json!({}));
    let mut holder = host.holder("");
    let cut_off = Job::start(&mut container.nvml.serve(host.pool.gpudibs("run")));
    wait_for_reason(&host, &cut_off, "waiting for");
    let other = host.waiter("");
    container.set(json!({"errors": {"nvmlInit": UNKNOWN, "nvmlDeviceGetCount_v2": UNKNOWN}}));
    holder.finish().succeeds();
    other.wait_started();
    wait_for_reason(&host, &cut_off, "unknown error");
}

#[test]
fn gpu_that_recovers_goes_to_a_request_that_arrived_during_its_fault() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(3, json!({"unreachable": "lost"}));
    let _holder = host.holder("-g 3");
    let waiter = host.waiter("");
    host.set_gpu(3, json!({"unreachable": null}));
    assert_eq!(waiter.uuids(), [host.uuid(3)]);
}

#[test]
fn new_request_asks_again_after_an_error_that_may_pass() {
    for keys in ["-g 4", "-g all"] {
        let mut host = Host::new("rtx-3090-x4");
        host.nvml.play_after_shutdown(&host.scenario);
        host.set_gpu(2, json!({"errors": {"*": NOT_READY}}));
        assert_eq!(host.holder(keys).indices(), [0, 1, 2, 3]);
    }
}

#[test]
fn gpus_are_withheld_until_the_fabric_is_ready() {
    let mut host = Host::new("dgx-h100");
    host.set(json!({"links_down": true}));
    for state in [1, 2] {
        host.set_all(json!({"fabric_state": state}));
        host.run("run --no-wait -- true").exits(75).says("fabric");
        host.run("run -g 9 -- true").exits(125);
        assert_eq!(host.status().devices_in("unhealthy").len(), 8);
    }
    let (linked, share) = (host.waiter("-g 7 --nvlink"), host.waiter("--gpu-mem 20G"));
    host.set(json!({"links_down": false}));
    host.set_all(json!({"fabric_state": 3}));
    assert_eq!((linked.indices().len(), share.indices().len()), (7, 1));
}

#[test]
fn waiter_keeps_its_gpus_identity_while_none_answers() {
    let mut host = Host::with_one(json!({}));
    let mut holder = host.holder("");
    let waiter = host.waiter(&format!("--devices {}", host.uuid(0)));
    host.set_gpu(0, json!({"errors": {"*": UNKNOWN}}));
    holder.finish().succeeds();
    wait_for_reason(&host, &waiter, "unknown error");
    host.pool.pause(&waiter);
    host.set_gpu(0, json!({"errors": {}}));
    let newcomer = host.waiter("");
    waiter.signal(rustix::process::Signal::CONT);
    waiter.wait_started();
    assert!(!newcomer.has_started());
}

#[test]
fn queue_survives_answers_that_look_like_other_hardware() {
    type Change = fn(&mut Host);
    let changes: [(&str, Change); 3] = [
        ("-g 2 --nvlink", |host| {
            host.set(json!({"links_down": true}))
        }),
        ("--gpu-mem 10G", |host| {
            let errors = json!({"nvmlDeviceGetMemoryInfo_v2": NO_PERMISSION, "nvmlDeviceGetMemoryInfo": NO_PERMISSION});
            host.set(json!({"errors": errors}))
        }),
        ("-g 4", |host| {
            let first = host.scenario["devices"][0].clone();
            host.set(json!({"devices": [first]}))
        }),
    ];
    for (keys, change) in changes {
        let mut host = Host::new("rtx-3090-x4");
        let healthy = host.scenario.clone();
        let mut holder = host.holder("-g 4");
        let waiter = host.waiter(keys);
        change(&mut host);
        holder.finish().succeeds();
        wait_for_reason(&host, &waiter, "able to serve it");
        host.nvml.play(&healthy);
        waiter.wait_started();
    }
}

#[test]
fn waiter_that_sees_another_fault_looks_for_its_own_recovery() {
    let (mut host, mut container) = (Host::with_one(json!({})), Host::with_one(json!({})));
    let mut holder = host.holder("");
    let cut_off = Job::start(&mut container.nvml.serve(host.pool.gpudibs("run")));
    wait_for_reason(&host, &cut_off, "waiting for");
    let other = host.waiter("");
    container.set_gpu(0, json!({"recovery_action": 1}));
    host.set_gpu(0, json!({"errors": {"*": NOT_READY}}));
    holder.finish().succeeds();
    wait_for_reason(&host, &other, "not ready");
    host.set_gpu(0, json!({"errors": {}}));
    other.wait_started();
}

#[test]
fn drain_of_an_unhealthy_gpu_is_shown() {
    let host = Host::with_one(json!({"recovery_action": 1}));
    host.run("drain 0").succeeds().says("drained now: GPU 0");
    let reason = host.status().devices()[0]["reason"].to_string();
    assert!(
        reason.contains("reset") && reason.contains("drained by"),
        "{reason}"
    );
}

#[test]
fn gpu_that_appears_goes_to_a_waiter_behind_the_lead() {
    let mut host = Host::new("rtx-3090-x4");
    let whole = host.scenario.clone();
    host.set(json!({"devices": [whole["devices"][0]]}));
    let _holder = host.holder("");
    let (_lead, waiter) = (host.waiter("--devices 0"), host.waiter(""));
    host.nvml.play(&whole);
    assert_ne!(waiter.uuids(), [host.uuid(0)]);
}
