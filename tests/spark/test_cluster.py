"""Masters, Workers and PySpark jobs of Spark 4."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from cluster import JAR, PLUGIN, Host, wait_for

BUSY = 75
DRIVER_WITH_A_GPU = PLUGIN | {"spark.driver.resource.gpu.amount": 1}


def gpus_of(reports, who):
    return sorted(gpu for it in reports if it["who"] == who for gpu in it["gpus"])


def assert_checks_clean(spark, host, workers, *args):
    check = spark.check(host, *args)
    summary = f"Workers here: {workers}. Workers' leases: {workers}. Findings: 0.\n"
    assert (check.returncode, check.stdout, check.stderr) == (0, summary, "")


def test_without_the_plugin_two_workers_hand_out_the_same_gpus(spark, host):
    lister = host.dir / "list-gpus"
    lister.write_text(
        """#!/bin/sh\necho '{"name":"gpu","addresses":["0","1","2","3"]}'\n"""
    )
    lister.chmod(0o755)
    conf = {"spark.worker.resource.gpu.discoveryScript": lister}
    for _ in range(2):
        spark.worker(host, 2, conf)
    job = spark.job(tasks=4)
    gpus = gpus_of(job.reports(4), "task")
    assert len(set(gpus)) == 2, gpus
    job.finish()

    check = spark.check(host)
    assert check.returncode == 1
    assert check.stdout.count("Worker with no lease") == 2
    assert all(f"offered twice: {uuid}" in check.stdout for uuid in host.uuids[:4])


def test_tasks_a_client_driver_and_a_plain_run_all_have_different_gpus(spark, host):
    workers = [spark.worker(host, 2) for _ in range(2)]
    job = spark.job(tasks=4, conf=DRIVER_WITH_A_GPU, host=host, options=["--jars", JAR])
    reports = job.reports(5)
    tasks, driver = gpus_of(reports, "task"), gpus_of(reports, "driver")
    assert len(set(tasks)) == 4
    assert tasks == sorted(
        gpu for it in workers for gpu in host.indices(host.lease_of(it))
    )
    assert driver == host.indices(host.lease_of(job))

    run = host.cli(
        "run", "-g", "3", "--no-wait", "--", "printenv", "CUDA_VISIBLE_DEVICES"
    )
    assert sorted(tasks + driver + run.stdout.strip().split(",")) == list("01234567")
    assert host.cli("run", "-g", "4", "--no-wait", "--", "true").returncode == BUSY
    assert_checks_clean(spark, host, 2)
    job.finish()
    wait_for(lambda: len(host.leases()) == 2, "the driver's lease to end")


def test_third_worker_on_five_gpus_fails_and_names_the_other_two(spark, tmp_path):
    host = Host(tmp_path / "five", gpus=5)
    conf = PLUGIN | {"spark.gpudibs.timeout": "1s"}
    # They race for the GPUs, and for one name and one web UI port too.
    workers = [spark.worker(host, 2, conf)]
    workers += [
        spark.worker(host, 2, conf, web_ui_port=workers[0].web_ui_port)
        for _ in range(2)
    ]
    (loser,) = wait_for(
        lambda: [it for it in workers if it.exit_code()], "one Worker to fail"
    )
    workers.remove(loser)

    assert len({gpu for it in workers for gpu in spark.offers(it)}) == 4
    failure = loser.output().partition("Failed to setup worker resources")[2]
    assert all(f"pid {it.pid}" in failure for it in workers), loser.output()
    assert_checks_clean(spark, host, 2)


@pytest.mark.parametrize("by", ["plugin", "script"])
def test_killed_workers_gpus_wait_for_its_executor_and_return_on_restart(
    spark, tmp_path, script, by
):
    if os.geteuid() != 0:
        assert "CI" not in os.environ, "CI must run as root"
        pytest.skip("a new PID namespace needs root")
    host = Host(tmp_path / "two", gpus=2)
    by_script = {"spark.worker.resource.gpu.discoveryScript": script}
    conf = {"spark.gpudibs.timeout": "10m"}
    worker = spark.worker(host, 2, conf | (PLUGIN if by == "plugin" else by_script))
    job = spark.job(tasks=2)
    executor = java_above(job.reports(2)[0]["pid"])
    wait_for(lambda: executor in survivors(host), "the executor to be attached")
    before = host.lease_of(worker)

    os.kill(executor, signal.SIGSTOP)
    os.kill(worker.pid, signal.SIGKILL)
    job.end()
    wait_for(
        lambda: host.leases()[0]["state"] == "orphaned", "the lease to be orphaned"
    )
    # With the Python workers gone, nothing but the executor keeps it.
    for pid in survivors(host) - {executor, worker.pid}:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: survivors(host) == {executor}, "the executor alone to survive")
    for under in [(), ("unshare", "--pid", "--fork", "--mount-proc")]:
        assert (
            host.cli("run", "--no-wait", "--", "true", under=under).returncode == BUSY
        )
    check = spark.check(host)
    assert check.returncode == 1
    assert f"lease with no Worker: {before['id']}" in check.stdout
    assert f"is orphaned: kept by pid {executor} (java)\n" in check.stdout

    # Either way of discovery restarts what the other began.
    conf |= by_script if by == "plugin" else PLUGIN
    restarted = spark.worker(host, 2, conf, web_ui_port=worker.web_ui_port)
    waiting = restarted.wait_for(lambda: host.lease_of(restarted), "its request")
    assert (waiting["id"], waiting["state"]) == (before["id"], "waiting")
    assert spark.row(restarted) is None

    os.kill(executor, signal.SIGKILL)
    assert spark.offers(restarted) == host.indices(before)
    (after,) = host.leases()
    assert (after["id"], after["devices"]) == (before["id"], before["devices"])
    assert (after["state"], after["attempt"]) == ("held", 2)
    wait_for(lambda: len(spark.alive()) == 1, "the Master to miss the first Worker")
    assert_checks_clean(spark, host, 1)

    restarted.end()
    wait_for(lambda: not host.leases(), "the lease to end")


def test_preempted_worker_exits_and_what_ignores_term_is_killed(spark, tmp_path):
    host = Host(tmp_path / "two", gpus=2)
    conf = PLUGIN | {
        "spark.gpudibs.preemptible": "true",
        "spark.gpudibs.grace": "3s",
        "spark.gpudibs.restart-window": "1h",
    }
    worker = spark.worker(host, 2, conf)
    # A site's one file names the plugin to drivers and executors too, which lack the jar.
    job = spark.job(tasks=2, conf=conf | {"spark.executorEnv.STUBBORN": "1"})
    stubborn = job.reports(2)[0]["stubborn"]
    wait_for(lambda: stubborn in survivors(host), "the process to be attached")
    refusal = host.cli("release", host.lease_of(worker)["id"])
    assert "in use by spark-worker" in refusal.stderr

    asked = time.monotonic()
    assert host.cli("run", "-g", "2", "--priority", "1", "--", "true").returncode == 0
    assert time.monotonic() - asked >= 3
    assert worker.wait() == 128 + signal.SIGKILL
    assert "was asked to stop (preempted)" in worker.output()
    assert host.leases() == []


def test_evicted_workers_paused_executor_is_continued_and_exits(spark, host):
    worker = spark.worker(host, 2, PLUGIN | {"spark.gpudibs.grace": "1h"})
    executor = java_above(spark.job(tasks=2).reports(2)[0]["pid"])
    wait_for(lambda: executor in survivors(host), "the executor to be attached")
    os.kill(executor, signal.SIGSTOP)
    assert host.cli("evict", host.lease_of(worker)["id"]).returncode == 0
    assert worker.wait() == 128 + signal.SIGTERM
    assert host.leases() == []


def test_worker_at_its_time_limit_exits_without_using_its_grace(spark, host):
    limits = {"spark.gpudibs.time-limit": "2s", "spark.gpudibs.grace": "1h"}
    worker = spark.worker(host, 2, PLUGIN | limits)
    assert worker.wait() == 128 + signal.SIGTERM
    assert "was asked to stop (time-limit)" in worker.output()
    assert host.leases() == []


def survivors(host):
    return {it["pid"] for lease in host.leases() for it in lease["survivors"]}


def java_above(pid):
    while Path(f"/proc/{pid}/comm").read_text() != "java\n":
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    return pid


def test_one_job_spans_two_hosts_and_a_masked_worker_counts_from_zero(
    spark, host, tmp_path
):
    other = Host(tmp_path / "other", gpus=2, address="127.0.0.2")
    masked = spark.worker(host, 2, env={"CUDA_VISIBLE_DEVICES": "4,5"})
    plain = spark.worker(other, 2)
    job = spark.job(tasks=4)
    placed = {(it["pool"], it["mask"], *it["gpus"]) for it in job.reports(4)}
    here, there = host.env["GPUDIBS_DIR"], other.env["GPUDIBS_DIR"]
    assert placed == {
        (here, "4,5", "0"),
        (here, "4,5", "1"),
        (there, None, "0"),
        (there, None, "1"),
    }
    job.finish()

    assert spark.offers(masked) == spark.offers(plain) == ["0", "1"]
    assert [it["devices"] for it in host.leases()] == [host.uuids[4:6]]
    assert [it["devices"] for it in other.leases()] == [other.uuids]
    for each in host, other:
        assert_checks_clean(spark, each, 1, "--host", each.address)


def test_script_gives_disjoint_gpus_and_a_driver_keeps_its_own(spark, host, script):
    conf = {
        "spark.worker.resource.gpu.discoveryScript": script,
        "spark.driver.resource.gpu.discoveryScript": script,
    }
    workers = [spark.worker(host, 2, conf) for _ in range(2)]
    options = ["--conf", "spark.driver.resource.gpu.amount=1"]
    job = spark.job(0, conf, host, master="local[1]", contexts=2, options=options)
    first, second = job.reports(2)
    assert first["gpus"] == second["gpus"] == host.indices(host.lease_of(job))
    for worker in workers:
        assert spark.offers(worker) == host.indices(host.lease_of(worker))
    offered = [gpu for it in workers for gpu in spark.offers(it)]
    assert len(set(offered + first["gpus"])) == 5
    assert len(host.leases()) == 3
    assert_checks_clean(spark, host, 2)


def test_local_cluster_has_a_lease_for_each_worker_across_contexts(spark, host):
    conf = DRIVER_WITH_A_GPU | {
        "spark.driver.extraClassPath": JAR,
        "spark.worker.resource.gpu.amount": 2,
        # No executor is needed, and this many cores starts none.
        "spark.executor.cores": 2,
    }
    job = spark.job(0, conf, host, master="local-cluster[2,1,512]", contexts=2)
    first, second = job.reports(2)
    job.wait_for(
        lambda: job.output().count("gives spark.worker") == 4, "every Worker's start"
    )
    assert first["gpus"] == second["gpus"]
    assert sorted(len(it["devices"]) for it in host.leases()) == [1, 2, 2]
    job.finish()
