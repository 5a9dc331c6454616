//! CPUs, memory, disk, ports and named resources.

use std::net::TcpListener;

use crate::*;

const SIZE: &str = "--cpus 1 --host-mem 512M --disk 2G";

fn with_config(config: &str) -> TestPool {
    let pool = TestPool::new();
    pool.write_config(config);
    pool
}

#[test]
fn leases_fit_the_capacity_exactly_and_payloads_are_told_the_rest() {
    for (disk, fit) in [("6144M", 3), ("6143M", 2)] {
        let pool = with_config(&format!(
            "[capacity]\ncpus = 3\nhost-mem = '1536M'\ndisk = '{disk}'"
        ));
        let mut jobs: Vec<Job> = (0..fit).map(|_| pool.holder(SIZE)).collect();
        for job in &jobs {
            assert_eq!(job.env("GPUDIBS_CPUS").unwrap(), "0.99");
            assert_eq!(
                job.env("GPUDIBS_HOST_MEM_BYTES"),
                Some((480 << 20).to_string())
            );
            assert_eq!(
                job.env("GPUDIBS_DISK_BYTES"),
                Some((2047_u64 << 20).to_string())
            );
        }
        let shown = pool.run("status").succeeds().stdout;
        assert!(
            shown.contains("booked: cpus 1, host-mem 512 MiB, disk 2 GiB"),
            "{shown}"
        );
        let waiter = pool.waiter(SIZE);
        assert_eq!(pool.status().devices_in("held").len(), fit);
        jobs[0].finish();
        waiter.wait_started();
    }
}

#[test]
fn size_within_its_overhead_is_refused_with_the_minimums() {
    let pool = TestPool::new();
    for keys in [
        "--cpus 0.01",
        "--host-mem 32M",
        "--disk 1M",
        "--gpu-mem 512M",
    ] {
        refusal(&pool, keys, BAD_USAGE)
            .says("0.01 cpus, 32 MiB host-mem, 1 MiB disk or 512 MiB gpu-mem");
    }
    mask_for(
        &pool,
        "--cpus 0.011 --host-mem 33M --disk 2M --gpu-mem 513M",
    );
}

#[test]
fn nan_negative_and_overflowing_sizes_are_refused() {
    let pool = TestPool::new();
    for (key, unit) in [
        ("cpus", ""),
        ("ports", ""),
        ("host-mem", "G"),
        ("disk", "G"),
        ("gpu-mem", "G"),
        ("gpu-mem", "%"),
    ] {
        for number in ["NaN", "inf", "-1", "99999999999999999999"] {
            refusal(&pool, &format!("--{key}={number}{unit}"), BAD_USAGE).says(key);
        }
    }
}

#[test]
fn capacity_defaults_to_the_hosts() {
    let pool = TestPool::new();
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    let cpus = stat.lines().filter(|line| line.starts_with("cpu")).count() - 1;
    mask_for(&pool, &format!("--cpus {cpus}"));
    for keys in [
        &format!("--cpus {cpus}.001"),
        "--host-mem 900T",
        "--ports 401",
    ] {
        refusal(&pool, keys, FAILED).says("the pool has only");
    }
}

#[test]
fn what_was_not_asked_for_has_no_entry_and_no_variable() {
    let pool = TestPool::new();
    let job = pool.holder("--cpus 0.5");
    for name in [
        "PORTS",
        "HOST_MEM_BYTES",
        "DISK_BYTES",
        "GPU_MEM_BYTES",
        "GPU_MEM_FRACTION",
    ] {
        assert_eq!(job.env(&format!("GPUDIBS_{name}")), None);
    }
    assert_eq!(
        pool.status().leases()[0]["booked"],
        json!({"millicpus": 500})
    );
}

#[test]
fn port_with_a_listener_is_skipped_until_it_closes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pool = with_config(&format!("[capacity]\nports = '{port}-{port}'"));
    refusal(&pool, "--ports 1 --no-wait", BUSY).says("listens");

    let last = port.saturating_add(50);
    let wider = with_config(&format!("[capacity]\nports = '{port}-{last}'"));
    let jobs = [(); 2].map(|()| wider.holder("--ports 2"));
    let lists = jobs.each_ref().map(|job| job.env("GPUDIBS_PORTS").unwrap());
    let ports = lists.iter().flat_map(|list| list.split(','));
    let ports: std::collections::BTreeSet<u16> = ports.map(|it| it.parse().unwrap()).collect();
    assert_eq!(ports.range(port + 1..=last).count(), 4, "{lists:?}");

    let waiter = pool.waiter("--ports 1");
    drop(listener);
    assert_eq!(waiter.env("GPUDIBS_PORTS"), Some(port.to_string()));
}

#[test]
fn member_with_no_placeholder_left_skips_a_port_with_a_listener() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let last = port.saturating_add(50);
    let pool = with_config(&format!("[capacity]\nports = '{port}-{last}'"));
    let _launcher = pool.holder("--app etl --gang worker:members=1,gpus=1,ports=1");
    let members = [(); 2].map(|()| pool.holder("--app etl --group worker"));
    let [seated, extra] = members
        .each_ref()
        .map(|job| job.env("GPUDIBS_PORTS").unwrap());
    assert_ne!(extra, seated);
    assert_ne!(extra, port.to_string());
}

#[test]
fn several_kinds_are_granted_together_or_not_at_all() {
    let pool = with_config("[resources]\nfpga = ['f1', 'f2', 'f3']\nnic = ['n1']");
    refusal(&pool, "--resource fpga=4", FAILED).says("has only 3");
    refusal(&pool, "--resource fgpa=1", FAILED).says("fpga");
    let mut first = pool.holder("-g 0 --resource fpga=1 --resource nic=1");
    assert_eq!(first.env("GPUDIBS_RESOURCE_FPGA").unwrap(), "f1");
    assert_eq!(first.env("CUDA_VISIBLE_DEVICES").unwrap(), "");
    let shown = pool.run("status").succeeds().stdout;
    assert!(shown.contains("booked: fpga f1, nic n1"), "{shown}");

    let library = open(&pool);
    let keys = request(&[("resource", "fpga=2"), ("resource", "nic=1")]);
    let lease = library.submit(&keys).unwrap();
    assert!(lease.grant().is_none());
    assert_eq!(library.snapshot().unwrap().resources[0].free, ["f2", "f3"]);
    assert!(pool.status().devices_in("held").is_empty());
    first.finish();
    assert!(lease.wait(Some(common::DEADLINE)).unwrap());
    let grant = lease.grant().unwrap();
    assert_eq!(
        json!(grant.resources),
        json!({"fpga": ["f1", "f2"], "nic": ["n1"]})
    );
    assert_eq!(grant.devices.len(), 1);
}
