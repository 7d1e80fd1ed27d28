"""The checker's speed, as a ratio to a tight PyTorch `allclose` loop over the same shapes.

Run it with a Python that has PyTorch: pace.py BUILD [ROUNDS]
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn.functional import max_pool2d

ROOT = Path(__file__).resolve().parents[2]
DENSE = 1 << 20  # KD_DENSE_ELEMENTS
SMALL = 32

Call = list[int]


def maxpool(call: Call) -> bool:
    x, window = torch.rand(call[:4]), call[4:]
    kernel, stride, pad = window
    got, wide = max_pool2d(x, kernel, stride, pad), max_pool2d(x.double(), kernel, stride, pad)
    return bool(torch.allclose(got, wide.float()))


def softmax(call: Call) -> bool:
    x = torch.rand(call)
    return bool(torch.allclose(x.softmax(-1), x.double().softmax(-1).float()))


def matmul(call: Call) -> bool:
    batch, m, k, n = call
    a, b = torch.rand(batch, m, k), torch.rand(batch, k, n)
    return bool(torch.allclose(a.bmm(b), a.double().bmm(b.double()).float(), rtol=1e-3))


def matmul_inputs(call: Call) -> int:
    batch, m, k, n = call
    return batch * k * (m + n)


class Operator(NamedTuple):
    name: str
    compare: Callable[[Call], bool]
    """Compares f32 with f64 on fresh random data."""
    elements: Callable[[Call], int]
    runs: int
    small_sizes: str = ""
    """Those that are kept to SMALL."""


OPERATORS = [
    Operator("maxpool", maxpool, lambda call: math.prod(call[:4]), 300_000),
    Operator("softmax", softmax, math.prod, 200_000),
    Operator("softmax", softmax, math.prod, 400_000, "rows cols"),
    Operator("matmul", matmul, matmul_inputs, 150_000),
    Operator("matmul", matmul, matmul_inputs, 400_000, "batch m k n"),
]


def build(folder: Path) -> Path:
    plugin = folder / "kernels.so"
    flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT / 'include'}"]
    subprocess.run(["cc", *flags, ROOT / "tools/pace/kernels.c", "-o", plugin, "-lm"], check=True)
    return plugin


def fuzz(
    command: Path, target: str, folder: Path, operator: Operator, seed: int, jobs: int = 1
) -> float:
    """Judged cases a second, start-up included."""
    report = folder / "report.json"
    flags = ["--ops", operator.name, "--runs", jobs * operator.runs, "--seed", seed, "--jobs", jobs]
    if sizes := operator.small_sizes.split():
        flags += ["--where", " && ".join(f"{size} <= {SMALL}" for size in sizes)]
    words = [command, "fuzz", target, *flags, "--json", report]
    started = time.perf_counter()
    subprocess.run([*map(str, words)], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - started
    return float(json.loads(report.read_text())["targets"][0]["cases"]) / seconds


def calls_of(command: Path, plugin: Path, operator: Operator, seed: int) -> list[Call]:
    listed = plugin.parent / "calls.txt"
    fuzz(command, f"{plugin}:{listed.name}", plugin.parent, operator, seed)
    lines = listed.read_text().splitlines()
    listed.unlink()
    calls = [[int(word) for word in line.split()] for line in lines]
    # The loop would take minutes over the calls that the checker fills only sparsely.
    return [call for call in calls if operator.elements(call) <= DENSE]


def loop(operator: Operator, calls: list[Call]) -> float:
    """Cases a second."""
    started = time.perf_counter()
    if not all(map(operator.compare, calls)):
        raise AssertionError("PyTorch disagrees with itself")
    return len(calls) / (time.perf_counter() - started)


def with_range(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def measure(command: Path, plugin: Path, operator: Operator, rounds: int) -> list[str]:
    ones, twos, peers, sizes = [], [], [], []
    for seed in range(1, rounds + 1):
        calls = calls_of(command, plugin, operator, seed)
        sizes.append(statistics.mean(map(operator.elements, calls)))
        # With one job in the middle, a machine whose speed drifts disturbs both ratios least.
        twos.append(fuzz(command, str(plugin), plugin.parent, operator, seed, jobs=2))
        ones.append(fuzz(command, str(plugin), plugin.parent, operator, seed))
        peers.append(loop(operator, calls))
    return [
        f"`{operator.name}`" + (f", sizes to {SMALL}" if operator.small_sizes else ""),
        f"{statistics.mean(sizes):,.0f}",
        f"{statistics.median(ones):,.0f}",
        f"{statistics.median(peers):,.0f}",
        with_range([one / peer for one, peer in zip(ones, peers, strict=True)]),
        with_range([two / one for two, one in zip(twos, ones, strict=True)]),
    ]


def main() -> None:
    command = Path(sys.argv[1]).resolve() / "kerndiff"
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 5
    torch.set_num_threads(1)
    print("| Operator | Mean input elements | `fuzz` | The loop | Ratio | Two jobs over one |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        plugin = build(Path(folder))
        for operator in OPERATORS:
            print("|", " | ".join(measure(command, plugin, operator, rounds)), "|", flush=True)


if __name__ == "__main__":
    main()
