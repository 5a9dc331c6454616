//! Hosts that are not plain servers: MPS, unified memory, WSL2 and shared MIG memory.

use serde_json::{Value, json};

use crate::common::Run;
use crate::host::*;

const STRANGER: u32 = 4_000_000;

fn booked_bytes(host: &Host) -> u64 {
    let status = host.status();
    let devices = status.devices().iter();
    devices
        .map(|it| it["memory_booked"].as_u64().unwrap())
        .sum()
}

#[track_caller]
fn assert_gets_whole_and_shares(host: &Host, usable: u64) {
    assert_eq!(host.status().devices_in("free"), [0]);
    host.run("run -g 1 --no-wait -- true").succeeds();
    let _shares = [(); 3].map(|()| host.holder("--gpu-mem 25%"));
    assert_eq!(booked_bytes(host), usable / 4 * 3);
    host.run("run --gpu-mem 26% --no-wait -- true").exits(75);
}

#[track_caller]
fn assert_unmanaged_with(host: &mut Host, process: Value) {
    let mut processes = host.scenario["devices"][0]["processes"].as_array().cloned();
    processes.get_or_insert_default().push(process);
    host.set_gpu(0, json!({"processes": processes}));
    host.run("run --no-wait -- true").exits(75).says("4000000");
}

fn host_memory() -> u64 {
    let info = std::fs::read_to_string("/proc/meminfo").unwrap();
    info.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        << 10
}

#[test]
fn idle_mps_server_is_nobodys_job_and_its_clients_are() {
    let server = json!([{"pid": 4_000_001, "memory": 30 * MIB}]);
    let mut host =
        Host::with_one(json!({"exclusive": true, "processes": server, "memory_used": 30 * MIB}));
    host.set(json!({"process_names": {"4000001": "/usr/bin/nvidia-cuda-mps-server"}}));
    assert_gets_whole_and_shares(&host, 81_559 * MIB);
    host.pool.wait_empty();
    let mask = host.holder("").env("CUDA_VISIBLE_DEVICES");
    assert_eq!(mask.as_deref(), Some(host.uuid(0)));
    host.pool.wait_empty();
    assert_unmanaged_with(
        &mut host,
        json!({"pid": STRANGER, "kind": "mps-client", "memory": 2 * GIB}),
    );
}

#[test]
fn mps_server_that_reports_its_clients_memory_as_its_own_is_in_use() {
    let server = json!([{"pid": 4_000_001, "memory": 9 * GIB}]);
    let mut host = Host::with_one(json!({"processes": server, "memory_used": 9 * GIB}));
    host.set(json!({"process_names": {"4000001": "nvidia-cuda-mps-server"}}));
    assert_eq!(host.status().devices_in("unmanaged"), [0]);
}

#[test]
fn gb10_divides_the_hosts_memory_beside_a_remote_desktop() {
    let desktop = ["compute", "graphics"]
        .map(|kind| json!({"pid": 4_000_001, "kind": kind, "memory": 176 * MIB}));
    let unsupported = json!({"memory_total": null});
    let as_the_host = json!({"memory_total": host_memory(), "memory_used": 9 * GIB});
    for figures in [unsupported, as_the_host] {
        let mut host = Host::with_one(json!({"name": "NVIDIA GB10", "processes": desktop}));
        host.set_gpu(0, figures);
        assert_gets_whole_and_shares(&host, host_memory());
        host.pool.wait_empty();
        assert_unmanaged_with(&mut host, json!({"pid": STRANGER, "memory": 2 * GIB}));
    }
}

#[test]
fn wsl2_is_granted_unless_a_compute_process_is_listed() {
    for listed in [
        json!([]),
        json!([{"pid": 4_000_001, "kind": "graphics"}]),
        json!([{"pid": 4_000_001}]),
    ] {
        let mut host = Host::with_one(json!({"memory_used": 2880 * MIB, "processes": listed}));
        host.set(json!({"wddm": true, "process_names": {"4000001": "/Xwayland"}}));
        host.run("run --no-wait -- true").succeeds();
        assert_unmanaged_with(&mut host, json!({"pid": STRANGER}));
    }
}

#[test]
fn page_cache_on_a_gh200_is_nobodys_job() {
    let mut host = Host::with_one(json!({"memory_used": 20 * GIB}));
    assert_eq!(host.status().devices_in("unmanaged"), [0]);
    host.set_gpu(0, json!({"numa_node_id": 1}));
    assert_gets_whole_and_shares(&host, 81_559 * MIB);
    host.pool.wait_empty();
    assert_unmanaged_with(&mut host, json!({"pid": STRANGER, "memory": 2 * GIB}));
}

#[test]
fn shares_leave_out_what_the_driver_reserves() {
    let host = Host::with_one(json!({"memory_reserved": 479 * MIB}));
    host.run("run --gpu-mem 81081M -- true").exits(125);
    host.run("run --gpu-mem 81080M --min-gpu-mem 80G -- true")
        .succeeds();
    assert_gets_whole_and_shares(&host, 81_080 * MIB);
}

#[test]
fn jetson_is_named_with_or_without_the_prefix() {
    const UUID: &str = "1f2e3d4c-5b6a-5978-8796-a5b4c3d2e1f0";
    let host = Host::with_one(json!({"name": "Orin (nvgpu)", "uuid": UUID, "memory_total": null}));
    for name in [UUID.to_owned(), format!("GPU-{UUID}")] {
        let nested = "-- gpudibs run --no-wait --export-uuids -- printenv CUDA_VISIBLE_DEVICES";
        let done = host.run(&format!("run --devices {name} --export-uuids {nested}"));
        assert_eq!(done.succeeds().stdout, format!("GPU-{UUID}\n"));
    }
    assert_gets_whole_and_shares(&host, host_memory());
}

/// Two compute instances of one GPU instance.
fn siblings(used: u64, processes: [Value; 2]) -> Value {
    let instance = |(at, processes): (usize, Value)| {
        json!({"uuid": format!("MIG-c{at}"), "profile": "1c.2g.70gb", "gpu_instance": 1, "compute_instance": at,
               "memory_total": 71_424 * MIB, "memory_used": used, "processes": processes})
    };
    json!({"mig": Vec::from_iter(processes.into_iter().enumerate().map(instance))})
}

#[test]
fn compute_instances_have_one_budget() {
    let host = Host::with_one(siblings(0, [json!([]), json!([])]));
    let ask = |keys: &str| host.run(&format!("run --mig 1c.2g.70gb --no-wait {keys} -- true"));
    ask("-g 2 --gpu-mem 60G")
        .exits(125)
        .says("share its memory");
    ask("-g 2 --gpu-mem 30G")
        .succeeds()
        .says("one process for each");
    ask("-g 2").succeeds();

    let mut large = host.holder("--devices MIG-c0 --gpu-mem 60G");
    ask("--devices MIG-c1 --gpu-mem 60G")
        .exits(75)
        .says("held by");
    ask("--devices MIG-c1").exits(75);
    ask("--devices MIG-c1 --gpu-mem 9G").succeeds();
    large.finish().succeeds();

    let whole = host.holder("--devices MIG-c0");
    let told = whole.env("GPUDIBS_GPU_MEM_BYTES").unwrap();
    assert_eq!(told, ((71_424 / 2 - 512) * MIB).to_string());
    ask("--gpu-mem 36G").exits(75);
    ask("--gpu-mem 34G").succeeds();
    ask("").succeeds();
}

#[test]
fn leased_job_does_not_make_its_sibling_unmanaged_but_a_stranger_does() {
    let mut host = Host::with_one(siblings(0, [json!([]), json!([])]));
    let job = host.holder("--devices MIG-c0");
    let own = json!([{"pid": job.command_pid(), "memory": 20 * GIB}]);
    let stranger = json!([{"pid": STRANGER, "memory": 20 * GIB}]);
    for (listed, code) in [(json!([]), 0), (own.clone(), 0), (stranger, 75)] {
        host.set_gpu(0, siblings(20 * GIB, [own.clone(), listed]));
        for keys in ["", "--gpu-mem 30G"] {
            host.run(&format!("run --devices MIG-c1 {keys} --no-wait -- true"))
                .exits(code);
        }
    }
}

#[test]
fn process_on_another_gpu_is_traced_to_its_lease_and_user() {
    let mut host = Host::new("rtx-3090-x4");
    host.pool
        .write_config(format!("delegates = [{:?}]", user_name()));
    let job = host.holder("--devices 0 --user ana");
    let strayed = json!([{"pid": job.command_pid(), "memory": 5 * GIB}]);
    host.set_gpu(2, json!({"processes": strayed, "memory_used": 5 * GIB}));
    let (status, lease) = (host.status(), job.lease());
    assert_eq!(status.devices_in("unmanaged"), [2]);
    assert_eq!(status.devices()[2]["processes"][0]["lease"], *lease);
    let shown = host.gpudibs("status").run().succeeds().stdout;
    let line = shown.lines().find(|line| line.starts_with("2 ")).unwrap();
    assert!(line.contains("ana (pid") && line.contains(&lease), "{line}");
    host.run("run --devices 2 --no-wait -- true")
        .exits(75)
        .says(&format!("lease {lease} of ana"));
}

fn user_name() -> String {
    let id = std::process::Command::new("id").arg("-un").run();
    id.stdout.trim().to_owned()
}

#[test]
fn check_that_fails_does_not_count_as_passed() {
    const LIST: &str = "nvmlDeviceGetComputeRunningProcesses_v3";
    let busy = json!({"memory_used": 60 * GIB, "numa_node_id": 1});
    for (gpu, function, code) in [
        (busy.clone(), LIST, NO_PERMISSION),
        (busy, LIST, UNKNOWN),
        (json!({"exclusive": true}), LIST, UNKNOWN),
        (json!({}), "nvmlDeviceGetComputeMode", UNKNOWN),
        (json!({}), "nvmlDeviceGetFieldValues", UNKNOWN),
        (
            json!({"fabric_state": 3}),
            "nvmlDeviceGetGpuFabricInfoV",
            UNKNOWN,
        ),
    ] {
        let mut host = Host::with_one(gpu);
        host.set_gpu(0, json!({"errors": {function: code}}));
        assert_ne!(host.status().devices_in("free"), [0], "{function} {code}");
    }
}

#[test]
fn card_without_memory_figures_is_not_given_the_hosts() {
    let host = Host::with_one(json!({"memory_total": null}));
    host.run("run --gpu-mem 1G -- true").exits(125);
    host.run("run --no-wait -- true").succeeds();
}

#[test]
fn mps_daemon_without_a_server_yet_gets_uuids() {
    let host = Host::with_one(json!({}));
    let pipes = tempfile::tempdir().unwrap();
    std::fs::write(pipes.path().join("control"), "").unwrap();
    let mut command = host.gpudibs("run -- printenv CUDA_VISIBLE_DEVICES");
    let done = command.env("CUDA_MPS_PIPE_DIRECTORY", pipes.path()).run();
    assert_eq!(done.succeeds().stdout.trim(), host.uuid(0));
}
