"""Checks neural-network kernels that are written in Python. docs/pytorch.md is the manual."""

from kerndiff.call import Border, Sizes, Window
from kerndiff.checking import CannotCheck, Findings, Summary, check

__all__ = ["Border", "CannotCheck", "Findings", "Sizes", "Summary", "Window", "check"]
