# Targets that only the tests use.

TIDY += $(wildcard tests/targets/*.c)

TIDY += tests/emit_call.c
TEST_NEEDS += $(BUILD)/tests/emit_call

$(BUILD)/tests/emit_call: tests/emit_call.c $(BUILD)/libkerndiff.a
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $^ $(LDFLAGS) -lz -lm -ldl -o $@
