"""Records TensorFlow, at the two functions through which Python has it execute anything.

An eager operator is recorded as it returns. A tf.function runs as a copy that reports its operators
(see tensorflow_graphs.py). Both come before the library's own rewriting, so a call is seen once.
A 1-d convolution or pool is recorded as the 2-d one that TensorFlow runs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.framework import op_def_registry

from .calls import Call
from .journal import journal
from .tensorflow_graphs import attributes_of, reporting_copy
from .tensorflow_ops import OPERATORS, Use

_definition = functools.cache(op_def_registry.get)


def _shape(value: Any) -> list[int]:
    """An eager operator also takes arrays and lists."""
    return list(value.shape if hasattr(value, "shape") else np.shape(value))


def _translate(name: str, inputs: Sequence[Any], flat: Sequence[Any], y: Any) -> list[Call]:
    """`flat` has each attribute's name and then its value, which is None for the default."""
    attributes = attributes_of(_definition(name), {})
    for index in range(0, len(flat), 2):
        if (value := flat[index + 1]) is not None:
            attributes[flat[index]] = value.decode() if isinstance(value, bytes) else value
    operator = OPERATORS[name]
    described = [
        np.asarray(value).tolist() if index in operator.small else _shape(value)
        for index, value in enumerate(inputs)
    ]
    return operator.translate(Use(attributes, y.dtype.name, described))


def _note(name: str, inputs: Sequence[Any], flat: Sequence[Any], result: Any) -> None:
    if name in OPERATORS:
        y = result if tf.is_tensor(result) else result[0]
        journal.note(name, lambda: _translate(name, inputs, flat or (), y))
    else:
        journal.other(name)


def _recording_fast_path(execute: Callable[..., Any]) -> Callable[..., Any]:
    def run(context: Any, name: str, label: Any, *arguments: Any) -> Any:
        result = execute(context, name, label, *arguments)
        count = len(_definition(name).input_arg)
        _note(name, arguments[:count], arguments[count:], result)
        return result

    return run


def _recording(execute: Callable[..., Any]) -> Callable[..., Any]:
    def run(context: Any, device: Any, name: Any, inputs: Any, flat: Any, outputs: int) -> Any:
        text = name.decode() if isinstance(name, bytes) else name
        if op_def_registry.get(text) is not None:
            result = execute(context, device, name, inputs, flat, outputs)
            _note(text, inputs, flat, result)
            return result
        copy = reporting_copy(text)
        if copy is None:
            return execute(context, device, name, inputs, flat, outputs)
        result = execute(context, device, copy.name, inputs, flat, outputs + len(copy.extra_types))
        copy.report(*result[outputs:])
        return result[:outputs]

    return run


def install() -> None:
    pywrap_tfe.TFE_Py_FastPathExecute = _recording_fast_path(pywrap_tfe.TFE_Py_FastPathExecute)
    pywrap_tfe.TFE_Py_Execute = _recording(pywrap_tfe.TFE_Py_Execute)
