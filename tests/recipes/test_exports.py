"""torchrun and JAX read the variables that a lease sets."""

from __future__ import annotations

import json

import pytest
from lab import Lab, seen_by

JAX_OPTIONS = """python -c '
import json, jaxlib.xla_client as xla
print(json.dumps(xla.generate_pjrt_gpu_plugin_options().get("memory_fraction")))'"""


def test_two_torchruns_meet_on_their_own_ports(lab: Lab) -> None:
    runs = [lab.start_section("pytorch.md#torchrun") for _ in range(2)]
    calls = lab.wait_for_calls(4, *runs)
    assert len(lab.holders()) == 2
    assert seen_by(calls) == lab.holders()
    ports = {lease["id"]: lease["booked"]["ports"] for lease in lab.leases()}
    assert [[call["port"]] for call in calls] == [ports[it["lease"]] for it in calls]
    assert [call["ranks"] for call in calls] == [2] * 4
    lab.let_go(*runs)


@pytest.mark.parametrize(
    ("command", "port"),
    [
        ("torchrun --master-port=12345", 12345),
        ("sh -c 'exec torchrun --master-port=$GPUDIBS_PORTS \"$@\"' sh", 29600),
        ("torchrun --standalone", None),
        ("gpudibs run -- torchrun", 29600),
        ("gpudibs run --within none -- torchrun", None),
    ],
)
def test_torchrun_still_takes_a_port_in_other_ways(
    lab: Lab, command: str, port: int | None
) -> None:
    lab.let_go(lab.start_logged(f"gpudibs run --ports 1 -- {command} train.py"))
    (call,) = lab.calls()
    assert call["port"] == port if port else call["port"] != 29600


@pytest.mark.parametrize(
    ("before", "after", "fraction"),
    [
        ("", "", 0.243722),
        ("XLA_PYTHON_CLIENT_MEM_FRACTION=.1", "", 0.1),
        ("", "env XLA_CLIENT_MEM_FRACTION=.1", 0.1),
        ("XLA_CLIENT_MEM_FRACTION=", "env XLA_PYTHON_CLIENT_MEM_FRACTION=.1", 0.1),
        ("", "gpudibs run --within none --", None),
    ],
)
def test_jax_keeps_to_the_share_or_to_the_callers_fraction(
    lab: Lab, before: str, after: str, fraction: float | None
) -> None:
    shown = lab.shell(f"{before} gpudibs run --gpu-mem 25% -- {after} {JAX_OPTIONS}")
    assert json.loads(shown) == fraction
