# `make pace` gives the checker's figures in docs/performance.md.

TIDY += tools/pace/logging.c
MYPY += tools/pace/pace.py

.PHONY: pace
pace: $(BUILD)/kerndiff $(FRAMEWORK_VENV)/installed-tested ## time the checker against a tight PyTorch loop
	@$(KERNDIFF_FRAMEWORK_PYTHON) tools/pace/pace.py $(BUILD)
