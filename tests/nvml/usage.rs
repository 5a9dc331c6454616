//! Memory and processes, in each form that drivers report them.

use serde_json::{Value, json};

use crate::common::wait_until;
use crate::host::*;
use crate::stand_in::Driver;

/// More than the first buffer holds, of both kinds.
fn crowd() -> Value {
    let process = |pid: u64| {
        let kind = if pid <= 150 { "compute" } else { "graphics" };
        json!({"pid": pid, "kind": kind, "memory": pid << 20})
    };
    (1..=220).map(process).collect()
}

#[track_caller]
fn assert_reads_a_crowd(host: &mut Host) {
    host.set_gpu(1, json!({"processes": crowd()}));
    assert_eq!(host.devices()[1]["processes"], crowd());
}

#[test]
fn old_driver_is_read_through_the_older_calls() {
    let mut host = Host::with(Driver::R470, "dgx-1");
    host.set_all(json!({"memory_reserved": GIB / 2}));
    host.set_gpu(1, json!({"memory_used": 20 * GIB}));
    host.set_gpu(2, json!({"retirement_pending": true}));
    assert_reads_a_crowd(&mut host);
    let (devices, expected) = (host.devices(), listed(&host.scenario));
    for (gpu, expected) in devices.iter().zip(&expected) {
        assert_eq!(gpu["links"], expected["links"]);
        assert_eq!(gpu["memory_total"], expected["memory_total"]);
    }
    // This call includes what the driver reserves.
    assert_eq!(devices[1]["memory_used"], 20 * GIB + GIB / 2);
    let status = host.status();
    assert_eq!(status.devices_in("unmanaged"), [1]);
    assert_eq!(status.devices_in("unhealthy"), [2]);
    host.run("run --devices 0 --gpu-mem 100% --no-wait -- true")
        .succeeds();
    assert_eq!(host.job("-g 6").indices(), [0, 3, 4, 5, 6, 7]);
}

#[test]
fn newer_calls_that_exist_but_refuse_give_way_to_the_oldest() {
    let mut host = Host::new("rtx-3090-x4");
    host.set(json!({"errors": {
        "nvmlDeviceGetMemoryInfo_v2": ARGUMENT_VERSION_MISMATCH,
        "nvmlDeviceGetComputeRunningProcesses_v3": FUNCTION_NOT_FOUND,
        "nvmlDeviceGetComputeRunningProcesses_v2": FUNCTION_NOT_FOUND,
        "nvmlDeviceGetGraphicsRunningProcesses_v3": FUNCTION_NOT_FOUND,
        "nvmlDeviceGetGraphicsRunningProcesses_v2": FUNCTION_NOT_FOUND,
    }}));
    assert_reads_a_crowd(&mut host);
    assert_eq!(host.devices()[0]["memory_total"], 24 * GIB);
}

#[test]
fn process_records_are_read_at_each_drivers_width() {
    let mut host = Host::new("rtx-3090-x4");
    for bytes in [16, 24, 32] {
        host.set(json!({"driver": "550.127.08", "process_record_bytes": bytes}));
        assert_reads_a_crowd(&mut host);
    }
}

#[test]
fn process_that_computes_and_draws_is_listed_once() {
    let mut host = Host::new("rtx-3090-x4");
    let computing = json!({"pid": 7, "kind": "compute"});
    host.set_gpu(
        0,
        json!({"processes": [{"pid": 7, "kind": "graphics"}, computing]}),
    );
    assert_eq!(host.devices()[0]["processes"], json!([computing]));
}

#[test]
fn foreign_process_makes_a_gpu_unmanaged_and_a_desktop_does_not() {
    let mut host = Host::new("rtx-3090-x4");
    for (index, kind) in [(0, "compute"), (1, "graphics")] {
        let processes = json!([{"pid": 4_000_000, "kind": kind, "memory": 3 * GIB}]);
        host.set_gpu(
            index,
            json!({"processes": processes, "memory_used": 3 * GIB}),
        );
    }
    assert_eq!(host.status().devices_in("unmanaged"), [0]);
    host.run("run -g 4 --no-wait -- true")
        .exits(75)
        .says("4000000");
    host.run("run -g 4 --ignore-unmanaged -- true").succeeds();
    assert_eq!(host.job("-g 3").indices(), [1, 2, 3]);
}

#[test]
fn memory_in_use_counts_when_there_is_no_process_list() {
    for code in [NOT_SUPPORTED, UNKNOWN] {
        let mut host = Host::new("rtx-3090-x4");
        host.set(json!({"errors": {
            "nvmlDeviceGetComputeRunningProcesses_v3": code,
            "nvmlDeviceGetGraphicsRunningProcesses_v3": code,
        }}));
        host.set_gpu(2, json!({"memory_used": 2 * GIB}));
        let status = host.status();
        assert_eq!(status.devices_in("unmanaged"), [2]);
        assert_eq!(status.devices_in("free"), [0, 1, 3]);
    }
}

#[test]
fn gpu_with_no_memory_figure_is_granted_unless_a_process_has_none_either() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(0, json!({"memory_total": null}));
    host.set_gpu(
        1,
        json!({"memory_total": null, "processes": [{"pid": 4_000_000}]}),
    );
    host.set_gpu(2, json!({"memory_total": 0}));
    assert!(host.devices()[2]["memory_total"].is_null());
    assert_eq!(host.status().devices_in("unmanaged"), [1]);
    assert_eq!(host.job("-g 3").indices(), [0, 2, 3]);
}

#[test]
fn any_compute_process_takes_a_gpu_in_exclusive_mode() {
    let mut host = Host::new("rtx-3090-x4");
    let small = json!([{"pid": 4_000_000, "memory": 1 << 20}]);
    host.set_gpu(0, json!({"processes": small, "memory_used": 1 << 20}));
    host.set_gpu(
        1,
        json!({"processes": small, "memory_used": 1 << 20, "exclusive": true}),
    );
    host.set_gpu(2, json!({"exclusive": true}));
    let status = host.status();
    assert_eq!(status.devices_in("unmanaged"), [1]);
    assert_eq!(status.devices_in("free"), [0, 2, 3]);
}

#[test]
fn waiter_starts_once_lingering_memory_is_freed() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(0, json!({"memory_used": 9 * GIB}));
    let waiter = host.job("--devices 0");
    wait_until("the job to queue", || {
        host.status().leases_in("waiting").len() == 1
    });
    host.set_gpu(0, json!({"memory_used": 0}));
    assert_eq!(waiter.indices(), [0]);
}
