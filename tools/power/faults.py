"""Detection of the planted faults: how soon each is found, and how well it is reported."""

import random
import statistics
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .command import Fault, Outcome, faults, run

SUITE_SHARE = 0.95
MEDIAN_SECONDS = 1.0
MEDIAN_ELEMENTS = 8
HUGE_RESIDENT_MIB = 4096


def chosen(options: Namespace, huge: bool) -> list[Fault]:
    def is_wanted(fault: Fault) -> bool:
        return not options.only or bool({fault.name, fault.family, fault.group} & {*options.only})

    wanted = [f for f in faults(options.build) if f.is_huge == huge and is_wanted(f)]
    sample = random.Random(options.seed).sample(wanted, min(options.sample, len(wanted)))
    return [fault for fault in wanted if fault in sample]


def detect(title: str, planted: list[Fault], attempt: Callable[[Fault], Outcome]) -> list[Outcome]:
    """Prints a row for each fault and a summary. Returns the runs that found theirs."""
    print(f"\n{title}\n{'fault':40}{'cases':>9}{'cpu s':>8}{'wall s':>8}{'MiB':>6}  first finding")
    found, missed = [], []
    for fault in planted:
        outcome = attempt(fault)
        first = outcome.findings[0] if outcome.findings else None
        print(
            f"{fault.name:40}{outcome.cases:9}{outcome.cpu_seconds:8.2f}{outcome.wall_seconds:8.2f}"
            f"{outcome.resident_mib:6}  {f'{first.op} {first.kind}' if first else 'MISSED'}"
        )
        if first:
            found.append(outcome)
        else:
            missed.append(fault.name)
    print(f"found {len(found)} of {len(planted)}; missed: {' '.join(missed) or 'none'}")
    if found:
        seconds = sorted(outcome.cpu_seconds for outcome in found)
        print(
            f"cpu seconds: median {statistics.median(seconds):.2f}, "
            f"9 in 10 within {seconds[len(seconds) * 9 // 10]:.2f}, most {seconds[-1]:.2f}; "
            f"median cases {statistics.median(outcome.cases for outcome in found):.0f}"
        )
    return found


def fuzz(options: Namespace) -> bool:
    """time to the first finding of `fuzz`, shrinking included"""
    limit = ["--runs", options.runs] if options.runs else ["--time", options.time]
    flags = [*limit, "--seed", options.seed, "--fail-fast"]
    planted = chosen(options, huge=False)
    found = detect(
        f"fuzz {' '.join(map(str, flags))}",
        planted,
        lambda fault: run(options.build, "fuzz", fault.target, *flags),
    )
    seconds = [outcome.cpu_seconds for outcome in found] or [0.0]
    return len(found) == len(planted) and statistics.median(seconds) <= MEDIAN_SECONDS


def conform(options: Namespace) -> bool:
    """time to the first finding of `conform`"""
    planted = chosen(options, huge=False)
    found = detect(
        "conform --fail-fast",
        planted,
        lambda fault: run(options.build, "conform", fault.target, "--fail-fast"),
    )
    return sum(o.cpu_seconds <= options.time for o in found) >= SUITE_SHARE * len(planted)


def huge(options: Namespace) -> bool:
    """the faults past 2^31 elements, and the memory that finding them takes"""
    planted = chosen(options, huge=True)
    found = detect(
        "conform --size huge --fail-fast",
        planted,
        lambda fault: run(options.build, "conform", fault.target, "--size", "huge", "--fail-fast"),
    )
    return sum(o.resident_mib <= HUGE_RESIDENT_MIB for o in found) == len(planted)


def flaws_of_report(build: Path, fault: Fault, outcome: Outcome) -> list[str]:
    counts = Counter(f"{finding.op} {finding.kind}" for finding in outcome.findings)
    flaws = [f"{count} findings of {name}" for name, count in counts.items() if count > 1]
    for finding in outcome.findings:
        again = run(build, "replay", fault.target, finding.file).findings if finding.file else []
        if not any((f.op, f.kind) == (finding.op, finding.kind) for f in again):
            flaws.append(f"{finding.op} {finding.kind} does not replay")
    return flaws


def reports(options: Namespace) -> bool:
    """every finding of a run that goes on: its size, its replay, and duplicates"""
    flags = ["--runs", options.report_runs, "--seed", options.seed]
    print(f"\nfuzz {' '.join(map(str, flags))}, then replay\n{'fault':40}elements of each finding")
    sizes: list[int] = []
    flawed = []
    for fault in chosen(options, huge=False):
        with tempfile.TemporaryDirectory(prefix="kerndiff-power-") as corpus:
            outcome = run(options.build, "fuzz", fault.target, *flags, corpus=Path(corpus))
            flaws = flaws_of_report(options.build, fault, outcome)
        elements = [finding.elements for finding in outcome.findings]
        print(f"{fault.name:40}{' '.join(map(str, elements))}", *flaws, sep="; ")
        sizes += elements
        if flaws:
            flawed.append(fault.name)
    median = statistics.median(sizes or [0])
    print(f"{len(sizes)} findings, median {median:g} elements")
    print(f"with duplicates, or findings that do not replay: {' '.join(flawed) or 'none'}")
    return not flawed and median <= MEDIAN_ELEMENTS
