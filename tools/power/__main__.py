"""The command line of `make power`. It exits with 1 if any part falls short of its goal."""

import argparse
import io
import sys
from pathlib import Path

from .command import CommandError
from .faults import conform, fuzz, huge, reports
from .formulas import formula_alarms, formula_fuzz, formula_reports, formula_resolution
from .mutants import mutants
from .styles import alarms

WINDOW_PARTS = (fuzz, conform, huge, reports, alarms, mutants)
FORMULA_PARTS = (formula_fuzz, formula_reports, formula_alarms, formula_resolution)
PARTS = {part.__name__: part for part in WINDOW_PARTS + FORMULA_PARTS}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make power POWER=",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:20}{part.__doc__}" for name, part in PARTS.items()),
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="what to measure (default: all)")
    add("--build", type=Path, default=Path("build"), help="the build folder")
    add(
        "--only",
        nargs="+",
        metavar="NAME",
        help="only these faults, groups, families, kinds, operators, styles, or places in impl/cpu",
    )
    add("--sample", type=int, default=sys.maxsize, help="only so many faults, drawn by the seed")
    add("--seed", type=int, default=1)
    add("--time", type=float, default=10, help="seconds allowed for finding a fault")
    add("--runs", type=int, help="fuzz by count instead, for a busy machine")
    add("--report-runs", type=int, default=20_000, help="cases for each fault in `reports`")
    add("--alarm-runs", type=int, default=10_000_000, help="cases over all correct kernels")
    add("--formula-runs", type=int, default=5_200_000, help="the same for the formulas")
    add("--alarm-size", default="huge", help="the suite's size for correct kernels, or none")
    add("--mutants", type=int, default=100, help="how many mutants to sample")
    add("--mutant-runs", type=int, default=20_000, help="cases for each build of a mutant")
    add("--mutant-size", default="large", help="the suite's size for mutants, or none")
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"{name}: the parts are {', '.join(PARTS)}")
    options.build = options.build.resolve()
    return options


def main() -> int:
    options = read_options()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        short = [name for name in options.parts or PARTS if not PARTS[name](options)]
    except CommandError as error:
        print(error, file=sys.stderr)
        return 3
    print(f"\nshort of its goal: {', '.join(short)}" if short else "\nevery goal is met")
    return 1 if short else 0


sys.exit(main())
