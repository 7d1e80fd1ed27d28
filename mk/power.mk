# `make power` measures what kerndiff finds; docs/detection.md reads its output.
# POWER picks parts and options: make power POWER='fuzz --only nan'

.PHONY: power
power: all ## measure detection on planted faults, correct kernels and mutants (POWER=--help)
	python3 -m tools.power --build $(BUILD) $(POWER)

MYPY += $(wildcard tools/power/*.py)
