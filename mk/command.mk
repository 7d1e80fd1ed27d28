# The command, and libkerndiff.a, which is all of it but cli/ and is what the unit tests link.

LIBRARY_SOURCES := $(wildcard $(addsuffix /*.c,core ref gen check corpus fuzz conformance emit))
COMMAND_SOURCES := $(wildcard cli/*.c)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
CORE_FLAGS := -std=c11 -D_GNU_SOURCE -I. -Iinclude -I$(BUILD) $(WARNINGS)
CORE_LIBRARIES := -lz -lm -ldl -lpthread

TIDY += $(LIBRARY_SOURCES) $(COMMAND_SOURCES)
$(foreach source,$(LIBRARY_SOURCES) $(COMMAND_SOURCES),$(eval TIDY_FLAGS_$(source) += $$(CORE_FLAGS)))
TARGETS += $(BUILD)/libkerndiff.a

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libkerndiff.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/objects/%.o)
	rm -f $@
	$(AR) rcs $@ $^

-include $(wildcard $(BUILD)/objects/*/*.d)
