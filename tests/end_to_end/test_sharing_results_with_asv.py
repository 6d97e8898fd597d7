"""Stock asv writes to our result files, and we to its, and neither loses anything."""

import datetime
import itertools
import json
import shutil
import sys

import pytest
from asv.results import Results
from asv.runner import BenchmarkResult
from hypothesis import given, settings
from hypothesis import strategies as st

from mxbench.core.measurement import Measurement, summarise
from mxbench.history.reading import Stored
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision
from scripts.scratch import ROOT
from tests.stored import Shared, contents, read_csv

FORMAT_1 = ROOT / "tests/formats/1"
BENCHMARKS = """
import time
def time_sleep(n):
    time.sleep(0.001)
time_sleep.params, time_sleep.number, time_sleep.repeat, time_sleep.warmup_time = [1, 2], 1, 3, 0
def track_size():
    return 5
track_size.unit = "bytes"
def track_other():
    return 7
"""


@pytest.fixture
def shared(tmp_path):
    shared = Shared(tmp_path / "subject")
    shared.write("benchmarks/b.py", BENCHMARKS)
    shared.commit("The subject")
    return shared


def stored_file(shared):
    (path,) = shared.paths()
    return ResultFile.load(path)


def test_stock_rm_removes_only_what_it_is_told_to(shared):
    shared.measure("-b", "track", OMP_NUM_THREADS="2")
    shared.measure("-b", "track")
    before = stored_file(shared)
    shared.stock("rm", "-y", "benchmark=b.track_other")
    after = stored_file(shared)
    assert after.subject == "The subject" and after.order == before.order
    assert after.measurements == {key: each for key, each in before.measurements.items() if "size" in key[0]}
    assert [(each.benchmark, each.facts["threads"]) for each in after.replaced] == [("b.track_size", "2")]

    shared.stock("rm", "-y", "machine=box")
    assert shared.reported() == []


def test_stock_run_replaces_numbers_and_no_note_stays_with_them(shared):
    shared.measure()
    before = stored_file(shared).measurements
    shared.stock("run", "HEAD^!", "-m", "box", "-b", r"time_sleep\(1\)|track_size", "--profile")
    theirs = ("b.time_sleep", "1"), ("b.track_size", "default")

    def check():
        file = stored_file(shared)
        for key, old in before.items():
            now = file.measurements[key]
            assert (now.facts, now.processes, now.source) == ({}, None, "") if key in theirs else now == old
        replaced = {(each.benchmark, each.case): ([*each.samples], each.value, each.facts) for each in file.replaced}
        assert replaced == {key: ([*before[key].samples], before[key].value, before[key].facts) for key in theirs}

    check()
    assert {line["device"] for line in shared.reported()} == {"cpu"}
    shared.measure("-b", "track_other")  # which writes the notes back
    check()
    for command in ("publish", "compare HEAD HEAD", "update"):
        done = shared.stock(*command.split())
        assert ".mxbench" not in done.stdout + done.stderr
    check()

    def of_stock():
        results = Results.load(str(shared.paths()[0]))
        return results.get_profile("b.time_sleep"), results.duration["b.time_sleep"]

    profile_and_duration = of_stock()
    shared.measure("-b", r"time_sleep\(2\)")
    assert of_stock() == profile_and_duration


def test_our_rm_leaves_nothing_of_what_it_removes(shared):
    shared.measure("-b", "track")
    shared.stock("rm", "-y", "benchmark=b.track_other")
    shared.with_plugin("rm", "-y", "benchmark=b.track_size")
    assert stored_file(shared).subject == "The subject"
    assert not any(b"track_" in content for content in contents(shared.results / "box").values())
    shared.with_plugin("rm", "-y", "machine=box")
    assert {path.stem for path in contents(shared.results / "box")} == {"machine", "branches"}  # neither has a result


def test_a_file_that_stock_asv_left_half_written_comes_back(shared):
    shared.measure("-b", "track")
    before, (path,) = stored_file(shared).measurements, shared.paths()
    path.write_bytes(path.read_bytes()[:99])
    assert "set aside" in shared.measure("-b", "track_other").stderr
    assert stored_file(shared).measurements == before


def test_a_history_of_an_existing_interpreter_goes_on(shared):
    flags = "--set-commit-hash=HEAD", "-m", "box", "-b", "track_size", "-E", f"existing:{sys.executable}"
    shared.stock("run", *flags)
    shared.commit("Later")
    shared.with_plugin("run", *flags)
    assert len({line["environment"] for line in shared.reported()}) == 1
    shared.with_plugin("publish")
    (graph,) = shared.path.glob("html/graphs/arch-*/**/b.track_size.json")
    assert len(json.loads(graph.read_text())) == 2


def test_what_the_releases_stored_opens_whole_also_after_stock_asv_has_written_to_it(shared):
    """Each release wrote the folder of its name. 53cbcf2.csv is what that release reported of both."""
    shutil.copytree(FORMAT_1 / "53cbcf2", shared.results)
    (shared.results / "example").mkdir()
    shutil.copy(next(FORMAT_1.glob("*.json")), shared.results / "example")
    shared.write("results/example/machine.json", '{"machine": "example", "version": 1}')
    released = read_csv(FORMAT_1 / "53cbcf2.csv")

    def reported():
        lines = [line for line in shared.reported() if line["machine"] != "box"]
        return sorted([line[column] for column in released[0]] for line in lines)

    def facts_and_verdicts():
        setups = [setup for setup in Stored(shared.results).setups if setup.machine["machine"] != "box"]
        series = [each for setup in setups for each in setup.series.values() if "cold" not in each.benchmark]
        verdicts = [(each.benchmark, each.verdict) for setup in setups for each in setup.verdicts]
        return {each.key: [point.facts for point in each.points] for each in series}, sorted(verdicts)

    assert reported() == sorted([*line.values()] for line in released)
    facts, verdicts = facts_and_verdicts()
    assert all(each["threads"] for points in facts.values() for each in points)
    assert verdicts == [("Sleep.forward", "regressed"), ("b.track_size", "regressed")]

    shared.measure("-b", "track_size")
    shared.stock("rm", "-y", "benchmark=*.cold_start")
    assert not any("mxbench" in json.loads(path.read_text()) for path in shared.paths() if path.parent.name != "box")
    assert reported() == sorted([*line.values()] for line in released if "cold_start" not in line["benchmark"])
    assert facts_and_verdicts() == (facts, verdicts)


AXIS = ["1", "'1'", "2"]  # two of which read alike


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.sampled_from(["ours", "stock", "append"]), st.sampled_from(["b.time_it", "b.track_it"]), st.integers(0, 2), st.integers(1, 2)),
        min_size=1,
        max_size=8,
    )
)  # fmt: skip
def test_after_any_turns_notes_are_with_our_numbers_alone_and_ours_are_all_there(tmp_path_factory, turns):
    results, revision = tmp_path_factory.mktemp("results"), Revision("a" * 40, "Subject", 1000, 1, 1)
    ours, is_ours = {}, {}  # by benchmark and place: the last that we stored, and whether it is the last of all
    for turn, (who, name, index, value) in enumerate(turns):
        key, samples = (name, (AXIS[index],)), [value] * 3 if "time" in name else None
        if who == "ours":
            numbers = summarise(samples) if samples else {"value": value}
            facts = {"turn": str(turn)}
            ours[key] = Measurement(name, AXIS[index], {}, "1", "s", "ok", facts=facts, reprs=key[1], **numbers)
            file = ResultFile.open(results, "m", Where("env"), revision)
            file.add([ours[key]])
            file.save()
        else:
            stock = Results({"machine": "m"}, {}, revision.commit, 1000, "3", "env", {})
            stock.load_data(str(results))
            new = value + (turn + 1) / 16 if samples else value  # a track_ may well give our very number
            columns = [[each if place == index else None for place in range(3)] for each in (new, samples and [new] * 3, samples and 1)]  # fmt: skip
            stock.add_result(
                {"name": name, "version": "1", "params": [AXIS]},
                BenchmarkResult(*columns, 0, "", None),
                started_at=datetime.datetime.fromtimestamp(turn + 1, datetime.timezone.utc),
                append_samples=who == "append",
                selected_idx={index},
            )
            stock.save(str(results))
        is_ours[key] = who == "ours"

    file = ResultFile.load(results / "m/aaaaaaaa-env.json")
    now = {(each.benchmark, each.axes): each for each in file.measurements.values()}
    assert not any(now[key].facts for key in is_ours if not is_ours[key])
    assert all(now[key].facts == ours[key].facts for key in ours if is_ours[key] and "time" in key[0])
    kept = [(each.facts, each.value, [*each.samples]) for each in itertools.chain(now.values(), file.replaced)]
    assert all((each.facts, each.value, [*each.samples]) in kept for each in ours.values())


def test_a_damaged_backup_costs_no_number_and_is_not_overwritten(shared):
    shared.measure("-b", "track")
    shared.stock("rm", "-y", "benchmark=b.track_other")
    backup = shared.paths()[0].with_suffix(".mxbench")
    backup.write_text("<<<<<<< HEAD")
    assert "its backup (.mxbench) is damaged" in shared.mxbench("report").stderr
    shared.measure("-b", "track_other")
    assert len(stored_file(shared).measurements) == 2
    assert backup.with_name(f"{backup.name}.damaged-1").read_text() == "<<<<<<< HEAD"
