"""The manual's test host, with the real tools and the reader's own files in place of the stand-ins."""

import json
import shutil
import sys
from pathlib import Path
from subprocess import Popen
from typing import Any

from host import BUILT, DEADLINE, TOOLS, Host, bash, wait_for
from pages import GUIDES, PROJECT, example_at

RECIPES = {name: code for page in GUIDES for name, code in page.recipes().items()}
TORCH = PROJECT / "build/recipes/torch/bin"
Call = dict[str, Any]


class Lab(Host):
    """Each call of `model.train` is recorded, and lasts until `let_go`."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.env["PYTHONPATH"] = str(PROJECT / "bindings/python")
        self.env["PATH"] += f":{Path(sys.executable).parent}"
        (root / "hold").touch()
        for path in (Path(__file__).parent / "user").glob("*.py"):
            shutil.copy(path, self.home)
        for name, code in RECIPES.items():
            self.write(name, code)

    def _add_programs(self) -> None:
        self._add_tools(TOOLS)
        self.link("../bin/gpudibs", BUILT / "gpudibs")
        self.link("../bin/torchrun", TORCH / "torchrun")

    def start_section(self, place: str, **variables: str) -> Popen[str]:
        """Starts the section's command."""
        return self.start_logged(example_at(place).code, **variables)

    def start_logged(self, code: str, **variables: str) -> Popen[str]:
        """Its output goes to a file, since nobody reads a pipe meanwhile."""
        return self.start(bash(f"exec >>{self.root}/log 2>&1\n{code}"), **variables)

    def log(self) -> str:
        path = self.root / "log"
        return path.read_text() if path.exists() else ""

    def wait_for_calls(self, count: int, *processes: Popen[str]) -> list[Call]:
        def has_enough() -> bool:
            assert all(it.poll() is None for it in processes), self.log()
            return len(self.calls()) >= count

        wait_for(f"{count} calls", has_enough)
        return self.calls()

    def let_go(self, *processes: Popen[str]) -> None:
        (self.root / "hold").unlink()
        for process in processes:
            assert process.wait(DEADLINE) == 0, self.log()

    def holders(self) -> dict[str, list[int]]:
        """The indices of the GPUs that each lease has. A waiting one has none."""
        devices = json.loads(self.run(["gpudibs", "devices", "--json"]))["devices"]
        index = {gpu["uuid"]: gpu["index"] for gpu in devices}
        return {
            it["id"]: [index[uuid] for uuid in it["devices"]] for it in self.leases()
        }

    def wait_for_waiters(self, count: int) -> None:
        def waiters() -> int:
            return sum(lease["state"] == "waiting" for lease in self.leases())

        wait_for(f"{count} waiters", lambda: waiters() == count)


def seen_by(calls: list[Call]) -> dict[str, list[int]]:
    """What `Lab.holders` should give, going by the masks that these calls had."""
    return {call["lease"]: call["gpus"] for call in calls}
