# The tests of each way to install. The top Makefile includes this.
.PHONY: test-cmake test-dist test-dist-built older-packages

suites: test-cmake

test-cmake: $(VENV)/ready
	$(VENV)/bin/pytest tests/dist/test_cmake.py

build/guest/%/root.img: tests/dist/make-guest.sh
	$< $* $(@D)

test-dist: dist
	$(MAKE) test-dist-built

# Where the tests' upgrades start from. They differ from dist/ only in their version.
older-packages: export PATH := $(PORTABLE_PATH)
older-packages: licenses build/nfpm/nfpm
	$(foreach arch,$(ARCHS),$(call package,$(arch),build/dist/older,0.0.0))

# Tests what is in dist/. DIST_TESTS="deb and aarch64" picks some of the tests.
test-dist-built: $(VENV)/ready older-packages $(ARCHS:%=build/guest/%/root.img)
	TEST_ARCHS="$(ARCHS)" $(VENV)/bin/pytest tests/dist --ignore tests/dist/test_cmake.py -k "$(DIST_TESTS)"
