"""Formulas and their gradients against PyTorch and its autograd, in f64."""

import re

import pytest
from conftest import ROOT
from python_support import needs_library, run_python

PARTS = ["small_calls", "calls_in_blocks", "expressions", "other_forms"]


def calls_where(output, verdict):
    """The first line of each call that has a wanted answer with this verdict."""
    calls = re.split(r"\n(?=\S)", output)
    return [f"{call.splitlines()[0]}: {hit}" for call in calls for hit in re.findall(verdict, call)]


# It is one test so that PyTorch starts once.
@needs_library("torch")
@pytest.mark.unsanitized
def test_pytorchs_answers_hold_and_perturbed_ones_do_not(kerndiff, tmp_path):
    written = run_python(ROOT / "tests/programs/torch_formulas.py", tmp_path)
    assert written.returncode == 0, written.stderr
    texts = {part: (tmp_path / f"{part}.right.case").read_text() for part in PARTS}
    for part, text in texts.items():
        wanted = text.count("want.")
        right = kerndiff("eval", f"{part}.right.case")
        assert not right.err and not calls_where(right.out, r"want\.\w+ (?:does|could) not.*")
        assert right.out.endswith(f"\n{wanted} of {wanted} wanted answers hold\n")
        wrong = kerndiff("eval", f"{part}.wrong.case")
        assert not wrong.err and not calls_where(wrong.out, r"want\.\w+ (?:holds|could not)")
        assert wrong.out.endswith(f"\n0 of {wanted} wanted answers hold\n")

    names = {path.stem for path in (ROOT / "ref/ops").glob("*.op")}
    names |= {f"{name}_grad" for name in names - {"argmax"}}
    assert names == set(re.findall(r"^\w+", texts["small_calls"], re.M))
    table = (ROOT / "graph/functions.c").read_text()
    used = texts["expressions"] + texts["other_forms"]
    for spellings in re.findall(r'(?:BUILT|DEFINED)\("([^"]+)"', table):
        called = [name for name in spellings.split() if f"{name}(" in used]
        assert called or spellings.split()[0] in names, f"nothing here calls {spellings}"
