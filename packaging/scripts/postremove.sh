#!/bin/sh
# The group and /var/lib/gpudibs stay, since running jobs, wheels and jars still use them.
set -e
ldconfig
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true
