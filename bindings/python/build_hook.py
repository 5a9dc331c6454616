"""Builds the library and the command with cargo, and puts both in the wheel.

GPUDIBS_BUILD_PROFILE picks a cargo profile other than release.
GPUDIBS_BUILD_GLIBC, such as 2.17, makes a manylinux wheel with cargo-zigbuild.
GPUDIBS_BUILD_ARCH, such as aarch64, makes that wheel for another architecture.
GPUDIBS_BUILD_LICENSES names a directory of notices to go beside the licence.
"""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "libgpudibs.so"
COMMAND = "gpudibs"
SPARK_SCRIPT = "bindings/spark/gpudibs-spark-discover"


class CargoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if glibc := os.environ.get("GPUDIBS_BUILD_GLIBC"):
            cpu = os.environ.get("GPUDIBS_BUILD_ARCH", platform.machine())
            built = self.cargo("zigbuild", f"--target={cpu}-unknown-linux-gnu.{glibc}")
            system = f"manylinux_{glibc}_{cpu}"
        else:
            built = self.cargo("build")
            system = sysconfig.get_platform()
        build_data["tag"] = "py3-none-" + system.replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
        build_data["shared_scripts"][built[COMMAND]] = COMMAND
        build_data["shared_scripts"][SPARK_SCRIPT] = Path(SPARK_SCRIPT).name
        if notices := os.environ.get("GPUDIBS_BUILD_LICENSES"):
            build_data["extra_metadata"][notices] = "licenses"
        if version == "editable":
            beside_source = Path(__file__).with_name("gpudibs") / LIBRARY
            # Writing over it would crash the processes that have it loaded.
            beside_source.unlink(missing_ok=True)
            shutil.copy(built[LIBRARY], beside_source)
        else:
            build_data["force_include"][built[LIBRARY]] = f"gpudibs/{LIBRARY}"

    def cargo(self, *arguments: str) -> dict[str, str]:
        """The path of each file that was built, by its name."""
        if platform.system() != "Linux":
            raise RuntimeError("gpudibs runs only on Linux")
        if not shutil.which("cargo"):
            raise RuntimeError(
                "building gpudibs needs cargo, which is not on PATH. "
                "Install Rust, or install a gpudibs wheel."
            )
        profile = os.environ.get("GPUDIBS_BUILD_PROFILE", "release")
        options = [f"--profile={profile}", "--message-format=json-render-diagnostics"]
        messages = subprocess.check_output(
            ["cargo", *arguments, "--locked", *options], cwd=self.root
        )
        return {
            Path(path).name: path
            for message in map(json.loads, messages.splitlines())
            for path in message.get("filenames", [])
        }
