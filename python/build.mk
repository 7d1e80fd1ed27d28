# One plugin under five names, with the Python package beside it. Building it needs no Python.

FRAMEWORKS := torch tensorflow jax onnxruntime
BRIDGE_SOURCES := $(wildcard python/bridge/*.c)
BRIDGE_PACKAGE := $(patsubst %,$(BUILD)/targets/%,\
                    $(wildcard python/kerndiff/*.py python/kerndiff/*/*.py))
FRAMEWORK_PLUGINS := $(FRAMEWORKS:%=$(BUILD)/targets/%.so)

TARGETS += $(BUILD)/targets/python.so $(FRAMEWORK_PLUGINS) $(BRIDGE_PACKAGE)
TIDY += $(BRIDGE_SOURCES)
MYPY += python/kerndiff tools/libraries $(wildcard examples/*_numpy.py) \
        examples/pool_torch.py examples/conv_torch.py examples/fused_torch.py

$(BUILD)/targets/python.so: $(BRIDGE_SOURCES) $(wildcard python/bridge/*.h) include/kerndiff.h
	@mkdir -p $(@D)
	$(CC) -std=c11 $(CFLAGS) $(PLUGIN_FLAGS) -shared $(BRIDGE_SOURCES) -ldl -o $@

$(FRAMEWORK_PLUGINS): $(BUILD)/targets/python.so
	@rm -f $@
	cp $< $@

$(BRIDGE_PACKAGE): $(BUILD)/targets/%: %
	@install -D -m 644 $< $@

# The frameworks take gigabytes, so they have an environment of their own. `make test` installs
# the first list in it, and the goals below both.
FRAMEWORK_VENV ?= $(BUILD)/frameworks
PACKAGES_tested := numpy pytest torch onnx onnxruntime
PACKAGES_others := tensorflow-cpu jax
export KERNDIFF_FRAMEWORK_PYTHON := $(abspath $(FRAMEWORK_VENV))/bin/python
TEST_NEEDS += $(FRAMEWORK_VENV)/installed-tested

$(FRAMEWORK_VENV)/installed-others: $(FRAMEWORK_VENV)/installed-tested
$(FRAMEWORK_VENV)/installed-%:
	@echo "Installing $(PACKAGES_$*) in $(FRAMEWORK_VENV)"
	@test -x $(KERNDIFF_FRAMEWORK_PYTHON) || python3 -m venv $(FRAMEWORK_VENV)
	$(KERNDIFF_FRAMEWORK_PYTHON) -m pip install -q --disable-pip-version-check --no-compile \
	  $(PACKAGES_$*)
	@touch $@

.PHONY: frameworks libraries scoreboard
frameworks: all $(FRAMEWORK_VENV)/installed-others ## install and test PyTorch, TensorFlow, JAX and onnxruntime
	KERNDIFF_BUILD=$(BUILD) $(KERNDIFF_FRAMEWORK_PYTHON) -m pytest -q -rs tests/python/test_frameworks.py \
	  tests/python/test_record.py

libraries: all $(FRAMEWORK_VENV)/installed-others ## fuzz every library and print the tables of docs/libraries.md (LIBRARIES=--help)
	$(KERNDIFF_FRAMEWORK_PYTHON) -m tools.libraries --build $(BUILD) $(LIBRARIES)

scoreboard: all $(FRAMEWORK_VENV)/installed-others ## the same as one page, build/scoreboard.html
	$(KERNDIFF_FRAMEWORK_PYTHON) -m tools.libraries --build $(BUILD) --page $(BUILD)/scoreboard.html \
	  $(LIBRARIES)
