"""Mechanical mutation of impl/cpu: one operator, bound or constant is changed at a time.

A survivor is either equivalent to the original or a hole in kerndiff. Only reading it tells which,
so survivors are listed and do not fail the run.
"""

import random
import re
import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .command import run

ROOT = Path(__file__).resolve().parents[2]
OBJECTS = Path("build/impl/cpu")
PLUGIN = Path("build/targets/cpu.so")
VARIANT = re.compile(r"portable|avx2|avx512")
PROCESSOR = Path("/proc/cpuinfo").read_text()
AVX2 = "avx2" if "avx2" in PROCESSOR else "portable"
WIDEST = "avx512" if "avx512vl" in PROCESSOR else AVX2

# clang-format puts spaces around binary operators, which tells `a * b` from `int *b`.
SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==",
    "+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "<<": ">>", ">>": "<<",
    "&&": "||", "||": "&&", "&": "|", "|": "&", "+=": "=", "-=": "+=", "|=": "=", "*=": "=",
}  # fmt: skip
TOKEN = re.compile(
    r"""(?P<skipped>/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|^\#\s*(?:if|elif|include|pragma)[^\n]*)
      | (?<=\ )(?P<operator>[-+*/%<>=!&|]{1,2})(?=\s)
      | (?<![\w.])(?P<number>0x[0-9a-fA-F]+|\d+)(?![\w.])""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Mutant:
    path: Path
    start: int
    old: str
    new: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.new + source[self.start + len(self.old) :]

    def describe(self, source: str) -> str:
        """The place and the line, with the change marked in it."""
        above = source[: self.start].split("\n")
        rest = source[self.start + len(self.old) :].split("\n")[0]
        return f"{self.path}:{len(above)}: {above[-1].lstrip()}[{self.old} => {self.new}]{rest}"


def mutants_of(path: Path, source: str) -> Iterator[Mutant]:
    for token in TOKEN.finditer(source):
        if token["operator"] in SWAPS:
            yield Mutant(path, token.start(), token[0], SWAPS[token[0]])
        elif token["number"]:
            value = int(token[0], 16 if token[0].startswith("0x") else 10)
            for neighbour in (value - 1, value + 1) if value else (1,):
                yield Mutant(path, token.start(), token[0], str(neighbour))


@dataclass(frozen=True)
class Rung:
    """One instruction set and type: the kernels are compiled once for each such pair."""

    isa: str
    dtype: str
    options: str = ""

    def needs(self, path: Path) -> bool:
        variant = f"{self.isa}_{self.dtype.upper()}"
        own = [variant, f"rows_{variant}", f"tuned_{self.isa}" * (self.dtype == "f32")]
        return path.stem in own or not VARIANT.search(path.stem)


# A mutant climbs until it dies, most at once. Each conversion and vector width is on some rung.
LADDER = [
    Rung(WIDEST, "f32"),
    Rung(WIDEST, "f32", ",cache=bypass,threads=2"),
    Rung(AVX2, "f32"),
    Rung("portable", "f16"),
    Rung(WIDEST, "i8", ",cache=bypass"),
    Rung(AVX2, "f64", ",cache=bypass"),
    Rung("portable", "bf16"),
    Rung(AVX2, "i32"),
]


def make(tree: Path, rung: Rung) -> bytes | None:
    """Brings just the rung's objects up to date, unoptimised, and returns their code."""
    objects = sorted((tree / OBJECTS).glob("*.o"))
    others = [f"--old-file={path.relative_to(tree)}" for path in objects if not rung.needs(path)]
    # Equal code must give equal bytes, and DWARF 5 holds a hash of each source.
    settings = ["BUILD=build", f"CFLAGS=-O0 -gdwarf-4 -fdebug-prefix-map={tree}=.", "WERROR="]
    command = ["make", "-C", str(tree), *settings, *others, str(PLUGIN)]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        return None
    return b"".join(path.read_bytes() for path in objects if rung.needs(path))


def is_accused(options: Namespace, tree: Path, rung: Rung) -> bool:
    checks = [["fuzz", "--runs", options.mutant_runs, "--seed", options.seed]]
    if options.mutant_size != "none":
        checks.append(["conform", "--size", options.mutant_size])
    target = f"{tree / PLUGIN}:isa={rung.isa}{rung.options}"
    flags = ["--dtypes", rung.dtype, "--fail-fast"]
    return any(run(options.build, verb, target, *rest, *flags).findings for verb, *rest in checks)


class Laboratory:
    """A copy of impl/cpu and of its objects, in which one mutant at a time is built."""

    def __init__(self, options: Namespace, tree: Path) -> None:
        self.options, self.tree = options, tree
        for part in ("include", "impl/cpu"):
            shutil.copytree(ROOT / part, tree / part)
        (tree / "mk").mkdir()
        for path in [ROOT / "Makefile", ROOT / "mk/settings.mk", *ROOT.glob("impl/*.h")]:
            shutil.copy(path, tree / path.relative_to(ROOT))
        shutil.copytree(options.build / "impl/cpu", tree / OBJECTS)
        self.sources = {
            path.relative_to(tree): path.read_text()
            for path in sorted((tree / "impl/cpu").rglob("*.[ch]"))
            if path.name != "target.c"
        }
        for path in (tree / "impl/cpu").rglob("*.[ch]"):
            path.touch()
        self.originals = {rung: make(tree, rung) for rung in LADDER}

    def passes_unchanged(self) -> bool:
        return all(self.originals.values()) and not any(
            is_accused(self.options, self.tree, rung) for rung in LADDER
        )

    def fate_of(self, mutant: Mutant) -> str:
        with tempfile.TemporaryDirectory(prefix="kerndiff-mutant-") as folder:
            tree = Path(shutil.copytree(self.tree, Path(folder, "tree")))
            (tree / mutant.path).write_text(mutant.apply(self.sources[mutant.path]))
            fate = "compiles to the same code"
            for rung in LADDER:
                code = make(tree, rung)
                if code is None:
                    return "does not compile"
                if code == self.originals[rung]:
                    continue
                if is_accused(self.options, tree, rung):
                    return "killed"
                fate = "survived"
        return fate


def mutants(options: Namespace) -> bool:
    """a sample of one-token changes to impl/cpu, and those that survive"""
    with tempfile.TemporaryDirectory(prefix="kerndiff-original-") as folder:
        laboratory = Laboratory(options, Path(folder))
        if not laboratory.passes_unchanged():
            print("impl/cpu does not build or does not pass, so its mutants would say nothing")
            return False
        sources = laboratory.sources
        every = [mutant for path, text in sources.items() for mutant in mutants_of(path, text)]
        random.Random(options.seed).shuffle(every)
        print(f"\nmutants of impl/cpu, of {len(every)}")
        fates: Counter[str] = Counter()
        for mutant in every:
            place = mutant.describe(sources[mutant.path])
            if options.only and not any(f"/{name}" in place for name in options.only):
                continue
            if fates.total() == options.mutants:
                break
            fate = laboratory.fate_of(mutant)
            fates[fate] += 1
            print(f"{fate:26}{place}")
    print(", ".join(f"{fate}: {count}" for fate, count in fates.most_common()))
    return True
