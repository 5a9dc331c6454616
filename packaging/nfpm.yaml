# The deb and the rpm. package.sh stages ROOT and sets the other variables.
name: gpudibs
version: ${VERSION}
release: 1
arch: ${GOARCH}
section: admin
maintainer: The gpudibs developers
license: Apache-2.0
description: |-
  Lease the GPUs of a shared Linux host, with no daemon
  The command, and the C and C++ libraries with their headers. Members of the
  group gpu share one pool, in /var/lib/gpudibs.
contents:
  - src: ${ROOT}/usr
    dst: /usr
    type: tree
    expand: true
scripts:
  postinstall: packaging/scripts/postinstall.sh
  preremove: packaging/scripts/preremove.sh
  postremove: packaging/scripts/postremove.sh
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})"]
  rpm:
    depends: ["glibc >= ${GLIBC}"]
    provides: ["libgpudibs.so.0()(64bit)"]
rpm:
  buildhost: localhost
