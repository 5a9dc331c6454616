#!/bin/sh
# After an install or an upgrade, of the deb or the rpm.
set -e
dir=/var/lib/gpudibs

if command -v systemd-sysusers >/dev/null; then
    systemd-sysusers gpudibs.conf
elif ! getent group gpu >/dev/null; then
    groupadd --system gpu
fi

# A directory that is in use is left as it is, so that an upgrade shuts nobody out.
if [ ! -e $dir ]; then
    if command -v systemd-tmpfiles >/dev/null; then
        systemd-tmpfiles --create gpudibs.conf
    else
        install -d -m 2770 -g gpu $dir
    fi
    echo "gpudibs: members of the group gpu share the pool in $dir. Add each with: usermod -aG gpu USER"
elif [ "$(stat -L -c '%a %U %G' $dir)" != "2770 root gpu" ] && [ ! -e /etc/tmpfiles.d/gpudibs.conf ]; then
    # Otherwise systemd-tmpfiles would change it at the next boot, or at the end of this rpm transaction.
    mkdir -p /etc/tmpfiles.d
    stat -L -c 'd %n %a %u %g -' $dir > /etc/tmpfiles.d/gpudibs.conf
    echo "gpudibs: $dir keeps its owner and mode. For 2770 root:gpu, remove /etc/tmpfiles.d/gpudibs.conf" >&2
fi

ldconfig
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true
