# The goals that install what they need: demo, test, lint, check and format. Each installs first and
# then starts make again, because what can be built is worked out when make starts. This file
# reads the lists that the others add to, so its name sorts last.

INSTALL_MISSING := sh tools/install-missing.sh
# Builds use every core, unless make was given a -j of its own. The extra job is for those that wait.
CORES = $(shell nproc)
AGAIN = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(($(CORES) + 1)))

VENV ?= $(BUILD)/venv
# Under the sanitizers, walking the whole suite takes a minute and reaches nothing new.
UNIT_SOURCES := $(filter-out $(if $(SANITIZE),%/test_suite.c),$(wildcard tests/unit/test_*.c))
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_FLAGS := -std=c11 -I. -Iinclude -D_GNU_SOURCE $(WARNINGS)
TIDY += $(wildcard tests/unit/*.c examples/*.c examples/starter/*.c)
FORMATTED = $(shell find $(filter-out $(BUILD)/,$(wildcard */)) -name build -prune -o \
              \( -name '*.[ch]' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh' \) -print)

# The sanitized pass is about the command, and several times slower. It borrows the first pass's
# targets, and leaves out the tests that are about them, and those marked `unsanitized`.
UNSANITIZED_TESTS := tests/cuda $(patsubst %,tests/python/test_%.py,python python_formulas frameworks onnx) \
                     $(patsubst %,tests/test_%.py,faulty adapters cpu install manual slurm)
SANITIZED = $(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized SANITIZE=1 VENV=$(VENV)
# The frameworks are installed uncompiled, so without bytecode each import compiles them anew.
PYTEST = KERNDIFF_BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE= $(VENV)/bin/python -m pytest -q -rs \
         -n $$(($(CORES) + 1)) --maxprocesses 6 --dist worksteal

.PHONY: demo test test-quick run-quick-tests lint check format test-programs run-unit-tests run-tests sanitized-programs \
  run-all-tests run-lint

demo: ## pass a correct kernel and break a faulty one; installs what is missing
	@$(INSTALL_MISSING) build
	@echo "Building the command..."
	+@$(AGAIN) -s $(BUILD)/kerndiff
	@sh tools/demo.sh $(BUILD)

test: ## run every test, then those of the command under ASan and UBSan; installs what is missing
	@$(INSTALL_MISSING) build test
	+@$(AGAIN) -s run-all-tests

test-quick: ## run the fast tests, which need no target but cpu and faulty
	@$(INSTALL_MISSING) build test
	+@$(AGAIN) -s run-quick-tests

lint: ## check the format of all sources, and run clang-tidy, ruff and mypy
	@$(INSTALL_MISSING) build lint
	+@$(AGAIN) -s run-lint

check: ## both lint and test, in less time than one after the other
	@$(INSTALL_MISSING) build test lint
	+@$(AGAIN) -s run-all-tests run-lint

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
	  $(UNIT_LIBRARIES) -lcmocka -lz -lm -ldl -o $@
$(BUILD)/tests/unit/test_intervals: UNIT_LIBRARIES := -lmpfr
-include $(UNIT_TESTS:=.d)

# Downloads come first, so that the compilers work while they wait.
DOWNLOADS := $(filter %/installed-tested,$(TEST_NEEDS))
test-programs: $(if $(SANITIZE),$(BUILD)/kerndiff,$(DOWNLOADS) $(VENV)/installed all $(TEST_NEEDS))

run-unit-tests: $(UNIT_TESTS)
	@for program in $^; do $$program || exit 1; done

run-quick-tests: $(filter-out %/test_suite %/test_large,$(UNIT_TESTS)) \
		| $(VENV)/installed $(BUILD)/kerndiff $(BUILD)/targets/cpu.so $(BUILD)/targets/faulty.so
	@for program in $^; do $$program || exit 1; done
	$(PYTEST) $(patsubst %,tests/test_%.py,layout eval commands)

run-tests: test-programs
	$(PYTEST) $(if $(SANITIZE),$(UNSANITIZED_TESTS:%=--ignore=%) -m 'not unsanitized') tests

sanitized-programs:
	@mkdir -p $(BUILD)/targets $(BUILD)/sanitized && ln -sfn ../targets $(BUILD)/sanitized/targets
	+@$(SANITIZED) test-programs run-unit-tests

run-all-tests: run-tests run-unit-tests sanitized-programs
	@echo "Again, under ASan and UBSan:"
	+@$(SANITIZED) run-tests

# The analyzer's default depth would take minutes more. Beside the tests, it takes the time that they
# leave over.
tidy/%: %
	nice clang-tidy --quiet $< -- $(if $(filter %.c,$<),-std=c11) -I. -Iinclude -D_GNU_SOURCE \
	  $(TIDY_FLAGS_$<) -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=40000

run-lint: $(VENV)/installed $(addprefix tidy/,$(sort $(TIDY)))
	clang-format --dry-run --Werror $(FORMATTED)
	$(VENV)/bin/ruff format --check --quiet .
	$(VENV)/bin/ruff check --quiet .
	$(VENV)/bin/mypy --strict --cache-dir $(BUILD)/mypy $(MYPY)
