"""Each promise about stored results."""

import json
import shutil
import signal

import psutil
import pytest

from mxbench.history.reading import Stored
from scripts.scratch import ROOT
from tests.scratch import ONE, is_gone, wait_for
from tests.store.test_store import both


@both
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_what_it_finished_and_goes_on(scratch, program, how):
    process = scratch.start(program, "run", "-b", r"toy\.forward", TOY_2="hang")
    wait_for(scratch.paths)
    wait_for(lambda: len(psutil.Process(process.pid).children(recursive=True)) == 2)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    assert "Traceback" not in "".join(process.communicate())
    wait_for(lambda: all(map(is_gone, family)), seconds=10)
    finished = scratch.stored()
    assert list(finished) == [("toy.forward", "n=1")]

    scratch.run(program, "run", "-b", r"toy\.forward", "--skip-existing", TOY_1="raise")
    assert scratch.stored().items() > finished.items()


@both
def test_a_second_run_waits_for_the_first(scratch, program):
    first = scratch.start("mxbench", "run", "-b", r"toy\.forward", TOY_2="hang")
    wait_for(scratch.paths)
    scratch.edit("bench_models/toy.py", "0.002", "0.05")
    later = scratch.commit("Slow down")
    second = scratch.start(program, "run", "-b", ONE)
    assert "Waiting" in second.stderr.readline() and not scratch.paths(later)
    first.kill()
    first.communicate()
    second.communicate()
    assert second.returncode == 0
    assert (
        scratch.stored(later)["toy.forward", "n=1"].value
        >= 0.05
        > scratch.stored(scratch.first)["toy.forward", "n=1"].value
    )


def test_machines_merge_by_copying(scratch, tmp_path):
    scratch.mxbench("run", "-b", ONE, "--machine", "here")
    moved = shutil.move(scratch.path / "results", tmp_path / "moved")
    scratch.asv("run", "-b", ONE, MXBENCH_MACHINE="there")
    shutil.copytree(moved, scratch.path / "results", dirs_exist_ok=True)
    scratch.asv("publish")
    assert json.loads((scratch.path / "html/index.json").read_text())["params"]["machine"] == ["here", "there"]


def test_gpu_memory_is_a_new_series_and_the_old_one_stays(scratch):
    old = shutil.copy(next((ROOT / "tests/formats").glob("1/*.json")), scratch.path / "old.json")
    (scratch.path / "results/example").mkdir(parents=True)
    old.rename(scratch.path / "results/example/0b0385ad-mxnet-1.9.1.json")
    scratch.mxbench("run", "-b", r"^mlp\.(cold_start|gpu_memory)\('batch=256", "--machine", "example")
    (setup,) = Stored(scratch.path / "results").setups
    points = {(s.benchmark, s.version): len({p.commit for p in s.points}) for s in setup.series.values()}
    assert (points["mlp.cold_start", "1.1"], points["mlp.gpu_memory", "1.1"], points["mlp.gpu_memory", "2.1"]) == (
        2,
        1,
        1,
    )
