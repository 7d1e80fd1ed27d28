"""The file that all the processes of a recording write to.

It is a case file at every moment, so that nothing is lost however they die: a new line is appended
whole, and a count is overwritten in place. It starts as a draft beside the output, and takes the
output's place at the first call. The command tidies it at the end.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import threading
from collections.abc import Callable, Mapping

from .calls import Call, Inexpressible

COUNT = b" count="
COUNT_WIDTH = 15


class Journal:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._draft = environment.get("KERNDIFF_RECORD_DRAFT", "")
        self._output = environment.get("KERNDIFF_RECORD_OUTPUT", "")
        self._mark = environment.get("KERNDIFF_RECORD_MARK", "").encode()
        self._active = bool(self._draft)
        self._published = not self._output
        self._file = -1
        self._inode = (0, 0)
        self._end = 0  # of the lines that have been read
        self._counts: dict[bytes, int] = {}  # where each line's count is
        self._make_lock()
        os.register_at_fork(after_in_child=self._make_lock)

    def note(self, operator: str, describe: Callable[[], list[Call]]) -> list[Call]:
        """Counts the calls that one use of a framework's operator comes to, and returns them."""
        try:
            calls = describe()
        except Inexpressible as reason:
            self.skip(operator, str(reason))
            return []
        except Exception as error:  # the program must go on
            self.skip(operator, f"the recorder failed on it: {error!r}")
            return []
        for call in calls:
            self.add(call)
        if not calls:
            self.other(operator)
        return calls

    def add(self, call: Call) -> None:
        self._count(str(call), 1)

    def skip(self, operator: str, reason: str) -> None:
        self._count(f"# skipped {operator}: {reason}", 1)

    def other(self, operator: str, times: int = 1) -> None:
        self._count(f"# other {operator}", times)

    def _make_lock(self) -> None:
        self._lock = threading.RLock()

    def _count(self, text: str, times: int) -> None:
        line = " ".join(text.replace("\0", " ").split()).encode(errors="replace")
        with self._lock:
            try:
                if self._active and self._open():
                    self._count_in_turn(line, times)
            except OSError as error:
                self._active = False
                print(f"kerndiff: the recording stops here: {error}", file=sys.stderr)

    def _open(self) -> bool:
        """False once the recording is over. The program may have closed our descriptor."""
        with contextlib.suppress(OSError):
            status = os.fstat(self._file)
            if (status.st_dev, status.st_ino) == self._inode:
                return True
        for path in (self._draft, self._output):
            with contextlib.suppress(FileNotFoundError):
                self._file = os.open(path, os.O_RDWR | os.O_CLOEXEC)
                status = os.fstat(self._file)
                self._inode = (status.st_dev, status.st_ino)
                if os.pread(self._file, len(self._mark), 0) == self._mark:
                    return True
                os.close(self._file)
        self._active = False
        return False

    def _count_in_turn(self, line: bytes, times: int) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_EX)
        try:
            if line not in self._counts:
                self._read_new_lines()
            if line in self._counts:
                count = int(os.pread(self._file, COUNT_WIDTH, self._counts[line])) + times
                os.pwrite(self._file, b"%-*d" % (COUNT_WIDTH, count), self._counts[line])
            else:
                self._append(b"%s%s%-*d\n" % (line, COUNT, COUNT_WIDTH, times))
            if not self._published and not line.startswith(b"#"):
                self._published = True
                with contextlib.suppress(FileNotFoundError):  # another process was first
                    os.rename(self._draft, self._output)
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _read_new_lines(self) -> None:
        text = os.pread(self._file, os.fstat(self._file).st_size - self._end, self._end)
        for whole in text.split(b"\n")[:-1]:
            line = whole.rpartition(COUNT)[0]
            self._counts[line] = self._end + len(line) + len(COUNT)
            self._end += len(whole) + 1

    def _append(self, whole: bytes) -> None:
        if os.pwrite(self._file, whole, self._end) < len(whole):
            os.ftruncate(self._file, self._end)
            raise OSError("the disk is full")


journal = Journal(getattr(sys.modules[__package__], "environment", {}))
