"""Fuzzes each library, runs the script of each finding, and prints the tables of docs/libraries.md.

Findings, reports and scripts stay in BUILD/libraries, a folder for each target.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

IN_PYTHON = (
    "torch",
    "torch:tensors=mkldnn",
    "torch:tensors=quantized",
    "torch:unbatched",
    "torch:mkldnn=0",
    "tensorflow",
    "tensorflow:onednn=0",
    "tensorflow:xla=1",
    "jax",
    "onnxruntime",
    "onnxruntime:opset=18",
)
IN_C = ("onednn", "xnnpack")
CHECKED = (0, 1)
LONGEST_CASE = 150


class Row(NamedTuple):
    target: str
    report: dict[str, Any]
    confirmed: list[str]
    """For each finding, whether its script shows the defect without kerndiff."""


def confirm(command: Path, target: str, case: str, script: Path) -> str:
    if target.partition(":")[0] in IN_C:
        return "not run"
    emit = [str(command), "minimize", target, case, "--emit", "python", "-o", str(script)]
    subprocess.run([*emit, "--python", sys.executable], capture_output=True, check=False)
    if not script.exists():
        return "none"
    with script.with_suffix(".txt").open("w") as log:
        done = subprocess.run([sys.executable, script], stdout=log, stderr=log, check=False)
    return "fails" if done.returncode else "passes"


def survey(build: Path, target: str, flags: list[str]) -> Row | None:
    folder = build / "libraries" / re.sub(r"\W", "-", target)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command, path = build / "kerndiff", folder / "report.json"
    fuzz = [str(command), "fuzz", target, "--python", sys.executable, *flags]
    fuzz += ["--json", str(path), "--corpus", str(folder)]
    with (folder / "report.txt").open("w") as log:
        if subprocess.run(fuzz, stdout=log, stderr=log, check=False).returncode not in CHECKED:
            print(f"{target} was not checked; {log.name} says why", file=sys.stderr)
            return None
    report = json.loads(path.read_text())["targets"][0]
    confirmed = [
        confirm(command, target, finding["file"], folder / f"finding_{number}.py")
        for number, finding in enumerate(report["findings"], 1)
    ]
    return Row(target, report, confirmed)


def one_line(case: str) -> str:
    lines = [line for line in case.splitlines() if not re.match(r"format|finding|profile|#", line)]
    text = " ".join(" ".join(lines).split())
    return text if len(text) <= LONGEST_CASE else text[:LONGEST_CASE] + "..."


def print_tables(rows: list[Row]) -> None:
    print("| Target | Version | Profile | Cases | Findings |\n| --- | --- | --- | --- | --- |")
    for target, report, _ in rows:
        counts = f"{report['cases']:,} | {len(report['findings'])}"
        print(f"| `{target}` | {report['version']} | `{report['profile']}` | {counts} |")
    print("\n| Target | Kind | Smallest case | Script |\n| --- | --- | --- | --- |")
    for target, report, confirmed in rows:
        for finding, script in zip(report["findings"], confirmed, strict=True):
            print(f"| `{target}` | {finding['kind']} | `{one_line(finding['case'])}` | {script} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=IN_PYTHON + IN_C, metavar="TARGET")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--time", default="120", help="seconds for each target")
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()
    flags = ["--time", options.time, "--seed", options.seed]
    rows = [survey(options.build.resolve(), target, flags) for target in options.targets]
    print_tables([row for row in rows if row])
    return 0 if all(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
