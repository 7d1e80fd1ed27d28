"""The fork server: imports what is checked once, and gives each worker a Python process of its own.

Workers are replaced after every crash, and a fork costs milliseconds where an import costs seconds.
A child, and whatever it starts, ends with its worker; all of them end with the checker.
"""

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import os
import selectors
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from kerndiff.link import Description, Link, describe_error
from kerndiff.loader import load_target
from kerndiff.options import BadOptions, Unavailable

if TYPE_CHECKING:
    from kerndiff.adapter import Adapter

Load = Callable[[], "Adapter"]

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
YOUNG_OBJECTS = 5000  # that start a collection
SLOW_IMPORTS = ("numpy", "torch", "triton", "tensorflow", "jax", "onnxruntime")


def serve_worker(load: Load, link: Link) -> None:
    """Says what the target is, or why there is none, and then answers the worker's calls."""
    try:
        adapter = load()
        adapter.start()
    except Unavailable as reason:
        link.describe(Description(unavailable=str(reason)))
    except BadOptions as reason:
        link.describe(Description(bad_options=str(reason)))
    except Exception as error:
        link.describe(Description(unavailable=describe_error(error)))
    else:
        from kerndiff.session import Session  # needs NumPy, which `load` has found by now

        texts = adapter.name, adapter.version, adapter.profile, adapter.offers
        link.describe(
            Description(*texts, formula=adapter.formula, instruction_set=adapter.instruction_set)
        )
        with contextlib.suppress(BrokenPipeError):
            Session(adapter, link).serve()


def _become_child(load: Load, link: Link, server: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        ctypes.CDLL(link.plugin).kd_python_end_with_parent(signal.SIGKILL)
        if os.getppid() != server:
            os._exit(1)
        os.dup2(link.output, 1)
        os.dup2(link.errors, 2)
        sys.stdout, sys.stderr = (
            open(file, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
            for file in (1, 2)
        )
        faulthandler.disable()  # its report would crowd out what the library said
        gc.set_threshold(YOUNG_OBJECTS)
        link.guard_tensors()
        os.register_at_fork(after_in_child=link.hang_up)
        serve_worker(load, link)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _end(child: int) -> int:
    """Kills a child and all it started. A child that died first keeps its own wait status."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    os.kill(child, signal.SIGKILL)
    return os.waitpid(child, 0)[1]


def serve_by_forking(server: socket.socket, load: Load) -> None:
    """Returns when the checker is gone."""
    children: dict[socket.socket, int] = {}
    selector = selectors.PollSelector()
    selector.register(server, selectors.EVENT_READ)
    parent = os.getpid()
    try:
        while True:
            ready = {key.fileobj for key, _ in selector.select()}
            for life in [life for life in children if life in ready]:
                status = _end(children.pop(life))
                selector.unregister(life)
                with life, contextlib.suppress(OSError):
                    life.recv(1)
                    life.send(struct.pack("i", status))
            if server not in ready:
                continue
            if (link := Link.accept(server)) is None:
                return
            if (child := os.fork()) == 0:
                for other in (server, link.life, *children):
                    other.close()
                _become_child(load, link, parent)
            link.hang_up()
            children[link.life] = child
            selector.register(link.life, selectors.EVENT_READ)
    finally:
        for life, child in children.items():
            _end(child)
            life.close()


def serve_by_threads(server: socket.socket, load: Load) -> None:
    """For a process that cannot fork. A crash ends it, and a hang keeps a thread for good."""

    def serve(link: Link) -> None:
        try:
            serve_worker(load, link)
        finally:
            link.hang_up()
            link.life.close()

    while link := Link.accept(server):
        threading.Thread(target=serve, args=(link,), daemon=True).start()


def thread_names() -> Iterator[str]:
    for path in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            yield path.read_text().strip()


def _load_now(load: Load) -> Load:
    """A `load` that only repeats what this one gave or raised."""
    try:
        adapter = load()
    except Exception as error:
        problem = error

        def fail() -> NoReturn:
            raise problem

        return fail
    return lambda: adapter


def main(plugin: str, options: str, socket_number: str, *preload: str) -> NoReturn:
    """Serves the target that the plugin's file name and the environment name."""
    for variable in ONE_THREAD:
        os.environ.setdefault(variable, "1")
    faulthandler.enable()
    server = socket.socket(fileno=int(socket_number))
    server.set_inheritable(False)
    target = Path(plugin).stem
    del sys.argv[1:]

    def load() -> "Adapter":
        return load_target(target, options)

    for module in preload:
        importlib.import_module(module)
    load_in_child = load if preload else _load_now(load)
    if target == "python" and not preload and len(list(thread_names())) > 1:
        # The user's file has started threads or a device, which a fork would lose. Start over with
        # only the libraries imported, and let each child import the file.
        libraries = [module for module in SLOW_IMPORTS if module in sys.modules]
        server.set_inheritable(True)
        os.execv(sys.executable, [*sys.orig_argv, *libraries])

    gc.freeze()  # or each child's collector would copy every page
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        server.send(b"\0")
        serve_by_forking(server, load_in_child)
    finally:
        os.killpg(0, signal.SIGKILL)  # this process, and those that the import started
    raise AssertionError("unreachable")
