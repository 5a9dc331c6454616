# The examples and links of the manual. The top Makefile includes this.
.PHONY: test-manual

$(VENV)/manual-ready: tests/manual/requirements.txt $(VENV)/ready
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

suites: test-manual

# MANUAL_TESTS=sweeps picks some of the tests.
test-manual: jar-debug $(VENV)/manual-ready
	cargo build --locked --example lease
	TEST_BUILT=$(JVM_TARGET)/debug $(VENV)/bin/pytest -rs -n 2 tests/manual -k "$(MANUAL_TESTS)"
