# The onednn target, against the system's oneDNN or the one in DNNL_PREFIX (2.x or 3.x).

DNNL_INCLUDE := $(if $(DNNL_PREFIX),-isystem $(abspath $(DNNL_PREFIX))/include)
DNNL_LIBRARY := $(foreach dir,$(if $(DNNL_PREFIX),$(abspath $(DNNL_PREFIX))/lib),\
                  -L$(dir) -Wl,-rpath,$(dir)) -ldnnl

ifeq ($(call has_header,oneapi/dnnl/dnnl_version.h,$(DNNL_INCLUDE)),yes)
ifneq ($(DNNL_PREFIX),)
$(if $(wildcard $(DNNL_PREFIX)/include/oneapi/dnnl/dnnl.h),,\
  $(error DNNL_PREFIX=$(DNNL_PREFIX) has no include/oneapi/dnnl/dnnl.h))
endif
TARGETS += $(BUILD)/targets/onednn.so
TIDY += $(wildcard impl/adapters/onednn/*.c)
$(foreach source,$(wildcard impl/adapters/onednn/*.c),$(eval TIDY_FLAGS_$(source) := $(DNNL_INCLUDE)))
else
LEFT_OUT += 'onednn: no oneDNN headers (install libdnnl-dev, or set DNNL_PREFIX)'
endif

$(BUILD)/targets/onednn.so: $(wildcard impl/adapters/onednn/*.[ch] impl/*.h) include/kerndiff.h \
		$(BUILD)/settings/DNNL_LIBRARY
	@mkdir -p $(@D)
	$(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) $(DNNL_INCLUDE) -shared $(filter %.c,$^) \
	  $(LDFLAGS) $(DNNL_LIBRARY) -o $@
