# `make power` measures what kerndiff finds; docs/detection.md reads its output.
# POWER picks parts and options: make power POWER='fuzz --only nan'

.PHONY: power
power: all ## measure detection on planted faults, correct kernels and mutants (POWER=--help)
	python3 -m tools.power --build $(BUILD) $(POWER)

MYPY += $(wildcard tools/power/*.py)

.PHONY: kernelbench
kernelbench: all $(BUILD)/frameworks/installed-tested ## measure --like on KernelBench (KERNELBENCH=--help)
	PYTHONPATH=python KERNDIFF_COMMAND=$(BUILD)/kerndiff $(KERNDIFF_FRAMEWORK_PYTHON) -u \
	  -m tools.kernelbench $(KERNELBENCH)
MYPY += tools/kernelbench
