"""Each problem with its own Model as the solution."""

import copy
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import kerndiff
import torch
from kerndiff.loader import import_file

CHECKED_SHARE = 0.95


def _paths(options: Namespace) -> list[Path]:
    """`--only 2/11` is problem 11 of level 2."""
    found = []
    for level in options.levels:
        numbered = {
            int(p.stem.split("_")[0]): p for p in options.problems.glob(f"level{level}/*.py")
        }
        wanted = [n for n in sorted(numbered) if not options.only or f"{level}/{n}" in options.only]
        found += [numbered[number] for number in wanted]
    return found[:: options.every]


def _measure(options: Namespace, solution_for: Callable[[Any], object], **flags: Any) -> bool:
    counts: Counter[str] = Counter()
    paths = _paths(options)
    for path in paths:
        label = f"{path.parent.name}/{path.stem}"[:60]
        try:
            problem = import_file(path)[0]
            summary = kerndiff.check(
                solution_for(problem), like=problem, runs=options.runs, seed=options.seed, **flags
            )
        except kerndiff.Findings as findings:
            counts["with findings"] += 1
            print(f"{label:60} FINDINGS\n{findings}")
        except Exception as error:
            print(f"{label:60} not checked: {str(error).splitlines()[-1][-160:]}")
        else:
            counts.update(passed=1, cases=summary.cases, disputed=summary.disputed)
            counts.update(unjudged=summary.unjudged, gradients="gradients were" not in summary.text)
            print(
                f"{label:60}{summary.cases:5} cases{summary.unjudged:5} unjudged"
                f"{summary.disputed:5} disputed  resolution {summary.resolution.get('f32', 0):.0e}"
            )
            if options.verbose and summary.disputed:
                print(summary.text)
    checked = counts["passed"] + counts["with findings"]
    print(f"\n{checked} of {len(paths)} were checked: {dict(counts)}")
    return checked >= CHECKED_SHARE * len(paths) and not counts["with findings"]


def eager(options: Namespace) -> bool:
    """which problems can be checked, and where PyTorch itself is outside the allowed answers"""
    return _measure(options, lambda problem: problem, values=options.values)


def compiled(options: Namespace) -> bool:
    """the same under torch.compile, forward only"""

    def solution_for(problem: Any) -> object:
        class ModelNew(problem.Model):  # type: ignore[misc]
            forward = torch.compile(copy.copy(problem.Model.forward), dynamic=True)

        return SimpleNamespace(ModelNew=ModelNew)

    return _measure(options, solution_for, values=options.values, backward=False, timeout=300)
