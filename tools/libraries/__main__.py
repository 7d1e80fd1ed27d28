"""Fuzzes each library, runs each finding's script, and prints tables or writes the scoreboard.

Findings, reports and scripts stay in BUILD/libraries, a folder for each target.
"""

import argparse
import re
import sys
from pathlib import Path

from .page import page
from .survey import IN_PYTHON, Survey, survey

LIBRARIES = (*IN_PYTHON, "onednn", "xnnpack", "openblas", "blis")
VARIANTS = (
    "torch:tensors=mkldnn",
    "torch:tensors=quantized",
    "torch:unbatched",
    "torch:mkldnn=0",
    "torch:attention=math",
    "torch:compile",
    "tensorflow:onednn=0",
    "tensorflow:xla=1",
    "onnxruntime:opset=18",
)
LONGEST_CASE = 150


def one_line(case: str) -> str:
    lines = [line for line in case.splitlines() if not re.match(r"format|finding|profile|#", line)]
    text = " ".join(" ".join(lines).split())
    return text if len(text) <= LONGEST_CASE else text[:LONGEST_CASE] + "..."


def print_tables(surveys: list[Survey]) -> None:
    print("| Target | Version | Profile | Cases | Causes |\n| --- | --- | --- | --- | --- |")
    for report, findings in surveys:
        counts = f"{report['cases']:,} | {len(findings)}"
        print(f"| `{report['target']}` | {report['version']} | `{report['profile']}` | {counts} |")
    print("\n| Target | Kind | Smallest case | Script |\n| --- | --- | --- | --- |")
    for report, findings in surveys:
        for fields, _, outcome in findings:
            case = one_line(fields["case"])
            print(f"| `{report['target']}` | {fields['kind']} | `{case}` | {outcome} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--time", default="120", help="seconds for each target")
    parser.add_argument("--runs", help="cases for each target, in place of --time")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--page", type=Path, help="where to write the scoreboard")
    parser.add_argument("--reuse", action="store_true", help="keep the reports that are there")
    options = parser.parse_args()
    limit = ["--runs", options.runs] if options.runs else ["--time", options.time]
    targets = options.targets or (LIBRARIES if options.page else LIBRARIES + VARIANTS)
    build, flags = options.build.resolve(), [*limit, "--seed", options.seed]
    parts = [survey(build, target, flags, options.reuse) for target in targets]
    surveys = [each for part in parts for each in part]
    if options.page:
        options.page.write_text(page(surveys), encoding="utf-8")
        print(f"Wrote {options.page}")
    else:
        print_tables(surveys)
    return 0 if all(parts) else 1


if __name__ == "__main__":
    sys.exit(main())
