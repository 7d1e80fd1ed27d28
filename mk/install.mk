# Installing, and what only an installed kerndiff or its users need.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define KD_VERSION "\(.*\)"/\1/p' base/base.h)

# `kerndiff harness` links this and libkerndiff.a with a user's target.
$(BUILD)/kerndiff: | $(BUILD)/harness.o
$(BUILD)/harness.o: $(BUILD)/objects/fuzz/harness/entry.o
	cp $< $@
-include $(BUILD)/objects/fuzz/harness/entry.d
TIDY += fuzz/harness/entry.c
MYPY += packaging/wheel_hook.py examples/starter/mine.py

# What a wheel leaves out, by KERNDIFF_WHEEL. Our CUDA kernels take minutes to compile, and a
# portable wheel must need no library but libc and zlib.
WHEEL_LACKS_usual := cuda cuda-emu cudnn cublas
WHEEL_LACKS_portable := $(WHEEL_LACKS_usual) onednn xnnpack
WHEEL_LACKS := $(WHEEL_LACKS_$(or $(KERNDIFF_WHEEL),usual):%=$(BUILD)/targets/%.so)

.PHONY: install install-built install-for-wheel wheel uninstall dist
export DESTDIR PREFIX

install: all ## install under PREFIX (default /usr/local), staged in DESTDIR if that is set
	+@$(MAKE) --no-print-directory install-built

install-built:
	sh packaging/install.sh $(BUILD)

install-for-wheel: $(filter-out $(WHEEL_LACKS),$(TARGETS))
	sh packaging/install.sh $(BUILD)

wheel: ## build a wheel in build/ that installs with no compiler on other Linux machines
	KERNDIFF_WHEEL=portable python3 -m pip wheel --no-deps --wheel-dir $(BUILD) .

uninstall: ## remove what `make install` put under PREFIX
	sh packaging/install.sh --remove

dist: ## pack the latest commit as build/kerndiff-VERSION.tar.gz
	@mkdir -p $(BUILD)
	git archive --prefix=kerndiff-$(VERSION)/ -o $(BUILD)/kerndiff-$(VERSION).tar.gz HEAD
