//! `doctor --cuda`, on a stand-in for the CUDA driver library.

use serde_json::{Value, json};

use crate::host::*;

fn with_cuda(machine: &str) -> Host {
    let mut host = Host::new(machine);
    // The doctor would take another test's pool of the same GPUs for a problem.
    let mut unique = serde_json::to_string(&host.scenario).unwrap();
    for device in host.scenario["devices"].as_array().unwrap() {
        let uuid = device["uuid"].as_str().unwrap();
        unique = unique.replace(uuid, &format!("{}{:08x}", &uuid[..32], fastrand::u32(..)));
    }
    host.set(serde_json::from_str(&unique).unwrap());
    host.nvml.add_cuda();
    host
}

/// The severity and message of each finding of one check.
#[track_caller]
fn findings(host: &Host, check: &str, code: i32) -> Vec<(String, String)> {
    let printed = host.run("doctor --cuda --json").exits(code).stdout;
    let all: Vec<Value> = serde_json::from_str(&printed).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let own = all.iter().filter(|finding| finding["check"] == check);
    own.map(|it| (text(&it["severity"]), text(&it["message"])))
        .collect()
}

#[test]
fn each_free_gpu_and_mig_instance_is_leased_and_checked() {
    let host = with_cuda("a100-mig");
    let _holder = host.holder("--devices 2");
    let found = findings(&host, "cuda", 0);
    let severities: Vec<_> = found.iter().map(|(severity, _)| severity).collect();
    assert_eq!(severities, ["ok", "warning", "ok", "ok", "ok", "ok", "ok"]);
    assert_eq!(
        found[0].1,
        format!("GPU 1: CUDA sees exactly {}", host.uuid(1))
    );
    assert_eq!(found[1].1, "GPU 2 was not checked: it is held");
    assert_eq!(host.status().leases().len(), 1);
}

#[test]
fn cuda_that_numbers_the_gpus_differently_is_a_problem() {
    let mut host = with_cuda("rtx-3090-x4");
    host.set(json!({"cuda_order": [1, 0]}));
    let found = findings(&host, "cuda", 1);
    assert_eq!([&found[0].0, &found[2].0], ["problem", "ok"]);
    assert!(found[0].1.ends_with(&host.uuid(1)[4..]), "{found:?}");
}

#[test]
fn check_that_could_not_be_made_is_never_a_pass() {
    let mut host = with_cuda("rtx-3090-x4");
    host.set(json!({"errors": {"cuInit": 802}}));
    assert!(findings(&host, "cuda", 1)[0].1.contains("802"));
    std::fs::write(host.nvml.dir().join("libcuda.so.1"), "").unwrap();
    assert!(findings(&host, "cuda", 1)[0].1.contains("cannot load CUDA"));
    let _holder = host.holder("-g 4");
    assert_eq!(findings(&host, "cuda", 1)[4].1, "no GPU could be checked");
}

#[test]
fn timings_are_those_of_the_driver() {
    let mut host = with_cuda("rtx-3090-x4");
    host.set(json!({"latency_us": {"start": 90_000, "stop": 60_000, "process_list": 30_000}}));
    let (_, message) = findings(&host, "timings", 0).remove(0);
    let millis: Vec<f64> = message
        .split(' ')
        .filter_map(|word| word.parse().ok())
        .collect();
    assert!(
        millis[0] >= 90.0 && millis[1] >= 60.0 && millis[3] >= 30.0,
        "{message}"
    );
}
