"""What the tests of the Python targets share."""

import functools
import os
import subprocess
import sys
import textwrap

import pytest
from conftest import BUILD, ROOT

FRAMEWORK_PYTHON = os.environ.get("KERNDIFF_FRAMEWORK_PYTHON", sys.executable)
PACKAGE_ENVIRONMENT = {
    "PYTHONPATH": str(ROOT / "python"),
    "KERNDIFF_COMMAND": str(BUILD / "kerndiff"),
}


@functools.cache
def is_installed(module):
    question = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    return os.path.exists(FRAMEWORK_PYTHON) and run_python("-c", question).returncode == 0


def needs_library(module):
    reason = f"{module} is not installed; `make frameworks` installs and tests it"
    return pytest.mark.skipif(not is_installed(module), reason=reason)


def run_python(*arguments, python=FRAMEWORK_PYTHON, **environment):
    return subprocess.run(
        [python, *map(str, arguments)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )


def write(path, *texts):
    path.write_text("\n".join(map(textwrap.dedent, texts)))
    return path
