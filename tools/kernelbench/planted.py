"""Measures missed faults and false alarms on the solutions in impl/faulty/kernelbench.

Each is checked in its correct form and with its fault, and the faulty form is also put to a
comparison like KernelBench's own, at smaller sizes.
"""

import argparse
import math
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import kerndiff
from kerndiff.loader import import_file
from kerndiff.without_gpu import Host, StrayAccess

SOLUTIONS = Path(__file__).resolve().parents[2] / "impl" / "faulty" / "kernelbench"
CORRECT_RUNS = 300  # or as many as the time allows
SHARE_TO_FIND = 0.95

TRIALS, TOLERANCE = 5, 1e-2
LARGEST_INPUT = 2**19  # elements
LARGEST_SIZE = 2048
SMALL_BATCH = 4

PASSED, FOUND, UNCHECKED, ERROR = "passed", "found", "unchecked", "error"


class Row(NamedTuple):
    level: int
    number: int
    language: str
    path: Path
    solution: str
    fault: str

    @property
    def name(self) -> str:
        return f"{self.level}/{self.number}"


class Outcome(NamedTuple):
    verdict: str
    seconds: float = 0
    elements: int = 0
    text: str = ""


def read_table() -> list[Row]:
    rows = []
    for line in (SOLUTIONS / "table.txt").read_text().splitlines():
        if not line.startswith("#"):
            level, number, language, place, fault = line.split(maxsplit=4)
            file, solution = place.split(":")
            path = SOLUTIONS / f"{language}_{file}.py"
            rows.append(Row(int(level), int(number), language, path, solution, fault))
    return rows


def _load(row: Row, faulty: bool) -> ModuleType:
    """The solution's file, with the row's class as its ModelNew."""
    with Host([row.path], "cpu").active():
        module, _ = import_file(row.path)
    solution = getattr(module, row.solution)
    solution.faulty = faulty
    vars(module)["ModelNew"] = solution
    return module


def _fuzz(row: Row, problem: Path, faulty: bool, options: argparse.Namespace) -> Outcome:
    module, start = _load(row, faulty), time.monotonic()
    limit: dict[str, Any] = {"seconds": options.time, "runs": None if faulty else CORRECT_RUNS}
    try:
        summary = kerndiff.check(module, like=problem, seed=options.seed, fail_fast=True, **limit)
    except kerndiff.Findings as error:
        return Outcome(FOUND, time.monotonic() - start, error.findings[0]["elements"], str(error))
    except kerndiff.CannotCheck as error:
        return Outcome(UNCHECKED, time.monotonic() - start, text=str(error))
    return Outcome(PASSED, time.monotonic() - start, text=summary.text)


def _scale_down(module: ModuleType) -> list[Any]:
    """Halves the batch, then the largest sizes, and gives the constructor's arguments.

    It stops when the inputs are small, or before sizes that the problem's model refuses.
    """
    import torch
    from kerndiff.trace.problem import Problem

    problem: Any = Problem(module, None)

    def elements_at(sizes: dict[str, int]) -> int:
        with torch.device("meta"):
            model = module.Model(*problem.constructor_arguments(sizes))
            inputs = module.get_inputs()
            model(*inputs)
        return max(int(x.numel()) for x in inputs if isinstance(x, torch.Tensor))

    sizes = dict(next(problem.bases()))
    while sizes.get("batch_size", 0) >= 2 * SMALL_BATCH:
        sizes["batch_size"] //= 2
    while (largest := max(sizes.values())) > LARGEST_SIZE or elements_at(sizes) > LARGEST_INPUT:
        halved = {name: size // 2 if size == largest else size for name, size in sizes.items()}
        try:
            elements_at(halved)
        except (RuntimeError, ValueError):
            break
        sizes = halved
    return list(problem.constructor_arguments(sizes))


def _compare(row: Row, problem: Path, faulty: bool, options: argparse.Namespace) -> Outcome:
    """KernelBench's check: models built from one seed, and a few random inputs of one shape."""
    import torch

    torch.set_num_threads(1)
    solution, (module, _) = _load(row, faulty), import_file(problem)
    arguments = _scale_down(module)
    with Host([row.path], "cpu").active(), torch.no_grad():
        models = []
        for kind in (module.Model, solution.ModelNew):
            torch.manual_seed(options.seed)
            models.append(kind(*arguments))
        for trial in range(TRIALS):
            torch.manual_seed(options.seed + 1 + trial)
            inputs = module.get_inputs()
            try:
                wanted, given = (model(*inputs) for model in models)
            except StrayAccess as error:  # what a GPU would read there cannot be told
                return Outcome(UNCHECKED, text=str(error))
            if wanted.shape != given.shape or not wanted.allclose(given, TOLERANCE, TOLERANCE):
                return Outcome(FOUND)
    return Outcome(PASSED)


def _apart(measure: Callable[..., Outcome], *arguments: object) -> Outcome:
    """Runs it in a fork, so that no solution sees what another has imported or cached."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(measure, *arguments).result()
        except Exception as error:
            return Outcome(ERROR, text=f"{error!r}\n{error.__cause__ or ''}")


def planted(options: argparse.Namespace) -> bool:
    """Solutions with a planted fault: 95% must be found, and every correct form must pass."""
    import torch  # noqa: F401 (each fork would otherwise import it)

    rows = [row for row in read_table() if not options.only or row.name in options.only]
    if not rows:
        print("no solution is for those problems; name them as in 1/23", file=sys.stderr)
        return False
    layout = "{:6} {:22} {:7} {:10} {:10} {:>7} {:>8}  {:12} {}"
    titles = "problem class language correct faulty seconds elements KernelBench fault"
    print(layout.format(*titles.split()))
    results = []
    for row in rows:
        (problem,) = (options.problems / f"level{row.level}").glob(f"{row.number}_*.py")
        correct, faulty = (_apart(_fuzz, row, problem, flag, options) for flag in (False, True))
        theirs = _apart(_compare, row, problem, True, options)
        results.append((row, correct, faulty, theirs))
        figures = f"{faulty.seconds:.1f}", faulty.elements or ""
        verdicts = correct.verdict, faulty.verdict, *figures, theirs.verdict
        print(layout.format(row.name, row.solution, row.language, *verdicts, row.fault), flush=True)
    return _summarise(results)


def _summarise(results: list[tuple[Row, Outcome, Outcome, Outcome]]) -> bool:
    for row, correct, faulty, theirs in results:
        for form, outcome, is_odd in (
            ("correct", correct, correct.verdict != PASSED),
            ("faulty", faulty, faulty.verdict != FOUND),
            ("by KernelBench's check", theirs, theirs.verdict == ERROR),
        ):
            if is_odd:
                print(f"\n{row.name} {row.solution}, {form}: {outcome.verdict}\n{outcome.text}")
    _, corrects, faulties, comparisons = zip(*results, strict=True)

    def count(outcomes: tuple[Outcome, ...], verdict: str) -> int:
        return sum(outcome.verdict == verdict for outcome in outcomes)

    total, found, passed = len(results), count(faulties, FOUND), count(corrects, PASSED)
    print(f"\nCorrect forms: {passed} of {total} passed, {count(corrects, FOUND)} had findings.")
    print(f"kerndiff found {found} of {total} faults.")
    print(
        f"KernelBench's check found {count(comparisons, FOUND)}, with sizes halved until "
        f"an input has at most {LARGEST_INPUT} elements; {count(comparisons, UNCHECKED)} more went "
        "out of bounds, which it may or may not notice."
    )
    return passed == total and found >= math.ceil(SHARE_TO_FIND * total)
