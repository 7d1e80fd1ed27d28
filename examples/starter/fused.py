"""A rewrite, and the PyTorch that says what it should do. Put yours in their place.

--shapes names the axes of each argument. Gradients are checked too.
"""

import torch


def reference(x, weight, bias):
    return torch.relu(x @ weight + bias)


def kernel(x, weight, bias):
    return torch.addmm(bias, x, weight).relu_()
