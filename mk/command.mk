# The command, and libkerndiff.a, which is all of it but cli/ and is what the unit tests link.

LIBRARY_FOLDERS := base graph $(foreach part,case ref gen shrink,$(part) $(part)/window $(part)/formula) \
                   emulate/rewrite loader worker check check/findings corpus fuzz conformance \
                   report report/repro
LIBRARY_SOURCES := $(filter-out emulate/rewrite/filter.c,$(wildcard $(LIBRARY_FOLDERS:=/*.c)))
COMMAND_SOURCES := $(wildcard cli/*.c)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)

# Clang names the library in one of two ways. LIBFUZZER= builds without it.
ifeq ($(origin LIBFUZZER),undefined)
LIBFUZZER := $(firstword $(wildcard $(filter /%,$(foreach name,-$(shell uname -m).a .a, \
               $(shell $(CC) -print-file-name=libclang_rt.fuzzer_no_main$(name))))))
endif
ifeq ($(LIBFUZZER),)
LEFT_OUT += 'libFuzzer: it needs clang and its runtime (libclang-rt-dev); fuzz will draw seeded random bytes'
endif

CORE_FLAGS := -std=c11 -D_GNU_SOURCE -I. -Iinclude -I$(BUILD) -fvisibility=hidden -ffp-contract=off \
              $(WARNINGS) $(if $(LIBFUZZER),-DKD_LIBFUZZER) $(if $(SANITIZE),-DKD_SANITIZED)
# Plugins find libFuzzer's hooks in the command. fuzz/engine.c overrides three of them.
# Its C++ runtime is private, so that a plugin can bring a newer one, as conda's libraries do.
PRIVATE_CXX := -l:libstdc++.a -static-libgcc -Wl,--exclude-libs=libstdc++.a:libgcc_eh.a
CORE_LIBRARIES := $(if $(LIBFUZZER),-Xlinker --allow-multiple-definition $(LIBFUZZER) $(PRIVATE_CXX)) \
                  -rdynamic -lz -lm -ldl -lpthread

TIDY += $(LIBRARY_SOURCES) $(COMMAND_SOURCES)
$(foreach source,$(LIBRARY_SOURCES) $(COMMAND_SOURCES),$(eval TIDY_FLAGS_$(source) += $$(CORE_FLAGS)))
TARGETS += $(BUILD)/kerndiff

$(BUILD)/objects/%.o: %.c $(BUILD)/settings/CORE_FLAGS
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libkerndiff.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/objects/%.o)
	rm -f $@
	$(AR) rcs $@ $^

# The command compiles users' targets against the headers in include/ beside it.
$(BUILD)/kerndiff: $(COMMAND_SOURCES:%.c=$(BUILD)/objects/%.o) $(BUILD)/libkerndiff.a \
		$(patsubst %,$(BUILD)/%,$(wildcard include/*.h)) $(EMULATOR_HEADERS:emulate/%=$(BUILD)/%)
	@mkdir -p $(BUILD)/targets
	$(CC) $(CFLAGS) $(SANITIZE_FLAGS) $(filter %.o %.a,$^) $(LDFLAGS) $(CORE_LIBRARIES) -o $@

$(BUILD)/include/%: include/%
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/include/%: emulate/include/%
	@mkdir -p $(@D)
	cp $< $@

-include $(patsubst %.c,$(BUILD)/objects/%.d,$(LIBRARY_SOURCES) $(COMMAND_SOURCES))
