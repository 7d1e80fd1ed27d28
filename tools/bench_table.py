"""Prints the tables of docs/performance.md from the JSON reports that `make bench` leaves."""

import itertools
import json
import statistics
import sys
from pathlib import Path
from typing import Any

Timings = dict[tuple[str, str, str, str], dict[str, Any]]

LAYOUTS = ("nhwc", "nchw")
OPERATORS = (
    "maxpool",
    "avgpool",
    "maxpool_argmax",
    "maxpool_grad",
    "maxpool_grad_argmax",
    "avgpool_grad",
)
PEERS = {
    "onednn": "oneDNN",
    "onednn_both": "oneDNN, both passes",
    "torch": "PyTorch",
    "xnnpack": "XNNPACK",
}
# oneDNN has one backward pass for a max, and both of our gradients are set against it. Given only
# x and dy, it needs its forward pass as well.
PASSES = {
    ("onednn", "maxpool_grad_argmax"): ["maxpool_grad"],
    ("onednn_both", "maxpool_grad"): ["maxpool", "maxpool_grad"],
}


def timed(target: dict[str, Any]) -> Timings:
    """A target's timings by operator, type, layout and layer."""
    found = {}
    for timing in target["timings"]:
        operator, dtype, layout, *layer = timing["case"].split()
        dtype, layout = dtype.removeprefix("dtype="), layout.removeprefix("layout=")
        if timing["outcome"] == "timed":
            found[operator, dtype, layout, " ".join(layer)] = timing
    return found


def ratios(
    report: dict[str, Any], peer: str, operator: str, dtype: str, layout: str
) -> list[float]:
    """For each layer, the peer's time over the first target's."""
    ours = timed(report["targets"][0])
    name = peer.removesuffix("_both")
    theirs = next((timed(t) for t in report["targets"] if t["name"] == name), {})
    if peer == "floor":
        theirs = {key: {"seconds": timing["floor_seconds"]} for key, timing in ours.items()}
    passes = PASSES.get((peer, operator), [operator] if name == peer else [])
    return [
        sum(theirs[one, *key[1:]]["seconds"] for one in passes) / timing["seconds"]
        for key, timing in ours.items()
        if key[:3] == (operator, dtype, layout)
        and passes
        and all((one, *key[1:]) in theirs for one in passes)
    ]


def summary(values: list[float], layers: int) -> str:
    if not values:
        return "-"
    some = f", {len(values)} of {layers}" if len(values) < layers else ""
    return f"{statistics.geometric_mean(values):.2f}x ({min(values):.2f}x{some})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def main(paths: list[str]) -> None:
    reports = [json.loads(Path(path).read_text()) for path in paths]
    columns = [(report, layout) for report in reports for layout in LAYOUTS]
    headings = [
        f"{layout.upper()}, {report['threads']} thread{'s' * (report['threads'] > 1)}"
        for report, layout in columns
    ]
    print_row("Against", "Type", "Operator", *headings)
    print_row(*["---"] * (len(columns) + 3))
    dtypes = dict.fromkeys(key[1] for report in reports for key in timed(report["targets"][0]))
    for peer, name in {**PEERS, "floor": "the floor"}.items():
        for dtype, operator in itertools.product(dtypes, OPERATORS):
            cells = [
                summary(
                    ratios(report, peer, operator, dtype, layout),
                    len(ratios(report, "floor", operator, dtype, layout)),
                )
                for report, layout in columns
            ]
            if set(cells) != {"-"}:
                print_row(name, dtype, f"`{operator}`", *cells)
    targets = [target for report in reports for target in report["targets"]]
    versions = sorted({f"{t['name']} ({t['version'] or 'unstated'})" for t in targets if timed(t)})
    spreads = [timing["spread"] for target in targets for timing in timed(target).values()]
    if spreads:
        spread = statistics.median(spreads)
        print(f"\nVersions: {', '.join(versions)}. The median spread is {spread:.0%}.")


if __name__ == "__main__":
    main(sys.argv[1:])
