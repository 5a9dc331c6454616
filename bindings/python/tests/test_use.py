import fcntl
import os
import subprocess
import sys

import pytest

import gpudibs
from support import DEADLINE_S, states, until


def test_use_masks_the_process_until_it_exits(start):
    with gpudibs.acquire(gpus=3):
        program = start("""
            import gc
            gpudibs.use(devices="3,4", note="cell")
            gc.collect()
            lease = gpudibs.use(note="cell", devices=[3, 4], timeout=5)
            print(os.environ["CUDA_VISIBLE_DEVICES"], lease.indices, lease.ordinals)
            sys.stdin.read()
        """)
        assert program.line() == "3,4 [3, 4] [0, 1]"
        assert states() == ["held", "held"]
    program.finish()
    assert states() == []


def history():
    return [event.kind for event in gpudibs.Pool().history().events]


def test_exit_after_use_is_a_release(start):
    start("gpudibs.use()").finish()
    assert history() == ["grant", "release"]


def test_kill_after_use_is_a_crash_though_a_forked_child_exited_cleanly(start):
    program = start("""
        gpudibs.use()
        if not os.fork():
            sys.exit()
        print(os.wait()[1])
        sys.stdin.read()
    """)
    assert program.line() == "0"
    program.kill()
    assert history() == ["grant", "crash"]


def test_a_forked_child_keeps_the_gpus_after_its_parents_exit(start):
    program = start("""
        gpudibs.use()
        if not os.fork():
            sys.stdin.read()
    """)
    assert program.process.wait(DEADLINE_S) == 0
    assert states() == ["orphaned"]
    program.finish()
    until(lambda: states() == [])
    assert history() == ["grant", "release"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_exit_of_a_multiprocessing_worker_is_a_release(start, method):
    start(f"""
        import multiprocessing
        if __name__ == "__main__":
            multiprocessing.get_context({method!r}).Process(target=gpudibs.use).start()
    """).finish()
    assert history() == ["grant", "release"]


def test_exit_after_use_does_not_shorten_hold_for(start):
    start("gpudibs.use().hold_for('1h')").finish()
    assert len(states()) == 1


def test_a_different_request_is_refused_until_the_first_is_released(start):
    program = start("""
        first = gpudibs.use()
        assert gpudibs.use(gpus=1) is first
        try:
            gpudibs.use(gpus=2)
        except gpudibs.InvalidRequest as error:
            print(first.id in str(error))
        first.release()
        print(gpudibs.use(gpus=2).indices)
    """)
    assert program.finish() == ["True", "[0, 1]"]


def test_use_raises_once_cuda_is_initialised(start, cuda):
    program = start(f"""
        {cuda}.cuInit(0)
        try:
            gpudibs.use()
        except gpudibs.CudaInitialized:
            print("CUDA_VISIBLE_DEVICES" in os.environ, gpudibs.status().leases)
    """)
    assert program.finish() == ["False ()"]


def test_cuda_may_be_loaded_before_use_and_initialised_before_a_repeat(start, cuda):
    program = start(f"""
        driver = {cuda}
        first = gpudibs.use()
        driver.cuInit(0)
        print(gpudibs.use() is first)
    """)
    assert program.finish() == ["True"]


def test_a_forked_child_uses_a_part_of_its_parents_lease(start):
    program = start("""
        outer = gpudibs.use(devices="4-5")
        if not os.fork():
            inner = gpudibs.use()
            print(inner.within == outer.id, os.environ["CUDA_VISIBLE_DEVICES"])
        else:
            os.wait()
    """)
    assert program.finish() == ["True 4"]


def test_each_joblib_worker_gets_a_gpu_of_its_own(start):
    program = start("""
        import time
        from joblib import Parallel, delayed

        def task():
            gpudibs.use()
            while len(gpudibs.status().leases) < 3:
                time.sleep(0.01)
            return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]

        seen = set(Parallel(3, batch_size=1)(delayed(task)() for _ in range(12)))
        print(*sorted(mask for _, mask in seen))
    """)
    assert program.finish() == ["0 1 2"]


def test_each_xdist_worker_gets_a_gpu_of_its_own(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "import os, gpudibs\nif 'PYTEST_XDIST_WORKER' in os.environ: gpudibs.use()\n"
    )
    (tmp_path / "test_job.py").write_text(
        "import os\n"
        "def test_job(): open('gpu' + os.environ['CUDA_VISIBLE_DEVICES'], 'x').close()\n"
    )
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n2", "--dist=each"],
        cwd=tmp_path,
        env={k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")},
        timeout=DEADLINE_S,
        check=True,
    )
    assert sorted(path.name for path in tmp_path.glob("gpu?")) == ["gpu0", "gpu1"]


def test_use_clears_the_device_count_that_an_old_pytorch_remembers(start):
    program = start("""
        import functools, types
        count = lambda: len(os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2,3").split(","))
        cuda = types.SimpleNamespace(device_count=functools.lru_cache(maxsize=1)(count))
        sys.modules["torch.cuda"] = cuda
        print(cuda.device_count())
        gpudibs.use()
        print(cuda.device_count())
    """)
    assert program.finish() == ["4", "1"]


def test_use_warns_that_a_process_may_see_only_one_mig_instance(start, monkeypatch):
    monkeypatch.setenv("GPUDIBS_SIMULATE", "a100-mig")
    program = start("""
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            gpudibs.use(mig="MIG 1g.20gb", gpus=2)
        print(*(warning.message for warning in caught))
    """)
    assert "only one MIG instance" in program.finish()[0]


@pytest.mark.parametrize("begin", ["gpudibs.use()", "lease = gpudibs.acquire()"])
def test_job_that_ends_while_the_lock_is_stuck_is_recorded_as_released(start, begin):
    end = "lease.release()" if "lease" in begin else ""
    job = start(f"{begin}; print('held', flush=True); input(); {end}")
    job.line()
    lock = os.open(gpudibs.Pool().dir, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    job.tell()
    job.process.wait()
    os.close(lock)
    assert [event.kind for event in gpudibs.Pool().history().events] == [
        "grant",
        "release",
    ]


def test_only_a_second_thread_is_warned(start):
    program = start("""
        import warnings
        from concurrent.futures import ThreadPoolExecutor
        warnings.simplefilter("error")
        with ThreadPoolExecutor(1) as thread:
            for _ in range(2):
                thread.submit(gpudibs.use).result()
        try:
            gpudibs.use()
        except RuntimeWarning as warning:
            print(warning)
    """)
    assert "@gpudibs.isolated" in program.finish()[0]


def test_a_repeat_changes_only_what_it_names(start):
    program = start("""
        first = gpudibs.use(gpus=2, note="a")
        changes = {"note": "b", "priority": 2, "time_limit": "1h"}
        for keys in (changes, {}, {"gpus": 2, "note": ""}, {"time_limit": "none"}):
            assert gpudibs.use(**keys) is first
            info = first.info()
            print(info.note, info.priority, info.time_limit_ms)
    """)
    assert program.finish() == [*["b 2 3600000"] * 2, "None 2 3600000", "None 2 None"]


def test_a_repeat_warns_if_gpus_were_given_back(start):
    program = start("""
        import warnings
        warnings.simplefilter("error")
        gpudibs.use(devices="2,3").release_devices(3)
        print(gpudibs.use().indices)
        try:
            gpudibs.use(devices="2,3")
        except RuntimeWarning as warning:
            print("keeps only [2]" in str(warning))
    """)
    assert program.finish() == ["[2]", "True"]


@pytest.mark.parametrize(
    ("mask", "allowed"), [(None, "0,1,2,3,4,5,6,7"), ("2,5", "2,5")]
)
def test_release_hides_the_gpus_and_allows_what_was_allowed(
    start, cli, monkeypatch, mask, allowed
):
    if mask:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
    program = start(f"""
        import subprocess
        before = set(os.environ)
        for _ in range(2):
            gpudibs.use(ports=1).release()
            print([os.environ["CUDA_VISIBLE_DEVICES"]], *sorted(set(os.environ) - before - {{"CUDA_VISIBLE_DEVICES"}}))
        subprocess.run([{cli!r}, "run", "-g", "all", "--", "printenv", "CUDA_VISIBLE_DEVICES"])
        with gpudibs.acquire(gpus="all") as lease:
            print(lease.env["CUDA_VISIBLE_DEVICES"])
        gpudibs.use(gpus="all")
        print(os.environ["CUDA_VISIBLE_DEVICES"])
    """)
    hidden = "[''] GPUDIBS_OUTER_DEVICES GPUDIBS_UUIDS"
    assert program.finish() == [hidden] * 2 + [allowed] * 3


def test_release_leaves_the_process_within_its_outer_lease(start):
    with gpudibs.acquire(devices="4-5") as outer:
        program = start(
            """
            gpudibs.use().release()
            print([os.environ["CUDA_VISIBLE_DEVICES"]])
            lease = gpudibs.use(gpus=2)
            print(lease.within, lease.indices)
            """,
            env=os.environ | outer.env,
        )
        assert program.finish() == ["['']", f"{outer.id} [4, 5]"]


def test_release_in_a_forked_child_hides_nothing(start):
    program = start("""
        lease = gpudibs.use(devices=3)
        if not os.fork():
            lease.release()
            print(os.environ["CUDA_VISIBLE_DEVICES"])
        else:
            os.wait()
    """)
    assert program.finish() == ["3"]


def test_once_cuda_has_started_only_the_same_gpus_can_be_used_again(start, cuda):
    program = start(f"""
        import warnings
        with gpudibs.acquire(gpus=3):
            first = gpudibs.use()
        {cuda}.cuInit(0)
        with warnings.catch_warnings(record=True) as caught:
            first.release()
        print("still reaches" in str(caught[0].message), caught[0].filename == __file__)
        try:
            gpudibs.use(gpus=2)
        except gpudibs.CudaInitialized:
            print("refused")
        with gpudibs.acquire(devices=first.indices):
            try:
                gpudibs.use(timeout=0)
            except gpudibs.Busy:
                print("busy")
        again = gpudibs.use()
        print(again.indices == first.indices, again.ordinals)
    """)
    assert program.finish() == ["True True", "refused", "busy", "True [0]"]


@pytest.mark.parametrize(("has_started", "ordinals"), [(False, [0]), (True, [2])])
def test_the_variables_follow_a_partial_release(start, cuda, has_started, ordinals):
    program = start(f"""
        import time
        lease = gpudibs.use(devices="3-5", name="cell")
        if {has_started}:
            {cuda}.cuInit(0)
        lease.release_devices(3)
        print(os.environ["CUDA_VISIBLE_DEVICES"])
        while os.environ["GPUDIBS_UUIDS"].count(","):
            time.sleep(0.01)
        print(os.environ["CUDA_VISIBLE_DEVICES"], lease.ordinals)
    """)
    assert program.line() == "4,5"
    gpudibs.Pool().release_devices("cell", 4)
    assert program.finish() == [f"5 {ordinals}"]
