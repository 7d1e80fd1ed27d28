"""Answers one worker's calls: reads each from the shared memory, and writes the results there.

impl/python/shared.h lays out that memory, and bridge.c is the other end.
"""

import functools
import os
import struct
from collections.abc import Callable

import numpy as np

from kerndiff.adapter import Adapter, Array, BrokenProcess, WrongResult
from kerndiff.call import DTYPES, LAYOUTS, OPERATORS, PADDINGS, TENSORS, Call, Status, Window
from kerndiff.link import Link, describe_error
from kerndiff.script import Finding, write_earlier_call, write_script

# kd_shared up to its offsets. Of a tensor's eight axes, pooling uses five.
CALL = struct.Struct("4x3i8x4i15q" + "8xi4x5q24x5q24x" * len(TENSORS) + "736x")
OFFSETS = struct.Struct("6q")
TIMES = struct.Struct("2q")
SLOTS = {name: slot for slot, name in enumerate(TENSORS)}
FIELDS = {name: 22 + 11 * slot for name, slot in SLOTS.items()}  # where each starts in a CALL
REPLIES = {status: bytes([status]) for status in Status}
NUMBERED_OPERATORS = tuple(OPERATORS.values())


def _read_call(fields: tuple[int, ...]) -> Call:
    op, dtype, layout, rank, padding, ceil_mode, count_pad = fields[:7]
    operator = NUMBERED_OPERATORS[op - 1]
    is_forward = operator.forward == operator.name
    whole, pooled = FIELDS["x" if is_forward else "dx"], FIELDS["y" if is_forward else "dy"]
    shape = fields[whole + 1 : whole + 3 + rank]
    window = Window(
        shape[2:],
        fields[pooled + 3 : pooled + 3 + rank],
        fields[7 : 7 + rank],
        fields[10 : 10 + rank],
        fields[13 : 13 + rank],
        fields[16 : 16 + rank],
        fields[19 : 19 + rank],
        PADDINGS[padding - 1],
        ceil_mode != 0,
        count_pad != 0,
    )
    return Call(operator, DTYPES[dtype - 1], LAYOUTS[layout - 1], rank, shape, window)


class Session:
    """Most calls are tiny, so that every step on the way to `_run` shows in the rate."""

    def __init__(self, adapter: Adapter, link: Link) -> None:
        self._adapter = adapter
        self._link = link
        self._memory = link.memory
        self._numpy_type = functools.cache(lambda code: adapter.numpy_type(DTYPES[code - 1]))
        self._fields: tuple[int, ...] = ()
        self._earlier = ""  # the first calls of the script that is being written

    def serve(self) -> None:
        """Returns when the worker is gone."""
        requests, replies = self._link.requests, self._link.replies
        answers: dict[bytes, Callable[[Call], None]] = {
            b"r": self._run,
            b"s": self._tell_size,
            b"t": self._tell_times,
            b"p": self._tell_script,
        }
        done = REPLIES[Status.OK]
        while question := os.read(requests, 1):
            fields = CALL.unpack_from(self._memory)
            if fields != self._fields:
                self._fields, call = fields, _read_call(fields)
            try:
                answers[question](call)
                reply = done
            except BrokenProcess:
                raise
            except BaseException as error:  # even sys.exit() is only this call's failure
                reply = REPLIES[self._report(error, call)]
            os.write(replies, reply)

    def _arrays(self, names: tuple[str, ...], call: Call) -> dict[str, Array]:
        fields, memory, axes = self._fields, self._memory, call.rank + 2
        offsets = OFFSETS.unpack_from(memory, CALL.size)
        arrays: dict[str, Array] = {}
        for name in names:
            at = FIELDS[name]
            shape, strides = fields[at + 1 : at + 1 + axes], fields[at + 6 : at + 6 + axes]
            dtype = self._numpy_type(fields[at])
            arrays[name] = np.ndarray(shape, dtype, memory, offsets[SLOTS[name]], strides)
        return arrays

    def _answer(self, data: bytes) -> None:
        offset = OFFSETS.unpack_from(self._memory, CALL.size)[-1]
        self._memory[offset : offset + len(data)] = data

    def _run(self, call: Call) -> None:
        op = call.op
        arrays = self._arrays(op.inputs + op.outputs, call)
        for name, result in self._adapter.run(call, arrays).items():
            output = arrays[name]
            if result.shape == output.shape and (
                result.dtype == output.dtype or (name == "argmax" and result.dtype.kind in "iu")
            ):
                output[...] = result
            elif not call.is_valid:  # it has no right result: to return at all is the fault
                return
            elif result.shape != output.shape:
                raise WrongResult(f"{name} has the shape {result.shape}, not {output.shape}")
            else:
                raise WrongResult(f"{name} has the type {result.dtype}, not {output.dtype}")

    def _tell_size(self, call: Call) -> None:
        shape = self._adapter.pooled_shape(call)
        if len(shape) != len(call.shape) or shape[:2] != call.shape[:2]:
            raise WrongResult(f"y has the shape {shape}, not {call.pooled_shape}")
        self._answer(struct.pack(f"{call.rank}q", *shape[2:]))

    def _tell_times(self, call: Call) -> None:
        threads, count = TIMES.unpack_from(self._memory, CALL.size + OFFSETS.size)
        self._run(call)
        seconds = self._adapter.measure(call, self._arrays(call.op.inputs, call), threads, count)
        self._answer(struct.pack(f"{count}d", *seconds))

    def _tell_script(self, call: Call) -> None:
        inputs = self._arrays(call.op.inputs, call)
        script = ""
        if text := self._link.read_text():
            finding = Finding.parse(text)
            script = write_script(self._adapter, call, inputs, finding, self._earlier)
        else:
            self._earlier += write_earlier_call(self._adapter, call, inputs)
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
