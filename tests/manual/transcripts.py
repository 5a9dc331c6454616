"""Types the `$` lines of console blocks into one shell, and compares what it prints."""

import getpass
import re
import time

import languages
from host import DEADLINE, Host
from pages import Example

# What differs from run to run, and what may stand in its place. Spacing is free too.
DURATION = r"(?:\d+(?:ms|[dhms]))+"
VARYING = [
    (r"\bh[0-9a-z]{9}\b", r"[0-9a-z]{10}"),
    (r"[A-Z][a-z]{2} +\d+ [\d:]{8}", r"\w{3} +\d+ [\d:]{8}"),
    # A task's time, and the GPU that it got.
    (r"\b\d+s +\d(?= )", DURATION + r"\s+\d"),
    # An age after a name, in a sentence or in a column, and the time that is left.
    (r"(?:(?<=\) )|(?<=for )|(?<=  ))\d+s\b|\w+(?= left\))", DURATION),
    # A pid in a sentence, or in the column after the user.
    (r"(?:(?<=pid )|(?<=demo  ))\d+", r"\d+"),
    # On a busy host, `cancel` returns before the job has ended.
    (r"(?<=\d: )cancelled\Z", r"(?:cancelled|running; what runs has had TERM.*)"),
    (r"\s+", r"\s+"),
]
# These change nothing, so they are repeated until the pool has caught up with the page.
REPEATABLE = re.compile(r"gpudibs (status|jobs|logs)\b")


def matches(shown: str, printed: str) -> bool:
    either = "|".join(f"({it})" for it, _ in VARYING) + "|."
    pattern = re.sub(
        either,
        lambda it: VARYING[it.lastindex - 1][1] if it.lastindex else re.escape(it[0]),
        shown.strip(),
    )
    return re.fullmatch(pattern, printed.strip()) is not None


def steps(example: Example) -> list[tuple[str, str]]:
    """Each command, with the output that the page shows."""
    return re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", example.code)


class Session:
    def __init__(self, host: Host, examples: list[Example]) -> None:
        languages.prepare(host, examples[0].page, "".join(it.code for it in examples))
        self._host = host
        self._shell = host.start(["bash"], SHELL=f"{host.root}/bin/bash")
        self._shell.stdin.write("exec 2>&1; status=0\n")

    def type(self, command: str) -> str:
        """What it prints, as on a machine where the user is `demo`."""
        # `$?` must reach the next command, and a subshell that this one starts reads the rest.
        self._shell.stdin.write(
            f"(exit ${{status-0}})\n{command}\nstatus=$?; printf '\\0\\n'\n"
        )
        self._shell.stdin.flush()
        printed = ""
        while not printed.endswith("\0\n"):
            line = self._host.read_line(self._shell)
            assert line, f"the shell ended at `{command}`:\n{printed}"
            printed += line
        printed = printed.removesuffix("\0\n")
        printed = printed.replace(
            f"{self._host.root}/pool", "/tmp/gpudibs-sim-dgx-h100"
        )
        printed = printed.replace(str(self._host.home), "/home/demo")
        # As a holder, it comes before a parenthesis or a pid.
        return re.sub(rf"\b{getpass.getuser()}(?= \(| +\d)", "demo", printed)


def play(host: Host, examples: list[Example], patience: float = DEADLINE) -> None:
    session = Session(host, examples)
    for example in examples:
        for command, shown in steps(example):
            start = time.monotonic()
            while not matches(shown, printed := session.type(command)):
                may_change = REPEATABLE.match(command)
                assert may_change and time.monotonic() - start < patience, (
                    f"{example}: `{command}` printed\n{printed}and not\n{shown}"
                )
                time.sleep(0.1)
