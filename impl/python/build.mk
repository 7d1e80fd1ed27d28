# One plugin under five names, with the Python package beside it. Building it needs no Python.

FRAMEWORKS := torch tensorflow jax onnxruntime
BRIDGE_SOURCES := $(wildcard impl/python/*.c)
BRIDGE_PACKAGE := $(patsubst impl/%,$(BUILD)/targets/%,\
                    $(wildcard impl/python/kerndiff/*.py impl/python/kerndiff/*/*.py))
FRAMEWORK_PLUGINS := $(FRAMEWORKS:%=$(BUILD)/targets/%.so)

TARGETS += $(BUILD)/targets/python.so $(FRAMEWORK_PLUGINS) $(BRIDGE_PACKAGE)
TIDY += $(BRIDGE_SOURCES)
MYPY += impl/python/kerndiff

$(BUILD)/targets/python.so: $(BRIDGE_SOURCES) $(wildcard impl/python/*.h) include/kerndiff.h
	@mkdir -p $(@D)
	$(CC) -std=c11 $(CFLAGS) $(PLUGIN_FLAGS) -shared $(BRIDGE_SOURCES) -ldl -o $@

$(FRAMEWORK_PLUGINS): $(BUILD)/targets/python.so
	@rm -f $@
	cp $< $@

$(BRIDGE_PACKAGE): $(BUILD)/targets/%: impl/%
	@install -D -m 644 $< $@
