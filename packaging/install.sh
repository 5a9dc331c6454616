#!/bin/sh
# Does the work of `make install` and `make uninstall`, which set the variables that it reads.
set -eu
umask 022
action=$1

fail() {
    echo "make $action: $*" >&2
    exit 2
}

case $PREFIX in
    /*) ;;
    *) fail "PREFIX is '$PREFIX'; give an absolute path, such as /usr/local" ;;
esac

under_prefix() {
    case $1 in
        /*) printf '%s\n' "$1" ;;
        *) printf '%s\n' "${PREFIX%/}/$1" ;;
    esac
}

bin=$DESTDIR$(under_prefix "$BINDIR")
lib=$DESTDIR$(under_prefix "$LIBDIR")
include=$DESTDIR$(under_prefix "$INCLUDEDIR")
data=$DESTDIR$(under_prefix "$DATADIR")
version=$(sed -n 's/^#define GPUDIBS_VERSION "\(.*\)"$/\1/p' include/gpudibs.h)
soname=libgpudibs.so.0
# What Rust's standard library needs. From glibc 2.34 on, all but libm are part of libc.
system_libs='-lpthread -ldl -lm -lrt -lutil'

# The path from the library directory, escaped for sed.
from_lib() {
    realpath --canonicalize-missing --relative-to="$lib" -- "$1" | sed 's/[&|\\]/\\&/g'
}

if [ "$action" = install ]; then
    for file in gpudibs libgpudibs.so libgpudibs.a; do
        [ -f "$BUILT/$file" ] || fail "$BUILT/$file is missing; run \`make build\` first"
    done
    archive=$(mktemp)
    trap 'rm -f "$archive"' EXIT
    packaging/seal-archive.sh "$BUILT/libgpudibs.a" "$archive"
    # `install` unlinks first, so programs that run from the old file go on running.
    copy() { install -D -m "$1" -- "$2" "$3"; }
    link() { ln -sfn -- "$1" "$2"; }
    fill() {
        sed -e "s|@VERSION@|$version|" -e "s|@SONAME@|$soname|" -e "s|@SYSTEM_LIBS@|$system_libs|" \
            -e "s|@LIB_TO_INCLUDE@|$(from_lib "$include")|" -e "s|@LIB_TO_BIN@|$(from_lib "$bin")|" \
            "$1" | copy 644 /dev/stdin "$2"
    }
else
    archive=
    copy() { rm -f -- "$3"; }
    link() { rm -f -- "$2"; }
    fill() { rm -f -- "$2"; }
fi

copy 755 "$BUILT/gpudibs" "$bin/gpudibs"
copy 755 bindings/spark/gpudibs-spark-discover "$bin/gpudibs-spark-discover"
copy 644 packaging/generated/gpudibs.1 "$data/man/man1/gpudibs.1"
copy 644 packaging/generated/gpudibs.bash "$data/bash-completion/completions/gpudibs"
copy 644 packaging/generated/gpudibs.zsh "$data/zsh/site-functions/_gpudibs"
copy 644 packaging/generated/gpudibs.fish "$data/fish/vendor_completions.d/gpudibs.fish"
for file in include/gpudibs.h include/gpudibs.hpp include/gpudibs/*.hpp; do
    copy 644 "$file" "$include/${file#include/}"
done
copy 644 "$archive" "$lib/libgpudibs.a"
copy 755 "$BUILT/libgpudibs.so" "$lib/libgpudibs.so.$version"
link "libgpudibs.so.$version" "$lib/$soname"
link "$soname" "$lib/libgpudibs.so"
fill packaging/gpudibs.pc.in "$lib/pkgconfig/gpudibs.pc"
for file in gpudibs-config.cmake gpudibs-config-version.cmake; do
    fill "packaging/$file.in" "$lib/cmake/gpudibs/$file"
done

if [ "$action" = uninstall ]; then
    for own in "$include/gpudibs" "$lib/cmake/gpudibs"; do
        [ ! -d "$own" ] || rmdir --ignore-fail-on-non-empty -- "$own"
    done
fi
