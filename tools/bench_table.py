"""Prints the tables of docs/performance.md from the JSON reports that `make bench` leaves."""

import itertools
import json
import statistics
import sys
from pathlib import Path
from typing import Any, NamedTuple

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


class Peer(NamedTuple):
    target: str
    title: str
    passes: dict[str, list[str]]
    """For each of our operators, those of its own that are set against it."""


ALIKE = {operator: [operator] for operator in OPERATORS}
FLOOR = Peer("floor", "the floor", ALIKE)
# oneDNN has one backward pass for a max. Given only x and dy, it needs its forward pass as well.
PEERS = [
    Peer("onednn", "oneDNN", ALIKE | {"maxpool_grad_argmax": ["maxpool_grad"]}),
    Peer("onednn", "oneDNN, both passes", {"maxpool_grad": ["maxpool", "maxpool_grad"]}),
    Peer("torch", "PyTorch", ALIKE),
    Peer("xnnpack", "XNNPACK", ALIKE),
    FLOOR,
]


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
    report: dict[str, Any], peer: Peer, operator: str, dtype: str, layout: str
) -> list[float]:
    """For each layer, the peer's time over the first target's."""
    ours = timed(report["targets"][0])
    theirs = next((timed(t) for t in report["targets"] if t["name"] == peer.target), {})
    if peer is FLOOR:
        theirs = {key: {"seconds": timing["floor_seconds"]} for key, timing in ours.items()}
    passes = peer.passes[operator]
    return [
        sum(theirs[one, dtype, layout, key[3]]["seconds"] for one in passes) / timing["seconds"]
        for key, timing in ours.items()
        if key[:3] == (operator, dtype, layout) and all((one, *key[1:]) in theirs for one in passes)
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
    for peer in PEERS:
        for dtype, operator in itertools.product(dtypes, peer.passes):
            cells = [
                summary(
                    ratios(report, peer, operator, dtype, layout),
                    len(ratios(report, FLOOR, operator, dtype, layout)),
                )
                for report, layout in columns
            ]
            if set(cells) != {"-"}:
                print_row(peer.title, dtype, f"`{operator}`", *cells)
    targets = [target for report in reports for target in report["targets"]]
    versions = sorted({f"{t['name']} ({t['version'] or 'unstated'})" for t in targets if timed(t)})
    spreads = [timing["spread"] for target in targets for timing in timed(target).values()]
    if spreads:
        spread = statistics.median(spreads)
        print(f"\nVersions: {', '.join(versions)}. The median spread is {spread:.0%}.")


if __name__ == "__main__":
    main(sys.argv[1:])
