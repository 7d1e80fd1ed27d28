"""Checks the kernels of kernels.toml, or with --barriers removes each of their barriers in turn."""

import argparse
import re
import shutil
from collections import Counter
from pathlib import Path

from . import barriers
from .kernels import Kernel, Outcome, fuzz, read_table


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.repositories = options.repositories.resolve()
        self.command = options.build.resolve() / "kerndiff"
        self.out = options.build.resolve() / "real-cuda"
        self.seconds = options.time

    def folder(self, name: str) -> Path:
        folder: Path = self.out / re.sub(r"\W", "_", name)
        shutil.rmtree(folder, ignore_errors=True)
        return folder

    def run(self, kernel: Kernel, repositories: Path, folder: Path, *flags: str) -> Outcome:
        arguments = [*kernel.arguments(repositories), "--time", str(self.seconds), *flags]
        return fuzz(self.command, arguments, folder)

    def give_verdicts(self, kernels: list[Kernel]) -> None:
        totals: Counter[str] = Counter()
        for kernel in kernels:
            outcome = self.run(kernel, self.repositories, self.folder(kernel.label))
            verdict = {0: "passed", 1: "with findings"}.get(outcome.code, "with no verdict")
            totals[verdict] += 1
            found = sorted({f"{each['kind']} ({each['values']})" for each in outcome.findings})
            detail = ", ".join([f"{outcome.cases} cases", *found])
            print(
                f"{kernel.label}: {verdict}, {outcome.seconds:.0f} s:",
                detail if outcome.code in (0, 1) else outcome.cause,
                flush=True,
            )
        print(f"{len(kernels)} kernels:", ", ".join(f"{n} {what}" for what, n in totals.items()))

    def remove_barriers(self, kernels: list[Kernel]) -> None:
        totals: Counter[str] = Counter()
        slowest = 0.0
        for kernel in kernels:
            whole = self.folder(f"{kernel.label} whole")
            if self.find_race(kernel, self.repositories, whole)[0]:
                print(f"{kernel.label}: races as it is", flush=True)
                continue
            lines = barriers.reachable(whole, self.repositories)
            totals["kernels" if lines else "kernels with no barrier found"] += 1
            for line in lines:
                name = f"{kernel.label} without {line.path.name}:{line.number}"
                copy = self.folder("copy")
                barriers.copy_without(line, self.repositories, copy)
                race, seconds = self.find_race(kernel, copy, self.folder(name))
                totals["removals that race" if race else "that do not"] += 1
                slowest = max(slowest, seconds if race else 0)
                print(f"{name}: {race or 'no race'}, {seconds:.1f} s", flush=True)
        print(", ".join(f"{n} {what}" for what, n in totals.items()), end="; ")
        print(f"the slowest race took {slowest:.1f} s")

    def find_race(self, kernel: Kernel, repositories: Path, folder: Path) -> tuple[str, float]:
        """The race's two lines, or nothing. Other findings must not end the run before it."""
        outcome = self.run(kernel, repositories, folder, "--values", "ordinary", "--fail-fast")
        if outcome.findings and outcome.findings[0]["kind"] != "race":
            shutil.rmtree(folder)
            outcome = self.run(kernel, repositories, folder, "--values", "ordinary")
        if outcome.code not in (0, 1):
            raise SystemExit(f"{kernel.label}: {outcome.cause}")
        races = [each["message"] for each in outcome.findings if each["kind"] == "race"]
        return " and ".join(re.findall(r" at ([^,]+),", races[0]) if races else []), outcome.seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="make real-cuda", description=__doc__)
    parser.add_argument("repositories", type=Path, help="the folder that holds their clones")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--barriers", action="store_true")
    parser.add_argument("--only", default="", help="a pattern for the kernels' names")
    parser.add_argument("--time", type=float, default=2, help="seconds of fuzzing for each")
    options = parser.parse_args()
    kernels = [kernel for kernel in read_table() if re.search(options.only, kernel.label)]
    for kernel in kernels:
        if not (options.repositories / kernel.file).exists():
            parser.error(f"there is no {options.repositories / kernel.file}")
    if options.barriers:
        Bench(options).remove_barriers(
            [k._replace(where=k.sound or k.where) for k in kernels if k.barriers]
        )
    else:
        Bench(options).give_verdicts(kernels)


main()
