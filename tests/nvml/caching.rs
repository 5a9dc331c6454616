//! Links are read once in a pool, and again when they may have changed.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Run, compile_c, project_path, wait_until};
use crate::host::*;

const CACHE: &str = "state/fixed-facts.json";

fn calls_of_a_run(host: &Host) -> Vec<String> {
    host.nvml.start_log();
    host.run("run -g all -- true").succeeds();
    host.nvml.calls()
}

fn saved_facts(host: &Host) -> Value {
    serde_json::from_slice(&fs::read(host.pool.path(CACHE)).unwrap()).unwrap()
}

fn run_reads_links(host: &Host) -> bool {
    count(&calls_of_a_run(host), "GetName") > 0
}

#[test]
fn second_request_reads_only_live_facts() {
    let host = Host::new("dgx-1");
    let fixed = ["NvLinkRemote", "Topology", "Affinity", "Pci", "GetName"];
    let (first, second) = (calls_of_a_run(&host), calls_of_a_run(&host));
    for part in fixed {
        assert!(count(&first, part) > 0, "{part}");
        assert_eq!(count(&second, part), 0, "{part}");
    }
    // Only each GPU's one inactive link.
    assert_eq!(count(&second, "NvLinkState"), 8);
    assert_eq!(host.devices(), listed(&host.scenario));
}

#[test]
fn links_are_read_again_when_the_driver_or_a_gpu_changes() {
    let mut host = Host::new("rtx-3090-x4");
    let changes: [fn(&mut Host); 4] = [
        |_| {},
        |host| host.set(json!({"driver": "590.44.01"})),
        |host| host.set_gpu(2, json!({"uuid": "GPU-replacement"})),
        |host| host.set_gpu(3, json!({"mig": []})),
    ];
    for change in changes {
        change(&mut host);
        assert!(run_reads_links(&host));
        assert!(!run_reads_links(&host));
    }
}

#[test]
fn gpu_that_comes_back_has_its_links_read() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(1, json!({"unreachable": "lost"}));
    assert!(run_reads_links(&host));
    assert!(!run_reads_links(&host));
    host.set_gpu(1, json!({"unreachable": null}));
    assert_eq!(host.devices(), listed(&host.scenario));
}

#[test]
fn containers_with_different_gpus_do_not_displace_each_other() {
    let mut host = Host::new("rtx-4090-x8");
    let all = host.scenario["devices"].as_array().unwrap().clone();
    for is_first_round in [true, false] {
        for gpu in &all {
            host.set(json!({"devices": [gpu]}));
            assert_eq!(run_reads_links(&host), is_first_round);
        }
    }
    // Nothing tells which of these containers this is.
    host.set_gpu(0, json!({"unreachable": "lost"}));
    assert_eq!(host.devices()[0]["uuid"], "unknown-0");
}

#[test]
fn links_that_failed_to_read_are_not_remembered_as_absent() {
    let mut host = Host::new("dgx-h100");
    host.set(json!({"errors": {"nvmlDeviceGetNvLinkState": TIMEOUT}}));
    assert_eq!(host.devices()[0]["links"][1], "SYS");
    host.set(json!({"errors": null}));
    assert_eq!(host.devices()[0]["links"][1], "NV18");
}

#[test]
fn links_that_are_trained_late_or_fail_are_noticed() {
    let mut host = Host::new("dgx-h100");
    host.set(json!({"links_down": true}));
    host.run("run -g 2 --nvlink -- true").exits(125);
    host.set(json!({"links_down": false}));
    host.run("run -g 2 -- true").succeeds();
    assert_eq!(saved_facts(&host)[0]["gpus"][0]["links"][1], "NV18");
    host.run("run -g 2 --nvlink -- true").succeeds();
    host.set(json!({"links_down": true}));
    host.run("run -g 2 --nvlink -- true").exits(125);
}

#[test]
fn memory_is_not_taken_from_the_cache() {
    let mut host = Host::with_one(json!({"memory_total": 40 * GIB}));
    host.run("run --min-gpu-mem 48G -- true").exits(125);
    host.set_gpu(0, json!({"memory_total": 48 * GIB}));
    host.run("run --min-gpu-mem 48G -- true").succeeds();
    host.set_gpu(0, json!({"memory_total": 40 * GIB}));
    host.run("run --min-gpu-mem 48G -- true").exits(125);
}

#[test]
fn container_is_not_misled_by_the_cached_gpus_of_another() {
    let mut host = Host::new("rtx-4090-x8");
    let all = host.scenario["devices"].clone();
    host.set(json!({"devices": [all[0], all[1]]}));
    let _both = host.holder("-g 2");
    host.set(json!({"devices": [all[0], all[2]]}));
    assert_eq!(host.holder("").uuids(), [all[2]["uuid"].as_str().unwrap()]);
}

#[test]
fn cpus_seen_from_a_cpuset_are_not_passed_on_to_others() {
    let mut host = Host::new("rtx-3090-x4");
    host.set_gpu(0, json!({"cpus": "15"}));
    assert!(run_reads_links(&host));
    let mut cache = saved_facts(&host);
    cache[0]["allowed_cpus"] = "15,4000".into();
    host.pool.write(CACHE, cache.to_string());

    host.set_gpu(0, json!({"cpus": "0-23"}));
    assert!(!run_reads_links(&host));
    assert_eq!(host.devices()[0]["cpus"], "0-23");
}

#[test]
fn damaged_or_outdated_cache_is_replaced() {
    let host = Host::new("rtx-3090-x4");
    assert!(run_reads_links(&host));
    let good = saved_facts(&host);
    for (pointer, bad) in [
        ("", json!("not a list")),
        ("/0/boot", json!("an earlier one")),
        ("/0/gpus/0/links", json!(["X"])),
        ("/0/gpus/0/links/1", json!("NV9")),
        ("/0/gpus/0/name", json!("\u{1b}[2J")),
        ("/0/gpus/0/cpus", json!("all")),
    ] {
        let mut cache = good.clone();
        *cache.pointer_mut(pointer).unwrap() = bad;
        host.pool.write(CACHE, cache.to_string());
        assert!(run_reads_links(&host), "{pointer}");
        assert!(!run_reads_links(&host), "{pointer}");
        assert_eq!(host.devices(), listed(&host.scenario));
    }
}

#[test]
fn polling_waiter_reads_links_once_even_if_they_cannot_be_saved() {
    let mut host = Host::new("rtx-3090-x4");
    fs::create_dir(host.pool.path(CACHE)).unwrap();
    let one_survey = count(&calls_of_a_run(&host), "NvLink");
    assert!(one_survey > 0);

    host.set_gpu(0, json!({"memory_used": 9 * GIB}));
    host.nvml.start_log();
    let _waiter = host.job("--devices 0");
    wait_until("three reads", || count(&host.nvml.calls(), "GetCount") >= 3);
    assert_eq!(count(&host.nvml.calls(), "NvLink"), one_survey);
    assert_eq!(count(&host.nvml.calls(), "nvmlInit"), 1);
}

#[test]
fn forked_child_starts_nvml_for_itself_even_while_its_parent_is_starting_it() {
    let host = Host::new("rtx-3090-x4");
    let program = host.pool.path("fork");
    let libraries = std::env::current_exe().unwrap().with_file_name("");
    let include = format!("-I{}", project_path("include").display());
    let archive = libraries.join("libgpudibs.a");
    let flags = [
        &include,
        archive.to_str().unwrap(),
        "-pthread",
        "-ldl",
        "-lm",
    ];
    compile_c("tests/nvml/fork.c", &program, &flags);

    host.nvml.start_log();
    let hang = host.nvml.hang_at_start();
    let mut process = host.nvml.serve(host.pool.command(program)).start();
    wait_until("the parent to hang", || host.nvml.calls() == ["nvmlInit"]);
    process.send_line("fork");
    wait_until("the child's lease", || {
        process.stdout().contains("child leased") || process.try_wait().is_some()
    });
    fs::remove_file(hang).unwrap();
    process.finish().succeeds();
    assert_eq!(count(&host.nvml.calls(), "nvmlInit"), 4);
    assert_eq!(count(&host.nvml.calls(), "nvmlShutdown"), 4);
}
