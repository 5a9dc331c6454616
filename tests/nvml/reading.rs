//! What NVML says is what gpudibs lists.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Run, project_path, venv};
use crate::host::*;
use crate::stand_in::Driver;

const MACHINES: [&str; 5] = [
    "a100-mig",
    "dgx-1",
    "dgx-h100",
    "rtx-3090-x4",
    "rtx-4090-x8",
];

#[track_caller]
fn assert_reads_back(host: &Host) {
    assert_eq!(host.devices(), listed(&host.scenario));
}

fn column(devices: &[Value], field: &str) -> Vec<Value> {
    devices.iter().map(|gpu| gpu[field].clone()).collect()
}

/// Makes every pair's cell what `cell` says.
fn rewire(host: &mut Host, cell: impl Fn(usize, usize) -> &'static str) {
    let count = host.scenario["devices"].as_array().unwrap().len();
    for row in 0..count {
        let links = (0..count).map(|other| if other == row { "X" } else { cell(row, other) });
        host.set_gpu(row, json!({"links": links.collect::<Vec<_>>()}));
    }
}

#[test]
fn nvidias_client_reads_every_scenario_back_from_the_stand_in() {
    for machine in MACHINES {
        let mut host = Host::new(machine);
        let processes = json!([
            {"pid": 7, "kind": "compute", "memory": GIB},
            {"pid": 8, "kind": "compute"},
            {"pid": 9, "kind": "graphics", "memory": 2 * GIB},
        ]);
        host.set_gpu(1, json!({"processes": processes, "memory_used": 3 * GIB}));
        host.set_gpu(2, json!({"exclusive": true, "remap_pending": true}));
        let mut python = host.nvml.serve(Command::new(venv().join("bin/python")));
        python.arg(project_path("tests/nvml/read_with_pynvml.py"));
        assert_eq!(devices_in(python.run()), listed(&host.scenario));
    }
}

#[test]
fn old_stand_in_lacks_the_newer_symbols() {
    let host = Host::with(Driver::R470, "dgx-1");
    for call in [
        "ComputeRunningProcesses(gpu)",
        "MemoryInfo(gpu, nvmlMemory_v2)",
    ] {
        let script = format!(
            "from pynvml import *; nvmlInit(); gpu = nvmlDeviceGetHandleByIndex(0); \
             nvmlDeviceGet{call}"
        );
        let mut python = host.nvml.serve(Command::new(venv().join("bin/python")));
        let failed = python.args(["-c", &script]).run().exits(1);
        failed.says("NVMLError_FunctionNotFound");
    }
}

#[test]
fn every_built_in_machine_reads_the_same_through_nvml_as_simulated() {
    for machine in MACHINES {
        let host = Host::new(machine);
        let simulated = crate::common::TestPool::simulating(machine).run("devices --json");
        assert_eq!(host.devices(), devices_in(simulated), "{machine}");
    }
}

#[test]
fn printed_inventory_is_a_machine_file() {
    let mut host = Host::new("a100-mig");
    host.set_gpu(1, json!({"unreachable": "lost"}));
    host.set_gpu(2, json!({"processes": [{"pid": 5}], "utilization": 93}));
    let printed = host.run("devices --json");
    host.pool.write("copy.json", &printed.stdout);
    let copy = devices_in(host.pool.run("devices --json --simulate copy.json"));
    assert_eq!(copy[2]["utilization"], 93);
    assert_eq!(copy, devices_in(printed));
}

#[test]
fn binary_leases_through_nvml_with_no_flag() {
    let host = Host::new("dgx-h100");
    let (first, mut second) = (host.job("-g 6"), host.job("-g 2"));
    let mut leased = [first.indices(), second.indices()].concat();
    let uuids = leased.iter().map(|&index| host.uuid(index as usize));
    assert_eq!(
        uuids.collect::<Vec<_>>(),
        [first.uuids(), second.uuids()].concat()
    );
    leased.sort();
    assert_eq!(leased, [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(first.env("GPUDIBS_SIMULATE"), None);
    host.run("run --no-wait -- true").exits(75);

    let third = host.job("-g 2");
    second.finish().succeeds();
    assert_eq!(third.indices(), second.indices());
}

#[test]
fn nvswitch_is_seen_whatever_its_address_and_on_old_drivers() {
    for driver in [Driver::Current, Driver::R470] {
        for address in ["real", "ones", "missing"] {
            let mut host = Host::with(driver, "dgx-h100");
            host.set(json!({"switch_address": address}));
            rewire(&mut host, |_, _| "NV12");
            let expected = column(&listed(&host.scenario), "links");
            assert_eq!(
                column(&host.devices(), "links"),
                expected,
                "{driver:?} {address}"
            );
        }
    }
}

#[test]
fn links_past_the_eighteenth_are_counted() {
    let mut host = Host::new("dgx-h100");
    rewire(&mut host, |_, _| "NV36");
    assert_reads_back(&host);
}

#[test]
fn every_pcie_level_is_told_apart() {
    let mut host = Host::new("rtx-4090-x8");
    rewire(&mut host, |a, b| {
        ["PIX", "PXB", "PHB", "NODE", "SYS"][(a + b) % 5]
    });
    assert_reads_back(&host);
}

#[test]
fn direct_links_are_found_when_one_end_has_no_pci_data() {
    let mut host = Host::new("dgx-1");
    let mut expected = listed(&host.scenario);
    expected[3].as_object_mut().unwrap().remove("bus_id");
    host.set_gpu(
        3,
        json!({"errors": {"nvmlDeviceGetPciInfo_v3": NOT_SUPPORTED}}),
    );
    assert_eq!(host.devices(), expected);
}

#[test]
fn sparse_numa_nodes_and_high_cpus_are_kept() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(
        0,
        json!({"numa_nodes": [0, 8, 255], "cpus": "0,2,63-64,1000-1100"}),
    );
    host.set_gpu(1, json!({"numa_nodes": null, "cpus": null}));
    assert_reads_back(&host);
}

#[test]
fn mig_instances_are_found_past_empty_slots() {
    let mut host = Host::new("a100-mig");
    let mut mig = host.scenario["devices"][0]["mig"].clone();
    mig[1]["profile"] = "1g.10gb+me".into();
    mig[2]["gpu_instance"] = 9.into();
    mig[2]["compute_instance"] = 0.into();
    mig[3]["memory_used"] = GIB.into();
    mig[3]["processes"] = json!([{"pid": 4, "kind": "compute", "memory": GIB}]);
    host.set_gpu(
        0,
        json!({"mig": [null, mig[0], null, mig[1], mig[2], null, mig[3]]}),
    );
    host.set_gpu(1, json!({"mig": []}));
    assert_reads_back(&host);
}

#[test]
fn mig_profile_is_worked_out_when_the_name_lacks_it() {
    let mut host = Host::new("a100-mig");
    let mig = json!([
        {"uuid": "MIG-a", "slices": [1, 1], "memory_total": 4864_u64 << 20},
        {"uuid": "MIG-b", "slices": [3, 1], "memory_total": 20096_u64 << 20},
    ]);
    host.set_gpu(0, json!({"mig": mig}));
    let instances = host.devices()[0]["mig"].as_array().unwrap().clone();
    assert_eq!(column(&instances, "profile"), ["1g.5gb", "1c.3g.20gb"]);
}

#[test]
fn mig_parent_that_refuses_a_container_still_lists_its_instances() {
    let mut host = Host::new("a100-mig");
    let mut expected = listed(&host.scenario);
    expected[0].as_object_mut().unwrap().remove("memory_total");
    let errors = json!({
        "nvmlDeviceGetMemoryInfo": NO_PERMISSION,
        "nvmlDeviceGetMemoryInfo_v2": NO_PERMISSION,
        "nvmlDeviceGetComputeRunningProcesses_v3": NO_PERMISSION,
    });
    host.set_gpu(0, json!({"errors": errors}));
    assert_eq!(host.devices(), expected);
}

#[test]
fn gpu_in_mig_mode_is_not_granted_whole() {
    let host = Host::new("a100-mig");
    host.run("run -g 4 -- true").exits(125);
    let mut uuids = host.job("-g 3").uuids();
    uuids.sort();
    let mut expected = [host.uuid(1), host.uuid(2), host.uuid(3)];
    expected.sort();
    assert_eq!(uuids, expected);
}
