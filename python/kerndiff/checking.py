"""`kerndiff.check`: runs the command against a function that lives in this process.

Nothing is pickled or imported again. This process stands in for the fork server, so each worker
gets a fork of it, with the function and all that it refers to.
"""

import functools
import importlib.metadata
import json
import os
import re
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import urllib.parse
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerndiff.link import await_declarations
from kerndiff.loader import import_file
from kerndiff.operators import declare
from kerndiff.options import BadOptions, Unavailable
from kerndiff.server import Load, serve_by_forking, serve_by_threads, thread_names
from kerndiff.without_gpu import Host, source_files

if TYPE_CHECKING:
    from kerndiff.adapter import Adapter

FINDINGS, WRONG_USAGE, CANNOT_CHECK = 1, 2, 77
# Half the command's default: a suite has many such tests, and each first spends seconds on imports.
DEFAULT_SECONDS = 5

# The threads of runtimes that a fork would leave broken: CUDA, PyTorch's autograd for devices,
# TensorFlow and JAX.
DEVICE_THREADS = ("cuda", "pt_autograd")
XLA_THREADS = ("tf_",)


@dataclass(frozen=True)
class Summary:
    """A run without findings."""

    cases: int
    skipped: int
    profile: str
    text: str
    """What the command printed, with what was tested."""
    unjudged: int
    disputed: int
    resolution: dict[str, float]


class Findings(AssertionError):
    """The function broke a rule. The text shows each finding; `findings` has them as in --json."""

    def __init__(self, text: str, findings: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(text)
        self.findings = list(findings)


class CannotCheck(RuntimeError):
    """Too little was checked for a pass: no command, library or device, or calls declined."""


def check(
    function: object,
    *,
    like: object = None,
    shapes: str = "",
    example: object = None,
    where: str = "",
    backward: bool = True,
    op: str | None = None,
    seconds: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    device: object = "cpu",
    ops: str | None = None,
    dtypes: str | None = None,
    values: str | None = None,
    offers: str | None = None,
    profile: str | None = None,
    timeout: float | None = None,
    corpus: str | os.PathLike[str] | None = None,
    fail_fast: bool = False,
    fork: bool | None = None,
) -> Summary:
    """Fuzzes a function, and raises Findings, an AssertionError, if it breaks a rule.

    `like` is the PyTorch function or module that it stands in for, or a problem in KernelBench's
    form. `shapes` names the axes of its tensors, or `example` gives its arguments. Without `like`,
    `function` takes arrays and computes `op`, or is an object with several such. `op` is an
    operator's name or a formula's file.

    `fork=False` runs the calls on threads of this process, where a crash ends the process. That is
    the default only once CUDA, TensorFlow or JAX has started here. The other arguments are the
    flags of `kerndiff fuzz`, where `seconds` is --time and is 5 unless `runs` is given. Findings
    are stored only in a given corpus. A wrong argument raises ValueError.

    The command is the one that KERNDIFF_COMMAND names, or the one that came with this package, or
    `kerndiff` on the PATH.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    seconds = DEFAULT_SECONDS if seconds is None and runs is None else seconds
    flags = {"time": seconds, "runs": runs, "seed": seed, "ops": ops, "dtypes": dtypes}
    is_file = op is not None and ("." in op or "/" in op)
    more_flags = {"offers": offers, "profile": profile, "timeout": timeout, "values": values}
    more_flags["op"] = op if is_file else None
    command = [find_command(), "fuzz", "python", "--jobs", "1"]
    for flag, value in {**flags, **more_flags}.items():
        command += [] if value is None else [f"--{flag}", str(value)]
    command += ["--fail-fast"] * fail_fast
    types = re.findall(r"\w+", dtypes or "")
    settings = str(device), shapes, where, types, backward, example
    load = functools.cache(lambda: _adapt(function, like, None if is_file else op, settings))
    if fork is None:
        fragile = DEVICE_THREADS if like else DEVICE_THREADS + XLA_THREADS
        fork = not any(name.startswith(fragile) for name in thread_names())

    with tempfile.TemporaryDirectory(prefix="kerndiff-") as folder:
        report, output = Path(folder, "report.json"), Path(folder, "output")
        command += ["--json", str(report), "--corpus", os.fspath(corpus or Path(folder, "corpus"))]
        code, text = _run(command, load, fork, output)
        if code == WRONG_USAGE:
            raise ValueError(text)
        if code == CANNOT_CHECK:
            raise CannotCheck(text)
        if code not in (0, FINDINGS):
            raise RuntimeError(f"kerndiff ended with status {code}:\n{text}")
        target = json.loads(report.read_text())["targets"][0]
        stored = [finding["file"] for finding in target["findings"] if finding["file"]]
        if stored and target["formula"]:
            script = Path(folder, "script.py")
            emit = [command[0], "minimize", "python", stored[0], "--emit", "python"]
            _run([*emit, "-o", str(script)], load, fork, output)
            text += f"\n\nTo reproduce it:\n\n{script.read_text()}" if script.exists() else ""
    if code == FINDINGS:
        raise Findings(_without_commands(text), target["findings"])
    return Summary(**{key: target.get(key, text) for key in Summary.__annotations__})


def _adapt(function: object, like: object, op: str | None, settings: tuple[Any, ...]) -> "Adapter":
    from kerndiff.adapters.like import MODEL, Like
    from kerndiff.adapters.plain import Plain
    from kerndiff.adapters.user import UserCode

    code = UserCode.of_object(function)
    device, shapes, where, *_, example = settings
    name = like if isinstance(like, str) else getattr(like, "__name__", "")
    is_pytorchs = isinstance(like, str) or (getattr(like, "__module__", "") or "").startswith(
        "torch"
    )
    try:
        if like is None:
            return Plain(code, op or "")
        host = Host([*source_files(function), *source_files(like) * (not is_pytorchs)], device)
        if is_pytorchs and MODEL.fullmatch(name) and not shapes and example is None:
            return Like(code, name, host, device, where)
        from kerndiff.adapters.traced import Settings
        from kerndiff.trace.choose import adapter_for, find_like

        if isinstance(like, str | os.PathLike):
            like = find_like(os.fspath(like), Path(), lambda path: import_file(path)[0])
        return adapter_for(code, like, host, Settings(*settings))
    except BadOptions as error:
        raise ValueError(str(error)) from None
    except Unavailable as error:
        raise CannotCheck(str(error)) from None


def _serve(server: socket.socket, adapter: "Adapter", fork: bool) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")
        (serve_by_forking if fork else serve_by_threads)(server, lambda: adapter)


def _run(command: list[str], load: Load, fork: bool, output: Path) -> tuple[int, str]:
    """Serves the command's workers until it ends, and returns its status and what it printed."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, output.open("w+", errors="replace") as log:
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "KERNDIFF_SERVER": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
            )
        try:
            if (declarations := await_declarations(ours)) is not None:
                declare(declarations)
                _serve(ours, load(), fork)
        except BaseException as error:
            process.kill()
            if isinstance(error, Unavailable):
                raise CannotCheck(str(error)) from None
            raise
        finally:
            process.wait()
        log.seek(0)
        return process.returncode, log.read().strip()


def _without_commands(text: str) -> str:
    """Drops the lines that replay a finding, as no command can reach this process's function."""
    return "\n".join(line for line in text.splitlines() if "kerndiff replay" not in line)


def _checkouts() -> Iterator[Path]:
    """The checkouts that this package may have come from."""
    yield Path(__file__).resolve().parent.parent.parent
    try:
        origin = importlib.metadata.distribution("kerndiff").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        return
    url = urllib.parse.urlparse(json.loads(origin or "{}").get("url", ""))
    if url.scheme == "file":
        package = Path(urllib.parse.unquote(url.path), "kerndiff")  # a link, in impl/python
        yield package.resolve().parent.parent


def find_command() -> str:
    """KERNDIFF_COMMAND, or the one installed or built with this package, or the PATH's."""
    if chosen := os.environ.get("KERNDIFF_COMMAND"):
        if found := shutil.which(chosen):
            return found
        raise CannotCheck(f"KERNDIFF_COMMAND={chosen} is not a program")
    built = [str(folder / "build" / "kerndiff") for folder in _checkouts()]
    for candidate in (os.path.join(sysconfig.get_path("scripts"), "kerndiff"), *built, "kerndiff"):
        if found := shutil.which(candidate):
            return found
    raise CannotCheck(
        "cannot find the kerndiff command: install the wheel of kerndiff, put it on the PATH, "
        "or set KERNDIFF_COMMAND"
    )
