# The cudnn target, against cuDNN 9: the one that nvcc finds, or the one in CUDNN_PREFIX.

include impl/cuda/toolchain.mk

CUDNN_INCLUDE := $(if $(CUDNN_PREFIX),-I$(abspath $(CUDNN_PREFIX))/include)
# nvcc's own folder of libraries is seldom on the loader's path.
CUDNN_FOLDERS = $(if $(CUDNN_PREFIX),$(abspath $(CUDNN_PREFIX))/lib,\
  $(wildcard $(dir $(realpath $(shell command -v $(NVCC))))../lib64))
CUDNN_MAJOR := $(if $(filter yes,$(HAS_NVCC)),$(shell echo CUDNN_MAJOR | $(NVCC) $(CUDNN_INCLUDE) \
  -E -x c -include cudnn_version.h /dev/stdin 2>/dev/null | tail -n 1))

ifeq ($(CUDNN_MAJOR),9)
TARGETS += $(BUILD)/targets/cudnn.so
else
LEFT_OUT += 'cudnn: no nvcc, or no cuDNN 9 (install it, or set CUDNN_PREFIX)'
endif

$(BUILD)/targets/cudnn.so: impl/adapters/cudnn/target.cu \
		$(wildcard impl/adapters/cudnn/*.cuh impl/*.h include/*.h)
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) $(CUDNN_INCLUDE) -shared $< \
	  $(foreach dir,$(CUDNN_FOLDERS),-L$(dir) -Xlinker -rpath=$(dir)) -lcudnn -o $@
