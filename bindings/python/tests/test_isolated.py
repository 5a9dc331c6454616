import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpudibs
from gpudibs._processes import descendants
from support import DEADLINE_S, is_running, states, until

UNPICKLABLE = threading.Lock()

# A call that ignores what it can, holds the GIL, and has a daemon in another session.
STUBBORN = """
    import ctypes, signal, subprocess

    @gpudibs.isolated(grace="200ms", name="call")
    def work():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        daemon = subprocess.Popen(["sleep", "1000"], start_new_session=True)
        print(os.getppid(), os.getpid(), daemon.pid)
        ctypes.PyDLL(None).sleep(1000)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        work()
    except (KeyboardInterrupt, gpudibs.Error) as failure:
        print(type(failure).__name__, failure)
        sys.stdin.read()
"""

# As on a busy host, the caller still has the lease a while after the call's end.
SLOW_TO_RELEASE = """
    import time
    release = gpudibs.Lease.release
    gpudibs.Lease.release = lambda lease: (time.sleep(0.5), release(lease))
"""


def mask():
    return os.environ["CUDA_VISIBLE_DEVICES"]


@gpudibs.isolated
def decorated(value):
    with UNPICKLABLE:
        return value, mask(), os.getpid()


def test_a_call_holds_its_gpus_only_while_it_runs():
    value, seen, pid = decorated(value=b"x" * 3_000_000)
    assert (len(value), seen) == (3_000_000, "0") and pid != os.getpid()
    assert gpudibs.isolated(devices=[2, 3])(mask)() == "2,3"
    assert gpudibs.isolated(mask, devices=5)() == "5"
    assert "CUDA_VISIBLE_DEVICES" not in os.environ
    assert [e.kind for e in gpudibs.Pool().history().events] == ["grant", "release"] * 3


def test_closures_methods_and_classes_of_main_travel_both_ways(start, cuda):
    program = start(f"""
        {cuda}.cuInit(0)

        class Model:
            scale = 3

            @gpudibs.isolated(gpus=2)
            def times(self, n):
                return self.scale * n, Model()

        def adder(n):
            return gpudibs.isolated(lambda m: n + m)

        product, copy = Model().times(2)
        print(product, isinstance(copy, Model), adder(1)(2))
    """)
    assert program.finish() == ["6 True 3"]


def test_a_class_that_has_come_back_still_sees_new_globals(start):
    program = start("""
        class Model:
            @gpudibs.isolated
            def fit(self):
                self.rate = rate
                return self

        class Failed(Exception):
            pass

        @gpudibs.isolated
        def fail():
            raise Failed()

        for rate in (1, 2):
            print(Model().fit().rate)
        try:
            fail()
        except Failed:
            print("caught")
    """)
    assert program.finish() == ["1", "2", "caught"]


def test_threads_run_at_once_on_different_gpus(tmp_path):
    @gpudibs.isolated
    def meet(_):
        (tmp_path / f"gpu{mask()}").touch()
        until(lambda: len(list(tmp_path.glob("gpu?"))) == 4)
        return mask()

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(meet, range(4)))) == 4


@pytest.mark.parametrize(
    "run",
    [
        "joblib.Parallel(3)(joblib.delayed(trial)(n) for n in range(4))",
        "multiprocessing.get_context('spawn').Pool(3).map(trial, range(4))",
    ],
    ids=["loky", "daemonic"],
)
def test_more_workers_than_gpus_take_turns(start, run):
    program = start(f"""
        import joblib, multiprocessing

        @gpudibs.isolated(gpus=4)
        def trial(n):
            return n * n

        if __name__ == "__main__":
            print({run}, gpudibs.status().leases)
    """)
    assert program.finish() == ["[0, 1, 4, 9] ()"]


class Diverged(Exception):
    def __init__(self, step, loss):
        super().__init__(f"loss {loss} at step {step}")
        self.step = step


def test_an_exception_comes_back_with_its_traceback():
    @gpudibs.isolated
    def train():
        raise Diverged(7, "nan")

    with pytest.raises(Diverged, match="^loss nan at step 7$") as caught:
        train()
    assert caught.value.step == 7
    assert 'raise Diverged(7, "nan")' in str(caught.value.__cause__)
    with pytest.raises(FileNotFoundError, match="no-such-file"):
        gpudibs.isolated(open)("no-such-file")
    assert states() == []


def test_what_cannot_be_pickled_is_named():
    def fail():
        raise ValueError(threading.Lock())

    with pytest.raises(TypeError, match="lock"):
        decorated(UNPICKLABLE)
    assert gpudibs.Pool().history().events == ()
    with pytest.raises(TypeError, match="lock"):
        gpudibs.isolated(lambda: threading.Lock())()
    with pytest.raises(gpudibs.Crashed, match="cannot be pickled") as caught:
        gpudibs.isolated(fail)()
    assert "ValueError" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (lambda: os.kill(os.getpid(), 9), "killed by SIGKILL"),
        (lambda: os._exit(3), "status 3"),
        (lambda: os._exit(0), "status 0"),
    ],
)
def test_a_crash_is_an_error_and_leaves_no_process(die, message, tmp_path):
    @gpudibs.isolated
    def work():
        daemon = subprocess.Popen(["sleep", "1000"], start_new_session=True)
        (tmp_path / "pid").write_text(str(daemon.pid))
        die()

    with pytest.raises(gpudibs.Crashed, match=message):
        work()
    assert not is_running(int((tmp_path / "pid").read_text()))
    assert states() == []


@pytest.mark.parametrize(
    ("end", "said"),
    [
        (lambda pid: os.kill(pid, signal.SIGKILL), ""),
        (lambda pid: os.kill(pid, signal.SIGINT), "KeyboardInterrupt"),
        (lambda pid: os.killpg(pid, signal.SIGINT), "KeyboardInterrupt"),
        (lambda _: gpudibs.Pool().evict("call"), "was stopped: evicted"),
        (lambda _: gpudibs.Pool().release("call", force=True), "Ended"),
    ],
    ids=["kill", "interrupt", "ctrl-c", "evict", "force"],
)
def test_nothing_is_left_of_a_stubborn_call(start, end, said):
    program = start(STUBBORN, start_new_session=True)
    pids = list(map(int, program.line().split()))
    assert len(pids) == 3 and all(map(is_running, pids))
    end(program.pid)
    until(lambda: not any(map(is_running, pids)) and states() == [])
    assert said in program.line()


def test_evict_kill_ends_the_call_and_spares_its_caller(start, cli):
    program = start(SLOW_TO_RELEASE + STUBBORN)
    keeper = program.line().split()[0]
    until(lambda: Path(f"/proc/{keeper}/comm").read_text() == "gpudibs-keeper\n")
    evict = subprocess.run(
        [cli, "evict", "--kill", "call"], capture_output=True, check=False
    )
    assert b"sent " not in evict.stderr
    assert "was stopped: evicted" in program.line()
    program.finish()


def test_a_call_does_not_begin_before_it_is_attached(monkeypatch):
    def is_ready(keeper):
        status = Path(f"/proc/{keeper}/status").read_text()
        return "State:\tS" in status and "SigBlk:\t0000" not in status

    def interrupt(_pool, _lease, pids, _count):
        until(lambda: is_ready(pids[0]))
        started.extend(descendants(pids[0]))
        raise KeyboardInterrupt

    started = []
    monkeypatch.setattr(gpudibs._native, "pool_attach", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gpudibs.isolated(time.sleep)(DEADLINE_S)
    assert started == [] and states() == []


def test_a_call_may_return_during_its_grace():
    @gpudibs.isolated(grace="1h", name="call")
    def work():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        gpudibs.Pool().evict("call")
        signal.sigwait({signal.SIGTERM})
        return "saved"

    assert work() == "saved"


def test_a_time_limit_stops_the_call():
    with pytest.raises(gpudibs.Stopped, match="time-limit"):
        gpudibs.isolated(time_limit="200ms")(time.sleep)(DEADLINE_S)
    assert states() == []


def test_a_call_with_requeue_is_made_again():
    @gpudibs.isolated(requeue=True, name="call")
    def work():
        if os.environ["GPUDIBS_ATTEMPT"] == "1":
            gpudibs.Pool().evict("call")
            time.sleep(DEADLINE_S)
        return os.environ["GPUDIBS_ATTEMPT"]

    assert work() == "2"


def test_the_timeout_bounds_the_wait():
    with gpudibs.acquire(gpus="all"), pytest.raises(gpudibs.Busy):
        gpudibs.isolated(timeout=0.05)(mask)()


def test_the_call_sees_the_callers_path_and_directory(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("ANSWER = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    look = gpudibs.isolated(lambda: (__import__("mine").ANSWER, Path.cwd()))
    assert look() == (42, tmp_path)


def test_misuse_is_refused_at_the_definition(monkeypatch):
    async def later():
        pass

    with pytest.raises(TypeError, match="gpus=2"):
        gpudibs.isolated(2)
    with pytest.raises(TypeError, match="async"):
        gpudibs.isolated(later)
    monkeypatch.setitem(sys.modules, "cloudpickle", None)
    with pytest.raises(ImportError, match="pip install cloudpickle"):
        gpudibs.isolated(gpus=1)
