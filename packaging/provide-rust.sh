#!/bin/sh
# provide-rust.sh PREFIX TARGET...: installs a Rust in PREFIX, unless the one on PATH can build every TARGET.
set -eu
prefix=$1
shift

for target; do
    [ ! -d "$(rustc --print target-libdir --target "$target")" ] || continue
    if ! command -v micromamba >/dev/null; then
        echo "Rust cannot build for $target. Run \`rustup target add $target\`," \
            "or leave it out with ARCHS=$(uname -m)." >&2
        exit 2
    fi
    # A compiler takes only the standard libraries of its own version.
    exec micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        rust=1.94.0 $(printf 'rust-std-%s=1.94.0 ' "$@")
done
