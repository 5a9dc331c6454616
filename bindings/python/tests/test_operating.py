from datetime import date

"""Drains, history, metrics and the doctor's checks."""

import json
import os
import time

import pytest

import gpudibs


def test_a_drained_device_keeps_its_holder_and_is_not_granted_again():
    pool = gpudibs.Pool()
    with pool.acquire(devices=0) as holder:
        pool.drain([0, 1], reason="ECC errors")
        assert holder.info().state == "held"
    assert [device.state for device in pool.devices()[:3]] == 2 * ["drained"] + ["free"]
    with pytest.raises(gpudibs.Busy, match="ECC errors"):
        pool.acquire(devices=1, timeout=0)
    pool.undrain(1)
    pool.acquire(devices=1, timeout=0).release()
    assert pool.try_acquire(devices=0) is None


def test_history_tells_how_each_lease_ended(start):
    pool = gpudibs.Pool()
    with pool.acquire(gpus=2, name="train", note="first") as lease:
        pool.evict("train")
    crasher = start("print(gpudibs.acquire(gpu_mem='50%').id); sys.stdin.read()")
    crashed = crasher.line()
    assert pool.status().leases[0].charged_gpus == pytest.approx(0.5, abs=0.01)
    crasher.kill()
    pool.status()
    history = pool.history("1h")
    assert [(event.kind, event.lease) for event in history.events] == [
        ("grant", lease.id),
        ("evict", lease.id),
        ("grant", crashed),
        ("crash", crashed),
    ]
    grant, end = history.events[:2]
    assert (grant.held_ms, grant.gpus, grant.note) == (None, 2, "first")
    assert (end.cause, list(end.devices)) == ("evicted", lease.uuids)
    assert (end.exit_code, end.signal) == (None, None)
    assert end.held_ms >= 0 and abs(end.time - time.time()) < 3600
    (user,) = history.users
    assert (user.leases, user.crashes, user.evictions) == (2, 1, 1)
    assert pool.history().events == history.events
    summary = pool.history_summary()
    assert (summary.events, summary.users) == ((), history.users)


def test_metrics_change_with_the_pool():
    pool = gpudibs.Pool()
    before = pool.metrics()
    with pool.acquire():
        assert "# TYPE gpudibs_" in before and pool.metrics() != before


def test_a_devices_processes_name_their_lease(tmp_path):
    path = tmp_path / "machine.json"
    machine = json.loads(gpudibs.Pool().machine_json())
    machine["devices"][0]["processes"] = [{"pid": os.getpid(), "memory": 1 << 30}]
    path.write_text(json.dumps(machine))
    pool = gpudibs.Pool(dir=tmp_path / "other", simulate=path)
    with pool.acquire(devices=0) as lease:
        (process,) = pool.devices()[0].processes
    assert (process.pid, process.lease) == (os.getpid(), lease.id)
    assert process.memory_used == 1 << 30


def test_diagnose_reports_a_bad_config_with_a_remedy(state_dir):
    def problems():
        return [each for each in gpudibs.diagnose() if each.severity == "problem"]

    gpudibs.status()
    assert problems() == []
    (state_dir / "config.toml").write_text("order = 5\n")
    (problem,) = problems()
    assert "config.toml" in problem.message and problem.remedy


def test_history_takes_a_date_and_refuses_text_with_two_readings():
    pool = gpudibs.Pool()
    pool.acquire().release()
    assert len(pool.history(date(2020, 1, 31)).events) == 2
    assert len(pool.history("2 days").events) == 2
    for text in ["1M", "2026", "2026-03"]:
        with pytest.raises(gpudibs.InvalidRequest, match="ambiguous"):
            pool.history(text)
