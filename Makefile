# `make help` lists the goals. python/ and each folder of impl/ bring a build.mk, which adds to:
#   TARGETS     what `make` builds beside the command
#   LEFT_OUT    a 'quoted line' for each optional target that cannot be built here, with the reason
#   TIDY        sources that clang-tidy reads, each with its extra flags in TIDY_FLAGS_<source>
#   MYPY        Python sources that mypy reads
#   TEST_NEEDS  what the tests need built first

BUILD ?= build
ifeq ($(origin CC),default)
CC := $(if $(shell command -v clang),clang,gcc)
endif
ifeq ($(origin CXX),default)
CXX := $(if $(shell command -v clang++),clang++,g++)
endif
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow $(if $(WERROR),-Werror)
PLUGIN_FLAGS := -fPIC -fvisibility=hidden -D_GNU_SOURCE -Iinclude $(WARNINGS)

# $(call has_header,NAME.h,FLAGS) is "yes" where the compiler finds that header.
has_header = $(shell $(CC) $(2) -include $(1) -E -x c /dev/null >/dev/null 2>&1 && echo yes)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all help clean

include $(wildcard impl/*/build.mk impl/adapters/*/build.mk python/build.mk)
include $(sort $(wildcard mk/*.mk))

all: $(TARGETS) ## build the command and every target that this machine can build
	@for line in $(LEFT_OUT); do echo "left out: $$line"; done

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the goals
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | sort | expand -t 16
