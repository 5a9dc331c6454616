#!/bin/sh
# Runs a command with only loopback, since Ray probes cloud metadata addresses.
# The PID namespace ends whatever daemons the command leaves. Its first process, the shell, reaps them.
set -eu
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare ${as_root-} --net --pid --mount-proc --kill-child \
    sh -ec 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up; "$@"; exit' sh "$@"
