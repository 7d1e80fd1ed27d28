"""Python runs this at its start, since `kerndiff record` puts this folder first on PYTHONPATH.

It waits for the program to import a framework, and until then imports nothing that Python has not.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
# Under a name of its own, since the program may use another copy of the kerndiff package.
PACKAGE = "_kerndiff_record"


def _start_recording(framework: str) -> None:
    try:
        __import__(f"{PACKAGE}.from_{framework}", fromlist=["install"]).install()
    except Exception as error:
        print(f"kerndiff: cannot record this {framework}: {error!r}", file=sys.stderr)
        journal = __import__(f"{PACKAGE}.journal", fromlist=["journal"]).journal
        journal.skip(framework, f"the recorder could not attach to it: {error!r}")


class Watcher:
    """A finder that finds nothing itself, but has recording start when a framework has loaded."""

    def __init__(self) -> None:
        self.awaited = {"torch", "tensorflow"}

    def loaded(self, name: str) -> None:
        if name in self.awaited:
            self.awaited.remove(name)
            _start_recording(name)

    def find_spec(
        self, name: str, path: "Any" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in self.awaited:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module"):
            execute = loader.exec_module

            def execute_and_record(module: "ModuleType") -> None:
                execute(module)
                self.loaded(module.__name__)

            loader.exec_module = execute_and_record
        return spec


def _run_the_programs_own() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


def _start() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
    package.__path__ = [FOLDER]
    # The program may clear its environment later.
    vars(package)["environment"] = dict(os.environ)
    watcher = Watcher()
    sys.meta_path.insert(0, watcher)
    for name in watcher.awaited & sys.modules.keys():
        watcher.loaded(name)
    _run_the_programs_own()


if __name__ == "sitecustomize" and PACKAGE not in sys.modules:
    _start()
