"""The examples of docs/guides/containers.md print what the page shows, with either engine."""

import re
import shlex
from pathlib import Path

from host import Host

PAGE = Path(__file__).resolve().parents[2] / "docs/guides/containers.md"


def outline(output: str) -> list[str]:
    """Its lines, without ids or the engine's warnings about the test's network."""
    lines = re.sub(r"lease \w+|(?<![\w-])[0-9a-f]{12,}", "ID", output).splitlines()
    return [line for line in lines if not line.startswith("WARNING: ")]


def test_examples_print_what_the_guide_shows(host: Host) -> None:
    page = PAGE.read_text()
    examples = re.findall(
        r"runs it -->\n```sh\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL
    )
    assert len(examples) == page.count("tests/containers runs it") > 0
    for code, shown in examples:
        script = "exec 2>&1\n" + code.replace("docker", host.program)
        assert outline(host.run(f"sh -ec {shlex.quote(script)}").stdout) == outline(
            shown
        )
    host.wait_no_lease()
