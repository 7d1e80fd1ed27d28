# `make gpu-check`, for a machine with a GPU. It needs gcc, nvcc and zlib, and installs nothing.

.PHONY: gpu-check
gpu-check: ## check and time the cuda and cudnn targets on a GPU
	@test $(HAS_NVCC) = yes || { echo "gpu-check needs nvcc" >&2; exit 77; }
	+@$(AGAIN) -s $(BUILD)/kerndiff $(filter %/cuda.so %/cudnn.so,$(TARGETS))
	@sh tools/gpu/check.sh $(BUILD)
