"""A command that reads results changes none, and whatever is odd in the folder costs only itself."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.store.result_file import ResultFile
from tests.stored import MACHINE, Shared, contents

ODD = [True, "fast", {"a": 1}, [1, 2], 10**400, 3]
OWN = {
    "box/notes.json": '{"version": "1.0"}',
    "box/summary.json": '{"version": 1, "best": 3}',
    "box/list.json": "[1, 2]",
    "plots/data.json": '{"a": 1}\n{"a": 2}\n',
    "top.json": "5",
}


def result_file(commit, results):
    header = {"version": 2, "commit_hash": commit, "env_name": "e", "date": 0, "python": "3", "requirements": {}}
    return json.dumps({**header, "params": MACHINE, "result_columns": ["result", "params", "version"], "results": results})  # fmt: skip


@pytest.fixture
def shared(tmp_path):
    """Two commits as stock asv stores them, among damaged files and the user's own."""
    shared, axes = Shared(tmp_path / "subject"), [[str(n) for n in range(len(ODD))]]
    shared.commits = [shared.commit(subject) for subject in ("One", "Two")]
    entry = {"name": "b.track_odd", "params": axes, "param_names": ["n"], "version": "1", "unit": "bytes"}
    shared.write("results/benchmarks.json", json.dumps({"version": 2, "b.track_odd": entry, "b.track_lost": None}))
    shared.write("results/box/machine.json", json.dumps({**MACHINE, "version": 1}))
    for commit, last in zip(shared.commits, (3, 6), strict=True):
        text = result_file(commit, {"b.track_odd": [[*ODD[:-1], last], axes, "1"], "b.track_short": [[1], axes, "1"]})
        (shared.results / f"box/{commit[:8]}-e.json").write_text(text, "utf-16" if last == 3 else "utf-8")
    for name, text in {**OWN, f"box/{commit[:8]}-mine.json": "{}", f"box/{commit[:8]}-cut.json": '{"ver'}.items():
        shared.write(f"results/{name}", text)
    return shared


def test_asvs_commands_show_the_numbers_and_change_nothing(shared):
    before = contents(shared.results)
    compared = shared.with_plugin("compare", *shared.commits)
    assert re.search(r"\| \+ .* 2.00 +\| b.track_odd\(5\)", compared.stdout)
    assert "cut.json is damaged" in compared.stderr and "b.track_short is misshapen" in compared.stderr
    assert not any(name in compared.stderr for name in OWN)
    assert "b.track_odd" in shared.with_plugin("show", "HEAD").stdout
    shared.with_plugin("publish")
    (graph,) = shared.path.glob("html/graphs/*/**/os-Linux/**/b.track_odd.json")
    assert [values for _, values in json.loads(graph.read_text())] == [[1, *[None] * 4, last] for last in (3, 6)]
    shared.with_plugin("rm", "-y", "benchmark=b.no_such")
    assert contents(shared.results) == before


def test_the_dashboard_says_why_a_cell_has_no_number(shared):
    lines = [line for line in shared.reported() if line["commit"] == shared.commits[1]]
    assert [line["value"] and float(line["value"]) for line in lines] == [1, "", "", "", "", 6]
    assert (lines[1]["status"], lines[1]["note"]) == ("n/a", "asv stored a str, and no number")


def test_a_run_changes_only_what_it_writes_and_keeps_the_odd_cells_there(shared):
    shared.measure()
    (path,) = shared.results.glob("box/*-bare-*.json")
    data = json.loads(path.read_text())
    data["results"] |= {"b.track_word": [["fast"], [], "1"], "b.track_cost": [[1, 2, 3], [], "1"]}
    path.write_text(json.dumps(data))
    before = contents(shared.results)
    shared.measure()
    after = contents(shared.results)
    assert after.keys() == before.keys() and {name.stem for name in after if after[name] != before[name]} == {path.stem}
    assert all((shared.results / name).read_text() == text for name, text in OWN.items())
    assert json.loads(path.read_text())["results"]["b.track_word"][0] == ["fast"] and "[1, 2, 3]" in path.read_text()


@pytest.mark.parametrize("name", ["benchmarks.json", "box/machine.json"])
def test_a_users_file_under_a_name_that_asv_needs_is_refused_and_stays(tmp_path, name):
    shared = Shared(tmp_path / "subject")
    shared.commit("One")
    shared.write(f"results/{name}", '{"mine": 1}')
    assert f"{name} for a file of its own" in shared.measure(status=2).stderr
    assert (shared.results / name).read_text() == '{"mine": 1}' and not shared.paths()


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@given(st.lists(ANY_JSON, min_size=4, max_size=4))
def test_any_value_in_a_cell_costs_only_that_cell(tmp_path_factory, odd):
    data = json.loads(result_file("a" * 40, {}))
    data["result_columns"] += ["stats_q_25", "stats_number", "samples"]
    data["results"]["b.track_it"] = [
        [odd[0], 2, 3],
        [["1", "2", "3"]],
        "1",
        *([None, value, None] for value in odd[1:]),
    ]
    path = tmp_path_factory.mktemp("results") / "aaaaaaaa-e.json"
    path.write_text(json.dumps(data))
    first, *others = (each.value for each in ResultFile.load(path).measurements.values())
    assert others == [2, 3] and (first is None or (math.isfinite(first) and first == odd[0]))
