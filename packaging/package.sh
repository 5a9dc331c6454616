#!/bin/sh
# package.sh ARCH BUILT OUT: makes a tarball, a deb and an rpm in OUT. dist.mk sets the variables that it reads.
set -eu
umask 022
arch=$1 built=$2 out=$3
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir -p "$out"

# Rust's own linker and objcopy read every architecture.
tools=$(rustc --print target-libdir)/../bin
export LD="$tools/rust-lld -flavor gnu" OBJCOPY="$tools/rust-objcopy"

# stage DESTDIR PREFIX LIBDIR
stage() {
    make --silent --no-print-directory install-built BUILT="$built" DESTDIR="$1" PREFIX="$2" LIBDIR="$3"
    install -D -m 644 -t "$1$2/share/doc/gpudibs" LICENSE "$LICENSES"/*
}

name=gpudibs-$VERSION-linux-$arch
stage "$work" "/$name" lib
tar --create --gzip --file "$out/$name.tar.gz" --sort=name --owner=root:0 --group=root:0 -C "$work" "$name"

stage "$work/deb" /usr "lib/$arch-linux-gnu"
cp LICENSE "$work/deb/usr/share/doc/gpudibs/copyright"
# Debian's zsh does not look in site-functions under /usr/share.
mv "$work/deb/usr/share/zsh/site-functions" "$work/deb/usr/share/zsh/vendor-completions"
stage "$work/rpm" /usr lib64

GOARCH=$(echo "$arch" | sed 's/x86_64/amd64/; s/aarch64/arm64/')
for format in deb rpm; do
    root=$work/$format
    gzip -9n "$root/usr/share/man/man1/gpudibs.1"
    cp -R --no-preserve=mode packaging/usr/. "$root/usr"
    GOARCH=$GOARCH ROOT=$root "$NFPM" package --config packaging/nfpm.yaml --packager $format --target "$out"
done
