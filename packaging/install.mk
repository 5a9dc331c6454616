# `make install` and `make uninstall`. docs/install.md describes the variables.
PREFIX ?= /usr/local
BINDIR = bin
LIBDIR = lib
INCLUDEDIR = include
DATADIR = share
CARGO_PROFILE = release
BUILT = $(TARGET_DIR)/$(patsubst dev,debug,$(CARGO_PROFILE))

.PHONY: install install-built uninstall

install install-built uninstall: export PREFIX := $(PREFIX)
install install-built uninstall: export DESTDIR := $(DESTDIR)
install install-built uninstall: export BINDIR := $(BINDIR)
install install-built uninstall: export LIBDIR := $(LIBDIR)
install install-built uninstall: export INCLUDEDIR := $(INCLUDEDIR)
install install-built uninstall: export DATADIR := $(DATADIR)
install install-built uninstall: export BUILT := $(BUILT)

install:
	cargo build --locked --profile $(CARGO_PROFILE)
	packaging/install.sh install

# For sudo, where cargo is seldom on the PATH and should not write to target/.
install-built:
	packaging/install.sh install

uninstall:
	packaging/install.sh uninstall

# Refreshes every generated file that is committed. CONTRIBUTING.md lists them.
.PHONY: generated
generated: header
	REGENERATE=1 cargo test --locked --bin gpudibs generated::
