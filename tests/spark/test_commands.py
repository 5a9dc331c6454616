"""`gpudibs spark` without Spark: its refusals, and what a real cluster is slow to show."""

import json
import signal
import subprocess
import sys
import time

import pytest
from cluster import PATIENCE, clean_env, wait_for

WORKER = [
    "org.apache.spark.deploy.worker.Worker",
    "--host",
    "127.0.0.1",
    "--work-dir",
    "/w",
]
# Calls the script as a JVM does, waiting for both streams to close, and then lives on.
CALLER = """
import json, os, signal, subprocess, sys
if "STUBBORN" in os.environ:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["cat"])
if "LATE_CHILD" in os.environ:
    # Exits as its child does, which it starts only once it has been told to stop.
    late = lambda *_: os._exit(100 - subprocess.call(["sleep", "600"]))
    signal.signal(signal.SIGTERM, late)
done = subprocess.run([sys.argv[1]], capture_output=True, text=True)
print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def jvm(host, script):
    started = []

    def start(amount=2, env=None, **keys):
        defined = [
            f"-Dspark.gpudibs.{k.replace('_', '-')}={v}" for k, v in keys.items()
        ]
        defined += [f"-Dspark.worker.resource.gpu.amount={amount}"] if amount else []
        process = subprocess.Popen(
            [sys.executable, "-c", CALLER, script, *defined, *WORKER],
            env=clean_env() | host.env | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def answer(process):
    return json.loads(process.stdout.readline())


def page(*rows, status="ALIVE"):
    return json.dumps({"workers": list(rows), "status": status})


def row(id, web_ui_port, state="ALIVE", host="127.0.0.1", **resources):
    return {
        "id": id,
        "host": host,
        "port": 0,
        "webuiaddress": f"http://{host}:{web_ui_port}",
        "state": state,
        "resources": {k: {"name": k, "addresses": v} for k, v in resources.items()},
    }


@pytest.mark.parametrize(
    ("first", "is_lost"), [("spark.gpudibs.devices 5", True), ("# GPUs", False)]
)
def test_byte_order_mark_is_read_as_spark_reads_it(jvm, tmp_path, first, is_lost):
    conf = f"{first}\r\nspark.gpudibs.prefer 3\r\n"
    (tmp_path / "spark-defaults.conf").write_text(conf, encoding="utf-8-sig")
    code, printed, said = answer(jvm(1, env={"SPARK_CONF_DIR": str(tmp_path)}))
    assert (code, json.loads(printed)["addresses"]) == (0, ["3"])
    assert ("first line, which sets spark.gpudibs.devices" in said) == is_lost


def test_masked_worker_is_warned_of_torch_distributor(jvm):
    assert "TorchDistributor" in answer(jvm(env={"CUDA_VISIBLE_DEVICES": "4,5"}))[2]
    assert "TorchDistributor" not in answer(jvm())[2]


def test_script_prints_what_spark_takes_and_keeps_the_users_note(host, jvm):
    worker = jvm(devices="6-7", note="night shift")
    code, out, err = answer(worker)
    assert (code, json.loads(out), err) == (
        0,
        {"name": "gpu", "addresses": ["6", "7"]},
        "",
    )
    lease = host.lease_of(worker)
    assert lease["note"] == "spark worker 127.0.0.1:8081; night shift"
    assert lease["name"] == "spark-worker:/w:8081"


def test_gpus_are_reserved_for_the_restart_window(host, jvm):
    worker = jvm(restart_window="1h")
    offered = answer(worker)
    before = host.lease_of(worker)
    worker.kill()
    wait_for(lambda: host.leases()[0]["state"] == "reserved", "the reservation")
    restarted = jvm(restart_window="1h")
    assert answer(restarted) == offered
    assert host.lease_of(restarted)["id"] == before["id"]


def test_time_limit_ends_the_jvm_and_leaves_no_reservation(host, jvm):
    worker = jvm(time_limit="1s", restart_window="1h", grace="1h")
    assert worker.wait(PATIENCE) == -signal.SIGTERM
    wait_for(lambda: not host.leases(), "the lease to end")


def test_evicted_tree_that_ignores_term_is_killed_after_its_grace(host, jvm):
    host.env["STUBBORN"] = ""
    worker = jvm(8, preemptible="true", grace="2s")
    answer(worker)
    asked = time.monotonic()
    assert host.cli("run", "--priority", "1", "--", "true").returncode == 0
    assert time.monotonic() - asked >= 2
    assert worker.wait(PATIENCE) == -signal.SIGKILL


def test_paused_jvm_is_continued_so_that_it_acts_on_term(host, jvm):
    worker = jvm(name="worker", grace="1h")
    answer(worker)
    worker.send_signal(signal.SIGSTOP)
    assert host.cli("evict", "worker").returncode == 0
    assert worker.wait(PATIENCE) == -signal.SIGTERM
    wait_for(lambda: not host.leases(), "the lease to end")


def test_child_started_during_the_grace_gets_term_too(host, jvm):
    worker = jvm(env={"LATE_CHILD": ""}, name="worker", grace="1h")
    answer(worker)
    assert host.cli("evict", "worker").returncode == 0
    assert worker.wait(PATIENCE) == 100 + signal.SIGTERM
    wait_for(lambda: not host.leases(), "the lease to end")


def test_worker_within_its_grace_still_has_its_lease(host, jvm):
    host.env["STUBBORN"] = ""
    answer(jvm(time_limit="1ms", grace="1h"))
    wait_for(lambda: host.leases()[0]["state"] == "stopping", "the time limit")
    rows = page(row("w", 8081, gpu=["0", "1"]))
    check = host.cli("spark", "check", "-", "--grace", "0", input=rows)
    assert check.returncode == 0, check.stdout


def test_live_workers_lease_is_released_only_by_force(host, jvm):
    worker = jvm()
    answer(worker)
    refusal = host.cli("release", host.lease_of(worker)["id"])
    assert "in use by spark-worker" in refusal.stderr
    assert host.lease_of(worker)["state"] == "held"


def test_shortage_times_out_naming_the_holder(jvm):
    holder = jvm(7)
    answer(holder)
    code, out, err = answer(jvm(timeout="200ms"))
    assert (code, out) == (75, "")
    assert f"pid {holder.pid}" in err.partition("timed out")[2]


def test_request_ends_with_a_jvm_that_dies_waiting(host, jvm):
    answer(jvm(8))
    waiter = jvm(timeout="1h")
    wait_for(lambda: host.lease_of(waiter), "its request")
    waiter.kill()
    wait_for(lambda: len(host.leases()) == 1, "the request to end")


@pytest.mark.parametrize(
    ("settings", "explanation"),
    [
        ({"amount": None}, "gpudibs spark discover --gpus N"),
        ({"gpus": 3}, "set only the amount"),
        ({"modle": "A100"}, 'spark.gpudibs.modle: unknown key "modle"'),
        ({"requeue": "true"}, "have a supervisor start it again"),
        ({"timeout": "soon"}, "spark.gpudibs.timeout"),
    ],
)
def test_bad_settings_are_explained(host, jvm, settings, explanation):
    code, out, err = answer(jvm(**settings))
    assert (code, out, host.leases()) == (2, "", [])
    assert explanation in err


def test_unknown_cuda_order_is_refused_until_it_is_set(host, jvm):
    host.write_machine(["Slow GPU", "Fast GPU"])
    code, out, err = answer(jvm())
    assert (code, out, host.leases()) == (125, "", [])
    assert "CUDA_DEVICE_ORDER=PCI_BUS_ID" in err
    host.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    assert answer(jvm())[0] == 0


def test_check_ignores_dead_rows_other_hosts_and_unmanaged_resources(host, jvm):
    answer(jvm())
    file = host.dir / "page.json"
    rows = [
        row("old", 8081, "DEAD", gpu=["0", "1"]),
        row("far", 8081, host="127.0.0.9", gpu=["0", "1"]),
        row("tpu", 9000, tpu=["0"]),
    ]
    file.write_text(page(*rows, row("new", 8081, gpu=["0", "1"])))
    assert host.cli("spark", "check", file, "--grace", "0").returncode == 0

    file.write_text(page(*rows))
    patient = host.cli("spark", "check", file, "--grace", "1h")
    assert patient.returncode == 0 and "has not registered yet" in patient.stderr
    strict = host.cli("spark", "check", file, "--grace", "0")
    assert strict.returncode == 1 and "lease with no Worker" in strict.stdout
    assert [it["state"] for it in host.leases()] == ["held"]


def test_check_finds_a_named_resource_offered_twice(host):
    (host.dir / "state/config.toml").write_text('[resources]\nfpga = ["f1", "f2"]\n')
    rows = page(row("a\x1b", 1, fpga=["f1"]), row("b", 2, fpga=["f1", "f2"]))
    check = host.cli("spark", "check", "-", "--host", "127.0.0.1", input=rows)
    assert check.returncode == 1
    assert (
        check.stdout.count("offered twice")
        == check.stdout.count("offered twice: fpga f1")
        == 1
    )
    assert "\x1b" not in check.stdout


@pytest.mark.parametrize(
    ("text", "code", "explanation"),
    [
        ("", 2, "not a Spark Master's /json/ page"),
        ("<html>", 2, "not a Spark Master's /json/ page"),
        ('{"id": "a Worker\'s page"}', 2, "missing field `workers`"),
        (page(status="STANDBY"), 125, "STANDBY"),
    ],
)
def test_check_refuses_a_page_that_it_cannot_judge_by(host, text, code, explanation):
    check = host.cli("spark", "check", "-", input=text)
    assert (check.returncode, check.stdout) == (code, "")
    assert explanation in check.stderr
