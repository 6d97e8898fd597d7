"""Each promise about stored results."""

import dataclasses
import errno
import functools
import json
import operator
import os
import resource
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.errors import UserError
from mxbench.core.measurement import WIDE, Measurement, summarise
from mxbench.core.reason import Reason
from mxbench.history.history import History
from mxbench.report.build import build_report
from mxbench.report.data import index
from mxbench.report.spreadsheet import write_csv
from mxbench.store import folder
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision
from mxbench.subject.project import Project
from scripts.scratch import ROOT
from tests.scratch import ONE

REVISION = Revision("a" * 40, "Subject", 1000, 1, 1)
both = pytest.mark.parametrize("program", ["mxbench", "asv"])


def measurement(value=1.0, case="n=1", **changes):
    plain = Measurement(
        "toy.forward", case, {}, "1.1", "seconds", "ok", facts={"driver": "1"}, **summarise([value] * 3)
    )
    return dataclasses.replace(plain, **changes)


def store(results, *measurements):
    file = ResultFile.open(results, "machine", Where("env"), REVISION)
    file.add(measurements)
    file.save()
    return ResultFile.load(file.path)


def test_a_full_disk_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    path = store(tmp_path, measurement()).path
    before = path.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        store(tmp_path, measurement(case="n=2"))
    assert path.read_bytes() == before and sorted(path.parent.iterdir()) == [path, path.with_suffix(".mxbench")]


def test_a_full_disk_leaves_the_target_of_a_link_as_it_was(tmp_path):
    link = store(tmp_path / "results", measurement()).path
    target = link.rename(tmp_path / "elsewhere.json")
    link.symlink_to(target)
    before, limits = target.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(UserError, match="is intact"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
            store(tmp_path / "results", measurement(case="n=2"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert target.read_bytes() == before
    store(tmp_path / "results", measurement(case="n=2"))
    assert link.is_symlink() and len(ResultFile.load(target).measurements) == 2


@both
def test_quick_partial_and_failed_runs_replace_nothing(scratch, program):
    scratch.run(program, "run", "-b", r"toy\.forward")
    before = scratch.stored()
    scratch.run(program, "run", "-b", "toy", "--quick")
    scratch.run(program, "run", "-b", ONE, status=1 if program == "mxbench" else 2, TOY_1="raise")
    assert scratch.stored() == before
    scratch.run(program, "run", "-b", ONE)
    after = scratch.stored()
    assert after["toy.forward", "n=2"] == before["toy.forward", "n=2"] and after != before


@both
def test_damaged_files_are_set_aside_and_block_nothing(scratch, program):
    scratch.run(program, "run", "-b", ONE)
    files = sorted(scratch.path.glob("results/**/*.json"))
    for path in files:
        path.write_bytes(path.read_bytes()[:30])
    message = scratch.run(program, "run", "-b", ONE).stderr
    for path in files:
        assert f"{path.name} is damaged" in message and len(Path(f"{path}.damaged-1").read_bytes()) == 30
        assert json.loads(path.read_text())["version"]


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\x00\x01", b'{"version": 2}', b"<<<<<<< HEAD\n{}", b"\0" * 99])
def test_any_damage_is_set_aside_under_a_new_name(tmp_path, content):
    for number in (1, 2):
        path = store(tmp_path, measurement()).path
        path.write_bytes(content)
        assert len(store(tmp_path, measurement(case="n=2")).measurements) == 2
        assert Path(f"{path}.damaged-{number}").read_bytes() == content


def places(data, path=()):
    children = data.items() if isinstance(data, dict) else enumerate(data[:12]) if isinstance(data, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize("odd", [None, 10**30, -1, float("inf"), "text", [], [None], {"a": None}, True], ids=str)
def test_an_odd_value_anywhere_is_read_or_called_damage(tmp_path, odd):
    first = measurement(1.0, facts={"framework": "mxnet 1.9.1"}, warnings=["hot"], work={"items": 1}, params={"n": 1})
    store(tmp_path, first)
    path = store(tmp_path, dataclasses.replace(first, facts={"framework": "mxnet 2"})).path
    folder.save_machine(tmp_path, {"machine": "machine"})
    whole = path.read_text()
    shutil.copy(path, path.with_name("bbbbbbbb-env.json")).write_text(whole.replace("a" * 40, "b" * 40))
    for *parents, last in places(json.loads(whole)):
        data = json.loads(whole)
        functools.reduce(operator.getitem, parents, data)[last] = odd
        path.write_text(json.dumps(data))
        history = History(tmp_path)
        write_csv(tmp_path / "results.csv", history)
        assert index(history)["series"] and all(path.name in problem for problem in history.problems)
        if not history.problems:
            store(tmp_path, measurement(case="n=2"))


def test_a_null_fact_loses_no_result_and_an_absurd_date_is_named(tmp_path, capsys):
    path = store(tmp_path / "results", measurement(facts={"framework": "mxnet"})).path
    path.write_text(path.read_text().replace('"mxnet"', "null"))
    build_report(Project(tmp_path), tmp_path / "site")
    assert "toy.forward" in (tmp_path / "site/mxbench/results.csv").read_text()
    path.write_text(path.read_text().replace('"date": 1000', '"date": 1e18'))
    build_report(Project(tmp_path), tmp_path / "site")
    assert "1e+18 is not a date" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_no_damage(tmp_path, encoding):
    file = store(tmp_path, measurement())
    file.path.write_bytes(
        json.dumps(json.loads(file.path.read_text()), indent=1).replace("\n", "\r\n").encode(encoding)
    )
    assert ResultFile.load(file.path).measurements == file.measurements
    store(tmp_path, measurement(case="n=2"))
    assert json.loads(file.path.read_text("utf-8")) and not list(tmp_path.glob("*/*.damaged-*"))


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    path = store(tmp_path, measurement()).path
    path.write_text(path.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(UserError, match="newer mxbench"):
        store(tmp_path, measurement())
    assert path.exists()


@pytest.mark.parametrize("change", [{"facts": {"driver": "2"}}, {"version": "1.2"}, {"warnings": ["throttled"]}])
def test_a_result_under_other_conditions_keeps_the_earlier_one(tmp_path, change):
    store(tmp_path, measurement(1.0))
    file = store(tmp_path, measurement(2.0, **change))
    assert [r.value for r in (*file.replaced, *file.measurements.values())] == [1.0, 2.0]


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["ok", "n/a", "failed"]), st.integers(1, 9)), min_size=1)
)
def test_the_last_number_of_each_case_survives_any_runs(tmp_path_factory, runs):
    results = tmp_path_factory.mktemp("results")
    for case, status, value in runs:
        empty = {} if status == "ok" else {"value": None, "samples": (), "quartiles": None}
        file = store(results, dataclasses.replace(measurement(value, case, status=status), **empty))
    numbers = {case: value for case, status, value in runs if status == "ok"}
    assert {r.case: r.value for r in file.measurements.values() if r.status == "ok"} == numbers


def test_appended_samples_keep_their_warning(tmp_path):
    file = store(tmp_path, measurement(1.0, warnings=["throttled"]))
    file.add([measurement(3.0)], append=True)
    (merged,) = file.measurements.values()
    assert (merged.value, merged.warnings) == (2.0, [WIDE, "throttled"])


def test_a_name_cannot_mix_devices(tmp_path):
    folder.save_machine(tmp_path, {"machine": "box", "device": "gpu", "gpu": "A100"})
    with pytest.raises(UserError, match="holds results from A100, and this run is on the CPU"):
        folder.check_machine(tmp_path, {"machine": "box", "device": "cpu", "gpu": ""})


def test_the_first_format_still_opens():
    (path,) = (ROOT / "tests/formats").glob("1/*.json")
    file = ResultFile.load(path)
    step = file.measurements["mlp.forward", "batch=256 hidden=256 layers=1"]
    assert step.value == json.loads(path.read_text())["results"]["mlp.forward"][0][0]
    assert step.params["hidden"] == 256 and step.facts["framework"] == "mxnet 1.9.1" and step.work["items"] == 256
    assert file.measurements["mlp.gpu_memory", step.case].note == "it ran on the CPU" and file.replaced


def test_a_stored_reason_decides_whatever_its_note_says(tmp_path):
    file = ResultFile.open(tmp_path, "m", Where("env"), Revision("a" * 40, "Start", 0, 0, 0))
    blank = Measurement("toy.energy", "n=1", {}, "1", "joules", "n/a", note="reworded", reason=Reason.UNREADABLE)
    skipped = replace(blank, case="n=2", note="it needs another process", reason=Reason.UNSUPPORTED)
    disturbed = replace(
        blank, case="n=3", status="ok", value=1.0, reason=None, warnings=["Reworded."], is_disturbed=True
    )
    file.add([blank, skipped, disturbed])
    file.save()
    read = [(each.reason, each.is_disturbed) for each in ResultFile.load(file.path).measurements.values()]
    assert read == [(Reason.UNREADABLE, False), (Reason.UNSUPPORTED, False), (None, True)]
