//! What a request asks of the driver, and when it lets go of it.

use serde_json::json;

use crate::common::{Run, project_path, wait_until};
use crate::host::*;

const LIST: &str = "RunningProcesses";

/// With its fixed facts cached.
fn warm(machine: &str) -> Host {
    let host = Host::new(machine);
    host.devices();
    host.nvml.start_log();
    host
}

fn listed_gpus(host: &Host) -> Vec<u32> {
    let calls = host.nvml.calls();
    let lists = calls.iter().filter(|call| call.contains("ComputeRunning"));
    lists
        .map(|call| call.split(' ').nth(1).unwrap().parse().unwrap())
        .collect()
}

#[test]
fn one_gpu_of_an_idle_host_takes_two_lists_and_few_calls() {
    for machine in ["dgx-h100", "dgx-1", "rtx-4090-x8"] {
        let host = warm(machine);
        for _ in 0..2 {
            host.nvml.start_log();
            host.run("run -g 1 -- true").succeeds();
            let calls = host.nvml.calls();
            assert_eq!(count(&calls, LIST), 2, "{calls:?}");
            assert!(calls.len() <= 24, "{calls:?}");
        }
    }
}

#[test]
fn only_gpus_that_the_request_could_get_have_their_processes_listed() {
    let host = warm("dgx-h100");
    let _third = host.holder("--devices 3");
    assert_eq!(listed_gpus(&host), [3]);
    let _rest = host.holder("-g 7");
    host.nvml.start_log();
    host.run("run --no-wait -- true").exits(75);
    assert_eq!(count(&host.nvml.calls(), LIST), 0);
    assert_eq!(count(&host.nvml.calls(), "FieldValues"), 1);
}

#[test]
fn search_goes_on_past_gpus_in_unmanaged_use_and_stops_at_an_idle_one() {
    let mut host = warm("dgx-h100");
    host.set_gpu(0, json!({"memory_used": 9 * GIB}));
    host.set_gpu(
        1,
        json!({"processes": [{"pid": 4_000_000, "memory": 300 * MIB}]}),
    );
    host.set_gpu(2, json!({"remap_failed": true}));
    let job = host.holder("");
    assert_eq!(listed_gpus(&host), [0, 1, 2, 3]);
    assert_eq!(job.indices(), [3]);

    host.set_gpu(0, json!({"memory_used": 0}));
    assert_eq!(host.holder("--prefer 0").indices(), [0]);
}

#[test]
fn gpu_that_is_lost_after_caching_changes_the_mask_of_those_behind_it() {
    for change in [json!({"unreachable": "lost"}), json!({"mig": []})] {
        let mut host = warm("dgx-h100");
        host.set_gpu(1, change);
        let mask = host.holder("--devices 2").env("CUDA_VISIBLE_DEVICES");
        assert_eq!(mask.as_deref(), Some(host.uuid(2)));
    }
}

#[test]
fn request_that_cannot_fit_for_a_held_gpus_fault_still_fails_at_once() {
    let mut host = warm("dgx-h100");
    let _holder = host.holder("-g 8");
    host.set_gpu(7, json!({"remap_failed": true}));
    host.run("run -g 8 -- true").exits(125).says("row remap");
    host.run("run --min-gpu-mem 141G -- true").exits(125);
}

#[test]
fn request_without_gpus_needs_no_driver() {
    let mut host = warm("dgx-h100");
    host.set(json!({"errors": {"nvmlInit": DRIVER_NOT_LOADED}}));
    let mut holder = host.holder("-g 0 --ports 400");
    let waiter = host.waiter("-g 0 --cpus 1 --ports 1");
    holder.finish().succeeds();
    assert_eq!(waiter.env("CUDA_VISIBLE_DEVICES").as_deref(), Some(""));
    assert_eq!(host.nvml.calls(), [""; 0]);
    let mut masked = host.gpudibs("run -g 0 -- true");
    masked.env("CUDA_VISIBLE_DEVICES", "1").run().succeeds();
}

#[test]
fn driver_is_closed_once_the_command_runs() {
    let host = warm("dgx-h100");
    let mut first = host.holder("-g 8");
    assert!(!host.nvml.is_open());
    let second = host.waiter("-g 4");
    assert!(
        host.nvml.is_open(),
        "the oldest waiter is ready for the hand-over"
    );
    first.finish().succeeds();
    second.wait_started();
    assert!(!host.nvml.is_open());

    host.run("acquire --for 1h --name shell").succeeds();
    assert!(!host.nvml.is_open());
    let calls = host.nvml.calls();
    assert_eq!(
        (count(&calls, "nvmlInit"), count(&calls, "nvmlShutdown")),
        (3, 3)
    );
    host.run("release shell").succeeds();
}

#[test]
fn waiters_let_go_of_the_driver_when_any_gpu_is_drained() {
    let host = warm("rtx-3090-x4");
    let mut holder = host.holder("--devices 0");
    let (pinned, large) = (host.waiter("--devices 0"), host.waiter("-g 4"));
    host.run("drain 3").succeeds();
    wait_until("the driver to be closed", || !host.nvml.is_open());
    wait_until("the drain to be named", || large.stderr().contains("drain"));
    host.nvml.start_log();
    holder.finish().succeeds();
    pinned.wait_started();
    assert_eq!(count(&host.nvml.calls(), "nvmlInit"), 1);
    assert!(!host.nvml.is_open());
}

#[test]
fn library_keeps_the_driver_only_while_a_pool_is_open() {
    const PROGRAM: &str = "
import gpudibs, os
def is_open():
    links = (os.path.realpath(f'/proc/self/fd/{fd}') for fd in os.listdir('/proc/self/fd'))
    return any(link.endswith('nvidiactl') for link in links)
gpudibs.status(), gpudibs.use(gpus=4)
assert not is_open()
first, second = gpudibs.Pool(), gpudibs.Pool()
first.acquire().release(), first.acquire().release(), second.status()
del first
assert is_open()
del second
assert not is_open()
";
    let host = warm("dgx-h100");
    let library = std::env::current_exe()
        .unwrap()
        .with_file_name("libgpudibs.so");
    let mut python = host.nvml.serve(host.pool.command("python3"));
    python.env("GPUDIBS_LIBRARY", library);
    python.env("PYTHONPATH", project_path("bindings/python"));
    python.args(["-B", "-c", PROGRAM]).run().succeeds();
    assert_eq!(count(&host.nvml.calls(), "nvmlInit"), 4);
}
