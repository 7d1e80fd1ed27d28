"""The folders use one another as docs/architecture.md says, and no files call in a circle."""

import graphlib
import re
import subprocess
from collections import defaultdict

import pytest
from conftest import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

MOST_FILES = 25
ROWS = re.findall(
    r"^\| `(\w+)/` \|.*\| ([^|]+) \|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
)
USES = {folder: re.findall(r"`(\w+)`", uses) for folder, uses in ROWS}


def below(folder):
    return {folder}.union(*map(below, USES[folder]))


def sources(folder):
    return [
        path for path in (ROOT / folder).rglob("*") if re.match(r"\.(cc?|h|cuh?)$", path.suffix)
    ]


def calls():
    """For each source of the command, those whose names it uses."""
    objects = {
        str(built): str(path.relative_to(ROOT))
        for folder in USES
        for path in sources(folder)
        if (built := BUILD / "objects" / path.relative_to(ROOT).with_suffix(".o")).exists()
        and path.suffix == ".c"
    }
    defined, used = {}, defaultdict(set)
    for line in subprocess.check_output(["nm", "-APg", *objects], text=True).splitlines():
        built, name, kind = re.match(r"(.*): (\S+) (\S)", line).groups()
        if kind == "U":
            used[objects[built]].add(name)
        else:
            defined[name] = objects[built]
    return {path: {defined[n] for n in names if n in defined} for path, names in used.items()}


def test_every_folder_of_c_has_its_row():
    folders = {path.parent.name for path in ROOT.glob("*/*.c")}
    assert folders - {"examples", "tests"} <= USES.keys()


@pytest.mark.parametrize("folder", USES)
def test_a_folder_includes_only_those_below_it(folder):
    for path in sources(folder):
        included = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE))
        assert included & USES.keys() <= below(folder), path


@pytest.mark.parametrize("folder", USES)
def test_a_folder_can_be_taken_in_at_a_glance(folder):
    for inner in {path.parent for path in sources(folder)}:
        assert sum(path.is_file() for path in inner.iterdir()) <= MOST_FILES, inner


def test_calls_go_down_and_never_in_a_circle():
    graph = calls()
    assert "cli/fuzz.c" in graph["cli/main.c"]
    for path, others in graph.items():
        assert {other.split("/")[0] for other in others} <= below(path.split("/")[0]), path
    # A family is a table of hooks, which call back by their nature.
    direct = {path: {o for o in others if "/family_" not in o} for path, others in graph.items()}
    graphlib.TopologicalSorter(direct).prepare()
