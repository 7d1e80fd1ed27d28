"""The command line of `make kernelbench`. It exits with 1 if any part falls short of its goal."""

import argparse
import sys
import warnings
from pathlib import Path

from .planted import planted
from .problems import compiled, eager

PARTS = {part.__name__: part for part in (eager, compiled, planted)}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="make kernelbench KERNELBENCH=",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.__doc__}" for name, part in PARTS.items()),
    )
    add = parser.add_argument
    add("problems", type=Path, help="KernelBench's folder that holds level1 and level2")
    add("parts", nargs="+", metavar="PART", choices=PARTS, help="what to measure")
    add("--levels", type=int, nargs="+", default=[1, 2])
    add("--only", nargs="+", metavar="LEVEL/NUMBER")
    add("--every", type=int, default=1, help="only one problem in so many")
    add("--runs", type=int, default=150, help="cases for each problem")
    add("--values", help="as for fuzz")
    add("--time", type=float, default=20, help="seconds allowed for finding a planted fault")
    add("--seed", type=int, default=1)
    add("--verbose", action="store_true", help="show a disputed case for each problem")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    met = [PARTS[name](options) for name in options.parts]
    return not all(met)


sys.exit(main())
