"""The files that join a worker to the Python that serves it, and the first words said over them."""

import ctypes
import functools
import mmap
import os
import socket
import struct
import sys
import threading
import traceback
from pathlib import Path
from typing import NamedTuple

from kerndiff.options import Unavailable

# From bridge/shared.h. An array within a struct is read as bytes, and READ_AXES[rank] makes a tuple
# of those entries that hold.
PROTOCOL = 5
MOST_TENSORS = 16
MOST_VARIABLES = 24
HEADER = struct.Struct("4q")
ARGUMENTS = struct.Struct("15q" + 3 * "64s" + 5 * "24s" + 2 * "64s")
COUNT = struct.Struct("q")
TENSOR = struct.Struct("64s 3q 64s 64s")
FORMULA = struct.Struct("64s q" + MOST_VARIABLES * "64s d")
READ_AXES = [struct.Struct(f"{rank}q").unpack_from for rank in range(9)]
THREAD_OFFSET = 40
ARGUMENTS_OFFSET = 48
COUNT_OFFSET = ARGUMENTS_OFFSET + ARGUMENTS.size
TENSOR_OFFSETS = [COUNT_OFFSET + COUNT.size + i * TENSOR.size for i in range(MOST_TENSORS)]
FORMULA_OFFSET = TENSOR_OFFSETS[-1] + TENSOR.size
TEXT_OFFSET = FORMULA_OFFSET + FORMULA.size
TEXT_SIZE = 16384
GREETING_SIZE = 1 << 18  # a worker's first message: the plugin's path, and perhaps the operators


@functools.cache
def read_name(data: bytes) -> str:
    return sys.intern(data.rstrip(b"\0").decode())


class Header(NamedTuple):
    """The first members of kd_shared."""

    protocol: int
    answer: int
    threads: int
    runs: int


class Description(NamedTuple):
    """The texts of kd_target, in the order in which bridge.c reads them."""

    name: str = ""
    version: str = ""
    profile: str = ""
    offers: str = ""
    unavailable: str = ""
    bad_options: str = ""
    formula: str = ""
    instruction_set: str = ""


class Link:
    def __init__(self, plugin: bytes, files: list[int]) -> None:
        """Takes over the files that kd_child_start sent."""
        for file in files:
            os.set_inheritable(file, False)
        life, memory, self.requests, self.replies, self.output, self.errors = files
        self.plugin = os.fsdecode(plugin.partition(b"\0")[0])
        self.life = socket.socket(fileno=life)
        self.memory = mmap.mmap(memory, 0)
        self._open = [self.requests, self.replies, self.output, self.errors]
        os.close(memory)
        if self.header().protocol != PROTOCOL:
            raise Unavailable("the kerndiff command and this package are of different releases")

    @classmethod
    def accept(cls, server: socket.socket) -> "Link | None":
        """The next worker's link, or None when the checker is gone."""
        plugin, files, _, _ = socket.recv_fds(server, GREETING_SIZE, 6)
        return cls(plugin, files) if plugin else None

    def header(self) -> Header:
        return Header(*HEADER.unpack_from(self.memory))

    def write_answer(self, data: bytes) -> None:
        offset = self.header().answer
        self.memory[offset : offset + len(data)] = data

    def write_text(self, text: str) -> None:
        data = text.encode(errors="replace")[: TEXT_SIZE - 1] + b"\0"
        self.memory[TEXT_OFFSET : TEXT_OFFSET + len(data)] = data

    def read_text(self) -> str:
        text = self.memory[TEXT_OFFSET : TEXT_OFFSET + TEXT_SIZE].partition(b"\0")[0]
        return text.decode(errors="replace")

    def describe(self, description: Description) -> None:
        self.write_text("\0".join(field.replace("\0", " ") for field in description))
        struct.pack_into("q", self.memory, THREAD_OFFSET, threading.get_native_id())
        os.write(self.replies, b"\0")

    def guard_tensors(self) -> None:
        """From now on, native code that strays past an input ends this process."""
        ctypes.CDLL(self.plugin).kd_python_guard(
            ctypes.byref(ctypes.c_char.from_buffer(self.memory))
        )

    def hang_up(self) -> None:
        """Closes all but `life`. The worker takes it for a death once every copy is closed."""
        while self._open:
            os.close(self._open.pop())


def await_declarations(server: socket.socket) -> str | None:
    """The operators, from the first worker, which stays to be accepted. None if none comes."""
    greeting = server.recv(GREETING_SIZE, socket.MSG_PEEK)
    return greeting.partition(b"\0")[2].decode() if greeting else None


def describe_error(error: BaseException) -> str:
    """The traceback, without the frames of this package and of the import machinery."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent) + os.sep, "<adapter>", "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format())
