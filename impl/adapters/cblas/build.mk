# The cblas target, and the same under the names of two libraries. Each loads its library when it
# runs, so building needs none.

CBLAS_FILE_openblas := libopenblas.so.0
CBLAS_FILE_blis := libblis.so.4
CBLAS_FILE_cblas := libblas.so.3
CBLAS_PLUGINS := $(patsubst %,$(BUILD)/targets/%.so,cblas openblas blis)
TARGETS += $(CBLAS_PLUGINS)
TIDY += impl/adapters/cblas/target.c
TIDY_FLAGS_impl/adapters/cblas/target.c := -DNAME='"cblas"' -DLIBRARY='"libblas.so.3"'

$(CBLAS_PLUGINS): $(BUILD)/targets/%.so: impl/adapters/cblas/target.c $(wildcard impl/*.h) \
		include/kerndiff.h
	@mkdir -p $(@D)
	$(CC) -std=c11 $(PLUGIN_FLAGS) $(CFLAGS) -DNAME='"$*"' -DLIBRARY='"$(CBLAS_FILE_$*)"' -shared $< \
	  $(LDFLAGS) -ldl -o $@
