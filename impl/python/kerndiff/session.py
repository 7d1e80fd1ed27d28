"""Answers one worker's calls: reads each from the shared memory, and writes the results there.

impl/python/shared.h lays out that memory, and bridge.c is the other end.
"""

import mmap
import os
import struct
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, BrokenProcess, WrongResult
from kerndiff.call import DTYPES, LAYOUTS, OPERATORS, PADDINGS, TENSORS, Call, Status, Window
from kerndiff.link import Link, describe_error

HEAD = struct.Struct("4x3i8x4i15q")  # kd_call up to its tensors
TENSOR = struct.Struct("q2i8q8q")  # kd_tensor
TENSOR_OFFSETS = {name: HEAD.size + index * TENSOR.size for index, name in enumerate(TENSORS)}
SIZE_OFFSET = 880
ASK_RUN = b"r"
REPLIES = [bytes([status]) for status in Status]
NUMBERED_OPERATORS = tuple(OPERATORS.values())


class Session:
    def __init__(self, adapter: Adapter, link: Link) -> None:
        self._adapter = adapter
        self._link = link
        self._memory: mmap.mmap = link.memory
        self._types: dict[int, np.dtype[Any]] = {}

    def serve(self) -> None:
        """Returns when the worker is gone."""
        requests, replies = self._link.requests, self._link.replies
        while request := os.read(requests, 1):
            call = self._read_call()
            try:
                if request == ASK_RUN:
                    self._run(call)
                else:
                    self._measure(call)
                status = Status.OK
            except BrokenProcess:
                raise
            except BaseException as error:  # even sys.exit() is only this call's failure
                status = self._report(error, call)
            os.write(replies, REPLIES[status])

    def _read_call(self) -> Call:
        head = HEAD.unpack_from(self._memory)
        op, dtype, layout, rank, padding, ceil_mode, count_pad = head[:7]
        operator = NUMBERED_OPERATORS[op - 1]
        whole, pooled = ("dx", "dy") if operator.is_gradient else ("x", "y")
        shape = TENSOR.unpack_from(self._memory, TENSOR_OFFSETS[whole])[3 : 5 + rank]
        window = Window(
            shape[2:],
            TENSOR.unpack_from(self._memory, TENSOR_OFFSETS[pooled])[5 : 5 + rank],
            head[7 : 7 + rank],
            head[10 : 10 + rank],
            head[13 : 13 + rank],
            head[16 : 16 + rank],
            head[19 : 19 + rank],
            PADDINGS[padding - 1],
            ceil_mode != 0,
            count_pad != 0,
        )
        return Call(operator, DTYPES[dtype - 1], LAYOUTS[layout - 1], rank, shape, window)

    def _view(self, name: str) -> Array:
        fields = TENSOR.unpack_from(self._memory, TENSOR_OFFSETS[name])
        offset, code, rank = fields[:3]
        dtype = self._types.get(code)
        if dtype is None:
            dtype = self._types[code] = self._adapter.numpy_type(DTYPES[code - 1])
        strides = [stride * dtype.itemsize for stride in fields[11 : 11 + rank]]
        return np.ndarray(fields[3 : 3 + rank], dtype, self._memory, offset, strides)

    def _run(self, call: Call) -> None:
        inputs = {name: self._view(name) for name in call.op.inputs}
        for name, result in zip(call.op.outputs, self._adapter.run(call, inputs), strict=True):
            output = self._view(name)
            if result.shape != output.shape:
                raise WrongResult(f"{name} has the shape {result.shape}, not {output.shape}")
            if result.dtype != output.dtype and not (
                name == "argmax" and result.dtype.kind in "iu"
            ):
                raise WrongResult(f"{name} has the type {result.dtype}, not {output.dtype}")
            output[...] = result

    def _measure(self, call: Call) -> None:
        shape = self._adapter.pooled_shape(call)
        if len(shape) != len(call.shape) or shape[:2] != call.shape[:2]:
            raise WrongResult(f"y has the shape {shape}, not {call.pooled_shape}")
        struct.pack_into(f"{call.rank}q", self._memory, SIZE_OFFSET, *shape[2:])

    def _report(self, error: BaseException, call: Call) -> Status:
        status = self._adapter.judge_error(error, call)
        reason = " ".join(str(error).split())
        if not isinstance(error, WrongResult):
            reason = reason if status == Status.UNSUPPORTED else f"{type(error).__name__}: {reason}"
            if status == Status.FAILED:
                os.write(self._link.errors, describe_error(error).encode(errors="replace"))
        self._link.write_text(reason)
        return status
