"""Measures kerndiff on KernelBench, which is read from outside the checkout."""
