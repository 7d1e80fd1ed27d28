"""The manual: its commands, run from an installed kerndiff, its links and its generated page.

A page's blocks are taken in order, in a folder that has the files that a reader would have.
- In `sh` each line is run. It must exit with the code that its comment gives, or else with 0.
- In `console` the same goes for the lines after a `$`, and each other line must be in the output of
  the command before it. `...` stands for anything.
- A block whose first line is a comment with a file's name is written to that file.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from conftest import BUILD, ROOT
from python_support import FRAMEWORK_PYTHON, is_installed

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXIT_CODE = re.compile(r"#.*\bexits (\d+)")
REFERENCE = ROOT / "docs/reference.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MOST_WORDS = 15_000
USES_TORCH = "torch|--like|pytest"
# A line with one of these words is run only where the machine is as the page takes it to be.
NEEDS = {
    "harness|_fuzzer": shutil.which("clang++"),
    r"\.cu\b": (BUILD / "libkerndiff_emulate.a").exists(),
    "onednn |onednn$|dnnl": (BUILD / "targets/onednn.so").exists(),
    USES_TORCH: is_installed("torch") and is_installed("triton"),
    "tensorflow": is_installed("tensorflow"),
}

# Runs are cut short. A goal of make is only checked for being there, and test_install.py installs.
STAND_INS = """
kerndiff() {
  case " $* " in
  " fuzz "*" --runs "* | " bench "*" --workload "*) ;;
  " fuzz "*) set -- "$@" --runs 20 --seed 1 ;;
  " bench "*) set -- "$@" --workload my.case ;;
  esac
  command kerndiff "$@"
}
make() { grep -q "^${1:-all}:.*##" "$ROOT"/Makefile "$ROOT"/mk/* "$ROOT"/{impl/*,python}/build.mk; }
pip() { test -f "$ROOT/$2/pyproject.toml"; }
pytest() { PYTHONPATH=$ROOT/python KERNDIFF_COMMAND=$(type -P kerndiff) python -m pytest -q "$@"; }
"""
SHORT_CHECKS = """import functools, kerndiff
kerndiff.check = functools.partial(kerndiff.check, runs=20, seed=1)
"""

# A real program would take seconds to import a framework.
TRAINING = """
from _kerndiff_record import calls, journal
x = calls.Tensor([1, 16, 6, 6], "float32")
journal.journal.add(calls.conv(x, [16, 16, 3, 3], calls.Window([3, 3])))
"""
MODEL = """<ir_version: 8, opset_import: ["" : 17]>
pool (float[1, 2, height, width] x) => (float[1, 2, h, w] y) {
  y = MaxPool <kernel_shape = [2, 2]> (x)
}"""
READERS_FILES = {
    "mine.c": ["softmax.c"],
    "mine.cu": ["starter/rms_norm.cu"],
    "mine.py": ["triton_kernels.py", "fused_torch.py"],
}


def furnish(folder, text):
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "train.py").write_text(TRAINING)
    (folder / "conftest.py").write_text(SHORT_CHECKS)
    (folder / "my.case").write_text("maxpool size=4x4 kernel=2x2")
    if "mine.so" in text:
        source, flags = ROOT / "examples/starter/mine.c", ["-shared", "-fPIC", f"-I{ROOT}/include"]
        subprocess.run(["cc", source, *flags, "-o", "mine.so"], cwd=folder, check=True)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    for name, parts in READERS_FILES.items() if "$ kerndiff init" not in text else ():
        (folder / name).write_text("".join((ROOT / "examples" / p).read_text() for p in parts))


def steps_of(text, folder):
    """Each command, with the lines that it is shown to print."""
    for language, body in BLOCK.findall(text):
        if name := re.match(r"# (\w+\.\w+)\n", body):
            (folder / name[1]).write_text(body)
        elif language == "sh":
            yield from ((line, []) for line in body.splitlines() if line[:1] not in ("", "#"))
        elif language == "console":
            for part in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, *shown = part.splitlines()
                yield command, shown
        else:
            assert not re.search(r"^(\$ )?(kerndiff|make|pip) ", body, re.MULTILINE), body


def page_names(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@page_names([page for page in PAGES if page != REFERENCE and BLOCK.search(page.read_text())])
def test_its_commands_give_what_it_shows(installed, tmp_path, page):
    text = page.read_text()
    furnish(tmp_path, text)
    for line, shown in steps_of(text, tmp_path):
        if not all(have or not re.search(words, line) for words, have in NEEDS.items()):
            continue
        environment = {**installed.environment, "ROOT": str(ROOT), "VIRTUAL_ENV": ""}
        if re.search(USES_TORCH, line):
            environment["PATH"] = f"{Path(FRAMEWORK_PYTHON).parent}:{environment['PATH']}"
        command = ["bash", "-o", "pipefail", "-c", STAND_INS + line]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        code = EXIT_CODE.search(line)
        assert done.returncode == (int(code[1]) if code else 0), line + done.stdout + done.stderr
        for wanted in shown:
            pattern = ".*".join(map(re.escape, wanted.split("...")))
            assert re.search(f"^{pattern}$", done.stdout, re.MULTILINE), wanted + done.stdout


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@page_names([*PAGES, ROOT / "CHANGELOG.md"])
def test_its_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        other = page.parent / path if path else page
        assert other.exists() and (not anchor or anchor in anchors_of(other)), link


def test_the_flags_and_goals_that_its_sentences_name_exist():
    makefiles = [ROOT / "Makefile", *ROOT.glob("mk/*"), *ROOT.glob("*/build.mk")]
    goals = re.findall(r"^([\w-]+):", "".join(map(Path.read_text, makefiles)), re.MULTILINE)
    others = "--no-build-isolation --use_fast_math"
    for page in PAGES:
        prose = BLOCK.sub("", page.read_text())
        assert set(re.findall(r"`make ([a-z-]+)", prose)) <= set(goals), page
        for flag in re.findall(r"`(--[\w-]+)", prose):
            assert re.search(rf"{flag}\b(?!-)", REFERENCE.read_text() + others), (page, flag)


def test_the_readme_only_repeats_figures():
    results = (ROOT / "README.md").read_text().partition("## Results")[2].partition("##")[0]
    claims = results.split("\n- ")[1:]
    assert claims
    for claim in claims:
        source = (ROOT / re.search(r"\((docs/\w+\.md)", claim)[1]).read_text()
        figures = r"\d+(?:[.,]\d+)*"
        assert set(re.findall(figures, claim)) <= set(re.findall(figures, source)), claim


def test_the_reference_is_current():
    command = [sys.executable, ROOT / "tools/reference.py", BUILD / "kerndiff"]
    text = subprocess.check_output(command, text=True)
    assert text == REFERENCE.read_text(), "run `make reference`"
    assert "(null)" not in text


def test_it_is_short():
    assert sum(len(page.read_text().split()) for page in PAGES if page != REFERENCE) < MOST_WORDS
