"""The formula operators, on plain C kernels given by --call: planted faults and honest styles."""

import csv
import os
import random
import statistics
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .command import Outcome, run

KERNELS = Path(__file__).resolve().parents[2] / "impl/faulty/formula"
FOUND_SHARE, MEDIAN_SECONDS, MEDIAN_ELEMENTS = 0.98, 1.0, 16
UNJUDGED_SHARE = 0.01
# 2e-5, and 8 ulp at the top of a binade, where an ulp is least beside the value.
RESOLUTIONS = {"f32": 2e-5, "f64": 2e-5, "f16": 8 * 2**-11, "bf16": 8 * 2**-8}


@dataclass(frozen=True)
class Kernel:
    name: str
    kind: str
    op: str
    dtype: str
    words: tuple[str, ...]
    """The target and the flags that make it one."""


def rows(folder: str) -> list[dict[str, str]]:
    with (KERNELS / folder / f"{folder}.tsv").open(newline="") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def kernel_of(folder: str, row: dict[str, str], dtype: str, cflags: str) -> Kernel:
    words = [str(KERNELS / folder / row["file"]), "--op", row["op"], "--call", row["call"]]
    words += ["--dtypes", dtype, "--cflags", cflags]
    words += ["--where", row["where"]] if row["where"] else []
    return Kernel(row["name"], row.get("kind", ""), row["op"], dtype, tuple(words))


def planted() -> list[Kernel]:
    return [kernel_of("faults", r, r["dtypes"], f"-DFAULT={r['name']}") for r in rows("faults")]


def honest(fused: Sequence[int]) -> list[Kernel]:
    """Each row in each type. `fused` are the values of FMA, which the builds take by turns."""
    return [
        kernel_of("honest", row, dtype, f"-DTYPE={dtype} -DFMA={fma} -ffp-contract=off")
        for number, row in enumerate(rows("honest"))
        for turn, dtype in enumerate(RESOLUTIONS)
        for fma in [fused[(number + turn) % len(fused)]]
    ]


def chosen(options: Namespace, kernels: list[Kernel]) -> list[Kernel]:
    only = {*(options.only or [])}
    wanted = [k for k in kernels if not only or {k.name, k.kind, k.op} & only]
    sample = random.Random(options.seed).sample(wanted, min(options.sample, len(wanted)))
    return [kernel for kernel in wanted if kernel in sample]


def each(
    kernels: list[Kernel], attempt: Callable[[Kernel], Outcome]
) -> Iterator[tuple[Kernel, Outcome]]:
    """One run on each core."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from zip(kernels, pool.map(attempt, kernels), strict=True)


def formula_fuzz(options: Namespace) -> bool:
    """planted faults that `fuzz --call` finds, with an empty cache, and how small it gets them"""
    limit = ["--runs", options.runs] if options.runs else ["--time", options.time]

    def attempt(kernel: Kernel) -> Outcome:
        flags = [*limit, "--seed", options.seed, "--fail-fast"]
        return run(options.build, "fuzz", *kernel.words, *flags, cold=True)

    print(f"\nplanted faults\n{'fault':52}{'cases':>8}{'wall s':>8}{'elements':>9}  finding")
    kernels = chosen(options, planted())
    found, missed = [], []
    for kernel, outcome in each(kernels, attempt):
        first = outcome.findings[0] if outcome.findings else None
        told = f"{first.elements:9}  {first.kind}: {first.diagnosis}" if first else "   MISSED"
        print(f"{kernel.name:52}{outcome.cases:8}{outcome.wall_seconds:8.2f}{told}")
        found += [outcome] if first else []
        missed += [] if first else [kernel.name]
    print(f"found {len(found)} of {len(kernels)}; missed: {' '.join(missed) or 'none'}")
    if not found:
        return not kernels
    seconds = statistics.median(outcome.wall_seconds for outcome in found)
    elements = statistics.median(outcome.findings[0].elements for outcome in found)
    print(f"median {seconds:.2f} s, compiling and shrinking included; median {elements} elements")
    enough = len(found) >= FOUND_SHARE * len(kernels)
    return enough and seconds <= MEDIAN_SECONDS and elements <= MEDIAN_ELEMENTS


def formula_reports(options: Namespace) -> bool:
    """how many findings one planted fault gives, in a run that goes on after the first"""

    def attempt(kernel: Kernel) -> Outcome:
        flags = ["--runs", options.report_runs // 5, "--seed", options.seed]
        return run(options.build, "fuzz", *kernel.words, *flags)

    counts = {k.name: len(o.findings) for k, o in each(chosen(options, planted()), attempt)}
    several = [f"{name} ({count})" for name, count in counts.items() if count > 1]
    found = sum(count > 0 for count in counts.values())
    print(f"\n{found - len(several)} of {found} gave one finding; more: {' '.join(several)}")
    return not several


def formula_alarms(options: Namespace) -> bool:
    """findings against honest kernels, in each type, with and without fused multiply-adds"""
    kernels = chosen(options, honest([options.seed % 2, 1 - options.seed % 2]))
    runs = -(-options.formula_runs // max(1, len(kernels)))

    def attempt(kernel: Kernel) -> Outcome:
        return run(options.build, "fuzz", *kernel.words, "--runs", runs, "--seed", options.seed)

    cases = alarms = 0
    for kernel, outcome in each(kernels, attempt):
        for finding in outcome.findings:
            print(f"{kernel.name} {finding.kind}: {finding.message}\n{finding.case[:700]}")
        cases += outcome.cases
        alarms += len(outcome.findings)
    print(f"\n{alarms} false alarms in {cases} judged cases, over {len(kernels)} builds")
    return alarms == 0


def formula_resolution(options: Namespace) -> bool:
    """each operator's resolution and unjudged cases on ordinary values"""
    last = {(kernel.op, kernel.dtype): kernel for kernel in honest([0])}

    def attempt(kernel: Kernel) -> Outcome:
        flags = ["--runs", 1000, "--seed", options.seed, "--values", "ordinary"]
        return run(options.build, "fuzz", *kernel.words, *flags)

    table: dict[str, str] = defaultdict(str)
    fine = True
    for kernel, outcome in each(chosen(options, list(last.values())), attempt):
        resolution = outcome.resolution.get(kernel.dtype, 0)
        unjudged = outcome.unjudged / (outcome.cases + outcome.unjudged)
        meets = resolution <= RESOLUTIONS[kernel.dtype] and unjudged < UNJUDGED_SHARE
        table[kernel.op] += f"  {kernel.dtype} {resolution:7.1e} {unjudged:4.1%}{' !'[not meets]}"
        fine &= meets
    print("\nresolution, and the share of cases that are unjudged")
    for op, cells in table.items():
        print(f"{op:20}{cells}")
    return fine
