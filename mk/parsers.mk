# libFuzzer on kerndiff's own parsers. The tests run it briefly; this goal, for PARSER_SECONDS.

PARSER_FUZZER := $(BUILD)/tests/fuzz/parsers
PARSER_SECONDS ?= 600
TIDY += tests/fuzz/parsers.c
TEST_NEEDS += $(if $(LIBFUZZER),$(PARSER_FUZZER))

$(PARSER_FUZZER): tests/fuzz/parsers.c $(wildcard base/*.c graph/*.c case/*.c case/*/*.c) \
		conformance/baseline.c $(BUILD)/libkerndiff.a
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $^ \
	  -lz -lm -ldl -o $@

.PHONY: fuzz-parsers
fuzz-parsers: $(PARSER_FUZZER) ## fuzz the readers of cases, baselines, profiles and offers
	@mkdir -p $(BUILD)/parser-inputs
	$< -max_total_time=$(PARSER_SECONDS) -max_len=1024 -timeout=20 -artifact_prefix=$(BUILD)/ \
	  $(BUILD)/parser-inputs tests/fuzz/seeds corpus/cases
