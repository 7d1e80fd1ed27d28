# The planted faults and correct styles that measure kerndiff. They are built by gcc with no
# instrumentation, which is the hardest case for a fuzzer.

FAULTY_CC ?= $(if $(shell command -v gcc),gcc,$(CC))
FAULTY_SOURCES := $(wildcard impl/faulty/*.c)

TARGETS += $(BUILD)/targets/faulty.so
TIDY += $(FAULTY_SOURCES) $(wildcard impl/faulty/formula/honest/*.c)

$(BUILD)/targets/faulty.so: $(FAULTY_SOURCES) $(wildcard impl/faulty/*.h impl/faulty/*.def) \
		include/kerndiff.h
	@mkdir -p $(@D)
	$(FAULTY_CC) -std=c11 -O3 -g1 -flto=auto $(PLUGIN_FLAGS) -shared $(FAULTY_SOURCES) -o $@ -lm
