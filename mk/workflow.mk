# The goals that install what they need: demo, test, lint and format. Each installs first and then
# starts make again, because what can be built is worked out when make starts. This file
# reads the lists that the others add to, so its name sorts last.

INSTALL_MISSING := sh tools/install-missing.sh
# Builds use every core, unless make was given a -j of its own.
AGAIN = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

VENV ?= $(BUILD)/venv
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_FLAGS := -std=c11 -I. -Iinclude -D_GNU_SOURCE $(WARNINGS)
TIDY += $(wildcard tests/unit/*.c examples/*.c examples/starter/*.c)
FORMATTED = $(shell find $(filter-out $(BUILD)/,$(wildcard */)) -name build -prune -o \
              \( -name '*.[ch]' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh' \) -print)

# The sanitized pass is about the command. It borrows the first pass's targets, and leaves out the
# tests that are about them.
UNSANITIZED_TESTS := $(wildcard tests/test_faulty.py tests/test_*cuda*.py tests/test_*python*.py \
                       tests/test_*framework*.py tests/test_adapters.py tests/test_cpu.py \
                       tests/test_onnx.py tests/test_install.py tests/test_slurm.py)
PYTEST := KERNDIFF_BUILD=$(BUILD) $(VENV)/bin/python -m pytest -q -rs -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test lint format run-tests test-programs run-lint

demo: ## pass a correct kernel and break a faulty one; installs what is missing
	@$(INSTALL_MISSING) build
	@echo "Building the command and the cpu target..."
	+@$(AGAIN) -s $(BUILD)/kerndiff $(BUILD)/targets/cpu.so
	@sh tools/demo.sh $(BUILD)

test: ## run every test, then those of the command under ASan and UBSan; installs what is missing
	@$(INSTALL_MISSING) build test
	+@$(AGAIN) -s run-tests
	@echo "Again, under ASan and UBSan:"
	@mkdir -p $(BUILD)/sanitized && ln -sfn ../targets $(BUILD)/sanitized/targets
	+@$(AGAIN) -s run-tests BUILD=$(BUILD)/sanitized SANITIZE=1 VENV=$(VENV)

lint: ## check the format of all sources, and run clang-tidy, ruff and mypy
	@$(INSTALL_MISSING) build lint
	+@$(AGAIN) -s run-lint

format: $(VENV)/installed ## reformat all sources
	clang-format -i $(FORMATTED)
	$(VENV)/bin/ruff format .

$(VENV)/installed: tests/requirements.txt
	@$(INSTALL_MISSING) lint
	@echo "Installing the Python packages of $< in $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q --disable-pip-version-check -r $<
	@touch $@

$(UNIT_TESTS): $(BUILD)/%: %.c $(BUILD)/libkerndiff.a
	@mkdir -p $(@D)
	$(CC) $(UNIT_FLAGS) $(CFLAGS) $(SANITIZE_FLAGS) -MMD -MP $< $(BUILD)/libkerndiff.a $(LDFLAGS) \
	  -lcmocka -lz -lm -ldl -o $@
-include $(UNIT_TESTS:=.d)

test-programs: $(UNIT_TESTS) $(VENV)/installed $(if $(SANITIZE),$(BUILD)/kerndiff,all $(TEST_NEEDS))

run-tests: test-programs
	@for program in $(UNIT_TESTS); do $$program || exit 1; done
	$(PYTEST) $(if $(SANITIZE),$(UNSANITIZED_TESTS:%=--ignore=%)) tests

# The analyzer's default depth would take minutes more.
tidy/%: %
	clang-tidy --quiet $< -- $(if $(filter %.c,$<),-std=c11) -I. -Iinclude -D_GNU_SOURCE \
	  $(TIDY_FLAGS_$<) -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=40000

run-lint: $(VENV)/installed $(addprefix tidy/,$(sort $(TIDY)))
	clang-format --dry-run --Werror $(FORMATTED)
	$(VENV)/bin/ruff format --check --quiet .
	$(VENV)/bin/ruff check --quiet .
	$(VENV)/bin/mypy --strict --cache-dir $(BUILD)/mypy $(MYPY)
