"""A convolution as a product of matrices, once with a common fault and once without.

    kerndiff fuzz examples/conv_torch.py:faulty --like torch.nn.functional.conv2d
    kerndiff fuzz examples/conv_torch.py:correct --like torch.nn.functional.conv2d

Neither takes a bias or a dilation, so neither is asked for them.
"""

import torch
import torch.nn.functional as F

Size = tuple[int, int]


def _products(
    x: torch.Tensor, weight: torch.Tensor, stride: Size, padding: Size, groups: int
) -> torch.Tensor:
    """N x groups x filters of a group x rows x columns. 16-bit types are summed in 32 bits."""
    wide = torch.promote_types(x.dtype, torch.float32)
    padded = F.pad(x.to(wide), (padding[1], padding[1], padding[0], padding[0]))
    windows = padded.unfold(2, weight.shape[2], stride[0]).unfold(3, weight.shape[3], stride[1])
    windows, filters = windows.unflatten(1, (groups, -1)), weight.unflatten(0, (groups, -1))
    return torch.einsum("ngchwij,gmcij->ngmhw", windows, filters.to(wide)).to(x.dtype)


def faulty(
    x: torch.Tensor, weight: torch.Tensor, stride: Size, padding: Size, groups: int
) -> torch.Tensor:
    """Interleaves the groups' outputs, which shows in neither a dense nor a depthwise layer."""
    return _products(x, weight, stride, padding, groups).transpose(1, 2).flatten(1, 2)


def correct(
    x: torch.Tensor, weight: torch.Tensor, stride: Size, padding: Size, groups: int
) -> torch.Tensor:
    return _products(x, weight, stride, padding, groups).flatten(1, 2)
