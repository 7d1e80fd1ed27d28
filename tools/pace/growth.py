"""What ten times the tensor, the workload or the corpus costs in time and in memory.

Usage: python3 -m tools.pace.growth BUILD [WORD]    where WORD keeps only the rows that have it
"""

import gzip
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tools.power.formulas import honest

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = 3
PEAK = "/usr/bin/time"
REPORTS = "--json r.json --html r.html --markdown r.md --junit r.xml"

Maker = Callable[[Path, int], None]


def tensor(op: str, keys: str = "") -> Maker:
    def make(folder: Path, size: int) -> None:
        line = f"{op} n={size // 40_000} c=16 size=50x50 kernel=3 pad=1 {keys}"
        (folder / "in.case").write_text(line)

    return make


def formula(line: str) -> Maker:
    def make(folder: Path, size: int) -> None:
        (folder / "in.case").write_text(line.format(size))

    return make


def replay_honest(op: str) -> str:
    """With the first correct kernel of a formula."""
    kernel = next(k for k in honest([0]) if (k.op, k.dtype) == (op, "f32"))
    return shlex.join(["replay", kernel.words[0], "in.case", *kernel.words[1:]])


def listed_tensor(folder: Path, size: int) -> None:
    """One NaN among values that are all written out."""
    values = [str(number % 97) for number in range(size)]
    values[size // 2 + 1] = "nan"
    line = f"maxpool c={size // 100} size=10x10 kernel=2 stride=2 x={','.join(values)}"
    (folder / "in.case").write_text(line)


def small_calls(count: int) -> list[str]:
    """All different, and each with a NaN that examples/maxpool_faulty.c loses."""
    chance = random.Random(1)
    return [
        f"maxpool size=2x{width} kernel=2 x={number},{'0,' * (2 * width - 3)}nan,0"
        for number, width in enumerate(chance.choices(range(2, 40), k=count))
    ]


def workload(folder: Path, size: int) -> None:
    (folder / "in.case").write_text("\n".join(small_calls(size)))


def corpus(folder: Path, size: int) -> None:
    findings = folder / "in" / "findings"
    findings.mkdir(parents=True)
    for number, call in enumerate(small_calls(size)):
        text = f"format 1\nfinding kind=nan target=./faulty.so\n{call}\n"
        (findings / f"{number:016x}.case.gz").write_bytes(gzip.compress(text.encode()))


ROWS: list[tuple[str, int, Maker, str]] = [
    ("elements", 2_000_000, tensor("maxpool_argmax"), "conform cpu --workload in.case"),
    ("elements, of a gradient", 2_000_000, tensor("avgpool_grad"), "replay cpu in.case"),
    ("elements, of a convolution", 200_000, tensor("conv", "m=4"), "replay cpu in.case"),
    ("rows of a softmax", 200, formula("softmax rows={} cols=1000"), replay_honest("softmax")),
    ("rows of a product", 30, formula("matmul m={} k=300 n=300"), replay_honest("matmul")),
    ("keys", 200, formula("attention q_len=64 kv_len={} dim=64"), replay_honest("attention")),
    ("listed elements", 100_000, listed_tensor, "minimize ./faulty.so in.case"),
    ("listed elements", 100_000, listed_tensor, "eval in.case"),
    ("calls", 5000, workload, "conform cpu --workload in.case"),
    ("calls", 400, workload, "fuzz cpu --workload in.case --runs 1000 --seed 1"),
    ("calls", 100, workload, "bench cpu --workload in.case"),
    ("failing calls", 5000, workload, "conform ./faulty.so --workload in.case"),
    ("failing calls", 200, workload, "replay ./faulty.so in.case REPORTS"),
    ("findings", 500, corpus, "corpus verify in"),
    ("findings", 500, corpus, "corpus merge out in"),
    ("findings", 500, corpus, "replay cpu in"),
    ("failing findings", 200, corpus, "replay ./faulty.so in REPORTS"),
    ("failing findings", 200, corpus, "fuzz ./faulty.so --corpus in --runs 1000 --seed 1"),
]


def cost(words: list[str], make: Maker, size: int, plugin: Path) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make(folder, size)
        (folder / plugin.name).symlink_to(plugin)
        started = time.perf_counter()
        done = subprocess.run(
            [PEAK, "-q", "-f%M", "-opeak", *words], cwd=folder, capture_output=True, check=False
        )
        seconds = time.perf_counter() - started
        if done.returncode > 1:
            sys.exit(f"{shlex.join(words)} failed: {done.stderr.decode()}")
        return seconds, int((folder / "peak").read_text()) / 1024


def main() -> None:
    if not os.access(PEAK, os.X_OK):
        sys.exit(f"this needs GNU time, as {PEAK}")
    command = str(Path(sys.argv[1]).resolve() / "kerndiff")
    print("| Command | From | Seconds | Times | MB | Times |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        plugin = Path(name) / "faulty.so"
        flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT / 'include'}"]
        subprocess.run(["cc", *flags, ROOT / "examples/maxpool_faulty.c", "-o", plugin], check=True)
        for unit, size, make, line in ROWS:
            if "".join(sys.argv[2:]) not in f"{line} {unit}":
                continue
            words = [command, *shlex.split(line.replace("REPORTS", REPORTS))]
            small, large = (
                min(cost(words, make, n, plugin) for _ in range(ROUNDS)) for n in (size, 10 * size)
            )
            title = " ".join(words[1 : 3 if words[1] == "corpus" else 2])
            print(
                f"| `{title}` | {size:,} {unit} | {large[0]:.2f} | {large[0] / small[0]:.1f}"
                f" | {large[1]:.0f} | {large[1] / small[1]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
