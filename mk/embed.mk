# Files that are built into the command: FILE.inc lists the bytes of FILE, and then a 0.

$(BUILD)/%.inc: %
	@mkdir -p $(@D)
	@{ od -An -v -to1 $< | sed "s/ \([0-7]*\)/'\\\\\1',/g"; echo 0; } > $@

$(BUILD)/objects/report/html.o tidy/report/html.c: $(BUILD)/report/page.html.inc
$(BUILD)/objects/cli/init.o tidy/cli/init.c: $(patsubst %,$(BUILD)/%.inc,$(wildcard examples/starter/*.*))
