# Builds corpus/cases and ref/ops into the command, as rows of {"NAME", "its bytes"}.

SUITE_FILES := $(sort $(wildcard corpus/cases/*.case))
OPERATOR_FILES := $(sort $(wildcard ref/ops/*.op))

$(BUILD)/suite_files.inc: $(SUITE_FILES) corpus/cases
$(BUILD)/operator_files.inc: $(OPERATOR_FILES) ref/ops
$(BUILD)/suite_files.inc $(BUILD)/operator_files.inc:
	@mkdir -p $(@D)
	@for file in $(filter %.case %.op,$^); do \
	  echo "{\"$$(basename $$file .op)\", \"\""; od -An -v -to1 $$file | sed 's/ /\\/g; s/.*/"&"/'; \
	  echo "},"; \
	done > $@

$(BUILD)/objects/conformance/suite_files.o tidy/conformance/suite_files.c: $(BUILD)/suite_files.inc
$(BUILD)/objects/graph/registry.o tidy/graph/registry.c: $(BUILD)/operator_files.inc
