# Real Spark clusters on loopback, with simulated GPUs. The top Makefile includes this.
.PHONY: test-spark

SPARK_VERSIONS := 4.3.0 3.5.10

build/spark/%/ready: | $(VENV)/ready
	rm -rf $(@D)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --target $(@D) pyspark==$*
	touch $@

suites: test-spark

# SPARK_TESTS=restart picks some of the tests.
test-spark: jar-debug $(VENV)/ready $(SPARK_VERSIONS:%=build/spark/%/ready)
	TEST_CLI=$(JVM_TARGET)/debug/gpudibs $(VENV)/bin/pytest -rs tests/spark -k "$(SPARK_TESTS)"
