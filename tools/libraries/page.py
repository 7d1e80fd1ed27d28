"""The scoreboard: one page with no scripts, that needs no other file."""

from html import escape
from typing import Any

from .survey import Survey

TIERS = ("ordinary", "extreme", "nonfinite")
FLOATS = ("f32", "f64", "f16", "bf16")
STYLE = """
:root { color-scheme: light dark; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5rem auto;
  max-width: 90rem; padding: 0 1rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; }
th, td { border-bottom: 1px solid var(--line); padding: .2rem .6rem;
  text-align: left; white-space: nowrap; }
thead th { white-space: normal; vertical-align: bottom; }
small { opacity: .7; font-weight: normal; }
b { display: inline-block; width: 1.2em; text-align: center;
  margin-right: 1px; border-radius: 2px; }
.right { background: #2a7a3b33; }
.wrong { background: #c62828; color: white; }
.none { opacity: .4; }
td a { text-decoration: none; color: inherit; }
pre { overflow-x: auto; background: #8881; padding: .6rem; max-height: 30rem; }
li { margin-bottom: 1rem; overflow-wrap: anywhere; }
"""
INTRODUCTION = """
<h1>Scoreboard</h1>
<p>Each cell has three marks: for ordinary values, for extreme ones, and for NaN and the infinities.
<b class="right">✓</b> means that every judged case was right, <b class="wrong">✗</b> that some were
wrong, and <b class="none">·</b> that none was judged. A mark's tooltip gives the counts.
The number is the resolution: the smallest relative error that the run would have seen. Each library
is held to its own profile, which is given with its findings.</p>
"""


def _mark(tier: str, counts: dict[str, int]) -> str:
    passed, failed = counts["passed"], counts["failed"]
    kind, sign = ("wrong", "✗") if failed else ("right", "✓") if passed else ("none", "·")
    return f'<b class="{kind}" title="{tier}: {passed} right, {failed} wrong">{sign}</b>'


def _cell(number: int, counts: dict[str, Any] | None) -> str:
    if not counts:
        return "<td></td>"
    marks = "".join(_mark(tier, counts[tier]) for tier in TIERS)
    if any(counts[tier]["failed"] for tier in TIERS):
        marks = f'<a href="#library-{number}">{marks}</a>'
    resolution = f" <small>{counts['resolution']:.0e}</small>" if "resolution" in counts else ""
    return f"<td>{marks}{resolution}</td>"


def _table(surveys: list[Survey], dtype: str) -> str:
    columns = {
        number: {each["op"]: each for each in survey.report["counts"] if each["dtype"] == dtype}
        for number, survey in enumerate(surveys)
    }
    columns = {number: column for number, column in columns.items() if column}
    heads = "".join(f"<th>{escape(surveys[number].report['target'])}</th>" for number in columns)
    rows = "".join(
        f"<tr><th>{escape(op)}</th>"
        + "".join(_cell(number, column.get(op)) for number, column in columns.items())
        + "</tr>\n"
        for op in sorted({op for column in columns.values() for op in column})
    )
    return (
        f"<details{' open' * (dtype == 'f32')}><summary>{escape(dtype)}</summary><div class=wide>"
        f"<table><thead><tr><th></th>{heads}</tr></thead>\n{rows}</table></div></details>\n"
    )


def _findings(number: int, survey: Survey) -> str:
    report, items = survey.report, []
    for fields, script, outcome in survey.findings:
        like = [f for f in report["findings"] if f["cause"] == fields["cause"] and f is not fields]
        others = ", ".join(dict.fromkeys(other["op"] for other in like))
        text = script.read_text() if script.exists() else ""
        items.append(
            f"<li><strong>{escape(fields['op'])}</strong>, {escape(fields['values'])} values: "
            f"{escape(fields['message'])}"
            f"{f' <small>Likewise in {escape(others)}.</small>' * bool(others)}"
            f"<pre>{escape(fields['case'])}</pre><details><summary>Its script {escape(outcome)}"
            f"</summary><pre>{escape(text)}</pre></details></li>\n"
        )
    return (
        f'<h2 id="library-{number}">{escape(report["target"])} '
        f"<small>{escape(report['version'] or '')}</small></h2>\n"
        f"<p>{report['cases']:,} cases. "
        f"Profile: <code>{escape(report['profile'] or 'default')}</code></p>\n"
        + (f"<ol>{''.join(items)}</ol>\n" if items else "<p>No findings.</p>\n")
    )


def page(surveys: list[Survey]) -> str:
    seen = {each["dtype"] for survey in surveys for each in survey.report["counts"]}
    dtypes = [dtype for dtype in FLOATS if dtype in seen] + sorted(seen - {*FLOATS})
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>kerndiff scoreboard</title><style>{STYLE}</style>{INTRODUCTION}"
        + "".join(_table(surveys, dtype) for dtype in dtypes)
        + "".join(_findings(number, survey) for number, survey in enumerate(surveys))
        + "</html>\n"
    )
