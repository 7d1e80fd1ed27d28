"""The checker's speed, as a ratio to a tight PyTorch loop over the same shapes.

Run it with a Python that has PyTorch: pace.py BUILD [RUNS]
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch.nn.functional import max_pool2d

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 3
DENSE = 1 << 20  # KD_DENSE_ELEMENTS

Call = tuple[list[int], int, int, int]


def build(source: str, folder: Path) -> Path:
    plugin = folder / f"{Path(source).stem}.so"
    flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT / 'include'}"]
    subprocess.run(["cc", *flags, ROOT / source, "-o", plugin], check=True)
    return plugin


def fuzz(command: Path, target: str, folder: Path, runs: int, jobs: int = 1) -> float:
    """Cases a second, start-up included."""
    report = folder / "report.json"
    flags = ["--runs", str(runs), "--seed", "1", "--jobs", str(jobs), "--json", str(report)]
    started = time.perf_counter()
    subprocess.run([command, "fuzz", target, *flags], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - started
    return float(json.loads(report.read_text())["targets"][0]["cases"]) / seconds


def read_calls(path: Path) -> list[Call]:
    rows = ([int(word) for word in line.split()] for line in path.read_text().splitlines())
    return [(row[:4], row[4], row[5], row[6]) for row in rows]


def loop(calls: list[Call]) -> float:
    """Seconds to compare f32 with f64 on fresh random data for each call."""
    started = time.perf_counter()
    for size, kernel, stride, pad in calls:
        x = torch.rand(size)
        narrow = max_pool2d(x, kernel, stride, pad)
        wide = max_pool2d(x.double(), kernel, stride, pad)
        if not torch.equal(narrow.double(), wide):
            raise AssertionError(size)
    return time.perf_counter() - started


def report(name: str, values: list[float], form: str) -> None:
    low, middle, high = min(values), statistics.median(values), max(values)
    print(f"| {name} | {middle:{form}} | {low:{form}} to {high:{form}} |")


def main() -> None:
    command = Path(sys.argv[1]).resolve() / "kerndiff"
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 200_000
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name, torch.inference_mode():
        folder = Path(name)
        fuzz(command, f"{build('tools/pace/logging.c', folder)}:calls.txt", folder, runs)
        calls = read_calls(folder / "calls.txt")
        # The loop would take minutes over the calls that the checker fills only sparsely.
        dense = [call for call in calls if math.prod(call[0]) <= DENSE]
        plugin = str(build("examples/maxpool_fixed.c", folder))
        rows: list[tuple[float, ...]] = []
        for _ in range(ROUNDS):
            one = fuzz(command, plugin, folder, runs)
            two = fuzz(command, plugin, folder, 2 * runs, jobs=2)
            peer = len(dense) / loop(dense)
            rows.append((one, peer, one / peer, two / one))
    mean = statistics.mean(math.prod(call[0]) for call in dense)
    print(f"{len(dense)} of {len(calls)} calls are dense, of {mean:.0f} elements on average\n")
    print("| | Median | Range |\n| --- | --- | --- |")
    titles = [
        ("`fuzz`, cases a second", ",.0f"),
        ("The PyTorch loop, cases a second", ",.0f"),
        ("Their ratio", ".2f"),
        ("`--jobs 2` over one job", ".2f"),
    ]
    for (title, form), values in zip(titles, zip(*rows, strict=True), strict=True):
        report(title, list(values), form)


if __name__ == "__main__":
    main()
