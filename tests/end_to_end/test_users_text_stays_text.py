"""A unit, a parameter or a message is never markup in Markdown, a formula in the CSV, or a control code."""

import re

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mxbench.compare.markdown import as_markdown
from mxbench.compare.results import GateResult
from tests.leaks import csv_rows, set_up

MARKUP = '=1+1 <img src=x onerror="alert(1)"> [a](b) **c** \\| `d` @me \x1b[31m\x07\u202e\n# e'
MARKED_UP = f"""
def track_it(p):
    return 1
track_it.params, track_it.param_names, track_it.unit = [{MARKUP!r}], [{MARKUP!r}], {MARKUP!r}
track_it.higher_is_better = False
"""
OUR_TAGS = {"details", "summary", "h3", "ul", "li", "code", "table", "thead", "tbody", "tr", "th", "td", "p"}


def assert_is_text(markdown):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    assert set(re.findall(r"<(\w+)", html)) <= OUR_TAGS and html.count("<tr>") == 2
    assert re.search(r"<td[^>]*>unchanged</td>\s*</tr>", html), html
    assert not re.search(r"[@#]|www\.", re.sub(r"<code>.*?</code>", "", html))


def test_a_unit_stays_text_everywhere(scratch):
    set_up(scratch, MARKED_UP)
    scratch.mxbench("gate", "--head-env", "UNUSED=1", "--markdown", "gate.md")
    assert_is_text((scratch.path / "gate.md").read_text())
    scratch.mxbench("run")
    scratch.mxbench("report")
    (row,) = csv_rows(scratch)
    assert row["unit"].startswith("'=1+1 <img") and row["case"].startswith("'=1+1 <img")
    assert not re.search("[\x1b\x07\u202e]", scratch.asv("show", "HEAD").stdout + "".join(row.values()))


@given(st.lists(st.sampled_from([*"<>[]()*_`|\\&#@~!:=- \n\r", "a", "b", "www.", "img"])).map("".join))
def test_no_text_of_a_users_is_markup(text):
    numbers = {"base": 1, "head": 1, "ratio": 1, "low": 1, "high": 1, "pairs": 9}
    case = {**numbers, "benchmark": "b.t", "suite": "b.t", "case": text, "unit": text, "note": text, "outputs": "match"}
    sides = {side: {"label": text, "gpu": None} for side in ("base", "head")}
    empty = {key: [] for key in ("differences", "cold_starts", "skipped", "warnings")}
    document = {**sides, **empty, "threshold": 2, "cases": [{**case, "verdict": "unchanged"}]}
    assert_is_text(as_markdown(msgspec.convert(document, GateResult)))
