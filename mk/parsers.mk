# libFuzzer on kerndiff's own parsers. The tests run it briefly; these goals, for PARSER_SECONDS.

PARSER_FUZZERS := $(BUILD)/tests/fuzz/parsers $(BUILD)/tests/fuzz/formulas
PARSER_SECONDS ?= 600
TIDY += $(wildcard tests/fuzz/*.c)
TEST_NEEDS += $(if $(LIBFUZZER),$(PARSER_FUZZERS))

# These are instrumented. The rest comes from the library as it is.
FUZZED_SOURCES := $(wildcard base/*.c graph/*.c case/*.c case/*/*.c ref/formula/*.c) \
                  conformance/baseline.c
FUZZED_OBJECTS := $(FUZZED_SOURCES:%.c=$(BUILD)/fuzzed/%.o)
FUZZED_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzzed/graph/registry.o: $(BUILD)/operator_files.inc
$(BUILD)/fuzzed/%.o: %.c $(BUILD)/settings/CORE_FLAGS
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(FUZZED_FLAGS) -MMD -MP -c $< -o $@
-include $(wildcard $(FUZZED_OBJECTS:.o=.d) $(BUILD)/fuzzed/tests/fuzz/*.d)

$(PARSER_FUZZERS): $(BUILD)/%: $(BUILD)/fuzzed/%.o $(FUZZED_OBJECTS) $(BUILD)/libkerndiff.a
	@mkdir -p $(@D)
	$(CC) $(FUZZED_FLAGS) $^ -lz -lm -ldl -o $@

PARSER_OPTIONS = -max_total_time=$(PARSER_SECONDS) -max_len=1024 -timeout=20 \
                 -artifact_prefix=$(BUILD)/

.PHONY: fuzz-parsers fuzz-formulas
fuzz-parsers: $(BUILD)/tests/fuzz/parsers ## fuzz the readers of cases, baselines, profiles and offers
	@mkdir -p $(BUILD)/parser-inputs
	$< $(PARSER_OPTIONS) $(BUILD)/parser-inputs tests/fuzz/seeds corpus/cases

fuzz-formulas: $(BUILD)/tests/fuzz/formulas ## fuzz the formula language, its gradients and its oracle
	@mkdir -p $(BUILD)/formula-inputs
	$< $(PARSER_OPTIONS) -dict=tests/fuzz/formulas.dict $(BUILD)/formula-inputs \
	  tests/fuzz/formula_seeds ref/ops
