#!/bin/sh
# dpkg passes "remove" and rpm passes 0, unless this is an upgrade.
set -e
case $1 in
    remove | 0)
        [ ! -d /run/systemd/system ] || systemctl stop gpudibs-metrics.timer || true
        ! command -v systemctl >/dev/null || systemctl --quiet disable gpudibs-metrics.timer || true
        ;;
esac
