"""What the dashboard is built from."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.errors import UserError
from mxbench.core.measurement import Measurement
from mxbench.history.history import History
from mxbench.history.series import Series
from mxbench.report.build import build_report
from mxbench.report.data import index
from mxbench.report.families import places
from mxbench.store import verdicts
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision
from mxbench.subject.project import Project
from tests.made_up import commit_hash, short, store, timed


def history(results, machine, values, source=str, driver=lambda number: "1"):
    """`values` are by commit; None is not measured."""
    for number, value in enumerate(values):
        if value:
            store(
                results,
                machine,
                number,
                [timed("x.forward", {"n": 1}, value, source=source(number), facts={"driver": driver(number)})],
            )


def confirm(results, machine, number, ratio):
    where = commit_hash(number), "", 0, commit_hash(number - 1), True, "env", "x.forward", "n=1", "1.1", "seconds"
    word, bounds = "regressed" if ratio > 1 else "improved", (ratio, ratio * 0.99, ratio * 1.01)
    verdicts.store(results, {"machine": machine}, [verdicts.Verdict(*where, word, 2, 9, *bounds, 1, ratio, "", "")])


def undone(results, number):
    (entry,) = (each for each in index(History(results))["entries"] if each["commit"] == short(number))
    return {move["setup"].removesuffix("/env"): move["is_over"] for move in entry["moves"]}


@pytest.mark.parametrize(
    ("other", "is_undone"),
    [
        ([1, 1, 1.5, 1.5, 1, 1], True),
        ([None, None, None, 3, 2, 2], True),  # it saw only the revert
        ([1, 1, 1.5, 1.5, 1.2, 1.2], False),  # it is still 20% slower
        ([1, 1, 1.5, 1, 1, 1], False),  # this machine has measured that commit, and is still slow
        ([3, 3, 3, 3, 2, 2], False),  # it never had the slowdown
    ],
)
def test_when_another_machine_undoes_a_slowdown(tmp_path, other, is_undone):
    history(tmp_path, "behind", [1, 1, 1.5, 1.5])
    history(tmp_path, "other", other)
    assert undone(tmp_path, 2)["behind"] == is_undone


@pytest.mark.parametrize(
    ("later", "is_undone"), [([1 / 1.3], True), ([0.85], False), ([0.9, 0.86], True), ([1.2, 0.8], False)]
)
def test_a_confirmed_slowdown_is_undone_only_when_nearly_all_of_it_is(tmp_path, later, is_undone):
    history(tmp_path, "m", [1] * 5)
    for number, ratio in enumerate([1.3, *later], 1):
        confirm(tmp_path, "m", number, ratio)
    assert undone(tmp_path, 1) == {"m": is_undone}


def leads(results):
    return {entry["commit"]: entry["moves"] for entry in index(History(results))["entries"]}


@pytest.mark.parametrize(
    ("values", "ratio", "driver_at", "is_back"),
    [
        ([1] * 4 + [1.04] * 4 + [1] * 4, 1.04, 99, True),  # a revert too small to be suspected
        ([1] * 4 + [1.2] * 4 + [1] * 4, 1.2, 8, True),  # a faster driver
        ([1] * 4 + [1.065] * 4 + [1.045] * 4, 1.065, 99, False),
    ],
)
def test_only_a_commit_undoes_a_commit_but_the_latest_value_is_heeded(tmp_path, values, ratio, driver_at, is_back):
    history(tmp_path, "m", values, source=lambda n: str(n >= 4), driver=lambda n: str(n >= driver_at))
    confirm(tmp_path, "m", 4, ratio)
    (move,) = leads(tmp_path)[short(4)]
    assert (move["is_over"], move["state"] == "not in the latest") == (False, is_back)


def test_a_machine_that_skipped_the_slow_commit_joins_its_entry(tmp_path):
    history(tmp_path, "all", [1, 1, 1, 1.3, 1.3, 1.3, 1.3])
    history(tmp_path, "some", [1, 1, None, None, None, 1.4, 1.4])
    assert {commit: [move["setup"] for move in moves] for commit, moves in leads(tmp_path).items()} == {
        short(3): ["all/env", "some/env"]
    }


def test_a_sharp_change_is_not_put_at_a_nearby_commit_whose_value_did_not_move(tmp_path):
    history(tmp_path, "m", [1] * 10 + [1.3] * 10, source=lambda n: str(n >= 8))
    assert {commit: moves[0]["cause"] for commit, moves in leads(tmp_path).items()} == {short(10): "machine"}


def test_a_gated_commit_that_no_run_measured_puts_no_machine_behind(tmp_path):
    history(tmp_path, "m", [1, 1])
    where = commit_hash(9), "", 2e12, commit_hash(1), True, "env", "x.forward", "n=1", "1.1", "seconds"
    verdicts.store(tmp_path, {"machine": "m"}, [verdicts.Verdict(*where, "unchanged", 2, 9, 1, 1, 1, 1, 1, "", "")])
    assert [behind for _, behind in index(History(tmp_path))["branches"][0]["commits"]] == [1, 0, 0]


def test_commits_that_no_machine_measured_count_as_behind_and_as_causes(tmp_path):
    history(tmp_path, "old", [1, 1, None, None, 2])
    history(tmp_path, "new", [None] * 20 + [1])
    found = index(History(tmp_path))
    assert [behind for _, behind in found["branches"][0]["commits"]] == [20, 19, 16, 0]
    assert [(entry["base"], entry["span"]) for entry in found["entries"]] == [(short(1), 3)]


@given(st.lists(st.lists(st.sampled_from([None, 1, 1.02, 1.5, 3]), max_size=6), min_size=1, max_size=2))
def test_any_histories_give_a_change_one_entry_with_a_plot_that_ends_at_the_latest_value(tmp_path_factory, machines):
    results = tmp_path_factory.mktemp("results")
    for number, values in enumerate(machines):
        history(results, f"m{number}", values)
    found = index(History(results))
    latest = {series["id"]: series["value"] for series in found["series"]}
    assert len({(entry["commit"], entry["moves"][0]["worse"]) for entry in found["entries"]}) == len(found["entries"])
    assert all(entry["plot"]["after"][-1] == latest[entry["story"]] for entry in found["entries"])


def measure_again(results, number, value, driver):
    store(results, "m", number, [timed("x.forward", {"n": 1}, value, source=str(number), facts={"driver": driver})])


@pytest.mark.parametrize(
    ("again", "state"), [([9], "still"), (range(5, 10), "still"), (range(10), "still"), ([3], "unmeasured")]
)
def test_a_commit_that_was_measured_again_under_a_new_driver_blames_the_driver_once(tmp_path, again, state):
    history(tmp_path, "m", [1] * 10)
    for number in again:
        measure_again(tmp_path, number, 1.37, "2")
    ((commit, (move,)),) = leads(tmp_path).items()
    assert (commit, move["cause"], move["state"]) == (short(again[0]), "conditions", state)
    assert (move["ratio"], move["conditions"]) == (pytest.approx(1.37), ["driver: 1 → 2"])


def test_a_gate_that_clears_the_code_leaves_the_driver(tmp_path):
    history(tmp_path, "m", [1, 1, 1, 1.37, 1.37], driver=lambda number: str(number >= 3))
    assert leads(tmp_path)[short(3)][0]["cause"] == "suspected"
    where = commit_hash(3), "", 0, commit_hash(2), True, "env", "x.forward", "n=1", "1.1", "seconds"
    verdicts.store(tmp_path, {"machine": "m"}, [verdicts.Verdict(*where, "unchanged", 2, 9, 1, 1, 1, 1, 1, "", "")])
    assert leads(tmp_path)[short(3)][0]["cause"] == "conditions"


def test_without_git_a_commit_that_was_dated_back_keeps_its_place(tmp_path):
    for number, (seconds, value) in enumerate([(10, 1), (20, 1), (5, 2), (30, 2)]):
        file = ResultFile.open(tmp_path, "m", Where("env"), Revision(commit_hash(number), "", 0, seconds, number + 1))
        file.add([timed("x.forward", {"n": 1}, value)])
        file.save()
    assert list(leads(tmp_path)) == [short(2)]


def test_scatter_between_commits_is_noise_though_each_run_is_tight(tmp_path):
    history(tmp_path, "scattered", [1, 1.1, 0.95, 1.08, 1, 0.9, 1.02])
    history(tmp_path, "changed", [1, 1, 1.5, 1, 1, 1, 1])
    assert {each["machine"]: each["noise"]["noisy"] for each in index(History(tmp_path))["setups"]} == {
        "scattered": 1,
        "changed": 0,
    }


def test_families_come_from_names_and_shared_cases():
    cases = {
        "net_a.forward": "n=1",
        "net_b.energy": "n=1",
        "net_c.forward": "m=1",
        "m.C.time_x": "1",
        "m.C.time_x.gpu_memory": "1",
        "m.peakmem_y": "",
    }
    found = places(Series(benchmark, case, "1", "seconds", {}) for benchmark, case in cases.items())
    assert list(found.values()) == [
        ("net", "net_a", "forward"),
        ("net", "net_b", "energy"),
        ("net_c", "net_c", "forward"),
        ("m.C", "m.C.time_x", "time"),
        ("m.C", "m.C.time_x", "gpu_memory"),
        ("m", "m.peakmem_y", "peakmem"),
    ]


def test_rates_and_the_current_version_follow_the_latest_reading(tmp_path):
    for number, flops, versions in ((0, 1, "a"), (1, 2, "aba")):
        revision = Revision(commit_hash(number), "", 0, 0, number)
        file = ResultFile.open(tmp_path, "machine", Where("env"), revision)
        file.add(Measurement("x.forward", "n=1", {}, v, "seconds", "ok", 1.0, work={"flops": flops}) for v in versions)
        file.save()
    latest = index(History(tmp_path))["series"]
    assert [(series["version"], series["work"]) for series in latest if series["current"]] == [("a", {"flops": 2})]


def test_it_overwrites_no_one_elses_page_and_explains_a_bad_gate_file(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(UserError, match="not a dashboard of ours"):
        build_report(Project(tmp_path), tmp_path)
    with pytest.raises(UserError, match="is not what `mxbench gate --json` prints"):
        build_report(Project(tmp_path), tmp_path / "out", [tmp_path / "index.html"])
