#!/bin/sh
# seal-archive.sh IN OUT: rewrites cargo's static library so that only gpudibs_* is global.
#
# Cargo's archive offers every symbol of Rust and its crates, which a plug-in would export and
# another Rust library would collide with. Symbols can be made local only within one object, so
# the members are joined first. LD and OBJCOPY name the tools for another architecture.
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

roots=$(readelf --wide --syms "$1" |
    awk '$5 == "GLOBAL" && $7 != "UND" && $8 ~ /^gpudibs_/ { print "--undefined=" $8 }')
# A section for each function would double the size with its name.
cat >"$work/join.ld" <<END
SECTIONS {
  .text : { *(.text .text.*) }
  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
  .data.rel.ro : { *(.data.rel.ro .data.rel.ro.*) }
  /DISCARD/ : { *(.llvmbc .llvmcmd) }
}
END
# The groups are dissolved, or a linker could swap a local section for another library's copy.
${LD:-ld} --relocatable --gc-sections --strip-debug --force-group-allocation -T "$work/join.ld" \
    ${roots:?$1 defines no gpudibs function} "$1" -o "$work/gpudibs.o"
${OBJCOPY:-objcopy} --wildcard --keep-global-symbol='gpudibs_*' --strip-unneeded "$work/gpudibs.o"
(cd "$work" && ar crsD libgpudibs.a gpudibs.o)
# `install` unlinks first, which spares the file in cargo's cache that OUT may be linked to.
install -m 644 "$work/libgpudibs.a" "$2"
