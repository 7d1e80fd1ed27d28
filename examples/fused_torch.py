"""A fusion in PyTorch, and two rewrites of it that both pass `allclose` on a random tensor."""

import torch
from torch import Tensor


def reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.softmax(x @ weight + bias, dim=-1)


def fused(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    logits = torch.addmm(bias, x, weight)
    return (logits - logits.logsumexp(-1, keepdim=True)).exp()


def unshifted(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    powers = torch.addmm(bias, x, weight).exp()
    return powers / powers.sum(-1, keepdim=True)
