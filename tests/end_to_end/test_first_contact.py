"""What a new user meets first: the help, a long run, an asv suite with a history, and a full disk."""

import json
import re
import shutil
import signal
import subprocess
import sys
import sysconfig

import pytest

from scripts.scratch import git
from tests.stored import Shared, contents
from tests.subjects import Subject


@pytest.fixture
def shared(tmp_path):
    shared = Shared(tmp_path / "subject")
    shared.commit("Start")
    return shared


def names(shared):
    return sorted({f"{path.parent.name}/{path.stem[9:]}" for path in shared.paths()})


@pytest.mark.quick
def test_the_version_and_the_help(shared):
    assert re.fullmatch(r"mxbench \d+\.\d+\.\d+\n", shared.mxbench("--version").stdout)
    assert "PyTorch" in shared.mxbench("--help").stdout


def test_a_bare_run_begins_with_the_mlp_and_prints_its_table_at_once(scratch):
    process = scratch.start("mxbench", "run", "--quick")
    try:
        lines = [process.stdout.readline() for _ in range(4)]
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert lines[2] == "mlp\n" and "× floor" in lines[3] and process.returncode == 130
    assert r"To run only those, pass -b '^(mlp|rnn_symbol|rnn_ndarray)\.'" in said


def test_the_machine_of_a_stock_history_goes_on_and_a_new_environment_is_said(shared):
    shared.stock("run", "HEAD^!")
    before = names(shared)
    shared.commit("Next")
    assert "warning" not in shared.mxbench("run", HOME=str(shared.home)).stderr
    assert names(shared) == before and len(shared.paths()) == 2
    shared.configure(matrix={"env_nobuild": {"X": ["1"]}})
    assert "begins a new history" in shared.mxbench("run", HOME=str(shared.home)).stderr


def test_another_machines_history_is_not_taken(shared, tmp_path):
    shared.stock("run", "HEAD^!")
    assert "To continue box" in shared.mxbench("run", HOME=str(tmp_path)).stderr and len(names(shared)) == 2


def test_a_stock_history_that_we_have_continued_on_another_device_is_not_taken(shared):
    shared.stock("run", "HEAD^!")
    shared.mxbench("run", HOME=str(shared.home))
    ours = shared.results / "box/machine.mxbench"
    ours.write_text(json.dumps({**json.loads(ours.read_text()), "device": "gpu", "gpu": "Tesla V100"}))
    shared.mxbench("run", HOME=str(shared.home))
    assert len(names(shared)) == 2


def test_the_python_of_a_stock_history_goes_on(shared):
    """The plugin's environments take any version of Python."""
    shared.configure(pythons=["3.9"])
    shared.stock("run", "HEAD^!")
    configuration = json.loads((shared.path / "asv.conf.json").read_text())
    shared.write("asv.conf.json", json.dumps({key: value for key, value in configuration.items() if key != "pythons"}))
    shared.commit("Next")
    assert "Using Python 3.9" in shared.mxbench("run", HOME=str(shared.home)).stderr
    assert names(shared) == ["box/bare-py3.9"] and len(shared.paths()) == 2


def test_the_interpreter_of_a_stock_history_goes_on(shared, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "theirs"], check=True)
    next(tmp_path.glob("theirs/lib/*/site-packages")).joinpath("ours.pth").write_text(sysconfig.get_path("purelib"))
    shared.configure(environment_type="existing")
    shared.write("benchmarks/b.py", "import sys\ndef track_theirs():\n    return int('theirs' in sys.prefix)\n")
    first = shared.commit("Measure in place")
    shared.stock("run", f"--python={tmp_path}/theirs/bin/python", "--set-commit-hash", first)
    shared.commit("Next")
    assert "--set-commit-hash HEAD" in shared.mxbench("run", HOME=str(shared.home)).stderr
    shared.mxbench("run", "--set-commit-hash", "HEAD", HOME=str(shared.home))
    (case,) = shared.json("show", "--against", first)["cases"]
    assert (case["base"], case["head"], case["machine"]) == (1, 1, "box") and len(shared.json("report")) == 1
    assert len(names(shared)) == 1 and "n/a" not in shared.stock("compare", first, "HEAD").stdout


def test_an_interpreter_that_imports_another_version_from_the_working_tree_stores_nothing(shared):
    shared.configure(environment_type="existing")
    shared.write("benchmarks/b.py", "def track_cost():\n    import lib\n    return lib.COST\n")
    shared.write("lib.py", "COST = 1")
    shared.commit("Cheap")
    shared.write("lib.py", "COST = 20")
    claim, path = ("run", "--set-commit-hash", "HEAD"), {"PYTHONPATH": str(shared.path)}
    assert "used lib.py from the working tree" in shared.mxbench(*claim, status=2, **path).stderr
    shared.commit("Dear")
    shared.mxbench("run", "--set-commit-hash", "HEAD~1", status=2, **path)
    assert not shared.paths() and shared.json(*claim, **path)["results"][0]["value"] == 20
    git(shared.path, "restore", "--source", "HEAD~1", "lib.py")
    assert shared.json("run", "--set-commit-hash", "HEAD~1", **path)["results"][0]["value"] == 1
    git(shared.path, "update-index", "--assume-unchanged", "lib.py")
    assert "used lib.py from the working tree" in shared.mxbench(*claim, status=2, **path).stderr


def test_nor_does_one_whose_submodule_is_edited_or_at_another_commit(shared):
    shared.configure(environment_type="existing")
    shared.write("benchmarks/b.py", "def track_cost():\n    import vendored\n    return vendored.COST\n")
    vendor = Subject(shared.path / "vendor")
    vendor.write(".gitignore", "__pycache__")
    vendor.write("vendored.py", "COST = 1")
    vendor.commit("Cheap")
    shared.commit("Add the submodule")
    claim, path = ("run", "--set-commit-hash", "HEAD"), {"PYTHONPATH": str(vendor.path)}
    vendor.write("vendored.py", "COST = 20")
    assert "where vendor is not that of" in shared.mxbench(*claim, status=2, **path).stderr
    vendor.commit("Dear")
    assert "where vendor is not that of" in shared.mxbench(*claim, status=2, **path).stderr
    shared.commit("Update the submodule")
    assert not shared.paths() and shared.json(*claim, **path)["results"][0]["value"] == 20


@pytest.mark.parametrize(("reader", "edited", "status"), [
    ("import lib", "cost.json", 2), ("import lib", "lib.c", 2), ("import lib", "README.md", 0),
    ("open(os.environ['PYTHONPATH'] + '/cost.json').close()", "cost.json", 2),
    ("open(os.environ['PYTHONPATH'] + '/cost.json').close()", "lib.py", 0), ("pass", "lib.py", 0),
])  # fmt: skip
def test_nor_does_one_whose_data_or_sources_are_edited(shared, reader, edited, status):
    shared.configure(environment_type="existing")
    shared.write("benchmarks/b.py", f"import os\ndef track_cost():\n    {reader}\n    return 1\n")
    shared.write("cost.json", "1")
    shared.write(edited, "1")
    shared.commit("Add the files")
    shared.write(edited, "2")
    said = shared.mxbench("run", "--set-commit-hash", "HEAD", status=status, PYTHONPATH=str(shared.path)).stderr
    assert (f"where {edited} is not that of" in said, bool(shared.paths())) == (bool(status), not status)


def test_a_commit_can_be_claimed_for_an_untracked_install_and_in_a_mirror(shared, tmp_path):
    shared.configure(environment_type="existing")
    shared.write("benchmarks/b.py", "def track_cost():\n    import lib\n    return lib.COST\n")
    shared.write("lib.py", "COST = 10")
    shared.commit("Cheap")
    shared.write("lib.py", "COST = 20")
    shared.commit("Dear")
    shared.write("build/v1/lib.py", "COST = 10")
    claim, installed = ("run", "--set-commit-hash", "HEAD~1"), {"PYTHONPATH": str(shared.path / "build/v1")}
    assert shared.json(*claim, **installed)["results"][0]["value"] == 10
    git(shared.path, "clone", "--quiet", "--bare", ".", str(tmp_path / "mirror.git"))
    shared.configure(environment_type="existing", repo=(tmp_path / "mirror.git").as_uri(), dvcs="git")
    assert shared.json(*claim, **installed)["results"][0]["value"] == 10
    assert "where lib.py is not that of" in shared.mxbench(*claim, status=2, PYTHONPATH=str(shared.path)).stderr


@pytest.mark.parametrize("module", ["from . import lib", "import lib"])
def test_nor_does_one_whose_benchmark_folder_holds_the_subject(shared, module):
    shared.configure(environment_type="existing", benchmark_dir=".")
    for path in ("benchmarks/b.py", "benchmarks/__init__.py"):
        (shared.path / path).unlink()
    shared.write("__init__.py", "")
    shared.commit("Cheap")
    shared.write("b.py", f"def track_cost():\n    {module}\n    return lib.COST\n")
    shared.write("lib.py", "COST = 20")
    claim, path = ("run", "--set-commit-hash", "HEAD"), {"PYTHONPATH": str(shared.path)}
    assert "where lib.py is not that of" in shared.mxbench(*claim, status=2, **path).stderr
    shared.commit("Dear")
    shared.mxbench("run", "--set-commit-hash", "HEAD~1", status=2, **path)
    assert not shared.paths() and shared.json(*claim, **path)["results"][0]["value"] == 20


def test_messages_name_the_working_tree_and_say_why_an_environment_is_made(shared):
    shared.write("lib.py", "COST = 1 / 0")
    shared.write("benchmarks/b.py", "def track_cost():\n    import lib\n    return lib.COST\n")
    said = shared.mxbench("gate", "HEAD", status=1).stderr
    assert "Building the working tree\n" in said and "in the working tree failed" in said and "take turns" in said
    shared.path = shared.path.rename(shared.path.with_name("moved"))
    assert "made again, since its folder was moved" in shared.mxbench("run").stderr


def test_clean_removes_environments_and_caches_and_nothing_else(shared):
    shared.configure(results_dir=".asv/results")
    shared.commit("Keep the results in .asv")
    shared.mxbench("run", "ALL")
    shutil.copytree(shared.path / ".asv/results", shared.path / ".asv/env/my notes")
    shared.write(".asv/logs/tracked.log", "")
    git(shared.path, "add", "-f", ".asv/logs/tracked.log")
    kept = [contents(shared.path / ".asv" / name) for name in ("results", "env/my notes", "logs")]
    assert "would remove" in shared.mxbench("clean", "--dry-run").stdout
    found = shared.json("clean")
    removed = [item for item in found["items"] if item["removed"]]
    assert sum(item["what"] == "environment" for item in removed) == 2 and found["freed"] > 0
    assert not any((shared.path / item["path"]).exists() for item in removed)
    assert [contents(shared.path / ".asv" / name) for name in ("results", "env/my notes", "logs")] == kept
    assert "Creating the environment" in shared.mxbench("run").stderr
