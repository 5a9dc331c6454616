# The recipes in docs/guides with the real tools, on CPUs. The top Makefile includes this.
.PHONY: test-recipes test-frameworks

RECIPES_VENV := build/recipes/venv

$(RECIPES_VENV)/ready: tests/recipes/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

build/recipes/torch/ready:
	$(call conda-create,python=3.13 pytorch-cpu=2.14.1)

test-recipes: test-frameworks test-containers

# RECIPES_TESTS=ray picks some of the tests.
test-frameworks: $(RECIPES_VENV)/ready build/recipes/torch/ready
	cargo build --locked
	TEST_BUILT=$(abspath $(TARGET_DIR))/debug tests/recipes/offline.sh \
		$(RECIPES_VENV)/bin/pytest -rsP -o pythonpath=tests/manual tests/recipes -k "$(RECIPES_TESTS)"
