"""Answers one worker's calls: reads each from the shared memory, and writes the results there.

impl/python/shared.h lays out that memory, and bridge.c is the other end.
"""

import functools
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kerndiff.adapter import KEPT_CALLS, Adapter, Array, BrokenProcess, WrongResult
from kerndiff.call import (
    DTYPES,
    LAYOUTS,
    OPERATORS,
    PADDINGS,
    TENSORS,
    Axes,
    Call,
    Status,
    Window,
)
from kerndiff.link import Link, describe_error
from kerndiff.script import Finding, write_earlier_call, write_script

HEAD = struct.Struct("4x3i8x4i15q")  # kd_call up to its tensors
TENSOR = struct.Struct("8x2i8q8q")  # kd_tensor
CALL_SIZE = HEAD.size + len(TENSORS) * TENSOR.size
OFFSETS = struct.Struct("6q")
TIMES = struct.Struct("2q")
REPLIES = [bytes([status]) for status in Status]
NUMBERED_OPERATORS = tuple(OPERATORS.values())
SLOTS = {name: slot for slot, name in enumerate(TENSORS)}


class Operand(NamedTuple):
    name: str
    slot: int
    shape: Axes
    dtype: np.dtype[Any]
    strides: list[int]


class Request(NamedTuple):
    call: Call
    inputs: list[Operand]
    outputs: list[Operand]


def _tensor_fields(data: bytes, name: str) -> tuple[int, ...]:
    return TENSOR.unpack_from(data, HEAD.size + SLOTS[name] * TENSOR.size)


def _read_call(data: bytes) -> Call:
    head = HEAD.unpack_from(data)
    op, dtype, layout, rank, padding, ceil_mode, count_pad = head[:7]
    operator = NUMBERED_OPERATORS[op - 1]
    whole, pooled = ("dx", "dy") if operator.is_gradient else ("x", "y")
    shape = _tensor_fields(data, whole)[2 : 4 + rank]
    window = Window(
        shape[2:],
        _tensor_fields(data, pooled)[4 : 4 + rank],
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


class Session:
    def __init__(self, adapter: Adapter, link: Link) -> None:
        self._adapter = adapter
        self._link = link
        self._memory = link.memory
        self._earlier = ""  # the first calls of the script that is being written
        self._numpy_type = functools.cache(adapter.numpy_type)
        self._read_request = functools.lru_cache(KEPT_CALLS)(self._parse_request)

    def serve(self) -> None:
        """Returns when the worker is gone."""
        requests, replies = self._link.requests, self._link.replies
        answers: dict[bytes, Callable[[Request], None]] = {
            b"r": self._run,
            b"s": self._tell_size,
            b"t": self._tell_times,
            b"p": self._tell_script,
        }
        while question := os.read(requests, 1):
            data = self._memory[:CALL_SIZE]
            try:
                answers[question](self._read_request(data))
                status = Status.OK
            except BrokenProcess:
                raise
            except BaseException as error:  # even sys.exit() is only this call's failure
                status = self._report(error, _read_call(data))
            os.write(replies, REPLIES[status])

    def _parse_request(self, data: bytes) -> Request:
        call = _read_call(data)
        inputs = [self._operand(data, name) for name in call.op.inputs]
        return Request(call, inputs, [self._operand(data, name) for name in call.op.outputs])

    def _operand(self, data: bytes, name: str) -> Operand:
        fields = _tensor_fields(data, name)
        dtype, rank = self._numpy_type(DTYPES[fields[0] - 1]), fields[1]
        strides = [stride * dtype.itemsize for stride in fields[10 : 10 + rank]]
        return Operand(name, SLOTS[name], fields[2 : 2 + rank], dtype, strides)

    def _arrays(self, operands: list[Operand]) -> dict[str, Array]:
        offsets = OFFSETS.unpack_from(self._memory, CALL_SIZE)
        return {
            name: np.ndarray(shape, dtype, self._memory, offsets[slot], strides)
            for name, slot, shape, dtype, strides in operands
        }

    def _answer(self, data: bytes) -> None:
        offset = OFFSETS.unpack_from(self._memory, CALL_SIZE)[-1]
        self._memory[offset : offset + len(data)] = data

    def _run(self, request: Request) -> None:
        results = self._adapter.run(request.call, self._arrays(request.inputs))
        for (name, output), result in zip(
            self._arrays(request.outputs).items(), results, strict=True
        ):
            if result.shape != output.shape:
                raise WrongResult(f"{name} has the shape {result.shape}, not {output.shape}")
            if result.dtype != output.dtype and not (
                name == "argmax" and result.dtype.kind in "iu"
            ):
                raise WrongResult(f"{name} has the type {result.dtype}, not {output.dtype}")
            output[...] = result

    def _tell_size(self, request: Request) -> None:
        call = request.call
        shape = self._adapter.pooled_shape(call)
        if len(shape) != len(call.shape) or shape[:2] != call.shape[:2]:
            raise WrongResult(f"y has the shape {shape}, not {call.pooled_shape}")
        self._answer(struct.pack(f"{call.rank}q", *shape[2:]))

    def _tell_times(self, request: Request) -> None:
        threads, count = TIMES.unpack_from(self._memory, CALL_SIZE + OFFSETS.size)
        self._run(request)
        seconds = self._adapter.measure(request.call, self._arrays(request.inputs), threads, count)
        self._answer(struct.pack(f"{count}d", *seconds))

    def _tell_script(self, request: Request) -> None:
        inputs = self._arrays(request.inputs)
        script = ""
        if text := self._link.read_text():
            finding = Finding.parse(text)
            script = write_script(self._adapter, request.call, inputs, finding, self._earlier)
        else:
            self._earlier += write_earlier_call(self._adapter, request.call, inputs)
        self._answer(script.encode() + b"\0")

    def _report(self, error: BaseException, call: Call) -> Status:
        status = self._adapter.judge_error(error, call)
        reason = " ".join(str(error).split())
        if not isinstance(error, WrongResult):
            reason = reason if status == Status.UNSUPPORTED else f"{type(error).__name__}: {reason}"
            if status == Status.FAILED:
                os.write(self._link.errors, describe_error(error).encode(errors="replace"))
        self._link.write_text(reason)
        return status
