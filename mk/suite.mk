# Builds corpus/cases into the command, as rows of {"NAME.case", "its bytes"}.

SUITE_FILES := $(sort $(wildcard corpus/cases/*.case))

$(BUILD)/suite_files.inc: $(SUITE_FILES) corpus/cases
	@mkdir -p $(@D)
	@for file in $(SUITE_FILES); do \
	  echo "{\"$${file##*/}\", \"\""; od -An -v -to1 $$file | sed 's/ /\\/g; s/.*/"&"/'; echo "},"; \
	done > $@

$(BUILD)/objects/conformance/suite_files.o tidy/conformance/suite_files.c: $(BUILD)/suite_files.inc
