"""Checks pooling functions written in Python. docs/python.md is the manual."""

from kerndiff.call import Window
from kerndiff.checking import CannotCheck, Findings, Summary, check

__all__ = ["CannotCheck", "Findings", "Summary", "Window", "check"]
