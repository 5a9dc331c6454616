# Real Docker and Podman engines, with simulated GPUs. The top Makefile includes this.
# The tests need root, and are skipped without it.
.PHONY: container-engines test-containers

ENGINE_PACKAGES := docker.io podman catatonit busybox-static iproute2

# Leaves alone a host that has the programs, whichever packages they came from.
container-engines:
	@test "$$(id -u)" != 0 || ! command -v apt-get >/dev/null || which dockerd podman catatonit busybox ip >/dev/null \
	|| tests/apt-install.sh $(ENGINE_PACKAGES)

# CONTAINER_TESTS=podman picks some of the tests.
test-containers: container-engines $(VENV)/ready
	cargo build --locked --bin gpudibs
	TEST_CLI=$(abspath $(TARGET_DIR))/debug/gpudibs $(VENV)/bin/pytest -rs tests/containers -k "$(CONTAINER_TESTS)"
