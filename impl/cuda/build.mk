# The cuda target, built by nvcc, and cuda-emu, which is the same source built by clang++ for the
# emulator and needs no part of the CUDA toolkit.

include impl/cuda/toolchain.mk

CUDA_SOURCES := $(wildcard impl/cuda/*.cu)
CUDA_HEADERS := $(wildcard impl/cuda/*.cuh impl/cuda/*.h impl/*.h include/*.h)

ifeq ($(HAS_NVCC),yes)
TARGETS += $(BUILD)/targets/cuda.so
else
LEFT_OUT += 'cuda: no nvcc (install the CUDA toolkit, or set NVCC)'
endif

ifeq ($(CAN_EMULATE),yes)
TARGETS += $(BUILD)/targets/cuda-emu.so $(EMULATOR)
TIDY += $(EMULATOR_SOURCES) emulate/rewrite/filter.c
else
LEFT_OUT += 'cuda-emu and --emulate: no clang++ 14 or later with its sanitizers (install clang, g++ and libclang-rt-dev)'
endif

$(BUILD)/impl/cuda/%.o: impl/cuda/%.cu $(CUDA_HEADERS)
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) $(CUDA_ARCH_FLAGS) -c $< -o $@

$(BUILD)/targets/cuda.so: $(CUDA_SOURCES:%.cu=$(BUILD)/%.o)
	@mkdir -p $(@D)
	$(NVCC) $(CUDA_ARCH_FLAGS) -shared $^ -o $@

$(BUILD)/impl/cuda/%.emulated.o: impl/cuda/%.cu $(CUDA_HEADERS) $(EMULATOR_HEADERS) $(REWRITER)
	@mkdir -p $(@D)
	$(EMULATE_CXX) $(EMULATE_FLAGS) $(EMULATE_INCLUDES) -Iinclude -E -x c++ $< -o $@.in
	$(REWRITER) source < $@.in > $@.ii
	$(EMULATE_CXX) $(EMULATE_FLAGS) $(WARNINGS) -Wno-parentheses-equality \
	  -S -emit-llvm -Xclang -disable-llvm-passes $@.ii -o $@.in
	$(REWRITER) ir < $@.in > $@.ll
	$(EMULATE_CXX) $(EMULATE_FLAGS) -c $@.ll -o $@
	rm $@.in $@.ii $@.ll

$(BUILD)/targets/cuda-emu.so: $(CUDA_SOURCES:%.cu=$(BUILD)/%.emulated.o) $(EMULATOR)
	@mkdir -p $(@D)
	$(EMULATE_CXX) $(EMULATE_FLAGS) -shared $^ -o $@
