"""Picks the adapter for a target. Nothing here imports NumPy, so that its absence can be told."""

import importlib
import importlib.util
import os
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from kerndiff.link import describe_error
from kerndiff.operators import declare
from kerndiff.options import BadOptions, Options, Unavailable
from kerndiff.without_gpu import Host, source_files

if TYPE_CHECKING:
    from kerndiff.adapter import Adapter


FLAGS = ("SHAPES", "WHERE", "DTYPES")


def load_target(name: str, option_text: str) -> "Adapter":
    """`name` is a framework's, or "python" for the file that the environment names."""
    try:
        importlib.import_module("numpy")
    except ImportError as error:
        raise Unavailable.of_import(error) from error
    declare(os.environ.get("KERNDIFF_OPERATORS", ""))
    options = Options(option_text)
    adapter: Adapter
    if name == "python":
        adapter = _load_file(options)
    else:
        warnings.simplefilter("ignore")  # they would be shown beside unrelated findings
        adapter = importlib.import_module(f"kerndiff.adapters.{name}").load(options)
    options.finish()
    return adapter


def _load_file(options: Options) -> "Adapter":
    from kerndiff.adapters.like import MODEL, Like
    from kerndiff.adapters.plain import Plain
    from kerndiff.adapters.user import UserCode

    if "KERNDIFF_SOURCE" not in os.environ:
        raise Unavailable("it checks a file: name one, as in `kerndiff fuzz mine.py`")
    path = Path(os.environ["KERNDIFF_SOURCE"])
    like = options.text("like", os.environ.get("KERNDIFF_LIKE", ""))
    if not like:
        code = UserCode.of_module(*import_file(path), options.first_word())
        return Plain(code, options.text("op", ""))
    if importlib.util.find_spec("torch") is None:  # the file may have to import it first
        raise Unavailable.of_import(ImportError("No module named 'torch'"))
    shapes, where, dtypes = (os.environ.get(f"KERNDIFF_{key}", "") for key in FLAGS)
    is_window = MODEL.fullmatch(like.strip()) and not shapes
    default = "cpu" if is_window or "KERNDIFF_EMULATE" in os.environ else ""
    device = options.text("device", os.environ.get("KERNDIFF_DEVICE", default))
    host = Host([path, Path(like.partition(":")[0])], device)
    device = host.device
    with host.active():
        module, root = import_file(path)
    host.notice(source_files(module))
    code = UserCode.of_module(module, root, options.first_word())
    if is_window:
        return Like(code, like, host, device, where)
    from kerndiff.adapters.traced import Settings
    from kerndiff.trace.choose import adapter_for, find_like

    def load(other: Path) -> ModuleType:
        return module if other.samefile(path) else import_file(other)[0]

    with host.active():
        reference = find_like(like, path, load)
    backward = options.flag("backward", default=True)
    return adapter_for(
        code, reference, host, Settings(device, shapes, where, dtypes.split(), backward)
    )


def import_file(path: Path) -> tuple[ModuleType, Path]:
    """Imports it as `import` would from the folder above its package, which is returned too."""
    parts = [path.stem]
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        parts.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))
    sys.path.append(os.getcwd())
    sys.argv[0] = str(path)
    name = ".".join(parts)
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BadOptions(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException as error:
        trace = describe_error(error).rstrip()
        raise BadOptions(f"{sys.executable} cannot import {path.name}:\n{trace}") from error
    return module, root
