"""The lease lasts exactly as long as the container."""

import os
import pty
import select
import signal

import pytest
from engines import DEADLINE, NOBODY, wait_for
from host import Host, children

RUN = "gpudibs ENGINE run"
only_docker = pytest.mark.parametrize("engine", ["docker"], indirect=True)
only_podman = pytest.mark.parametrize("engine", ["podman"], indirect=True)


def test_streams_and_exit_status_are_the_containers(host: Host) -> None:
    script = "cat; echo oops >&2; exit 3"
    done = host.run(f"{RUN} -- -i my-image sh -c '{script}'", status=3, stdin="in\n")
    assert (done.stdout, done.stderr.splitlines()[-1]) == ("in\n", "oops")
    assert host.leases() == []
    assert host.history()[-1]["exit_code"] == 3
    assert len(host.containers()) == 1


@pytest.mark.parametrize("options", ["--rm", "--rm -d"])
def test_container_that_exits_at_once_leaves_nothing(host: Host, options: str) -> None:
    host.run(f"{RUN} -- {options} my-image true")
    host.wait_no_lease()
    wait_for("the removal", lambda: not host.containers())


def test_terminal_works_and_can_be_detached_from(host: Host) -> None:
    ours, theirs = pty.openpty()
    line = (
        f"setsid --ctty --wait {RUN} -- -it --detach-keys ctrl-x --name job my-image sh"
    )
    process = host.start(line, stdin=theirs, stdout=theirs, stderr=theirs)
    screen = bytearray()

    def shows(text: bytes) -> bool:
        if select.select([ours], [], [], 0.1)[0]:
            screen.extend(os.read(ours, 4096))
        return text in screen

    wait_for("the prompt", lambda: shows(b"# "))
    os.write(ours, b"test -t 0 && echo $((6 * 7))x\n")
    wait_for("the answer", lambda: shows(b"42x"))
    os.write(ours, b"\x18")
    process.wait(DEADLINE)
    wait_for("the notice", lambda: shows(b"lasts as long as container"))
    assert host.inspect()["State"]["Pid"] in host.attached()


def test_detached_container_keeps_its_lease_until_it_ends(host: Host) -> None:
    done = host.run(f"{RUN} -g 8 -- -d --rm --name job my-image python")
    assert done.stdout.split() == host.containers()
    assert host.inspect()["State"]["Pid"] in host.attached()
    host.run("gpudibs run --no-wait -- true", status=75)
    host.run("ENGINE stop job")
    host.run("gpudibs run -g 8 -- true")
    assert 7 in [event.get("exit_code") for event in host.history()]


@pytest.mark.parametrize("victim", ["client", "caller", "keeper"])
def test_eviction_works_after_a_kill(host: Host, victim: str) -> None:
    process = host.train("--name lease")
    (client,), (keeper,) = children(process, host.program), host.keepers()
    pids = {"client": client, "caller": process.pid, "keeper": keeper}
    os.kill(pids[victim], signal.SIGKILL)
    if victim == "keeper":
        wait_for("a new keeper", lambda: set(host.keepers()) - {keeper})
    else:
        assert process.wait(DEADLINE) == -signal.SIGKILL
    assert host.inspect()["State"]["Running"]
    host.run("gpudibs run -g 8 --no-wait -- true", status=75)
    host.run("gpudibs evict lease")
    host.wait_no_lease()
    assert host.run("ENGINE wait job").stdout == "7\n"


def test_container_alone_keeps_the_lease(host: Host) -> None:
    process = host.train()
    keepers = host.keepers()
    os.killpg(process.pid, signal.SIGKILL)
    process.wait(DEADLINE)
    os.kill(*keepers, signal.SIGKILL)
    wait_for("the keeper's end", lambda: not host.keepers())
    host.run("gpudibs run -g 8 --no-wait -- true", status=75)
    host.finish_job()
    host.run("gpudibs run -g 8 -- true")


@pytest.mark.parametrize(
    ("sent", "status", "last_words"),
    [(signal.SIGINT, 8, "interrupted\n"), (signal.SIGTERM, 7, "saving\n")],
    ids=["INT", "TERM"],
)
def test_signals_reach_the_container(
    host: Host, sent: int, status: int, last_words: str
) -> None:
    process = host.train(options="--rm")
    os.killpg(process.pid, sent)
    out = process.communicate(timeout=DEADLINE)[0]
    assert (process.returncode, out) == (status, last_words)
    assert host.leases() == []


def test_ctrl_c_while_waiting_creates_nothing(host: Host) -> None:
    host.run("gpudibs acquire -g 8 --for 1h --name first")
    process = host.start(f"{RUN} -- my-image true")
    wait_for("the request", lambda: len(host.leases()) == 2)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(DEADLINE) == -signal.SIGINT
    host.run("gpudibs release first")
    assert (host.leases(), host.containers()) == ([], [])


def pause_at(host: Host, verb: str) -> None:
    """The engine's `verb` creates the file `reached`, and waits for the file `go`."""
    wrapper = host.root / host.program
    wrapper.write_text(
        f'#!/bin/sh\nif [ "$1" = {verb} ]; then touch {host.root}/reached\n'
        f"until [ -e {host.root}/go ]; do sleep 0.05; done; fi\n"
        f'PATH="{host.env["PATH"]}" exec {host.program} "$@"\n'
    )
    wrapper.chmod(0o755)
    host.env["PATH"] = f"{host.root}:{host.env['PATH']}"


@pytest.mark.parametrize("verb", ["create", "start"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["INT", "KILL"])
def test_interrupted_launch_leaves_nothing(host: Host, verb: str, sent: int) -> None:
    pause_at(host, verb)
    process = host.start(f"{RUN} -- my-image python")
    wait_for(verb, (host.root / "reached").exists)
    os.killpg(process.pid, sent)
    if verb == "create":
        (host.root / "go").touch()
    assert process.wait(DEADLINE) == -sent
    host.wait_no_lease()
    assert host.containers() == []


def test_lease_that_is_evicted_before_the_start_never_runs(host: Host) -> None:
    pause_at(host, "start")
    process = host.start(f"{RUN} --name lease -- my-image python")
    wait_for("the start", (host.root / "reached").exists)
    host.run("gpudibs evict lease")
    host.wait_no_lease()
    (host.root / "go").touch()
    assert (process.communicate(timeout=DEADLINE)[0], process.returncode) == ("", 75)
    assert host.containers() == []


@only_podman
def test_podman_attaches_the_container_before_its_start(host: Host) -> None:
    pause_at(host, "start")
    host.start(f"{RUN} -- --name job my-image python")
    wait_for("the start", (host.root / "reached").exists)
    assert host.inspect()["State"]["Pid"] in host.attached()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("my-image typo", "typo"),
        ("-d my-image typo", "typo"),
        ("-d --rm my-image typo", "typo"),
        ("--nonsense=1 my-image true", "nonsense"),
    ],
)
def test_failed_launch_leaves_nothing(host: Host, arguments: str, cause: str) -> None:
    assert cause in host.run(f"{RUN} -- {arguments}", status=125).stderr
    assert (host.leases(), host.containers()) == ([], [])


def test_eviction_gives_the_container_its_grace(host: Host) -> None:
    process = host.train("--name lease --grace 1h", "--stop-signal INT")
    host.run("gpudibs evict lease")
    out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out) == (8, "interrupted\n")
    assert "was evicted; stopping the container" in err
    assert host.leases() == []


def test_time_limit_kills_a_detached_container_that_ignores_term(host: Host) -> None:
    host.run(f"{RUN} --time-limit 8s --grace 1s -- -d --name job my-image sleep 1000")
    host.wait_no_lease()
    assert host.run("ENGINE wait job").stdout == "137\n"


def test_paused_container_is_evicted_too(host: Host) -> None:
    host.train("--name lease --grace 1s")
    host.run("ENGINE pause job")
    host.run("gpudibs evict lease")
    host.wait_no_lease()
    assert host.inspect()["State"]["Pid"] == 0


def test_outer_run_requeues_a_container(host: Host) -> None:
    outer = "gpudibs run -g 2 --name outer --requeue --"
    process = host.start(f"{outer} {RUN} -g all -- --rm my-image python")
    assert process.stdout and process.stdout.readline() == "training\n"
    (first,) = host.containers()
    host.run("gpudibs evict outer")
    assert "training\n" in iter(process.stdout.readline, "")
    (second,) = set(host.containers()) - {first}
    host.run(f"ENGINE exec {second} touch /tmp/done", status=None)
    assert process.wait(DEADLINE) == 0


@only_docker
def test_ordinary_user_can_stop_a_container_of_roots(host: Host) -> None:
    user = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    process = host.train("--name lease --grace 1s", "--stop-signal WINCH", prefix=user)
    host.run("gpudibs evict lease")
    assert process.wait(DEADLINE) == 137
    assert host.leases() == []


def test_failed_container_leaves_its_gpus_for_a_restart(host: Host) -> None:
    keys = "--name lease --restart-window 1h"
    host.run(f"{RUN} {keys} -- my-image sh -c 'exit 1'", status=1)
    wait_for(
        "the window", lambda: [it["state"] for it in host.leases()] == ["reserved"]
    )
    host.run(f"{RUN} {keys} -- my-image true")
    assert host.leases() == []


@only_docker
def test_daemon_in_another_pid_namespace_is_refused(host: Host) -> None:
    line = f"unshare --pid --fork --mount-proc {RUN} -- -d my-image python"
    assert "means nothing here" in host.run(line, status=125).stderr
    assert host.containers() == []
