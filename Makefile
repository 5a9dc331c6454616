# Everything that the tests need beyond the toolchains goes under build/.
PYTHON ?= python3
VENV := build/venv
TARGET_DIR = $(or $(CARGO_TARGET_DIR),target)

# Tests that lease in their own process would obey the caller's mask, pool and lease.
ifeq ($(filter test-gpu,$(MAKECMDGOALS)),)
unexport CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER $(filter GPUDIBS_%,$(.VARIABLES))
endif

export PATH := $(PATH):$(CURDIR)/build/prometheus/usr/bin

.PHONY: bench header build setup test suites check test-rust lint lint-rust clean

build:
	cargo build --release --locked
	packaging/seal-archive.sh $(TARGET_DIR)/release/libgpudibs.a $(TARGET_DIR)/release/libgpudibs.a

$(VENV)/ready: tests/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

setup:
	@PYTHON=$(PYTHON) tests/setup.sh

# A second make, since the first has looked for tools such as git before the set-up.
test: setup
	$(MAKE) suites

suites: test-rust

# Read when the tests are compiled, for one that must see every process of the host.
ifeq ($(shell readlink /proc/self/ns/pid),pid:[4026531836])
export IN_INITIAL_PID_NAMESPACE = 1
endif

# Version 0.1.0, for the tests in which two versions share a pool. They are skipped without its commit.
RELEASED := acbdcba
ifneq ($(shell git rev-parse --quiet --verify '$(RELEASED)^{commit}' 2>/dev/null),)
export RELEASED_GPUDIBS = $(CURDIR)/build/released/target/debug/gpudibs
$(RELEASED_GPUDIBS):
	mkdir -p build/released
	git archive $(RELEASED) | tar -x -C build/released
	cd build/released && cargo build --locked --target-dir target --bin gpudibs
endif

test-rust: $(VENV)/ready jar-debug $(RELEASED_GPUDIBS)
	cargo test --locked --no-fail-fast

# For the edit loop: under 3 minutes on two cores, once built.
check: $(RELEASED_GPUDIBS)
	cargo fmt --check
	cargo test --locked --lib --bins $(addprefix --test ,compatibility layers leasing run)
	cargo test --locked --test abi -- committed frozen_file

.PHONY: list-skipped
list-skipped:
	cargo test --locked --tests -- --ignored --list

# Needs an idle NVIDIA GPU, so it is no part of `test`. Without Rust, it takes gpudibs and
# libgpudibs.so as they were carried to BINARIES.
BINARIES ?= target/release
.PHONY: test-gpu
test-gpu: $(if $(and $(filter target/release,$(BINARIES)),$(shell command -v cargo)),build)
	$(PYTHON) tests/gpu $(BINARIES)

# BENCH="run memory" picks some of the benchmarks.
bench: build $(VENV)/ready
	$(VENV)/bin/python benches $(BENCH)

# Draws docs/queue.svg.
.PHONY: plot
plot: $(VENV)/ready
	$(VENV)/bin/pip install --quiet --disable-pip-version-check matplotlib
	$(VENV)/bin/python benches/plot.py

# Prints when each job of the CSV file WORKLOAD starts. ORDER and CONFIG change the policy.
.PHONY: replay
replay:
	@PYTHONPATH=benches $(PYTHON) -m replay

lint: lint-rust lint-c

# The tests compile their own C and C++ with warnings as errors.
STRICT_C := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -fsyntax-only -Iinclude
.PHONY: lint-c
lint-c:
	$(CC) -std=c99 $(STRICT_C) $(wildcard include/*.h)
	$(CC) -Wall -Wextra -Werror -fsyntax-only -Iinclude $(wildcard benches/*.c)
	$(CXX) -std=c++17 $(STRICT_C) $(wildcard include/*.hpp include/*/*.hpp examples/*/*.cpp)
	$(CXX) -std=c++20 $(STRICT_C) include/gpudibs.hpp

# --all-targets leaves out these two benchmarks, since `cargo bench` must not run them.
lint-rust:
	cargo fmt --check
	cargo clippy --locked --all-features --bench placement --bench stand_in -- -D warnings
	cargo clippy --locked --all-targets --all-features -- -D warnings

.PHONY: test-python lint-python
suites: test-python
lint: lint-python

test-python: $(VENV)/ready
	$(VENV)/bin/pytest

lint-python: $(VENV)/ready
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

include packaging/dist.mk
include bindings/jvm/jvm.mk
include bindings/jvm/maven.mk
include tests/spark/spark.mk
include tests/soak/soak.mk
include fuzz/fuzz.mk
include tests/manual/manual.mk
include tests/containers/containers.mk
include tests/recipes/recipes.mk
include tests/dist/dist.mk

# Runs a cargo command, and gives the directory where bindings/generator wrote its output.
generated-by = $$(cargo $1 --locked --message-format=json-render-diagnostics \
	| sed -n 's|.*"out_dir":"\([^"]*/build/gpudibs-[^"/]*/out\)".*|\1|p')
# Puts the file $1 between the markers in $2.
splice = sed -i -e "/BEGIN GENERATED/r $1" -e '/BEGIN GENERATED/,/END GENERATED/{/ GENERATED/!d}' $2

# Refreshes the C header, and the generated parts of the C++ and Python bindings.
header:
	out="$(call generated-by,check --lib)" && cp "$$out/gpudibs.h" include/ \
	&& $(call splice,$$out/setters.hpp,include/gpudibs.hpp) \
	&& $(call splice,$$out/records.hpp,include/gpudibs/records.hpp) \
	&& $(call splice,$$out/keys.py,bindings/python/gpudibs/_keys.py) \
	&& $(call splice,$$out/records.py,bindings/python/gpudibs/_records.py)

include packaging/install.mk

clean:
	rm -rf build dist target
