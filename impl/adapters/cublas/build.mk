# The cublas target, against the toolkit's cuBLAS.

include impl/cuda/toolchain.mk

CUDA_FOLDER := $(if $(filter yes,$(HAS_NVCC)),$(dir $(realpath $(shell command -v $(NVCC))))..)
HAS_CUBLAS := $(if $(CUDA_FOLDER),$(wildcard $(CUDA_FOLDER)/include/cublas_v2.h))

ifneq ($(HAS_CUBLAS),)
TARGETS += $(BUILD)/targets/cublas.so
else
LEFT_OUT += 'cublas: no nvcc, or no cuBLAS (install the CUDA toolkit)'
endif

$(BUILD)/targets/cublas.so: impl/adapters/cublas/target.cu $(wildcard impl/*.h include/*.h)
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -shared $< $(addprefix -Xlinker -rpath=,$(wildcard $(CUDA_FOLDER)/lib64)) \
	  -lcublas -o $@
