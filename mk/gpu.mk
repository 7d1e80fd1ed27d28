# `make gpu-check`, for a machine with a GPU. It needs gcc, nvcc and zlib, and installs nothing.

.PHONY: gpu-check
gpu-check: ## check and time the cuda and cudnn targets on a GPU
	@test $(HAS_NVCC) = yes || { echo "gpu-check needs nvcc" >&2; exit 77; }
	+@$(AGAIN) -s $(BUILD)/kerndiff $(filter %/cuda.so %/cudnn.so,$(TARGETS))
	@sh tools/gpu/check.sh $(BUILD)

# `make real-cuda REPOSITORIES=FOLDER` needs no GPU. tools/real_cuda/kernels.toml names the clones that FOLDER holds.
.PHONY: real-cuda
real-cuda: $(BUILD)/kerndiff $(EMULATOR) ## check public CUDA kernels (REPOSITORIES=FOLDER REAL_CUDA=--help)
	python3 -m tools.real_cuda --build $(BUILD) $(REPOSITORIES) $(REAL_CUDA)

MYPY += $(wildcard tools/real_cuda/*.py)
