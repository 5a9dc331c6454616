import gc
import json
import os
import pickle
import select
import subprocess
import sys
from datetime import timedelta

import pytest

import gpudibs
from support import HOLD_ALL, states, until


def test_a_lease_describes_its_grant_even_after_its_block(state_dir):
    with gpudibs.acquire(devices=[2, 5], note="naïve 🚀") as lease:
        info = lease.info()
        assert (info.state, info.note, info.pid) == ("held", "naïve 🚀", os.getpid())
        assert (info.position, info.name) == (None, None)
    assert states() == []
    assert lease.info().state == "ended"
    assert (lease.id, lease.attempt, lease.within) == (info.id, 1, None)
    assert lease.indices == lease.ordinals == [2, 5]
    assert lease.uuids == list(info.devices)
    assert lease.env["CUDA_VISIBLE_DEVICES"] == "2,5"
    assert lease.env["GPUDIBS_DIR"] == str(state_dir)
    lease.release()


def test_status_agrees_with_the_command(cli):
    with gpudibs.acquire(gpus=3) as lease:
        status = gpudibs.status()
        printed = json.loads(subprocess.check_output([cli, "status", "--json"]))
        assert [d.state for d in gpudibs.devices()] == ["held"] * 3 + ["free"] * 5
    assert [d.uuid for d in status.devices] == [d["uuid"] for d in printed["devices"]]
    assert json.loads(status.json())["leases"] == printed["leases"]
    assert status.devices[0].leases == (lease.id,)
    assert status.simulated == "dgx-h100"
    assert pickle.loads(pickle.dumps(status)) == status
    with pytest.raises(AttributeError):
        status.devices[0].state = "free"


@pytest.mark.parametrize(
    ("keys", "indices"),
    [
        ({"gpus": None}, [0]),
        ({"gpus": 0}, []),
        ({"gpus": "all"}, list(range(8))),
        ({"devices": 3}, [3]),
        ({"devices": "1,4-5"}, [1, 4, 5]),
        ({"devices": range(4, 8), "gpus": 1, "prefer": [6]}, [6]),
        ({"model": "h100", "ignore_unmanaged": True, "within": "none"}, [0]),
        ({"min_gpu_mem": "40G"}, [0]),
        ({"min_gpu_mem": 40 << 30}, [0]),
        ({"grace": 1e-5, "cpus": 1 / 3}, [0]),
    ],
)
def test_keywords_take_python_values(keys, indices):
    with gpudibs.acquire(**keys) as lease:
        assert lease.indices == indices


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"gpu": 1}, gpudibs.InvalidRequest, "gpus"),
        ({"gpus": -1}, gpudibs.InvalidRequest, "gpus"),
        ({"gpus": True}, gpudibs.InvalidRequest, "gpus"),
        ({"gpus": 1.5}, gpudibs.InvalidRequest, "gpus"),
        ({"gpus": 2**64 + 1}, gpudibs.InvalidRequest, "gpus"),
        ({"devices": []}, gpudibs.InvalidRequest, "devices"),
        ({"min_gpu_mem": "40"}, gpudibs.InvalidRequest, "min-gpu-mem"),
        ({"min_gpu_mem": 2**64}, gpudibs.InvalidArgument, "min_gpu_mem"),
        ({"note": "a\0b"}, gpudibs.InvalidArgument, "NUL"),
        ({"note": "\udcff"}, gpudibs.InvalidArgument, "UTF-8"),
        ({"note": b"bytes"}, TypeError, "note"),
        ({"model": ["a100", "h100"]}, TypeError, "model"),
        ({"gang": {}}, gpudibs.InvalidRequest, "no groups"),
        ({"timeout": [1]}, TypeError, "timeout"),
        ({"timeout": -1}, gpudibs.InvalidRequest, "timeout"),
        ({"timeout": float("nan")}, gpudibs.InvalidRequest, "timeout"),
        ({"timeout": "soon"}, gpudibs.InvalidRequest, "soon"),
        ({"gpus": 9}, gpudibs.Impossible, "9"),
        ({"min_gpu_mem": 100 << 30}, gpudibs.Impossible, "100"),
    ],
)
def test_a_bad_request_raises_its_own_kind_and_leaves_nothing(keys, kind, words):
    with pytest.raises(kind, match=words) as caught:
        gpudibs.acquire(**keys)
    assert type(pickle.loads(pickle.dumps(caught.value))) is kind
    assert states() == []


@pytest.mark.parametrize("timeout", [0, 0.01, "20ms", timedelta(milliseconds=120)])
def test_a_timeout_names_the_holder_and_leaves_the_queue(start, timeout):
    holder = start(HOLD_ALL)
    with pytest.raises(gpudibs.Busy, match=f"(?s)pid {holder.pid}.*{holder.line()}"):
        gpudibs.acquire(timeout=timeout)
    assert states() == ["held"]


def test_try_acquire_gives_none_only_when_busy():
    with gpudibs.try_acquire(gpus=8):
        assert gpudibs.try_acquire() is None
        with pytest.raises(gpudibs.Impossible):
            gpudibs.try_acquire(gpus=9)


def test_garbage_collection_never_releases():
    lease_id = gpudibs.Pool().acquire().id
    gc.collect()
    assert states() == ["held"]
    (released,) = gpudibs.Pool().release(lease_id)
    assert (released.id, released.ended) == (lease_id, True)


def test_pools_and_leases_leak_no_descriptors():
    def cycle():
        with gpudibs.Pool().acquire():
            pass
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    assert cycle() == [cycle() for _ in range(20)][-1]


def test_the_shorthands_follow_the_environment(monkeypatch):
    gpudibs.acquire().release()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "6,4")
    with gpudibs.acquire(gpus="all") as lease:
        assert (lease.indices, lease.ordinals) == ([6, 4], [0, 1])


def test_ordinals_are_refused_where_cuda_may_count_differently():
    with gpudibs.Pool(simulate="a100-mig").acquire() as lease:
        assert lease.devices[0].ordinal is None
        with pytest.raises(gpudibs.InvalidRequest, match="popen"):
            _ = lease.ordinals


def test_a_pool_takes_options_and_reports_on_itself(tmp_path):
    machine = tmp_path / "machine.json"
    machine.write_text(gpudibs.Pool(simulate="rtx-3090-x4").machine_json())
    pool = gpudibs.Pool(
        dir=tmp_path / "other",
        simulate=machine,
        lock_timeout=timedelta(seconds=60.5),
        command="trainer",
    )
    assert (pool.dir, pool.simulated) == (str(tmp_path / "other"), str(machine))
    with pool.acquire(gpus="all") as lease:
        assert (len(lease.devices), lease.info().program) == (4, "trainer")
    (tmp_path / "other" / "config.toml").write_text("odrer = 'fifo'\n")
    pool.acquire().release()
    assert "odrer" in pool.config_warnings()[0]
    pool.check_config()
    (tmp_path / "other" / "config.toml").write_text("order = \n")
    with pytest.raises(gpudibs.BadConfig):
        pool.acquire()
    with pytest.raises(gpudibs.BadConfig):
        pool.check_config()
    assert "config.toml" in pool.status().warnings[0]


def test_a_supervisors_lease_is_released_only_by_force(start):
    supervisor = start("print(gpudibs.Pool(command='job').acquire().id); input()")
    lease_id = supervisor.line()
    with pytest.raises(gpudibs.InUse):
        gpudibs.Pool().release(lease_id)
    assert gpudibs.Pool().release(lease_id, force=True)[0].ended


def test_a_poll_loop_hears_of_each_grant(start):
    holder = start(HOLD_ALL)
    holder.line()
    pool = gpudibs.Pool()
    waiting = {pool.submit(gpus=4) for _ in range(5)}
    assert pool.next() is None
    holder.kill()
    while waiting:
        assert select.select([pool], [], [], 120)[0]
        for lease in iter(pool.next, None):
            assert lease.wait(0)
            waiting.remove(lease)
            lease.release()
    assert states() == []


def test_a_held_lease_outlives_its_owner_for_the_time_asked(start):
    program = start("lease = gpudibs.acquire(); lease.hold_for('1h'); print(lease.id)")
    (lease_id,) = program.finish()
    assert [lease.id for lease in gpudibs.status().leases] == [lease_id]


def test_a_lease_on_behalf_of_another_process_lasts_while_it_does(start):
    owner = start("sys.stdin.read()")
    start(f"gpudibs.Pool(owner={owner.pid}).acquire()").finish()
    assert states() == ["held"]
    owner.kill()
    until(lambda: states() == [])


def test_a_lease_in_place_of_its_id_is_a_type_error():
    with gpudibs.acquire() as lease, pytest.raises(TypeError, match="lease's id"):
        gpudibs.Pool().evict(lease)


def test_printable_defuses_escape_sequences():
    assert "\x1b" not in gpudibs.printable("\x1b[2Jnote")
    assert gpudibs.printable("note") == "note"


def test_a_missing_library_is_an_import_error_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUDIBS_LIBRARY", str(tmp_path / "absent.so"))
    ran = subprocess.run(
        [sys.executable, "-c", "import gpudibs"], capture_output=True, check=False
    )
    assert b"ImportError" in ran.stderr and b"absent.so" in ran.stderr


@pytest.mark.parametrize(
    "keys",
    [{"min_gpu_mem": 40}, {"host_mem": 40}, {"gang": {"w": {"min_gpu_mem": 40}}}],
)
def test_a_size_that_has_lost_its_unit_is_refused(keys):
    with pytest.raises(gpudibs.InvalidRequest, match='"40G"'):
        gpudibs.acquire(**keys)


def test_another_tools_keyword_is_answered_with_ours():
    with pytest.raises(gpudibs.InvalidRequest, match='did you mean "gpus"'):
        gpudibs.acquire(num_gpus=2)
