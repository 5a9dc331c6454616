from datetime import timedelta

import pytest

import gpudibs
from support import DEADLINE_S

HOUR_MS = 3_600_000


def terms(lease):
    info = lease.info()
    return info.priority, info.time_limit_ms, info.note


def test_update_changes_only_what_it_names():
    with gpudibs.acquire(name="train", note="old", time_limit="1h") as lease:
        lease.update(priority=-2, time_limit="+2h", note=None)
        assert terms(lease) == (-2, 3 * HOUR_MS, "old")
        assert (
            gpudibs.Pool().update("train", note="né", time_limit=timedelta(hours=5))
            == 1
        )
        assert terms(lease) == (-2, 5 * HOUR_MS, "né")
        lease.update(time_limit=3600)
        assert terms(lease) == (-2, HOUR_MS, "né")
        lease.update(note="", time_limit="none")
        assert terms(lease) == (-2, None, None)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"gpus": 2}, "cannot be changed"),
        ({"term": "1h"}, "acquire --for"),
        ({"priority": 1.5}, "whole number"),
    ],
)
def test_a_refused_update_changes_nothing(wrong, message):
    with gpudibs.acquire() as lease:
        with pytest.raises(gpudibs.InvalidRequest, match=message):
            lease.update(note="new", **wrong)
        assert terms(lease) == (0, None, None)


def test_a_waiter_with_a_new_priority_goes_first():
    pool = gpudibs.Pool()
    holder = pool.acquire(gpus="all")
    with pool.submit(gpus="all") as first, pool.submit(gpus="all") as second:
        second.update(priority=5)
        holder.release()
        assert second.wait(DEADLINE_S) and not first.wait(0)


def test_released_devices_leave_the_grant_and_reach_a_waiter():
    pool = gpudibs.Pool()
    with (
        gpudibs.acquire(devices="0-3", name="a") as lease,
        pool.submit(devices=3) as waiter,
    ):
        lease.release_devices([2, 3])
        assert lease.indices == [0, 1] and waiter.wait(DEADLINE_S)
        pool.release_devices("a", lease.uuids[0])
        assert lease.env["CUDA_VISIBLE_DEVICES"] == "1"
        with pytest.raises(gpudibs.InvalidRequest, match="does not have GPU 3"):
            lease.release_devices(3)


def test_a_device_of_an_inner_lease_is_not_released():
    with (
        gpudibs.acquire(devices="0-1") as outer,
        gpudibs.acquire(within=outer.id) as inner,
    ):
        with pytest.raises(gpudibs.InUse, match=inner.id):
            outer.release_devices(inner.indices)
        assert outer.indices == [0, 1]
