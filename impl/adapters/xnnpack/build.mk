# The xnnpack target. XNNPACK has no versions; its operators changed shape when they gained a
# reshape step in 2023, and this adapter is written for those before it.

XNNPACK_API := $(shell $(CC) -include cpuinfo.h -include xnnpack.h -E -x c /dev/null 2>/dev/null | \
                 grep -Eo 'xnn_(setup|reshape)_max_pooling2d_nhwc_f16')

ifeq ($(XNNPACK_API),xnn_setup_max_pooling2d_nhwc_f16)
TARGETS += $(BUILD)/targets/xnnpack.so
TIDY += $(wildcard impl/adapters/xnnpack/*.c)
else ifeq ($(XNNPACK_API),)
LEFT_OUT += 'xnnpack: no xnnpack.h of 2022 (install libxnnpack-dev, libpthreadpool-dev and libcpuinfo-dev)'
else
LEFT_OUT += 'xnnpack: the installed XNNPACK has the operator interface of 2023 or later'
endif

$(BUILD)/targets/xnnpack.so: $(wildcard impl/adapters/xnnpack/*.[ch] impl/*.h) include/kerndiff.h
	@mkdir -p $(@D)
	$(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) -shared $(filter %.c,$^) \
	  $(LDFLAGS) -lXNNPACK -lpthreadpool -lcpuinfo -o $@
