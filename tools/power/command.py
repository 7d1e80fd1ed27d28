"""Runs the built command, and reads the catalogue of impl/faulty."""

import ctypes
import itertools
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CLEAN, FINDINGS = 0, 1


@dataclass(frozen=True)
class Fault:
    name: str
    family: str
    group: str
    kind: str

    @property
    def target(self) -> str:
        return f"faulty:fault={self.name}"

    @property
    def is_huge(self) -> bool:
        return self.group == "huge"


@dataclass(frozen=True)
class Finding:
    op: str
    kind: str
    message: str
    case: str
    elements: int
    file: str
    diagnosis: str


@dataclass(frozen=True)
class Outcome:
    """One run of the command. Time and memory include its workers."""

    cases: int
    skipped: int
    unjudged: int
    resolution: dict[str, float]
    findings: list[Finding]
    wall_seconds: float
    cpu_seconds: float
    resident_mib: int


class CommandError(Exception):
    """The command neither passed its target nor reported findings."""


def catalogue(build: Path, symbol: str) -> list[str]:
    entry = getattr(ctypes.CDLL(str(build / "targets" / "faulty.so")), symbol)
    entry.argtypes, entry.restype = [ctypes.c_size_t], ctypes.c_char_p
    return [line.decode() for line in itertools.takewhile(bool, map(entry, itertools.count()))]


def faults(build: Path) -> list[Fault]:
    return [Fault(*line.split()) for line in catalogue(build, "faulty_fault")]


def styles(build: Path) -> list[str]:
    return catalogue(build, "faulty_style")


def run(build: Path, *arguments: object, corpus: Path | None = None, cold: bool = False) -> Outcome:
    """Runs one command on one target. Without `corpus` it leaves no finding, and if `cold` it has
    no cache of compiled targets."""
    with tempfile.TemporaryDirectory(prefix="kerndiff-power-") as folder:
        report, errors = Path(folder, "report.json"), Path(folder, "errors")
        words = [*map(str, arguments), "--corpus", str(corpus or Path(folder, "corpus"))]
        start = time.monotonic()
        with errors.open("w") as stream:
            process = subprocess.Popen(
                [build / "kerndiff", *words, "--json", report],
                stdout=subprocess.DEVNULL,
                stderr=stream,
                env={**os.environ, "XDG_CACHE_HOME": folder if cold else str(build / "cache")},
            )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (CLEAN, FINDINGS):
            said = errors.read_text(errors="replace")[-2000:]
            raise CommandError(f"kerndiff {' '.join(words)}: exit {process.returncode}\n{said}")
        target = json.loads(report.read_text())["targets"][0]
    return Outcome(
        cases=target["cases"],
        skipped=target["skipped"],
        unjudged=target["unjudged"],
        resolution=target.get("resolution", {}),
        findings=[
            Finding(
                f["op"],
                f["kind"],
                f["message"],
                f["case"],
                f["elements"],
                f["file"],
                f.get("diagnosis") or "",
            )
            for f in target["findings"]
        ],
        wall_seconds=seconds,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        resident_mib=usage.ru_maxrss // 1024,
    )
