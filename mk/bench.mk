# `make bench` gives the kernel figures of docs/performance.md. BENCH adds flags, as in
# make bench BENCH='--ops maxpool' BENCH_THREADS=1 DNNL_PREFIX=/where/onednn/3/is

BENCH_THREADS ?= 1 2
BENCH_DTYPES ?= f32
BENCH_LAYERS ?= corpus/cases/networks.case
BENCH_PEERS := $(patsubst $(BUILD)/targets/%.so,%,$(filter %/onednn.so %/xnnpack.so,$(TARGETS)))
BENCH_TARGETS ?= cpu $(BENCH_PEERS) torch
BENCH_OPS := maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad
BENCH_NEEDS := $(BUILD)/kerndiff $(BUILD)/bench.case \
  $(filter $(BENCH_TARGETS:%=$(BUILD)/targets/%.so) $(BUILD)/targets/python%,$(TARGETS)) \
  $(if $(filter torch,$(BENCH_TARGETS)),$(FRAMEWORK_VENV)/installed-tested)
# PyTorch allocates its outputs while it is timed. With this, they lie in huge pages that are already
# there, as the other targets' do.
BENCH_MALLOC := glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967295
MYPY += tools/bench_table.py

# Each layer in each type, in both layouts and under every operator that the type has. The table
# compares times across two operators, so those of one layer follow one another.
.PHONY: $(BUILD)/bench.case
$(BUILD)/bench.case:
	@mkdir -p $(@D)
	@sed -n 's/^[a-z]*pool layout=nhwc//p' $(BENCH_LAYERS) | while read -r layer; do \
	  for dtype in $(BENCH_DTYPES); do for layout in nhwc nchw; do for op in $(BENCH_OPS); do \
	    echo "$$op dtype=$$dtype layout=$$layout $$layer"; \
	  done; done; done; \
	done | sed '/_grad.* dtype=[iu]/d' > $@

# A target that is wrong or absent (exit codes 1 and 77) is named in the output, and stops nothing.
.PHONY: bench
bench: $(BENCH_NEEDS) ## time cpu against oneDNN, XNNPACK and PyTorch
	@for threads in $(BENCH_THREADS); do \
	  echo "== $$threads thread(s)"; \
	  GLIBC_TUNABLES=$(BENCH_MALLOC) \
	  $(BUILD)/kerndiff bench $(BENCH_TARGETS) --workload $(BUILD)/bench.case --threads $$threads \
	    --python $(KERNDIFF_FRAMEWORK_PYTHON) --corpus $(BUILD)/bench-corpus \
	    --json $(BUILD)/bench-$$threads.json $(BENCH); \
	  case $$? in 0|1|77) ;; *) exit 1;; esac; \
	done
	@echo "== each peer's time over ours: the geometric mean of the layers (and the least)"
	@python3 tools/bench_table.py $(BENCH_THREADS:%=$(BUILD)/bench-%.json)
