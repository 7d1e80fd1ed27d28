# `make gpu-check`, for a machine with a GPU. It needs gcc, nvcc and zlib, and installs nothing.

GPU_TOOLS := $(BUILD)/gpu/bench $(if $(filter yes,$(HAS_NVCC)),$(BUILD)/gpu/copy.so)
TEST_NEEDS += $(GPU_TOOLS)
TIDY += tools/gpu/bench.c

.PHONY: gpu-check
gpu-check: ## check and time the cuda and cudnn targets on a GPU
	@test $(HAS_NVCC) = yes || { echo "gpu-check needs nvcc" >&2; exit 77; }
	+@$(AGAIN) -s $(BUILD)/kerndiff $(filter %/cuda.so %/cudnn.so,$(TARGETS)) $(GPU_TOOLS)
	@sh tools/gpu/check.sh $(BUILD)

$(BUILD)/gpu/bench: tools/gpu/bench.c $(BUILD)/libkerndiff.a
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $(SANITIZE_FLAGS) $^ $(LDFLAGS) $(CORE_LIBRARIES) -o $@

$(BUILD)/gpu/copy.so: tools/gpu/copy.cu $(wildcard include/*.h)
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -shared $< -o $@
