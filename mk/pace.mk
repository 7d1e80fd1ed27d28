# `make pace` and `make growth` give the checker's figures in docs/performance.md.

TIDY += tools/pace/kernels.c
MYPY += tools/pace/pace.py tools/pace/growth.py

.PHONY: pace growth
pace: $(BUILD)/kerndiff $(FRAMEWORK_VENV)/installed-tested ## time the checker against a tight PyTorch loop
	@$(KERNDIFF_FRAMEWORK_PYTHON) tools/pace/pace.py $(BUILD)

growth: $(BUILD)/kerndiff $(BUILD)/targets/cpu.so ## measure what ten times the input costs
	@python3 -m tools.pace.growth $(BUILD)
