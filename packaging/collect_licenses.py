"""collect_licenses.py DIR TARGET...: writes the licences of all that the binaries contain."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import ziglang

NOTICE = re.compile(r"(UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE", re.IGNORECASE)


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def crate_notices(target: str) -> Iterator[tuple[str, Path]]:
    tree = output(
        *("cargo", "tree", "--locked", "--edges=normal,no-proc-macro"),
        *("--prefix=none", f"--target={target}"),
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = output(
        *("cargo", "metadata", "--locked", "--format-version=1"),
        f"--filter-platform={target}",
    )
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            title = f"{crate['name']} {crate['version']} ({crate['license']})"
            files = Path(crate["manifest_path"]).parent.iterdir()
            notices = [file for file in files if NOTICE.match(file.name)]
            if not notices:
                sys.exit(f"{title} has no licence file, so it cannot be shipped")
            yield from ((title, file) for file in sorted(notices))


def linker_notices() -> list[tuple[str, Path]]:
    zig = Path(ziglang.__file__).parent
    return [
        ("Zig's compiler-rt", zig / "LICENSE"),
        ("LLVM's libunwind", zig / "lib/libunwind/LICENSE.TXT"),
        ("glibc's start-up code", zig / "lib/libc/glibc/LICENSES"),
    ]


def main(directory: Path, targets: list[str]) -> None:
    notices = [notice for target in targets for notice in crate_notices(target)]
    titles_by_text: dict[str, set[str]] = defaultdict(set)
    for title, file in notices + linker_notices():
        titles_by_text[file.read_text(encoding="utf-8").strip()].add(title)
    sections = [
        "\n".join(["=" * 80, *sorted(titles), "=" * 80, "", text, "", ""])
        for text, titles in titles_by_text.items()
    ]
    directory.mkdir(parents=True)
    (directory / "THIRD-PARTY.txt").write_text("".join(sections), encoding="utf-8")
    sysroot = Path(output("rustc", "--print=sysroot").strip())
    std = sysroot / "share/doc/rust/COPYRIGHT-library.html"
    if not std.exists():
        sys.exit(f"{std} is missing. Use a Rust from rustup or conda-forge")
    shutil.copyfile(std, directory / "RUST-STD.html")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
