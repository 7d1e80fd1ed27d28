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

.PHONY: install install-built uninstall dist
export DESTDIR PREFIX

install: all ## install under PREFIX (default /usr/local), staged in DESTDIR if that is set
	+@$(MAKE) --no-print-directory install-built

install-built:
	sh packaging/install.sh $(BUILD)

uninstall: ## remove what `make install` put under PREFIX
	sh packaging/install.sh --remove

dist: ## pack the latest commit as build/kerndiff-VERSION.tar.gz
	@mkdir -p $(BUILD)
	git archive --prefix=kerndiff-$(VERSION)/ -o $(BUILD)/kerndiff-$(VERSION).tar.gz HEAD
