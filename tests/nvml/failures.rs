//! GPUs that are lost, forbidden or unwell, and hosts on which NVML does not work.

use serde_json::json;

use crate::host::*;

#[test]
fn lost_gpu_keeps_its_neighbours_indices() {
    for errors in [
        json!({"*": GPU_IS_LOST}),
        json!({"*": UNKNOWN}),
        json!({"*": GPU_NOT_FOUND}),
        json!({"*": GPU_IS_LOST, "nvmlDeviceGetHandleByIndex_v2": 0}),
    ] {
        let mut host = Host::new("rtx-3090-x4");
        host.set_gpu(1, json!({"errors": errors}));
        let devices = host.devices();
        assert_eq!(devices[1]["unreachable"], "lost", "{errors}");
        assert_eq!(devices[1]["uuid"], "unknown-1");
        assert_eq!(devices[2]["index"], 2);
        assert_eq!(devices[2]["uuid"], host.uuid(2));
        assert_eq!(devices[2]["links"], json!(["NV4", "SYS", "X", "PHB"]));
        assert_eq!(host.status().devices_in("unhealthy"), [1]);
        host.run("run -g 4 -- true").exits(125);
        // CUDA may now count differently.
        let mask = host.job("--devices 2").env("CUDA_VISIBLE_DEVICES");
        assert_eq!(mask.as_deref(), Some(host.uuid(2)));
    }
}

#[test]
fn gpu_lost_under_a_lease_keeps_its_uuid_and_name() {
    let mut host = Host::new("rtx-3090-x4");
    let job = host.job("--devices 1");
    let lease = job.lease();
    host.set_gpu(1, json!({"unreachable": "lost"}));
    let lost = &host.devices()[1];
    assert_eq!(lost["unreachable"], "lost");
    assert_eq!(lost["uuid"], host.uuid(1));
    assert_eq!(lost["name"], "NVIDIA GeForce RTX 3090");
    assert_eq!(host.status().state_of(&lease), "held");
}

#[test]
fn gpu_that_is_lost_halfway_through_a_read_is_not_granted() {
    for (function, code) in [
        ("nvmlDeviceGetMigMode", GPU_IS_LOST),
        ("nvmlDeviceGetComputeRunningProcesses_v3", GPU_IS_LOST),
        ("nvmlDeviceGetMemoryInfo_v2", UNKNOWN),
        ("nvmlDeviceGetFieldValues", GPU_IS_LOST),
    ] {
        let mut host = Host::new("rtx-3090-x4");
        host.set_gpu(3, json!({"errors": {function: code}}));
        assert_eq!(host.devices()[3]["unreachable"], "lost", "{function}");
        host.run("run --devices 3 -- true").exits(125);
    }
}

#[test]
fn forbidden_gpu_is_listed_but_not_granted() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(0, json!({"unreachable": "forbidden"}));
    let devices = host.devices();
    assert_eq!(devices[0]["unreachable"], "forbidden");
    assert_eq!(devices[3]["uuid"], host.uuid(3));
    host.run("run --devices 0 -- true")
        .exits(125)
        .says("no permission");
    let mask = host.job("-g 3").env("CUDA_VISIBLE_DEVICES").unwrap();
    assert_eq!(mask, [host.uuid(1), host.uuid(2), host.uuid(3)].join(","));
}

#[test]
fn each_health_fault_withholds_the_gpu_until_it_clears() {
    let memory_fails = |code| json!({"errors": {"nvmlDeviceGetMemoryInfo_v2": code}});
    for (fault, reason) in [
        (json!({"prohibited": true}), "Prohibited"),
        (json!({"remap_failed": true}), "row remap"),
        (
            json!({"remap_failed": true, "errors": {"nvmlDeviceGetFieldValues": NOT_SUPPORTED}}),
            "row remap",
        ),
        (
            json!({"remap_pending": true, "recovery_action": 4}),
            "reset is required",
        ),
        (
            json!({"fabric_state": 3, "fabric_status": TIMEOUT}),
            "NVLink fabric",
        ),
        (json!({"retirement_pending": true}), "page retirement"),
        (json!({"recovery_action": 1}), "reset is required"),
        (json!({"recovery_action": 2}), "reboot is required"),
        (memory_fails(RESET_REQUIRED), "reset is required"),
        (memory_fails(NOT_READY), "not ready"),
    ] {
        let mut host = Host::new("rtx-3090-x4");
        let healthy = host.scenario.clone();
        host.set_gpu(2, fault);
        assert_eq!(host.status().devices_in("unhealthy"), [2], "{reason}");
        host.run("run --devices 2 -- true").exits(125).says(reason);
        assert_eq!(host.job("-g 3").indices(), [0, 1, 3]);
        host.nvml.play(&healthy);
        assert_eq!(host.job("--devices 2").indices(), [2]);
    }
}

#[test]
fn clean_bill_of_health_is_no_fault() {
    let mut host = Host::new("rtx-3090-x4");
    let clean = json!({"remap_failed": false, "retirement_pending": false, "recovery_action": 0, "fabric_state": 3});
    host.set_gpu(
        3,
        json!({"remap_pending": true, "recovery_action": 0, "fabric_state": 0}),
    );
    host.set_gpu(0, clean);
    host.set_gpu(
        1,
        json!({"errors": {"nvmlDeviceGetFieldValues": NOT_SUPPORTED}}),
    );
    host.set_gpu(
        2,
        json!({"errors": {"nvmlDeviceGetMigMode": NOT_SUPPORTED}}),
    );
    assert_eq!(host.status().devices_in("free"), [0, 1, 2, 3]);
}

/// New requests fail with `message` and `remedy`; what runs already can be seen and released.
#[track_caller]
fn assert_survives(outage: impl FnOnce(&mut Host), message: &str, remedy: &str) {
    let mut host = Host::new("rtx-3090-x4");
    let job = host.job("-g 2");
    let lease = job.lease();
    outage(&mut host);
    host.run("run -- true")
        .exits(125)
        .says(message)
        .says(remedy);
    host.run("devices").exits(125).says(message);

    let status = host.status();
    assert_eq!(status.leases().len(), 1);
    assert_eq!(status.state_of(&lease), "held");
    assert!(status.0["warnings"].to_string().contains(message));
    host.run(&format!("release --force {lease}")).succeeds();
    assert_eq!(host.status().state_of(&lease), "ended");
}

fn start_fails(code: u32) -> impl FnOnce(&mut Host) {
    move |host| host.set(json!({"errors": {"nvmlInit": code}}))
}

#[test]
fn missing_library_points_to_simulation() {
    assert_survives(
        |host| host.nvml.break_library(),
        "libnvidia-ml.so.1",
        "--simulate",
    );
}

#[test]
fn missing_driver_says_how_to_load_it() {
    assert_survives(start_fails(DRIVER_NOT_LOADED), "is not loaded", "modprobe");
}

#[test]
fn driver_mismatch_says_to_reboot() {
    assert_survives(
        start_fails(LIBRARY_MISMATCH),
        "different versions",
        "Reboot",
    );
}

#[test]
fn code_newer_than_the_wrapper_is_put_in_words() {
    assert_survives(start_fails(NOT_READY), "not ready", "nvidia-smi");
}

#[test]
fn host_with_a_driver_and_no_gpu_refuses_at_once() {
    let mut host = Host::new("rtx-3090-x4");
    host.set(json!({"devices": []}));
    assert!(host.devices().is_empty());
    host.run("run -- true").exits(125);
}
