"""Plain asv, which exercises each hook of the plugin."""

import json
import re
import socket
import sys
import urllib.request

import pytest
from asv.results import Results

from mxbench.store.result_file import ResultFile
from scripts.scratch import git
from tests.scratch import ONE, wait_for


def slow_down(scratch):
    scratch.edit("bench_models/toy.py", "SECONDS, FACTOR, START = 0.002", "SECONDS, FACTOR, START = 0.030")
    return scratch.commit("Slow down")


@pytest.mark.toy_on_mxnet
@pytest.mark.quick
def test_a_range_then_compare_publish_preview_show_and_rm(scratch):
    slower = slow_down(scratch)
    done = scratch.asv("run", "HEAD~2..HEAD", "-b", ONE, "-b", r"toy.cold_start\('n=1")
    assert "Using mxnet 1.9.1 on the CPU" in done.stderr
    before, after = (scratch.stored(commit)["toy.forward", "n=1"].value for commit in (scratch.first, slower))
    assert after >= 0.030 > before

    stock = Results.load(str(scratch.paths(slower)[0]))
    (stats,), (samples,) = (
        get("toy.forward", [["'n=1'"]]) for get in (stock.get_result_stats, stock.get_result_samples)
    )
    assert stats["repeat"] == len(samples) >= 6 and stats["ci_99_a"] <= after * 1.00001

    other = scratch.path / "results/other"
    other.mkdir()
    (other / "machine.json").write_text('{"machine": "other", "version": 1}')
    compared = scratch.asv("compare", "HEAD~1", "HEAD")
    marked = re.search(r"\| \+ .*\| +([\d.]+) +\| toy.forward\('n=1'\)", compared.stdout)
    assert float(marked[1]) == pytest.approx(after / before, abs=0.01)
    assert "More than the commit" not in compared.stderr

    scratch.asv("publish")
    (graph,) = scratch.path.glob("html/graphs/branch-*/**/toy.forward.json")
    assert [values[0] for _, values in json.loads(graph.read_text())] == pytest.approx([before, after])

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    preview = scratch.start("asv", "preview", "--port", port)

    def index():
        try:
            return json.load(
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/index.json")
            )
        except OSError:
            return None

    try:
        assert "toy.forward" in wait_for(index)["benchmarks"]
    finally:
        preview.kill()
        preview.communicate()

    assert "toy.forward" in scratch.asv("show", "HEAD").stdout
    scratch.asv("rm", "-y", "benchmark=toy.cold_start")
    kept = ResultFile.load(scratch.paths(slower)[0])
    assert list(kept.measurements) == [("toy.forward", "n=1")] and kept.subject == "Slow down"


def test_continuous_flags_a_slowdown_of_a_step_that_gets_few_samples(scratch):
    slow_down(scratch)
    scratch.edit("bench_models/toy.py", "0.030", "0.090")
    scratch.commit("Slow down more")
    done = scratch.asv("continuous", "HEAD~1", "HEAD", "-b", ONE, status=1)
    assert "PERFORMANCE DECREASED" in done.stdout and len(scratch.paths()) == 2


def test_find_names_the_commit(scratch):
    scratch.commit("Nothing")
    slower = slow_down(scratch)
    scratch.commit("Nothing again")
    assert re.search(f"regression found: {slower[:8]}", scratch.asv("find", "HEAD~4..HEAD", ONE).stdout)


def test_what_an_old_commit_lacks_is_not_available(scratch):
    scratch.asv("run", "ALL", "-b", ONE)
    old = scratch.stored(scratch.before_toy)["toy.forward", "n=1"]
    assert (old.status, old.note) == ("n/a", "this commit has no bench_models.toy")
    scratch.edit("benchmarks/toy.py", "n=[1, 2]", "n=[1], newer=[True]")
    assert "takes no 'newer'" in scratch.asv("run", "-b", r"toy\.forward", status=2).stderr


def test_an_existing_environment_is_stored_under_a_name_with_no_path(scratch):
    scratch.asv("run", "-E", f"existing:{sys.executable}", "-b", ONE)
    (path,) = scratch.paths()
    assert re.fullmatch(rf"{scratch.first[:8]}-existing-[0-9a-f]{{8}}\.json", path.name)
    assert sys.prefix not in path.read_text()
    earlier = scratch.stored()["toy.forward", "n=1"].samples
    scratch.asv("run", "--python=same", "-b", ONE, "--append-samples", "-a", "rounds=3")
    samples = scratch.stored()["toy.forward", "n=1"].samples
    assert scratch.paths() == [path] and samples[: len(earlier)] == earlier and len(samples) >= len(earlier) + 7


def test_compare_says_when_more_than_the_commit_differs(scratch):
    scratch.asv("run", "-b", ONE)
    scratch.commit("Nothing")
    scratch.asv("run", "-b", ONE, "-a", "rounds=3", OMP_NUM_THREADS="2")
    assert "threads: 1 → 2" in scratch.asv("compare", "HEAD~1", "HEAD").stderr


def test_a_failure_and_a_hang_reach_the_exit_status(scratch):
    done = scratch.asv("run", "-b", r"toy\.forward", "-a", "timeout=4", status=2, TOY_1="hang")
    assert "no answer in 4 s" in done.stdout and scratch.stored()["toy.forward", "n=2"].value


def test_other_commands(scratch):
    assert "is ready" in scratch.asv("setup").stderr
    scratch.asv("check")
    assert "`mxbench profile`" in scratch.asv("profile", "toy.forward", status=2).stderr
    assert "no results" in scratch.asv("publish", status=2).stderr
    assert "No benchmark matches" in scratch.asv("run", "-b", "nothing", status=2).stderr
    assert "use --quick" in scratch.asv("run", "-a", "rounds=1", status=2).stderr
    assert "no environment 'conda'" in scratch.asv("run", "-E", "conda", status=2).stderr


def test_asvs_site_gets_no_markup(scratch):
    scratch.asv("run", "-b", ONE)
    git(scratch.path, "tag", "<b>tag")
    (machine,) = scratch.path.glob("results/*/machine.json")
    for path in (machine, *scratch.paths()):
        path.write_text(path.read_text().replace(machine.parent.name, r"<img src=\"x\" onerror=alert(1)>"))
    scratch.asv("publish")
    index = (scratch.path / "html/index.json").read_text()
    assert "onerror" in index and "tag" in index and not re.search(r'[<>]|\\"', index)


def test_the_site_has_real_axes_and_show_calls_nothing_failed(scratch):
    scratch.asv("run", "-b", r"^mlp\.cold_start\('batch=(256|512) ")
    assert "failed" not in scratch.asv("show", "HEAD").stdout
    scratch.asv("publish")
    entry = json.loads((scratch.path / "html/index.json").read_text())["benchmarks"]["mlp.cold_start"]
    assert (entry["param_names"], entry["params"]) == (
        ["batch", "hidden", "layers"],
        [["256", "512"], ["256", "512"], ["1"]],
    )
    (graph,) = scratch.path.glob("html/graphs/branch-*/**/mlp.cold_start.json")
    small, large = (each.value for each in scratch.stored().values())
    assert json.loads(graph.read_text())[0][1] == [pytest.approx(small), None, None, pytest.approx(large)]


def test_a_quick_run_of_new_commits_runs_only_those(scratch):
    scratch.asv("run", "-b", ONE)
    scratch.commit("Nothing")
    assert scratch.asv("run", "--quick", "NEW", "-b", ONE).stderr.count("[1/1]") == 1 and len(scratch.paths()) == 1


def test_find_passes_over_commits_from_before_the_workload(scratch):
    slower = slow_down(scratch)
    scratch.commit("Nothing")
    assert f"regression found: {slower[:8]}" in scratch.asv("find", "HEAD", ONE).stdout


def test_an_unknown_branch_and_a_shallow_clone(scratch, tmp_path):
    scratch.asv("run", "-b", ONE)
    git(tmp_path, "clone", "-q", "--depth=1", scratch.path.as_uri(), "shallow")
    scratch.edit("asv.conf.json", '"HEAD"', '"trunk"')
    for command in ("run", "run NEW", "publish"):
        assert "unknown branch" in scratch.asv(*command.split(), status=2).stderr
    scratch.path = tmp_path / "shallow"
    for command in ("run HEAD~1..HEAD", "continuous HEAD~1 HEAD", "find HEAD~1..HEAD toy"):
        assert "--unshallow" in scratch.asv(*command.split(), status=2).stderr


def test_asvs_own_runner_finds_and_times_the_core(scratch, tmp_path):
    scratch.edit("asv.conf.json", '"plugins": [".mxbench.asv_plugin"],', "")
    scratch.asv("machine", "--yes", HOME=str(tmp_path))
    pattern = r"^(mlp\.MLP\.(time_forward|track_gpu_memory)\(512, 512, 1\)|rnn\.(Unrolled|Loop)\.time_forward\(100, 512, 256, 30, 1)"
    scratch.asv("run", "--python=same", "--set-commit-hash=HEAD", "-a", "rounds=1", "-b", pattern, HOME=str(tmp_path))
    times = {each.benchmark: each.value for each in scratch.stored().values() if each.value}
    assert list(times) == ["mlp.MLP.time_forward", "rnn.Loop.time_forward", "rnn.Unrolled.time_forward"]
    assert min(times.values()) > 1e-3  # queueing alone takes a tenth of that
