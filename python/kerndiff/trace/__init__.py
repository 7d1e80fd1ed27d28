"""Turns PyTorch code into a formula.

The code runs on fake tensors, which take no memory, at several sets of sizes. Each run gives the
same list of ATen operators (`recording`), with other numbers in it. Those are worked back into
expressions of the sizes (`lengths`), and each operator has a rule that writes it down.
"""
