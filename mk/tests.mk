# Targets that only the tests use.

TIDY += $(wildcard tests/targets/*.c)
