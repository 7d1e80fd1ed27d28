"""Max pooling in plain PyTorch operations, once with a common fault and once without.

    kerndiff fuzz examples/pool_torch.py:faulty --like torch.nn.functional.max_pool2d
    kerndiff fuzz examples/pool_torch.py:correct --like torch.nn.functional.max_pool2d

Neither takes a dilation, a ceil mode or return_indices, so neither is asked for them.
"""

import torch
import torch.nn.functional as F

Size = tuple[int, int]


def _windows(
    x: torch.Tensor, kernel: Size, stride: Size, padding: Size, fill: float
) -> torch.Tensor:
    """N x C x rows x columns x taps."""
    padded = F.pad(x, (padding[1], padding[1], padding[0], padding[0]), value=fill)
    return padded.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1]).flatten(-2)


def faulty(x: torch.Tensor, kernel_size: Size, stride: Size, padding: Size) -> torch.Tensor:
    """Pads with zeros, which win wherever a window at the edge holds only negative numbers."""
    return _pick(x, kernel_size, stride, padding, fill=0)


def correct(x: torch.Tensor, kernel_size: Size, stride: Size, padding: Size) -> torch.Tensor:
    return _pick(x, kernel_size, stride, padding, fill=-torch.inf)


def _pick(x: torch.Tensor, kernel: Size, stride: Size, padding: Size, fill: float) -> torch.Tensor:
    """Takes the cell that PyTorch takes, so that the gradient goes where PyTorch sends it: to the
    last NaN, or else to the first largest cell that is not padding."""
    windows = _windows(x, kernel, stride, padding, fill)
    inside = _windows(torch.ones_like(x, dtype=torch.bool), kernel, stride, padding, False)
    taps = torch.arange(windows.shape[-1], device=x.device)
    largest = windows == windows.amax(-1, keepdim=True)
    rank = torch.where(windows.isnan(), len(taps) + taps, largest * (1 + inside) - 2)
    return windows.gather(-1, rank.argmax(-1, keepdim=True)).squeeze(-1)
