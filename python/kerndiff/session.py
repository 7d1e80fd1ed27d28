"""Answers one worker's calls: reads each from the shared memory, and writes the results there.

python/bridge/shared.h lays out that memory, and bridge.c is the other end.
"""

import functools
import os
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, BrokenProcess, WrongResult
from kerndiff.call import DTYPES, Call, Operand, Status, read_call, read_named_call
from kerndiff.link import (
    ARGUMENTS,
    ARGUMENTS_OFFSET,
    COUNT,
    COUNT_OFFSET,
    FORMULA,
    FORMULA_OFFSET,
    READ_AXES,
    TENSOR,
    TENSOR_OFFSETS,
    Link,
    describe_error,
    read_name,
)
from kerndiff.script import Finding, write_script

Arrays = dict[str, Array]
REPLIES = {status: bytes([status]) for status in Status}


class Session:
    """Most calls are tiny, so that every step on the way to the adapter shows in the rate."""

    def __init__(self, adapter: Adapter, link: Link) -> None:
        self._adapter = adapter
        self._link = link
        self._numpy_type = functools.cache(lambda code: adapter.numpy_type(DTYPES[code - 1]))
        self._earlier = ""  # the first calls of the script that is being written

    def serve(self) -> None:
        """Returns when the worker is gone."""
        requests, replies, memory = self._link.requests, self._link.replies, self._link.memory
        answers: dict[bytes, Callable[[Call, Arrays], None]] = {
            b"r": self._adapter.fill,
            b"a": self._adapter.fill,
            b"f": self._adapter.fill_as_reference,
            b"s": self._tell_size,
            b"t": self._tell_times,
            b"p": self._tell_script,
        }
        done, latest, call = REPLIES[Status.OK], None, None
        while question := os.read(requests, 1):
            try:
                if question != b"a":
                    fields = ARGUMENTS.unpack_from(memory, ARGUMENTS_OFFSET)
                    if not fields[0]:  # a formula has no number
                        latest = call = None
                        call = self._read_named_call(fields)
                    elif fields != latest:
                        latest, call = fields, read_call(fields)
                    arrays = self._read_tensors()
                assert call is not None
                answers[question](call, arrays)
                if self._adapter.remark and question != b"p":
                    self._link.write_text(self._adapter.remark)
                reply = done
            except BrokenProcess:
                raise
            except BaseException as error:  # even sys.exit() is only this call's failure
                reply = REPLIES[self._report(error, call)]
            os.write(replies, reply)

    def _read_named_call(self, fields: tuple[Any, ...]) -> Call:
        memory, operands = self._link.memory, []
        (count,) = COUNT.unpack_from(memory, COUNT_OFFSET)
        for place in TENSOR_OFFSETS[:count]:
            name, dtype, rank, _, shape, _ = TENSOR.unpack_from(memory, place)
            operands.append(Operand(read_name(name), DTYPES[dtype - 1], READ_AXES[rank](shape)))
        return read_named_call(fields, FORMULA.unpack_from(memory, FORMULA_OFFSET), operands)

    def _read_tensors(self) -> Arrays:
        memory, numpy_type, arrays = self._link.memory, self._numpy_type, {}
        (count,) = COUNT.unpack_from(memory, COUNT_OFFSET)
        for place in TENSOR_OFFSETS[:count]:
            name, dtype, rank, offset, shape, strides = TENSOR.unpack_from(memory, place)
            axes = READ_AXES[rank]
            array = np.ndarray(axes(shape), numpy_type(dtype), memory, offset, axes(strides))
            arrays[read_name(name)] = array
        return arrays

    def _tell_size(self, call: Call, arrays: Arrays) -> None:
        shape, right = self._adapter.output_shape(call), call.output_shape
        outer = 2 if call.rank else 0  # the axes that are not asked about
        if len(shape) != len(right) or shape[:outer] != right[:outer]:
            raise WrongResult(f"y has the shape {shape}, not {right}")
        self._link.write_answer(struct.pack(f"{len(shape) - outer}q", *shape[outer:]))

    def _tell_times(self, call: Call, arrays: Arrays) -> None:
        header = self._link.header()
        self._adapter.fill(call, arrays)
        inputs = {name: arrays[name] for name in call.inputs}
        seconds = self._adapter.measure(call, inputs, header.threads, header.runs)
        self._link.write_answer(struct.pack(f"{header.runs}d", *seconds))

    def _tell_script(self, call: Call, arrays: Arrays) -> None:
        inputs = {name: arrays[name] for name in call.inputs}
        script = ""
        write = getattr(
            self._adapter, "write_script", functools.partial(write_script, self._adapter)
        )
        if text := self._link.read_text():
            script = write(call, inputs, Finding.parse(text), self._earlier)
        else:
            self._earlier = write(call, inputs, Finding.parse(""), self._earlier)
        self._link.write_answer(script.encode() + b"\0")

    def _report(self, error: BaseException, call: Call | None) -> Status:
        status = self._adapter.judge_error(error, call) if call else Status.UNSUPPORTED
        reason = " ".join(str(error).split())
        if not isinstance(error, WrongResult):
            refusal = " ".join(self._adapter.describe_refusal(error).split())
            reason = (
                refusal if status == Status.UNSUPPORTED else f"{type(error).__name__}: {reason}"
            )
            if status == Status.FAILED:
                os.write(self._link.errors, describe_error(error).encode(errors="replace"))
        self._link.write_text(reason)
        return status
