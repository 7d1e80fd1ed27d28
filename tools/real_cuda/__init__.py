"""Checks the kernels of public repositories under emulation; see docs/cuda.md."""
