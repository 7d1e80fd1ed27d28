"""Prints docs/reference.md, from the command's help and the Python package's docstrings.

Usage: reference.py KERNDIFF
"""

import ast
import itertools
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

CHECKING = Path(__file__).resolve().parent.parent / "python/kerndiff/checking.py"
INTRODUCTION = """# Reference

`make reference` writes this page from the tables in the code. `kerndiff help`, `kerndiff ops` and
`kerndiff init` print the same."""


def ask(*arguments: str) -> str:
    return subprocess.check_output([sys.argv[1], *arguments], text=True).strip("\n")


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first cell of each row is set as code."""
    cells = [head, ["---"] * len(head), *([f"`{first}`", *rest] for first, *rest in rows)]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in cells)


def rows_of(lines: Iterable[str]) -> list[list[str]]:
    return [re.split(r" {2,}", line.strip()) for line in lines if line.startswith("  ")]


def as_markdown(text: str, head: Sequence[str] = ("Name", "Meaning")) -> Iterator[str]:
    for is_table, lines in itertools.groupby(text.splitlines(), lambda line: line[:2] == "  "):
        if block := table(head, rows_of(lines)) if is_table else "\n".join(lines).strip():
            yield block


def commands(overview: str) -> Iterator[str]:
    takers = defaultdict(list)
    yield "## Commands"
    for name, _ in rows_of(overview.splitlines()):
        usage, *lines, _ = ask("help", name).splitlines()
        for flag, meaning in rows_of(line for line in lines if line.startswith("  -")):
            takers[flag, meaning].append(name)
        yield f"### `{usage.removeprefix('usage: kerndiff ')}`"
        yield from as_markdown("\n".join(line for line in lines if not line.startswith("  -")))
        if name == "init":
            yield table(["Starter", "File", "Is"], rows_of(ask("init").splitlines()))
    yield "## Flags"
    rows = ([*flag, ", ".join(names)] for flag, names in takers.items())
    yield table(["Flag", "Meaning", "Commands"], rows)


def operators() -> Iterator[str]:
    formulas, _, windows = ask("ops").partition("Window operators:")
    yield "## Operators"
    yield "Each formula also has a `NAME_grad`, unless it gives indexes."
    for name, *_ in map(str.split, formulas.splitlines()[1:]):
        source = ask("ops", name).partition(f"\n{name} has these names")[0]
        yield f"### `{name}`\n\n```text\n{source.strip()}\n```"
    yield "### Window operators"
    yield "These are the names that `--call` may use."
    rows = (
        [name, *re.findall(r"(?:inputs|outputs|numbers) ([^;]*)", ask("ops", name))]
        for name in windows.rpartition("\n")[0].split()
    )
    yield table(["Operator", "Inputs", "Outputs", "Numbers"], rows)


def python_package() -> Iterator[str]:
    yield "## Python"
    for node in ast.parse(CHECKING.read_text()).body:
        if isinstance(node, ast.FunctionDef) and node.name == "check":
            keywords = ", ".join(f"`{argument.arg}`" for argument in node.args.kwonlyargs)
            yield f"### `kerndiff.check(function, ...)`\n\n{ast.get_docstring(node)}"
            yield f"Its keywords are {keywords}."
        elif isinstance(node, ast.ClassDef):
            yield f"### `kerndiff.{node.name}`\n\n{ast.get_docstring(node)}"
            members = [item.target for item in node.body if isinstance(item, ast.AnnAssign)]
            if members:
                yield f"It has {', '.join(f'`{ast.unparse(member)}`' for member in members)}."


def main() -> None:
    overview = ask("help")
    blocks = [INTRODUCTION, *commands(overview), *operators()]
    for topic in re.findall(r"or of: (.*)", overview)[0].split():
        blocks += [f"## {topic.capitalize()}", *as_markdown(ask("help", topic))]
    print(*blocks, *python_package(), sep="\n\n")


if __name__ == "__main__":
    main()
