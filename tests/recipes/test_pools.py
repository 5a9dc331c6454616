"""Each busy worker of a pool has a GPU to itself."""

import os
import signal
import time

from host import DEADLINE, wait_for
from lab import RECIPES, Lab, seen_by

TWO_GPUS = {"CUDA_VISIBLE_DEVICES": "4,5"}


def test_optuna_runs_four_trials_on_four_gpus(lab: Lab) -> None:
    study = lab.start_logged("python tune.py")
    calls = lab.wait_for_calls(4, study)
    assert seen_by(calls) == lab.holders()
    assert len({tuple(call["gpus"]) for call in calls}) == 4
    lab.let_go(study)
    assert len(lab.calls()) == 8
    assert lab.leases() == []


def test_third_hydra_worker_waits_for_one_of_two_gpus(lab: Lab) -> None:
    sweep = lab.start_section("worker-pools.md#hydra", **TWO_GPUS)
    calls = lab.wait_for_calls(2, sweep)
    lab.wait_for_waiters(1)
    assert sorted(lab.holders().values()) == [[], [4], [5]]
    assert seen_by(calls).items() < lab.holders().items()
    lab.let_go(sweep)
    assert sorted(call["lr"] for call in lab.calls()) == [0.001, 0.01, 0.1, 1]


def test_idle_hydra_workers_keep_no_gpu(lab: Lab) -> None:
    """A worker that kept one would outlast the deadline, as joblib ends it after 300 s."""
    start = time.monotonic()
    lab.let_go(lab.start_section("worker-pools.md#hydra", TEST_SECONDS="1", **TWO_GPUS))
    print(f"four trials of 1 s took {time.monotonic() - start:.1f} s")
    assert len(seen_by(lab.calls())) == 4
    assert {index for call in lab.calls() for index in call["gpus"]} <= {4, 5}


def test_each_dask_worker_has_a_gpu_also_after_a_restart(lab: Lab) -> None:
    cluster = lab.start_logged("python cluster.py")
    first, second = lab.wait_for_calls(2, cluster)
    assert seen_by([first, second]) == lab.holders()
    os.kill(first["pid"], signal.SIGKILL)
    restarted = lab.wait_for_calls(3, cluster)[2]
    assert seen_by([second, restarted]) == lab.holders()
    lab.let_go(cluster)
    assert len(seen_by(lab.calls())) == 3
    wait_for("the leases to end", lambda: not lab.leases())


def test_dask_workers_divide_an_outer_lease(lab: Lab) -> None:
    cluster = lab.start_logged("gpudibs run --devices 4,5 -- python cluster.py")
    calls = lab.wait_for_calls(2, cluster)
    assert sorted(call["gpus"] for call in calls) == [[4], [5]]
    lab.let_go(cluster)


def test_dask_fails_if_a_worker_finds_no_free_gpu(lab: Lab) -> None:
    cluster = lab.start_logged("python cluster.py", CUDA_VISIBLE_DEVICES="4")
    assert cluster.wait(DEADLINE) == 1
    assert "Busy" in lab.log()
    assert lab.calls() == []


def test_ray_shares_out_the_gpus_of_its_lease(lab: Lab) -> None:
    lab.shell("gpudibs acquire -g 4 --for 1h")
    ray = lab.start_section("worker-pools.md#ray")
    calls = lab.wait_for_calls(2, ray)
    leased = lab.holders()[calls[0]["lease"]]
    assert sorted(call["gpus"] for call in calls) == [[index] for index in leased]
    lab.let_go(ray)
    assert len(lab.calls()) == 4
    assert {index for call in lab.calls() for index in call["gpus"]} == set(leased)
    assert len(lab.leases()) == 1


def test_idle_ray_workers_keep_no_gpu(lab: Lab) -> None:
    stay = "print('idle', flush=True); input()"
    lab.write("calls.py", RECIPES["calls.py"] + stay)
    # As older versions do by default.
    hides_gpus = "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=1"
    ray = lab.start_logged(f"{hides_gpus} python calls.py", **TWO_GPUS)
    calls = lab.wait_for_calls(2, ray)
    lab.wait_for_waiters(2)
    assert sorted(lab.holders().values()) == [[], [], [4], [5]]
    assert seen_by(calls).items() < lab.holders().items()
    lab.let_go()
    wait_for("the tasks to end", lambda: "idle\n" in lab.log())
    assert (len(lab.calls()), lab.leases(), ray.poll()) == (4, [], None)
