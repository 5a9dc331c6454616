"""What `make dist` must leave in dist/."""

import os
import re
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
DIST = PROJECT / "dist"
TARGET = PROJECT / os.environ.get("CARGO_TARGET_DIR", "target")
ARCHS = os.environ.get("TEST_ARCHS", "x86_64 aarch64").split()
(VERSION,) = re.findall(r'(?m)^version = "(.*)"', (PROJECT / "Cargo.toml").read_text())
JAR = f"gpudibs-{VERSION}.jar"
MAVEN_FILES = [
    f"gpudibs-{VERSION}{end}" for end in (".pom", "-sources.jar", "-javadoc.jar")
]
SDIST = f"gpudibs-{VERSION}.tar.gz"


def names(arch: str, version: str = VERSION) -> dict[str, str]:
    """The file of each kind that serves the architecture."""
    debian_arch = {"x86_64": "amd64", "aarch64": "arm64"}[arch]
    return {
        "deb": f"gpudibs_{version}-1_{debian_arch}.deb",
        "jar": JAR,
        "rpm": f"gpudibs-{version}-1.{arch}.rpm",
        "tarball": f"gpudibs-{version}-linux-{arch}.tar.gz",
        "wheel": f"gpudibs-{version}-py3-none-manylinux_2_17_{arch}.whl",
    }
