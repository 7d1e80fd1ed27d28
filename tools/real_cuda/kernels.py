"""The table of kernels, and one run of kerndiff on one of them."""

import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

import tomllib

TORCH_TYPES = {"f32": "kFloat", "f16": "kHalf", "bf16": "kBFloat16"}


class Kernel(NamedTuple):
    name: str
    file: str
    op: str
    call: str
    dtypes: str = "f32"
    where: str = ""
    profile: str = ""
    include: str = ""
    barriers: bool = False
    sound: str = ""

    @property
    def label(self) -> str:
        return f"{self.file.split('/')[0]}/{Path(self.file).stem}:{self.name}"

    def arguments(self, repositories: Path) -> list[str]:
        tensor = rf"torch::from_blob(\1, {{\2}}, torch::{TORCH_TYPES[self.dtypes]})"
        call = re.sub(r"\bT\((\w+), ([^)]*)\)", tensor, self.call.replace("@", self.name))
        flags = {
            "--op": self.op,
            "--call": call,
            "--dtypes": self.dtypes,
            "--where": self.where,
            "--profile": self.profile,
            "--cflags": self.include and f"'-I{repositories / self.include}'",
        }
        given = [word for flag, value in flags.items() if value for word in (flag, value)]
        return [str(repositories / self.file), "--emulate", *given]


def read_table() -> list[Kernel]:
    groups = tomllib.loads(Path(__file__).with_name("kernels.toml").read_text())["kernels"]
    return [Kernel(name, **group) for group in groups for name in group.pop("names")]


class Outcome(NamedTuple):
    code: int
    seconds: float
    """From the start of the command, so with compiling."""
    text: str
    cases: int
    findings: list[dict[str, Any]]

    @property
    def cause(self) -> str:
        """Why there is no verdict."""
        lines = self.text.strip().splitlines() or [f"exit code {self.code}"]
        return next((line for line in lines if "error" in line), lines[-1]).split("error: ")[-1]


def fuzz(command: Path, arguments: list[str], folder: Path) -> Outcome:
    """Runs in a folder of its own, which gets the corpus, the report and what is compiled."""
    folder.mkdir(parents=True)
    started = time.monotonic()
    done = subprocess.run(
        [command, "fuzz", *arguments, "--seed", "1", "--json", "report.json"],
        cwd=folder,
        env={**os.environ, "XDG_CACHE_HOME": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    seconds = time.monotonic() - started
    (folder / "output.txt").write_text(done.stdout)
    if done.returncode not in (0, 1):
        return Outcome(done.returncode, seconds, done.stdout, 0, [])
    target = json.loads((folder / "report.json").read_text())["targets"][0]
    return Outcome(done.returncode, seconds, done.stdout, target["cases"], target["findings"])
