# The cpu target. kernels.c is compiled once for each instruction set and element type; an
# instruction set is a word in CPU_ISAS, its flags here, and a row in target.c.

CPU_TYPES := F32 F64 F16 BF16 I8 U8 I32 I64
CPU_ISAS := portable $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512)
CPU_FLAGS_portable := -DVECTOR_BYTES=16
CPU_FLAGS_avx2 := -DVECTOR_BYTES=32 -mavx2 -mf16c
CPU_FLAGS_avx512 := -DVECTOR_BYTES=64 -mavx512bw -mavx512dq -mavx512vl
CPU_OPENMP := $(if $(call has_header,omp.h,-fopenmp),-fopenmp)

CPU_SOURCES := $(addprefix impl/cpu/,axis.c plan.c pool.c target.c)
CPU_COMMON := $(CPU_SOURCES:%.c=$(BUILD)/%.o)
CPU_KERNELS := $(foreach isa,$(CPU_ISAS),$(CPU_TYPES:%=$(BUILD)/impl/cpu/$(isa)_%.o))

# $(call cpu_variant,ISA TYPE) gives the flags of one compilation.
cpu_variant = $(CPU_FLAGS_$(word 1,$(1))) -DTYPE_$(word 2,$(1)) \
  -DKERNELS=cpu_$(word 1,$(1))_$(word 2,$(1))

$(CPU_COMMON): $(BUILD)/%.o: %.c $(BUILD)/settings/CPU_OPENMP
	@mkdir -p $(@D)
	$(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) $(CPU_OPENMP) -MMD -MP -c $< -o $@

# -Wno-psabi: vectors wider than a register pass only between functions that are inlined.
$(CPU_KERNELS): $(BUILD)/impl/cpu/%.o: impl/cpu/kernels.c
	@mkdir -p $(@D)
	$(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) -g1 -Wno-psabi $(call cpu_variant,$(subst _, ,$*)) \
	  -MMD -MP -c $< -o $@

$(BUILD)/targets/cpu.so: $(CPU_COMMON) $(CPU_KERNELS)
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(CPU_OPENMP) $(LDFLAGS) $^ -o $@

-include $(CPU_COMMON:.o=.d) $(CPU_KERNELS:.o=.d)

TARGETS += $(BUILD)/targets/cpu.so
TIDY += $(CPU_SOURCES) impl/cpu/kernels.c
TIDY_FLAGS_impl/cpu/kernels.c := $(call cpu_variant,portable F16)
