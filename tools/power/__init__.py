"""Measures kerndiff itself: the faults that it finds, and the correct kernels that it accuses."""
