# The tests of each way to install. The top Makefile includes this.
.PHONY: test-cmake test-dist test-dist-built

test: test-cmake

test-cmake: $(VENV)/ready
	$(VENV)/bin/pytest tests/dist/test_cmake.py

build/guest/%/root.img: tests/dist/make-guest.sh
	$< $* $(@D)

test-dist: dist
	$(MAKE) test-dist-built

# Tests what is in dist/. DIST_TESTS="deb and aarch64" picks some of the tests.
# The upgrade starts from packages that differ only in their version.
test-dist-built: export PATH := $(PORTABLE_PATH)
test-dist-built: $(VENV)/ready $(ARCHS:%=build/guest/%/root.img)
	$(foreach arch,$(ARCHS),$(call package,$(arch),build/dist/older,0.0.0))
	TEST_ARCHS="$(ARCHS)" $(VENV)/bin/pytest tests/dist --ignore tests/dist/test_cmake.py -k "$(DIST_TESTS)"
