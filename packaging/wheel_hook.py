"""Adds to the wheel what `make install` installs, so that it lands under the environment's prefix.

KERNDIFF_WHEEL_FROM names a finished build to pack; otherwise make runs in a new folder, and
KERNDIFF_WHEEL says which targets it builds: see mk/install.mk.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeInstall(BuildHookInterface):  # type: ignore[type-arg]  # not generic in every release
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()  # must outlive the packing
        scratch, built = Path(self._scratch.name), os.environ.get("KERNDIFF_WHEEL_FROM")
        prefix = scratch / "prefix"
        goal = "install-built" if built else "install-for-wheel"
        settings = [f"BUILD={built or scratch / 'build'}", f"PREFIX={prefix}", "DESTDIR="]
        kind = os.environ.get("KERNDIFF_WHEEL") or "usual"
        if kind not in ("usual", "portable", "all"):
            raise ValueError(f"KERNDIFF_WHEEL is {kind!r}, and must be usual, portable or all")
        if not shutil.which("make") or not (built or shutil.which("clang") or shutil.which("gcc")):
            raise RuntimeError(
                "Building kerndiff takes make, clang and zlib. Install a built wheel instead, or "
                "on Debian: apt-get install make clang g++ libclang-rt-dev zlib1g-dev"
            )
        settings += ["CPU_OPENMP="] * (kind == "portable")
        command = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", goal, *settings]
        subprocess.run(command, cwd=self.root, env={"CFLAGS": "-O2", **os.environ}, check=True)

        script = (prefix / "bin/kerndiff").rename(scratch / "kerndiff")
        build_data["shared_scripts"] = {str(script): "kerndiff"}
        build_data["shared_data"] = {str(folder): folder.name for folder in prefix.iterdir()}
        build_data["pure_python"] = False
        # Nothing links against Python, so one wheel serves all its versions.
        build_data["tag"] = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
