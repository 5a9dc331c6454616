#!/usr/bin/env bash
# Gets what the tests need beyond Rust. The Makefile fetches the Python tools and Spark.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
required=() optional=()

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

command -v cargo >/dev/null || fail "The tests need Rust 1.88 or later, and cargo is not on PATH."
[[ $python == python3 ]] || command -v "$python" >/dev/null || fail "PYTHON=$python is not on PATH."

# need PACKAGE COMMAND...: the tests cannot run without the Debian package if the command fails.
need() { "${@:2}" >/dev/null 2>&1 || required+=("$1"); }
# The same, for a package whose few tests are ignored without it.
want() { "${@:2}" >/dev/null 2>&1 || optional+=("$1"); }

need make command -v make
need git command -v git
need gcc command -v cc
need g++ command -v c++
need binutils command -v readelf
need strace command -v strace
need valgrind command -v valgrind
need procps command -v ps
need util-linux command -v setpriv
need cmake command -v cmake
need pkg-config command -v pkg-config
need default-jdk-headless command -v javac
need maven command -v mvn
need jq command -v jq
need python3-venv "$python" -c 'import ensurepip, venv'
want zsh command -v zsh
want fish command -v fish
want man-db man --version
if ((EUID == 0)); then
    need mount command -v mount
    need e2fsprogs command -v chattr
    need passwd command -v groupadd
    need systemd-standalone-tmpfiles command -v systemd-tmpfiles
fi

install_packages() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo --non-interactive)
    command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null || return
    echo "Installing $*" >&2
    "${as_root[@]}" tests/apt-install.sh "$@"
}

missing=("${required[@]}" "${optional[@]}")
if ((${#missing[@]} == 0)) || install_packages "${missing[@]}"; then
    optional=()
elif ((${#required[@]})); then
    fail "The tests need more tools. On Debian or Ubuntu, run this and try again:" \
        "    sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}"
fi

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "The tests' tools need Python 3.11 or later. Name one, as in: make test PYTHON=python3.11"

# Installing Debian's prometheus would start a server, so it is only unpacked.
# With package lists of its own, that needs no root.
fetch_promtool() (
    command -v apt-get >/dev/null && mkdir -p build/prometheus/lists/partial && cd build/prometheus || return
    apt=(apt-get -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update && "${apt[@]}" download prometheus && dpkg-deb -x prometheus_*.deb .
)
if ! command -v promtool build/prometheus/usr/bin/promtool >/dev/null && ! fetch_promtool; then
    optional+=(promtool)
fi
((${#optional[@]} == 0)) || echo "The tests that need ${optional[*]} will be ignored." >&2

# Debian 12's JDK has no virtual threads.
if command -v micromamba >/dev/null; then
    make --silent build/jdk/21/ready || echo "The test of virtual threads may be skipped." >&2
fi

# Which tests are ignored is decided when they are compiled, so a change of user or tools means compiling them again.
facts="user $EUID, without ${optional[*]}"
mkdir -p build
if [[ $facts != "$(cat build/tools.txt 2>/dev/null)" ]]; then
    cargo clean --quiet --locked --package gpudibs
    echo "$facts" >build/tools.txt
fi
