"""Lets code that was written for a GPU run where there is none."""

import contextlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kerndiff.extensions import emulate_extensions
from kerndiff.patches import Patches

WORDS = re.compile(r"cuda|triton|cpp_extension|numpy(?=\()|ctypes|compile(?=[\s(])")
NOT_THE_USERS = re.compile(r"/(site|dist)-packages/|/lib/python\d")


class StrayAccess(BaseException):
    """A kernel went outside its tensors. Triton's interpreter would wrap an Exception."""


def has_gpu() -> bool:
    """Asking the driver would start it, after which a process cannot fork."""
    return Path("/dev/nvidiactl").exists()


def source_files(subject: object) -> list[Path]:
    """That of a function or a module, and the user's own that it has imported."""
    own = inspect.getmodule(getattr(subject, "__self__", None) or subject)
    modules = {own, *(inspect.getmodule(x) for x in vars(own).values())} if own else set()
    paths = [getattr(module, "__file__", None) or "" for module in modules]
    others = [path for path in paths if "/kerndiff/" not in path and not NOT_THE_USERS.search(path)]
    return [
        Path(path) for path in {getattr(own, "__file__", ""), *others} if str(path).endswith(".py")
    ]


class Host:
    """What the user's files speak of decides what is stood in for."""

    def __init__(self, files: Sequence[Path], device: str) -> None:
        """With no device given, code for a GPU runs on one if there is one."""
        self.words: set[str] = set()
        self.remark = ""
        self.device, self._patches = device, list[Patches]()
        self._launched_outside_autograd = False
        self.notice(files)

    def notice(self, files: Sequence[Path]) -> None:
        texts = [path.read_text(errors="replace") for path in files if path.is_file()]
        self.words |= {word for text in texts for word in WORDS.findall(text)}
        self._patches = []
        is_for_gpu = bool(self.words & {"cuda", "triton"})
        self.device = self.device or ("cuda" if is_for_gpu and has_gpu() else "cpu")
        if self.device == "cpu":
            emulate_extensions()  # a file that this one imports may build one
        if self.device != "cpu" or not is_for_gpu:
            return
        if importlib.util.find_spec("torch"):
            from kerndiff.without_gpu import cuda

            self._patches.append(cuda.patches())
        if "cpp_extension" in self.words:
            self.remark = "CUDA emulated on the host"
        if "triton" in self.words and importlib.util.find_spec("triton"):
            from kerndiff.without_gpu import interpreter

            self._patches.append(interpreter.patches(self._note_launch))
            self.remark = f"Triton {sys.modules['triton'].__version__} interpreted on the host"

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        self._launched_outside_autograd = False
        with contextlib.ExitStack() as stack:
            for patches in self._patches:
                stack.enter_context(patches)
            yield

    def _note_launch(self, tensors: Sequence[Any]) -> None:
        if sys.modules["torch"].is_grad_enabled() and any(x.requires_grad for x in tensors):
            self._launched_outside_autograd = True

    def why_no_gradient(self, outputs: Sequence[Any]) -> str:
        """A kernel that autograd does not see has no backward pass, which is no fault."""
        if not outputs:
            return "its result is detached from autograd"
        on_device = self.device != "cpu" and "triton" in self.words
        may_leave = on_device or self.words & {"cpp_extension", "ctypes", "numpy"}
        if self._launched_outside_autograd or (may_leave and not _has_own_backward(outputs)):
            return "it runs a kernel outside autograd"
        return ""


def _has_own_backward(outputs: Sequence[Any]) -> bool:
    own = sys.modules["torch"].autograd.function.BackwardCFunction
    left, seen = [output.grad_fn for output in outputs], set()
    while left:
        if (node := left.pop()) is not None and node not in seen:
            seen.add(node)
            left += [earlier for earlier, _ in node.next_functions]
    return any(isinstance(node, own) for node in seen)
