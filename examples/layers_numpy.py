"""The general form for convolution, padding, and adaptive and depth pooling.

kerndiff fuzz examples/layers_numpy.py
"""

from typing import Any

import numpy as np
from kerndiff import Border, Sizes, Window
from numpy.typing import NDArray

OFFERS = "f32 f64 any_padding rectangular dilation groups bias"

Array = NDArray[Any]


def conv(x: Array, w: Array, bias: Array | None, window: Window, groups: int) -> Array:
    pads = [(0, 0), (0, 0), *zip(window.pad_before, window.pad_after, strict=True)]
    spans = (np.subtract(window.kernel, 1) * window.dilation + 1).tolist()
    spatial: Any = tuple(range(2, x.ndim))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, pads), spans, spatial)
    steps: Any = (..., *(slice(None, None, step) for step in window.stride + window.dilation))
    columns = windows[steps].reshape(len(x), groups, w.shape[1], -1, np.prod(window.kernel))
    filters = w.reshape(groups, len(w) // groups, w.shape[1], 1, -1)
    y: Array = (columns[:, :, None] * filters).sum(axis=(3, 5)).reshape(len(x), len(w), -1)
    if bias is not None:
        y += bias[:, None]
    return y.reshape(len(x), len(w), *window.output_size)


def pad(x: Array, value: Array | None, border: Border) -> Array:
    pads = list(zip(border.before, border.after, strict=True))
    if value is not None:
        return np.pad(x, pads, constant_values=value[0])
    return np.pad(x, pads, border.mode)


def adaptive_avgpool(x: Array, sizes: Sizes) -> Array:
    y = np.empty(x.shape[:2] + sizes.output_size, x.dtype)
    for place in np.ndindex(sizes.output_size):
        starts = np.multiply(place, sizes.size) // sizes.output_size
        ends = -(-np.add(place, 1) * sizes.size // sizes.output_size)
        cells: Any = (..., *map(slice, starts, ends))
        y[(..., *place)] = x[cells].reshape(*x.shape[:2], -1).mean(axis=-1)
    return y


def depth_maxpool(x: Array, depth: int) -> Array:
    return np.asarray(x.reshape(len(x), -1, depth, *x.shape[2:]).max(axis=2))
