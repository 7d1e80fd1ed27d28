# The cpu target. kernels.c and rows/passes.c are compiled once for each instruction set and element
# type. An instruction set is a word in CPU_ISAS, its flags here, and a row in target.c.

CPU_TYPES := F32 F64 F16 BF16 I8 U8 I32 I64
CPU_TUNED_ISAS := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),avx512 avx2)
CPU_ISAS := $(CPU_TUNED_ISAS) portable
CPU_FLAGS_portable := -DVECTOR_BYTES=16
CPU_FLAGS_avx2 := -DVECTOR_BYTES=32 -mavx2 -mf16c -mfma
CPU_FLAGS_avx512 := -DVECTOR_BYTES=64 -mavx512bw -mavx512dq -mavx512vl
CPU_OPENMP := $(if $(call has_header,omp.h,-fopenmp),-fopenmp)

CPU_SOURCES := $(addprefix impl/cpu/,axis.c conv.c depth.c pad.c plan.c pool.c product.c target.c)
CPU_COMMON := $(CPU_SOURCES:%.c=$(BUILD)/%.o)
CPU_KERNELS := $(foreach isa,$(CPU_ISAS),$(CPU_TYPES:%=$(BUILD)/impl/cpu/$(isa)_%.o))
CPU_TUNED := $(CPU_TUNED_ISAS:%=$(BUILD)/impl/cpu/tuned_%.o)
CPU_ROW_VARIANTS := $(foreach isa,$(CPU_TUNED_ISAS),$(addprefix $(isa)_,F32 F16 BF16 I8 U8))
CPU_PASSES := $(CPU_ROW_VARIANTS:%=$(BUILD)/impl/cpu/rows_%.o)
CPU_ROWS := $(if $(CPU_TUNED_ISAS),$(BUILD)/impl/cpu/rows.o)

# $(call cpu_variant,ISA TYPE) gives the flags of one compilation.
cpu_variant = $(CPU_FLAGS_$(word 1,$(1))) -DTYPE_$(word 2,$(1)) \
  -DKERNELS=cpu_$(word 1,$(1))_$(word 2,$(1)) -DTUNED=cpu_$(word 1,$(1))_tuned \
  $(addprefix -DPASSES=cpu_rows_,$(filter $(word 1,$(1))_$(word 2,$(1)),$(CPU_ROW_VARIANTS)))

# The loops are unrolled by hand. -Wno-psabi: vectors wider than a register pass only between
# functions that are inlined.
CPU_COMPILE = $(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) -fno-unroll-loops -MMD -MP
CPU_VECTOR_FLAGS := -g0 -ffp-contract=fast -Wno-psabi

$(CPU_COMMON): $(BUILD)/%.o: %.c $(BUILD)/settings/CPU_OPENMP
	@mkdir -p $(@D)
	$(CPU_COMPILE) $(CPU_OPENMP) -c $< -o $@

$(CPU_KERNELS): $(BUILD)/impl/cpu/%.o: impl/cpu/kernels.c
	@mkdir -p $(@D)
	$(CPU_COMPILE) $(CPU_VECTOR_FLAGS) $(call cpu_variant,$(subst _, ,$*)) -c $< -o $@

$(CPU_TUNED): $(BUILD)/impl/cpu/tuned_%.o: impl/cpu/tuned/tuned.c
	@mkdir -p $(@D)
	$(CPU_COMPILE) $(CPU_VECTOR_FLAGS) $(call cpu_variant,$* F32) -c $< -o $@

$(CPU_PASSES): $(BUILD)/impl/cpu/rows_%.o: impl/cpu/rows/passes.c
	@mkdir -p $(@D)
	$(CPU_COMPILE) $(CPU_VECTOR_FLAGS) $(call cpu_variant,$(subst _, ,$*)) -c $< -o $@

$(CPU_ROWS): $(BUILD)/impl/cpu/%.o: impl/cpu/rows/%.c
	@mkdir -p $(@D)
	$(CPU_COMPILE) $(CPU_VECTOR_FLAGS) $(call cpu_variant,avx2 F32) -c $< -o $@

$(BUILD)/targets/cpu.so: $(CPU_PASSES) $(CPU_ROWS) $(CPU_TUNED) $(CPU_KERNELS) $(CPU_COMMON)
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(CPU_OPENMP) $(LDFLAGS) $^ -o $@

-include $(CPU_COMMON:.o=.d) $(CPU_KERNELS:.o=.d) $(CPU_TUNED:.o=.d) $(CPU_PASSES:.o=.d) $(CPU_ROWS:.o=.d)

TARGETS += $(BUILD)/targets/cpu.so
TIDY += $(CPU_SOURCES) impl/cpu/kernels.c $(if $(CPU_TUNED_ISAS),impl/cpu/tuned/tuned.c)
TIDY += $(if $(CPU_TUNED_ISAS),impl/cpu/rows/rows.c impl/cpu/rows/passes.c)
TIDY_FLAGS_impl/cpu/kernels.c := $(call cpu_variant,portable F16)
TIDY_FLAGS_impl/cpu/tuned/tuned.c := $(call cpu_variant,avx2 F32)
TIDY_FLAGS_impl/cpu/rows/passes.c := $(call cpu_variant,avx2 BF16)
TIDY_FLAGS_impl/cpu/rows/rows.c := $(call cpu_variant,avx2 F32)
