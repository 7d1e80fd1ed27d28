# What the CUDA targets' build.mk files share: nvcc's flags, and the emulator.
ifndef HAS_NVCC

NVCC ?= nvcc
HAS_NVCC := $(if $(shell command -v $(NVCC)),yes,no)
# Code for sm_80 also runs on sm_86 and sm_89. Later devices compile the PTX of the last one.
CUDA_ARCHS ?= 75 80 90
CUDA_ARCH_FLAGS := $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
  -gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))
NVCC_FLAGS := -std=c++17 -O3 --threads 0 -Iinclude $(if $(WERROR),-Werror all-warnings) \
  $(addprefix -Xcompiler=,-fPIC -fvisibility=hidden -Wall -Wextra $(if $(WERROR),-Werror))

EMULATE_CXX ?= clang++
EMULATOR_INCLUDE := emulate/include/kerndiff_emulate
EMULATE_FLAGS := --config $(EMULATOR_INCLUDE)/clang.cfg
EMULATE_INCLUDES := -isystem $(EMULATOR_INCLUDE) -include cuda_runtime.h
CAN_EMULATE := $(shell $(EMULATE_CXX) $(EMULATE_FLAGS) -shared -include new \
  -include sanitizer/asan_interface.h -x c++ /dev/null -o /dev/null 2>/dev/null && echo yes)

EMULATOR := $(BUILD)/libkerndiff_emulate.a
EMULATOR_SOURCES := $(wildcard emulate/runtime/*.cc emulate/torch/*.cc)
EMULATOR_HEADERS := $(shell find $(EMULATOR_INCLUDE) -type f)
REWRITER := $(BUILD)/emulate/filter
$(foreach source,$(EMULATOR_SOURCES),\
  $(eval TIDY_FLAGS_$(source) := -std=c++17 -I$(EMULATOR_INCLUDE)))

$(BUILD)/emulate/%.o: emulate/%.cc $(wildcard emulate/runtime/*.h emulate/torch/*.h) $(EMULATOR_HEADERS)
	@mkdir -p $(@D)
	$(EMULATE_CXX) -std=c++17 $(CFLAGS) $(PLUGIN_FLAGS) -I$(EMULATOR_INCLUDE) -c $< -o $@

$(EMULATOR): $(EMULATOR_SOURCES:%.cc=$(BUILD)/%.o)
	rm -f $@
	$(AR) rcs $@ $^

$(REWRITER): $(wildcard emulate/rewrite/*.[ch])
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -I. $(WARNINGS) $(CFLAGS) $(filter %.c,$^) -o $@

endif
