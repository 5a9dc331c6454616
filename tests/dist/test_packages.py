"""The deb and the rpm, and the manual's service, under systemd."""

import json
import re

import pytest
from artefacts import PROJECT, VERSION, names
from guest import Guest

# The guest's glibc and shell are not in rpm's database.
INSTALL = {"deb": "dpkg --install", "rpm": "rpm --upgrade --nodeps"}
REMOVE = {"deb": "dpkg --purge gpudibs", "rpm": "rpm --erase gpudibs"}
MEMBER = "setpriv --reuid=nobody --regid=nogroup --groups=gpu"
OUTSIDER = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
TIMER = "gpudibs-metrics.timer"
each_format = pytest.mark.parametrize("kind", INSTALL)


def install(guest: Guest, kind: str, version: str = VERSION) -> str:
    directory = "dist" if version == VERSION else "older"
    name = names(guest.arch, version)[kind]
    return guest.run(f"{INSTALL[kind]} /mnt/{directory}/{name}")


def leases(guest: Guest) -> list[dict]:
    return json.loads(guest.run("gpudibs status --json"))["leases"]


def permissions(guest: Guest) -> str:
    return guest.run("stat --printf '%a %U %G' /var/lib/gpudibs")


@each_format
def test_install_makes_a_pool_for_the_group(guest: Guest, kind: str) -> None:
    assert "usermod -aG gpu" in install(guest, kind)
    assert permissions(guest) == "2770 root gpu"
    job = "gpudibs run -- printenv CUDA_VISIBLE_DEVICES"
    assert guest.run(f"{MEMBER} {job}") == "0\n"
    status, output = guest.attempt(f"{OUTSIDER} {job}")
    assert status == 125 and "usermod --append --groups gpu nobody" in output

    zsh = {"deb": "vendor-completions", "rpm": "site-functions"}[kind]
    guest.run(f"""
        cd /usr/share
        ls bash-completion/completions/gpudibs fish/vendor_completions.d/gpudibs.fish zsh/{zsh}/_gpudibs
        zgrep -i '^.TH gpudibs' man/man1/gpudibs.1.gz
    """)


def test_deb_is_found_by_the_compiler_and_the_loader(guest: Guest) -> None:
    install(guest, "deb")
    assert guest.run("gcc /mnt/job.c $(pkgconf --libs gpudibs); ./a.out") == "0\n1\n"


def test_install_needs_no_systemd(guest: Guest) -> None:
    deb = names(guest.arch)["deb"]
    guest.run(f"""
        mkdir path
        for tool in /bin/* /sbin/* /usr/bin/* /usr/sbin/*; do
            [[ $tool == */system* ]] || echo $tool
        done | xargs cp --symbolic-link --no-clobber -t path
        PATH=$PWD/path dpkg --install /mnt/dist/{deb}
    """)
    assert permissions(guest) == "2770 root gpu"


def test_directory_of_an_admin_is_kept(guest: Guest) -> None:
    guest.run("install -d -m 2770 -g users /var/lib/gpudibs")
    assert "keeps its owner and mode" in install(guest, "deb")
    guest.run("systemd-tmpfiles --create --prefix=/var/lib/gpudibs")
    assert permissions(guest) == "2770 root users"


@each_format
def test_timer_is_off_until_enabled_and_leaves_with_the_package(
    guest: Guest, kind: str
) -> None:
    state = f"systemctl is-enabled {TIMER}; systemctl is-active {TIMER}"
    install(guest, kind, "0.0.0")
    guest.run(f"systemctl preset {TIMER}")
    assert guest.attempt(f"set +e; {state}")[1] == "disabled\ninactive\n"

    guest.run(f"systemctl enable --now {TIMER}")
    textfile = "/var/lib/prometheus/node-exporter/gpudibs.prom"
    guest.wait_for(f"{OUTSIDER} grep gpudibs_device_info {textfile}")
    guest.run(f"{MEMBER} gpudibs run -- true")
    install(guest, kind)
    assert guest.run(state) == "enabled\nactive\n"

    guest.run(REMOVE[kind])
    assert guest.attempt(f"systemctl is-active {TIMER}")[1] == "inactive\n"
    assert guest.run("find /etc/systemd -name 'gpudibs*'") == ""


@each_format
def test_job_outlasts_an_upgrade_and_a_removal(guest: Guest, kind: str) -> None:
    install(guest, kind, "0.0.0")
    job = "echo $GPUDIBS_ATTEMPT > attempt; until [ -e finish ]; do sleep 1; done"
    guest.run(f"""
        set +e
        ({MEMBER} gpudibs run -g 8 --name job --requeue -- sh -c '{job}'; echo $? > status) &> log &
    """)
    guest.wait_for("grep 1 attempt")
    (before,) = leases(guest)

    install(guest, kind)
    assert "/usr/bin/gpudibs" in guest.run(
        "readlink /proc/*/exe | grep deleted || true"
    )
    assert [lease["id"] for lease in leases(guest)] == [before["id"]]
    assert guest.attempt(f"{MEMBER} gpudibs run --no-wait -- true")[0] == 75
    guest.run("gpudibs evict " + before["id"])
    guest.wait_for("grep 2 attempt")

    guest.run(f"{REMOVE[kind]}; touch finish")
    guest.wait_for("test -s status")
    assert guest.run("cat status") == "0\n"
    assert guest.run("find /usr /etc -name '*gpudibs*'") == ""
    assert permissions(guest) == "2770 root gpu"
    install(guest, kind)
    assert before["id"] in guest.run("gpudibs history --json")


def test_manuals_service_waits_reports_and_returns_after_an_eviction(
    guest: Guest,
) -> None:
    manual = (PROJECT / "docs/guides/services.md").read_text()
    (unit,) = re.findall(r"(?s)```ini\n(.*?)```", manual)
    install(guest, "deb")
    guest.run(f"""
        id serve || useradd --system serve
        echo '{unit}' > /etc/systemd/system/serve.service
        install -D /dev/stdin /opt/serve/bin/serve <<< '#!/bin/sh
            systemd-notify --ready --status="$CUDA_VISIBLE_DEVICES"
            exec sleep infinity'
        systemctl daemon-reload
        gpudibs drain 0-7
        systemctl start --no-block serve
    """)

    def shows(*facts: str) -> str:
        return "; ".join(f"systemctl show serve | grep -x {fact}" for fact in facts)

    guest.wait_for("gpudibs status --json | grep '\"waiting\"'")
    guest.run(shows("ActiveState=activating", "TimeoutStartUSec=infinity"))
    guest.run("gpudibs undrain 5")
    guest.wait_for(shows("NRestarts=0", "SubState=running", "StatusText=5"))

    guest.run(
        "gpudibs drain 5; gpudibs undrain 6; gpudibs evict " + leases(guest)[0]["id"]
    )
    guest.wait_for(shows("NRestarts=1", "SubState=running", "StatusText=6"))

    guest.run("gpudibs undrain 0-7; systemctl kill --signal=KILL serve")
    guest.wait_for(shows("NRestarts=2", "SubState=running"))
    guest.run(shows("StatusText=6"))
