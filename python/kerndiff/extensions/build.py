"""`load_inline` and `load` for the emulator. Each gives None for an extension with no CUDA."""

import functools
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from kerndiff.checking import find_command
from kerndiff.extensions.library import Library

Texts = str | Sequence[str] | None
HEADER = "#include <torch/extension.h>"


def _as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or [])


def load_inline(
    name: str,
    cpp_sources: Texts,
    cuda_sources: Texts = None,
    functions: Texts | Mapping[str, str] = None,
    **options: Any,
) -> ModuleType | None:
    if not cuda_sources:
        return None
    host = _as_list(cpp_sources)
    if functions is not None:
        names: Iterable[str] = [functions] if isinstance(functions, str) else functions
        definitions = "".join(f'  m.def("{each}", &{each});\n' for each in names)
        host.append(f"PYBIND11_MODULE({name}, m) {{\n{definitions}}}")
    texts = {"cuda_sources.cu": _as_list(cuda_sources), "cpp_sources.cpp": host}
    return load(name, [str(_store(file, text)) for file, text in texts.items()], **options)


def _store(file: str, parts: list[str]) -> Path:
    """Its lines are numbered as in the user's string. The same text gets the same path, so that the
    command finds its build in the cache."""
    text = "\n".join([HEADER, "#line 1", *parts, ""]).encode()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kerndiff")
    folder = cache / hashlib.sha256(text).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="kerndiff-"))
    if not (folder / file).exists():
        draft = folder / f"{os.getpid()}.draft"
        draft.write_bytes(text)
        draft.replace(folder / file)
    return folder / file


def load(name: str, sources: Texts, **options: Any) -> ModuleType | None:
    files = [os.path.abspath(source) for source in _as_list(sources)]
    if not any(file.endswith(".cu") for file in files):
        return None
    if not options.get("is_python_module", True):
        raise RuntimeError(f"kerndiff cannot emulate {name}: it needs is_python_module=True")
    given = _as_list(options.get("extra_cflags")) + _as_list(options.get("extra_cuda_cflags"))
    flags = [word for word in shlex.split(" ".join(given)) if word.startswith(("-D", "-I"))]
    flags += [f"-I{os.path.abspath(path)}" for path in options.get("extra_include_paths") or []]
    flags.append(f"-DTORCH_EXTENSION_NAME={name}")
    return _build(name, files[0], shlex.join(files[1:] + flags))


@functools.cache  # a module may build its extension each time that it is made
def _build(name: str, source: str, flags: str) -> ModuleType:
    built = subprocess.run(
        [find_command(), "--internal-extension", source, flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if built.returncode != 0:
        raise RuntimeError(f"Error building extension '{name}': {built.stdout}")
    return Library(built.stdout.splitlines()[-1]).as_module(name)
