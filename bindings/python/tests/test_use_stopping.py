"""What the lease of `use` says, and when it ends its process."""

import json
import os
import signal
import time
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

import pytest

import gpudibs
from support import DEADLINE_S, HOLD_ALL, is_running, states, until

IGNORES_TERM = "ctypes.CDLL(None).sleep(1000)"
PAUSED = "input()  # The test pauses it here."


@pytest.fixture
def idle_gpu(tmp_path, monkeypatch):
    device = {"index": 0, "uuid": "GPU-0", "name": "Test", "utilization": 0}
    (tmp_path / "machine.json").write_text(json.dumps({"devices": [device]}))
    monkeypatch.setenv("GPUDIBS_SIMULATE", str(tmp_path / "machine.json"))


def test_a_wait_says_who_is_in_the_way(start):
    holder = start(HOLD_ALL)
    holder.line()
    program = start("gpudibs.use(devices=2)", stderr=STDOUT)
    assert program.line().startswith("gpudibs: queued: ")
    assert f"pid {holder.pid}" in program.line()
    holder.finish()
    assert program.finish()[-1].endswith(" on GPU 2")


def test_a_grant_and_a_release_say_nothing_and_leave_no_thread(start):
    program = start(
        """
        import threading
        gpudibs.use(on_stop="exit").release()
        for thread in threading.enumerate()[1:]:
            assert thread.daemon
            thread.join()
        """,
        stderr=STDOUT,
    )
    assert program.finish() == []


def test_a_time_limit_is_announced_and_by_default_ends_nothing(start):
    program = start(
        'gpudibs.use(time_limit="100ms", grace=0); input(); print("alive")',
        stderr=STDOUT,
    )
    assert "has reached its time limit. Save your work" in program.line()
    program.tell()
    assert program.finish() == ["alive"]


def test_a_notebook_hears_of_the_stop_again_in_its_next_cell(start):
    program = start(
        """
        import queue, types
        hooks = queue.Queue()
        events = types.SimpleNamespace(
            register=lambda _, hook: hooks.put(hook), unregister=lambda *_: None
        )
        shell = types.SimpleNamespace(events=events)
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
        gpudibs.Pool().evict(gpudibs.use().id)
        hooks.get()("the cell")
        """,
        stderr=STDOUT,
    )
    first, second = program.finish()
    assert first == second and "was evicted" in first


@pytest.mark.parametrize(
    ("work", "status"),
    [
        ("input()", -signal.SIGTERM),
        (IGNORES_TERM, 137),
        ("ctypes.PyDLL(None).sleep(1000)", -signal.SIGKILL),
        (PAUSED, -signal.SIGKILL),
    ],
    ids=["plain", "ignores-term", "holds-the-gil", "stopped"],
)
def test_exit_ends_the_process_and_its_children_under_the_lease(start, work, status):
    program = start(f"""
        import ctypes, signal, subprocess, time
        earlier = subprocess.Popen(["cat"]).pid
        gpudibs.use(on_stop="exit", grace="1s", name="cell")
        gpudibs.use(note="a repeat leaves on_stop as it is")
        later = subprocess.Popen(["sleep", "1000"]).pid
        daemon = subprocess.getoutput("sleep 1000 >/dev/null 2>&1 & echo $!")
        if not (forked := os.fork()):
            time.sleep(1000)
        if {work == IGNORES_TERM}:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print(earlier, later, daemon, forked)
        {work}
    """)
    earlier, *children = map(int, program.line().split())
    if work == PAUSED:
        program.pause()
    asked = time.monotonic()
    gpudibs.Pool().evict("cell")
    assert program.process.wait(DEADLINE_S) == status
    # The ledger counts in whole milliseconds.
    assert time.monotonic() - asked >= 0.999 and is_running(earlier)
    until(lambda: states() == [] and not any(map(is_running, children)))


def test_killing_children_looks_again_for_one_that_a_scan_missed(monkeypatch):
    from gpudibs import _watchdog

    lease = f"test-{os.getpid()}"
    env = {**os.environ, "GPUDIBS_LEASE": lease}
    pair = [Popen(["cat"], stdin=PIPE, env=env) for _ in range(2)]
    pids = [each.pid for each in pair]
    until(lambda: all(Path(f"/proc/{pid}/environ").read_bytes() for pid in pids))
    scans = iter([pids[:1]])
    monkeypatch.setattr(_watchdog, "all_pids", lambda: next(scans, pids))
    _watchdog.kill_children(os.getpid(), lease, "no FIFO")
    for each in pair:
        each.communicate()
        assert each.returncode == -signal.SIGKILL


def test_a_release_during_the_grace_saves_the_process(start):
    program = start("""
        import threading
        lease = gpudibs.use(on_stop="exit", time_limit="10ms", grace="1h")
        lease.wait_for_stop()
        lease.release()
        for thread in threading.enumerate()[1:]:
            thread.join()
        try:
            os.wait()
        except ChildProcessError:
            print("alive, with no child")
    """)
    assert program.finish() == ["alive, with no child"]


@pytest.mark.parametrize(
    ("keys", "cause", "news"),
    [
        ("idle_timeout='300ms'", "idle", "This process ends within"),
        ("", "idle", "This process ends within"),
        ("on_stop='warn'", "idle", "end this process"),
        ("idle_timeout='1h'", "evicted", "This process ends within"),
        ("idle_timeout='off'", "evicted", "end this process"),
    ],
)
def test_idleness_implies_exit(start, idle_gpu, state_dir, keys, cause, news):
    pool = gpudibs.Pool()
    pool.status()
    (state_dir / "config.toml").write_text('idle-timeout = "300ms"\n')
    program = start(
        f"print(gpudibs.use(grace='200ms', {keys}).id); input()", stderr=STDOUT
    )
    lease = program.line()
    with pool.submit() as waiter:
        if cause == "evicted":
            pool.evict(lease)
        until(lambda: waiter.wait(0.1) or states()[0] == "stopping")
        said = program.line()
        assert cause in said and news in said
        if "ends within" in news:
            assert waiter.wait(DEADLINE_S)


def test_a_forced_release_is_announced_and_hides_the_gpus(start):
    program = start(
        "print(gpudibs.use().id); input(); print([os.environ['CUDA_VISIBLE_DEVICES']])",
        stderr=STDOUT,
    )
    gpudibs.Pool().release(program.line(), force=True)
    assert "has ended" in program.line()
    program.tell()
    assert program.finish() == ["['']"]


def test_a_wrong_on_stop_is_refused_before_any_request():
    with pytest.raises(gpudibs.InvalidRequest, match="'exit' or 'warn'"):
        gpudibs.use(on_stop="kill")
    assert states() == [] and "CUDA_VISIBLE_DEVICES" not in os.environ
