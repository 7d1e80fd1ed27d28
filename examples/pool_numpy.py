"""The general form: functions named after the operators, which take arrays and a window.

kerndiff fuzz examples/pool_numpy.py
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from kerndiff import Window
from numpy.typing import NDArray

OFFERS = "f32 f64 exclude_pad padding rectangular ceil"
PROFILE = "nan=propagate"

Array = NDArray[Any]


def _windows(x: Array, window: Window) -> Iterator[tuple[tuple[Any, ...], Array]]:
    """Each output's place, and its input cells as N x C x cells."""
    for place in np.ndindex(window.output_size):
        starts = np.multiply(place, window.stride) - window.pad_before
        ends = starts + window.kernel
        cells: tuple[Any, ...] = (..., *map(slice, np.maximum(starts, 0), ends))
        yield (..., *place), x[cells].reshape(*x.shape[:2], -1)


def maxpool(x: Array, window: Window) -> Array:
    y = np.empty(x.shape[:2] + window.output_size, x.dtype)
    for place, cells in _windows(x, window):
        y[place] = cells.max(axis=-1)
    return y


def avgpool(x: Array, window: Window) -> Array:
    y = np.empty(x.shape[:2] + window.output_size, x.dtype)
    for place, cells in _windows(x, window):
        y[place] = cells.mean(axis=-1)
    return y
