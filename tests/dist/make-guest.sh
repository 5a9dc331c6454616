#!/bin/sh
# make-guest.sh ARCH DIR: makes DIR/kernel and DIR/root.img, a Debian with systemd and no Rust.
#
# The packages are only unpacked, so that no program of ARCH has to run here.
set -eu
debian_arch=$(echo "$1" | sed 's/x86_64/amd64/; s/aarch64/arm64/')
root=$2/root
rm -rf "$2"
mkdir -p "$2"
mmdebstrap --quiet --variant=extract --architectures="$debian_arch" --include='?essential' \
    --include="linux-image-cloud-$debian_arch,systemd" \
    --include=default-jre-headless,gcc,libc6-dev,pkgconf,python3-pip,rpm bookworm "$root"

# What the packages' own scripts would have done.
cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
ln -s /usr/lib/jvm/default-java/bin/java "$root/usr/bin/java"
: >"$root/etc/machine-id"
cat >"$root/var/lib/dpkg/status" <<END
Package: libc6
Status: install ok installed
Architecture: $debian_arch
Version: 2.17
Maintainer: none
Description: the oldest that the package must accept
END

mv "$root"/boot/vmlinuz-* "$2/kernel"

# Runs each line from the serial port as a script, and answers with its status and output. See guest.py.
install -D -m 755 /dev/stdin "$root/usr/local/bin/console-shell" <<'END'
#!/bin/bash
stty raw -echo
echo "ANSWER 0 "
while read -r script; do
    output=$(mktemp)
    (cd /work && exec bash -ec "$(base64 -d <<<"$script")") </dev/null &>"$output"
    echo "ANSWER $? $(base64 -w0 "$output")"
done
END
cat >"$root/etc/systemd/system/console-shell.service" <<END
[Service]
ExecStart=/usr/local/bin/console-shell
Environment=HOME=/root
StandardInput=tty
END
mkdir -p "$root/work" "$root/mnt" "$root/root"

# Nothing here needs these, and they are slow under emulation.
rm -r "$root/lib/modules" "$root"/lib/systemd/system-generators/* \
    "$root"/lib/systemd/system/sysinit.target.wants "$root"/lib/systemd/system/*.wants/*udev*.socket
mke2fs -q -t ext4 -d "$root" "$2/new.img" 2G
mv "$2/new.img" "$2/root.img"
rm -r "$root"
