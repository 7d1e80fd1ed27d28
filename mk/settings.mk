# $(BUILD)/settings/NAME changes only when the variable NAME does, so what depends on it is rebuilt
# then: after another library was chosen, or a missing one installed.

.PHONY: always
.PRECIOUS: $(BUILD)/settings/%
$(BUILD)/settings/%: always
	@mkdir -p $(@D)
	@echo '$($*)' | cmp -s - $@ || echo '$($*)' > $@
