# `make dist`. Every artefact of an architecture is cut from one build, which zig links against an old glibc.
ARCHS = x86_64 aarch64
GLIBC := 2.17
HOST_ARCH := $(shell uname -m)
VERSION := $(shell sed -n 's/.*define GPUDIBS_VERSION "\(.*\)"/\1/p' include/gpudibs.h)
LICENSES := build/dist/licenses
DIST_TOOLS := $(CURDIR)/build/dist-tools
DIST_RUST := $(CURDIR)/build/dist-rust
PORTABLE_PATH := $(DIST_TOOLS)/bin:$(DIST_RUST)/bin:$(PATH)

# For the architecture $1: cargo's arguments, where it builds, and the C compiler.
portable-cargo = zigbuild --release --target=$1-unknown-linux-gnu.$(GLIBC)
portable-dir = $(TARGET_DIR)/$1-unknown-linux-gnu/release
portable-cc = python -m ziglang cc -target $1-linux-gnu.$(GLIBC)

DIST_GOALS := dist dist-rust portable-builds licenses wheels packages
.PHONY: $(DIST_GOALS)
$(DIST_GOALS): export PATH := $(PORTABLE_PATH)

dist:
	rm -rf dist
	$(MAKE) jar dist-maven wheels packages
	cd dist && sha256sum gpudibs* > SHA256SUMS

$(DIST_TOOLS)/ready: bindings/python/dist-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

build/nfpm/nfpm:
	GOBIN=$(CURDIR)/$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.43.0

dist-rust:
	packaging/provide-rust.sh $(DIST_RUST) $(ARCHS:%=%-unknown-linux-gnu)

portable-builds: $(DIST_TOOLS)/ready dist-rust
	set -e; $(foreach arch,$(ARCHS),cargo $(call portable-cargo,$(arch)) --locked;)

licenses: $(DIST_TOOLS)/ready dist-rust
	rm -rf $(LICENSES)
	python packaging/collect_licenses.py $(LICENSES) $(ARCHS:%=%-unknown-linux-gnu)

# Isolation would hide zig from cargo-zigbuild.
wheels: portable-builds licenses
	python -m build --no-isolation --sdist
	set -e; for arch in $(ARCHS); do \
		GPUDIBS_BUILD_GLIBC=$(GLIBC) GPUDIBS_BUILD_ARCH=$$arch GPUDIBS_BUILD_LICENSES=$(LICENSES) \
			python -m build --no-isolation --wheel; \
		auditwheel show --json dist/gpudibs-$(VERSION)-*_$$arch.whl \
			| grep '"overall_tag": "manylinux_$(subst .,_,$(GLIBC))_'; \
	done

# Makes the tarball, deb and rpm of the architecture $1 in the directory $2, as the version $3.
define package
VERSION=$3 GLIBC=$(GLIBC) LICENSES=$(LICENSES) NFPM=build/nfpm/nfpm \
	packaging/package.sh $1 $(call portable-dir,$1) $2

endef

packages: portable-builds licenses build/nfpm/nfpm
	$(foreach arch,$(ARCHS),$(call package,$(arch),dist,$(VERSION)))
