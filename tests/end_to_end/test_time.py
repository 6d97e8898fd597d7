"""`mxbench time`"""

import json

import pytest

from tests.subjects import Subject

SPIN = "end = now() + {}\nwhile now() < end: pass"
CLOCK = "-s", "from time import perf_counter as now"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    return Subject(tmp_path / "folder")


@pytest.mark.quick
def test_one_statement_rests_on_several_processes_and_leaves_no_file(folder):
    folder.write("asv.conf.json", "not even JSON")
    (result,) = folder.json("time", *CLOCK, "-s", "count = 0", "count += 1\n" + SPIN.format(0.002))["results"]
    assert result["value"] == pytest.approx(0.002, rel=0.5) and result["processes"] >= 3
    assert sorted(path.name for path in folder.path.iterdir()) == [".git", "asv.conf.json"]


def test_the_fastest_of_several_is_named(folder):
    statements = [SPIN.format(seconds) for seconds in (0.02, 0.01, 0.04)]
    found = folder.json("time", *CLOCK, *statements)
    assert found["fastest"] == {"statement": statements[1]}
    assert [each["ratio"] for each in found["speedups"]] == pytest.approx([2, 0.5], rel=0.3)


def test_equal_statements_have_no_fastest(folder):
    assert "No statement is surely" in folder.mxbench("time", *CLOCK, *[SPIN.format(0.001)] * 2, "--budget", 0.1).stdout


def test_as_in_timeit_the_current_folder_is_searched_and_garbage_is_not_collected(folder):
    folder.write("mine.py", "")
    folder.mxbench("time", "-s", "import mine, gc, os", "assert not gc.isenabled() and os.path.exists('mine.py')")
    folder.mxbench("time", "-s", "gc.enable()", "assert gc.isenabled()")


def test_mxnets_work_is_waited_for(folder):
    setup = "import mxnet as mx; a = mx.nd.ones((600, 600))"
    (speedup,) = folder.json("time", "-s", setup, "mx.nd.dot(a, a)", "mx.nd.dot(a, a).wait_to_read()", "--budget", 2)["speedups"]  # fmt: skip
    assert 0.5 < speedup["ratio"] < 2


def test_it_runs_in_the_active_environment(folder, launcher):
    python = launcher.environment.python("mxnet")
    statement = f"assert sys.prefix == {json.dumps(str(python.parent.parent))}"
    assert (
        str(python)
        in folder.mxbench("time", "-s", "import sys", statement, VIRTUAL_ENV=str(python.parent.parent)).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [(["x = 1", "y"], 1, "NameError"), (["return 1"], 2, "not valid Python"), (["-s", "from os import *", "1"], 2, "import *"),
     (["1"] * 9, 2, "At most 8"), (["-s", "import no_such", "1"], 1, "no_such"), (["import os; os._exit(3)"], 1, "exit status 3"),
     (["--timeout", "1", "while True: pass"], 1, "no answer"), (["-s", "async def f(): pass", "f()"], 1, "never awaited")],
)  # fmt: skip
def test_a_statement_that_cannot_be_timed_says_why(folder, arguments, status, message):
    done = folder.mxbench("time", *arguments, status=status)
    assert message in done.stderr and not done.stdout
