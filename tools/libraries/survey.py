"""Fuzzes one library, and runs the program that `minimize --emit` writes for each finding."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

IN_PYTHON = ("torch", "tensorflow", "jax", "onnxruntime")
CHECKED = (0, 1)


class Finding(NamedTuple):
    fields: dict[str, Any]
    """As in the report."""
    script: Path
    outcome: str
    """Whether the script fails or passes, or why it was not run."""


class Survey(NamedTuple):
    report: dict[str, Any]
    findings: list[Finding]
    """The first of each cause."""


def _run_script(build: Path, library: str, script: Path) -> str:
    command: list[str | Path] = [sys.executable, script]
    if not script.exists():
        return "was not written"
    if script.suffix == ".c":
        [flags] = re.findall(r"cc repro\.c (.*) -o repro", script.read_text())
        places = {
            "KERNDIFF/include": build / "include",
            "YOUR_TARGET": build / f"targets/{library}.so",
        }
        command = [script.with_suffix("")]
        words = [places.get(word, word) for word in shlex.split(flags)]
        if subprocess.run(["cc", script, *words, "-o", *command], check=False).returncode:
            return "was not built"
    with script.with_suffix(".txt").open("w") as log:
        done = subprocess.run(command, stdout=log, stderr=log, check=False)
    return "fails" if done.returncode else "passes"


def _confirm(build: Path, target: str, fields: dict[str, Any], stem: Path) -> Finding:
    library = target.partition(":")[0]
    language, suffix = ("python", ".py") if library in IN_PYTHON else ("c", ".c")
    script, note = stem.with_suffix(suffix), stem.with_suffix(".outcome")
    if not note.exists():
        emit = ["minimize", target, fields["file"], "--emit", language, "-o", str(script)]
        emit += ["--python", sys.executable]
        subprocess.run([build / "kerndiff", *emit], capture_output=True, check=False)
        note.write_text(_run_script(build, library, script))
    return Finding(fields, script, note.read_text())


def survey(build: Path, target: str, flags: list[str], reuse: bool) -> list[Survey]:
    """One for each instruction set that the target stands for; none if it was not checked."""
    folder = build / "libraries" / re.sub(r"\W", "-", target)
    path = folder / "report.json"
    if not (reuse and path.exists()):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fuzz = ["fuzz", target, "--python", sys.executable, *flags]
        fuzz += ["--json", str(path), "--corpus", str(folder)]
        with (folder / "report.txt").open("w") as log:
            done = subprocess.run([build / "kerndiff", *fuzz], stdout=log, stderr=log, check=False)
        if done.returncode not in CHECKED:
            print(f"{target} was not checked; {log.name} says why", file=sys.stderr)
            path.unlink(missing_ok=True)
            return []
    return [
        Survey(
            report,
            [
                _confirm(build, report["target"], fields, folder / f"finding_{part}_{place}")
                for place, fields in enumerate(report["findings"])
                if fields["cause"] == place
            ],
        )
        for part, report in enumerate(json.loads(path.read_text())["targets"])
    ]
