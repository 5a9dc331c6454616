import subprocess
import tarfile
from collections.abc import Iterator

import pytest
from artefacts import ARCHS, DIST, JAR, PROJECT
from guest import Guest

# So that the next test starts on a host that has never had gpudibs.
RESET = """
    systemctl stop serve.service || true
    dpkg --purge gpudibs
    rpm --erase gpudibs || true
    rm -rf /var/lib/gpudibs /var/lib/prometheus /etc/tmpfiles.d/* /work/*
    groupdel gpu || true
    chmod 777 /work
"""


@pytest.fixture(scope="session", params=ARCHS)
def booted(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Guest]:
    scratch = tmp_path_factory.mktemp("guest")
    javac = ["javac", "--release=11", "-cp", DIST / JAR, "-d", scratch / "classes"]
    subprocess.run([*javac, PROJECT / "examples/Worker.java"], check=True)
    archive = scratch / "files.tar"
    with tarfile.open(archive, "w") as files:
        files.add(DIST, "dist")
        files.add(PROJECT / "build/dist/older", "older")
        files.add(PROJECT / "tests/dist/job.c", "job.c")
        files.add(scratch / "classes", "classes")
    guest = Guest(request.param, archive)
    yield guest
    guest.close()


@pytest.fixture
def guest(booted: Guest) -> Guest:
    booted.run(RESET)
    return booted
