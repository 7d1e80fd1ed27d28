"""A kerndiff target.

Put your kernel in the place of maxpool, say in OFFERS which calls it takes, and run
`kerndiff fuzz` on this file. A function with PyTorch's signature needs none of this:

    kerndiff fuzz file.py:function --like torch.nn.functional.max_pool2d
"""

import numpy as np
from kerndiff import Window
from numpy.typing import NDArray

# Other words: f16, 3d, any_padding, dilation, ceil, empty...
OFFERS = "f32 2d padding rectangular"
# Leave this out, and kerndiff works out how the kernel treats NaN and holds it to that.
PROFILE = "nan=propagate"


def maxpool(x: NDArray[np.float32], window: Window) -> NDArray[np.float32]:
    """The name says which operator this is. x is N, C, H, W."""
    pads = [(0, 0), (0, 0), *zip(window.pad_before, window.pad_after, strict=True)]
    padded = np.pad(x, pads, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, window.kernel, axis=(2, 3))
    return np.asarray(windows[:, :, :: window.stride[0], :: window.stride[1]].max(axis=(4, 5)))
