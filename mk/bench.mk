# `make bench` gives the kernel figures of docs/performance.md. BENCH adds flags, as in
# make bench BENCH='--ops maxpool' BENCH_THREADS=1 DNNL_PREFIX=/where/onednn/3/is

BENCH_THREADS ?= 1 2
BENCH_TARGETS ?= cpu $(patsubst $(BUILD)/targets/%.so,%,$(filter %/onednn.so %/xnnpack.so,$(TARGETS))) torch
BENCH_OPS := maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad

# Each layer of networks.case, under every operator and in both layouts.
$(BUILD)/bench.case: corpus/cases/networks.case
	@mkdir -p $(@D)
	for op in $(BENCH_OPS); do for layout in nhwc nchw; do \
	  sed -n "s/^[a-z]*pool layout=nhwc/$$op layout=$$layout/p" $<; \
	done; done > $@

# A target that is wrong or absent (exit codes 1 and 77) is named in the output, and stops nothing.
.PHONY: bench
bench: all $(BUILD)/bench.case $(if $(filter torch,$(BENCH_TARGETS)),$(FRAMEWORK_VENV)/installed-tested) ## time cpu against oneDNN, XNNPACK and PyTorch, and then the checker
	@for threads in $(BENCH_THREADS); do \
	  echo "== $$threads thread(s)"; \
	  $(BUILD)/kerndiff bench $(BENCH_TARGETS) --workload $(BUILD)/bench.case --threads $$threads \
	    --python $(KERNDIFF_FRAMEWORK_PYTHON) --corpus $(BUILD)/bench-corpus \
	    --json $(BUILD)/bench-$$threads.json $(BENCH); \
	  case $$? in 0|1|77) ;; *) exit 1;; esac; \
	done
	@for jobs in $(BENCH_THREADS); do \
	  echo "== the checker, $$jobs job(s)"; \
	  $(BUILD)/kerndiff fuzz cpu --time 10 --seed 1 --jobs $$jobs --corpus $(BUILD)/bench-corpus || exit 1; \
	done
