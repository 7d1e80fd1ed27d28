"""Finds the __syncthreads that a built kernel can reach, and makes copies that lack one."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

BARRIER = "__syncthreads()"


class Line(NamedTuple):
    path: Path
    number: int


def reachable(folder: Path, repositories: Path) -> list[Line]:
    """By the calls in the library that a run left in this folder."""
    library = next((folder / "kerndiff").glob("*.so"))
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", library], text=True)
    calls = re.findall(r"^ *(\w+):\s+(?:call|jmp) .*block_barrier\w*>$", code, re.MULTILINE)
    places = subprocess.check_output(
        ["addr2line", "-i", "-e", library], input="\n".join(calls), text=True
    )
    lines = {Line(Path(p).resolve(), int(n)) for p, n in re.findall(r"(?m)^(/.*):(\d+)", places)}
    return sorted(
        Line(path.relative_to(repositories), number)
        for path, number in lines
        if path.is_relative_to(repositories)
        and BARRIER in path.read_text().split("\n")[number - 1].split("//")[0]
    )


def copy_without(line: Line, repositories: Path, copy: Path) -> None:
    """Copies the CUDA sources of the line's repository."""
    for source in (repositories / line.path.parts[0]).rglob("*"):
        if source.suffix in (".cu", ".cuh", ".h"):
            target = copy / source.relative_to(repositories)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    lines = (copy / line.path).read_text().split("\n")
    lines[line.number - 1] = lines[line.number - 1].replace(BARRIER, "(void)0")
    (copy / line.path).write_text("\n".join(lines))
