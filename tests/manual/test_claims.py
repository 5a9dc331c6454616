"""The guides' examples do what the text around them says."""

import json
from collections import Counter

import languages
import pytest
import transcripts
from host import DEADLINE, bash, wait_for
from pages import example_at


def start_held(host, place, **variables):
    """Its jobs run until `let_go`."""
    (host.root / "hold").touch()
    return host.start(bash(example_at(place).code), **variables)


def let_go(host, process):
    (host.root / "hold").unlink()
    said = process.communicate(timeout=DEADLINE)
    assert process.returncode == 0, said


def wait_for_sweep(host, running):
    def is_settled():
        tasks = json.loads(host.run(["gpudibs", "jobs", "--json"]))
        states = Counter(task["state"] for task in tasks)
        return states["waiting"] == 20 - running and len(host.calls("trial")) == running

    wait_for(f"{running} trials to run and the rest to queue", is_settled)


def gpus_used(host):
    return Counter(uuid for call in host.calls("trial") for uuid in call["uuids"])


def test_two_torchruns_get_their_own_ports(host):
    first, second = (start_held(host, "pytorch.md#torchrun") for _ in range(2))
    wait_for("both", lambda: len(host.calls("train.py")) == 2)
    assert len({call["port"] for call in host.calls("torchrun")}) == 2
    let_go(host, first)
    assert second.wait(DEADLINE) == 0
    assert len(host.calls("train.py")) == 4


@pytest.mark.parametrize(
    ("section", "each"),
    [("on-a-fixed-number-of-gpus", 1), ("several-trials-to-a-gpu", 4)],
)
def test_limited_sweep_fills_two_gpus(host, section, each):
    sweep = start_held(host, f"sweeps.md#{section}")
    wait_for_sweep(host, 2 * each)
    assert list(gpus_used(host).values()) == [each, each]
    let_go(host, sweep)
    assert sorted(int(call["args"][0]) for call in host.calls("trial")) == [
        *range(1, 21)
    ]


def test_preemptible_sweep_gives_way_and_runs_again(host):
    sweep = start_held(host, "sweeps.md#on-idle-gpus-only")
    wait_for_sweep(host, 8)
    host.shell("gpudibs run -g 2 -- true")
    let_go(host, sweep)
    assert Counter(call["attempt"] for call in host.calls("trial")) == {"1": 20, "2": 2}


def test_slurm_job_uses_only_its_allocation(host):
    languages.run(host, example_at("shells.md#inside-a-slurm-job"))
    host.shell("gpudibs run --devices 4-7 -- ./serve")
    assert len(host.calls("trial")) == 20
    assert set(gpus_used(host)) <= set(host.calls("serve")[0]["uuids"])


def test_hardened_directory_admits_its_group_and_keeps_its_config(host):
    def attempt(user, code):
        switch = ["setpriv", f"--reuid={user}", "--regid=65534", "--init-groups"]
        return host.attempt(
            [*switch, "/bin/sh", "-c", f"PATH=/usr/local/bin:/usr/bin:/bin; {code}"]
        )

    host.become_private()
    host.shell("rm -r /var/lib/gpudibs")
    for section in ("make-the-pool", "set-the-rules"):
        transcripts.play(host, [example_at(f"shared-host.md#{section}", "console")])
    host.shell("gpudibs run -- true")

    member, outsider = host.env["USER"], "daemon"
    assert attempt(member, "gpudibs run -g 4 -- true").returncode == 0
    assert attempt(member, "gpudibs run -g 5 -- true").returncode == 125
    assert attempt(member, "gpudibs drain 0").returncode == 0
    for command in ("gpudibs run -- true", "gpudibs status"):
        assert "Permission denied" in attempt(outsider, command).stderr

    remove = "rm -f /var/lib/gpudibs/config.toml"
    assert attempt(member, remove).returncode == 1
    host.shell("chattr -i /var/lib/gpudibs/config.toml")
    assert attempt(member, remove).returncode == 0
