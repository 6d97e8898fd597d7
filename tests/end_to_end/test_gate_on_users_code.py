"""The gate on ordinary benchmarks: which way is better, which cases exist, and what asv's attributes mean."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from scripts.scratch import ROOT, neighbours
from tests.scratch import ONE

pytestmark = pytest.mark.toy_alone

HEAD = "import os, time\nHEAD = 'HEAD' in os.environ\n"


def add(scratch, code, name="plain"):
    (scratch.path / f"benchmarks/{name}.py").write_text(HEAD + textwrap.dedent(code))


def gate(scratch, *arguments, status, **environ):
    """Gate the benchmarks. Host memory counts in the exit status, and its rows are left to test_host_memory.py."""
    document = scratch.json("gate", "-b", "^plain", "--head-env", "HEAD=1", *arguments, status=status, **environ)
    for key in ("cases", "skipped"):
        document[key] = [row for row in document[key] if not row["benchmark"].endswith(".host_memory")]
    return document, {name_of(case): case for case in document["cases"]}


def name_of(case):
    return case["benchmark"].rpartition(".")[2] + "".join(f" {value}" for value in case["params"].values())


def verdicts(cases):
    return {name: case["verdict"] for name, case in cases.items()}


def forked(scratch):
    """Forking saves the start of an interpreter for each process."""
    scratch.edit("asv.conf.json", '"version": 1,', '"version": 1, "launch_method": "forkserver",')


def test_which_way_is_better(scratch):
    forked(scratch)
    add(
        scratch,
        """
        def track_falling_rate(): return 500 if HEAD else 1000
        def track_rising_rate(): return 2000 if HEAD else 1000
        track_falling_rate.unit = track_rising_rate.unit = "images/s"
        def track_declared_against_its_unit(): return 2 if HEAD else 1
        track_declared_against_its_unit.unit, track_declared_against_its_unit.higher_is_better = "Hz", False
        def track_rising_size(): return 2 if HEAD else 1
        track_rising_size.unit = "MiB"
        class Model:
            higher_is_better = True
            def track_accuracy(self): return 0.16 if HEAD else 0.95
            def track_log_likelihood(self): return -200 if HEAD else -100
            def mem_beside_them(self): return [0] * (2000 if HEAD else 1000)
        """,
    )
    _, cases = gate(scratch, status=1)
    assert verdicts(cases) == {**dict.fromkeys(cases, "regressed"), "track_rising_rate": "improved"}
    assert len(cases) == 7 and cases["track_falling_rate"]["ratio"] == pytest.approx(0.5)
    assert cases["track_accuracy"]["direction"] == "higher"


def test_a_change_in_an_unknown_unit_is_no_pass(scratch):
    forked(scratch)
    add(
        scratch,
        """
        def track_falls(): return 0.16 if HEAD else 0.95
        def track_rises(): return 2 if HEAD else 1
        def track_stays(): return 7
        """,
    )
    _, cases = gate(scratch, status=3)
    assert verdicts(cases) == {"track_falls": "inconclusive", "track_rises": "inconclusive", "track_stays": "unchanged"}
    assert "higher_is_better" in cases["track_falls"]["note"] and cases["track_falls"]["pairs"] < 10


def test_sides_that_disagree_on_the_unit_are_refused(scratch):
    add(scratch, "def track_x(): return 5\ntrack_x.unit = 'seconds' if HEAD else 'ms'\n")
    assert "one unit" in scratch.mxbench("gate", "-b", "^plain", "--head-env", "HEAD=1", status=2).stderr


LOSING = """
from asv_runner.benchmarks.mark import skip_benchmark_if
from bench_models.workload import Workload
from mxbench.suite import Steps
def track_backend(name): return 1
track_backend.params = ["slow"] if HEAD else ["slow", "fast"]
@skip_benchmark_if(HEAD)
def track_fused(): return 1
def track_nan(): return float("nan") if HEAD else 1
class plain_steps(Steps):
    params, param_names, trains = [] if HEAD else [1], [] if HEAD else ["n"], False
    small = [] if HEAD else [1]
    def build(self, n): return Workload(dict, None)
"""


def test_cases_that_the_heads_code_drops_fail(scratch):
    forked(scratch)
    add(scratch, LOSING)
    _, cases = gate(scratch, status=1)
    lost = {"track_backend fast", "track_fused", "track_nan", "forward 1"}
    assert verdicts(cases) == {**dict.fromkeys(lost, "failed"), "track_backend slow": "unchanged"}
    assert all("--allow-missing" in cases[name]["note"] for name in lost)
    document, _ = gate(scratch, "--allow-missing", status=0)
    assert {name_of(case): case["verdict"] for case in document["skipped"]} == dict.fromkeys(lost, "n/a")


def test_other_sizes_do_not_hide_a_lost_case(scratch):
    forked(scratch)
    add(
        scratch,
        """
        def track_backend(name, size): return size
        track_backend.params = ["slow"] if HEAD else ["slow", "fast"], [1]
        track_backend.param_names = "name", "size"
        """,
    )
    _, cases = gate(scratch, "--set", "size=7", status=1)
    assert verdicts(cases) == {"track_backend slow 7": "unchanged", "track_backend fast 1": "failed"}


@pytest.mark.quick
def test_a_case_that_only_the_head_can_run_is_new(scratch):
    forked(scratch)
    add(
        scratch,
        """
        def track_backend(name): return 1
        track_backend.params = ["slow", "fast"] if HEAD else ["slow"]
        def time_new_function(): time.monotonic() if HEAD else time.added_by_the_head()
        """,
    )
    add(scratch, "NEW = HEAD or time.added_by_the_head\ndef track_in_a_new_module(): return 1\n", "plain_new")
    printed = scratch.mxbench("gate", "-b", "^plain", "--head-env", "HEAD=1").stdout
    assert "1 unchanged, 3 new" in printed and "only the head can run plain.time_new_function" in printed


def test_a_case_that_breaks_on_both_sides_is_not_new(scratch):
    add(scratch, "def time_broken(): raise KeyError('x')\n")
    assert verdicts(gate(scratch, status=1)[1]) == {"time_broken": "failed"}


def test_cases_are_listed_in_each_environment(scratch):
    forked(scratch)
    scratch.edit("asv.conf.json", '"version": 1,', '"version": 1, "matrix": {"env_nobuild": {"KIND": ["a", "b"]}},')
    add(scratch, "def track_x(kind): return 2 if HEAD and kind == 'b' else 1\n")
    with (scratch.path / "benchmarks/plain.py").open("a") as file:
        file.write("track_x.params, track_x.unit = [os.environ['KIND']], 'bytes'\n")
    assert verdicts(gate(scratch, status=1)[1]) == {"track_x a": "unchanged", "track_x b": "regressed"}


def test_parameters_whose_repr_differs_between_processes(scratch):
    forked(scratch)
    add(
        scratch,
        """
        from functools import partial
        def track_call(f): return (f() if callable(f) else len(f)) * (2 if HEAD else 1)
        track_call.params = [partial(lambda: 1), partial(lambda: 2), {"a": lambda: 0}, set("abcdefgh")]
        track_call.unit = "bytes"
        """,
    )
    assert [result["value"] for result in scratch.json("run", "--quick", "-b", "^plain")["results"]] == [1, 2, 1, 8]
    assert sorted(case["head"] for case in gate(scratch, status=1)[1].values()) == [2, 2, 4, 16]


def test_a_first_call_is_judged_cold(scratch):
    add(
        scratch,
        """
        class First:
            number, repeat, warmup_time, is_warm = 1, 1, 0, False
            def time_call(self):
                time.sleep(0.001 if self.is_warm else 0.2 if HEAD else 0.02)
                self.is_warm = True
        """,
    )
    (case,) = gate(scratch, "--threshold", 50, status=1)[1].values()
    assert case["verdict"] == "regressed" and case["base"] >= 0.02 and case["head"] >= 0.2


def test_each_process_takes_the_samples_that_the_benchmark_asks_for(scratch, tmp_path):
    forked(scratch)
    add(
        scratch,
        """
        class Paced:
            repeat, warmup_time, sample_time, calls = 3, 0, 5, 0
            def timer(self): return self.calls
            def time_call(self):
                self.calls += 1
                with open(os.environ["CALLS"], "a") as log: print(os.getpid(), file=log)
        """,
    )
    gate(scratch, status=0, CALLS=str(tmp_path / "calls"))
    calls = (tmp_path / "calls").read_text().split()
    # asv tries 1 call and then 5 to fill the sample_time, and takes three samples of 5. One call shows that a side runs.
    assert {calls.count(process) for process in calls} == {1, 1 + 5 + 3 * 5}


def test_a_timeout_that_suffices_for_a_run_suffices_for_the_gate(scratch):
    forked(scratch)
    add(
        scratch,
        """
        class Long:
            number, repeat, warmup_time, timeout = 1, 1, 0, 1.9
            def time_call(self): time.sleep(1)
        """,
    )
    assert verdicts(gate(scratch, "--threshold", 50, status=0)[1]) == {"time_call": "unchanged"}


def test_work_that_is_never_awaited_is_refused(scratch):
    add(
        scratch,
        """
        import asyncio, functools, warnings
        warnings.simplefilter("ignore")
        async def work(): pass
        async def time_coroutine(): pass
        def time_generator(): yield
        def time_dropped(): work()
        class Prepared:
            async def setup(self): pass
            def time_after_async_setup(self): pass
        @functools.wraps(work)
        def time_awaited(): asyncio.run(work())
        time_awaited.__name__ = "time_awaited"
        """,
    )
    results = {name_of(each): each for each in scratch.json("run", "--quick", "-b", "^plain", status=1)["results"]}
    assert results.pop("time_awaited")["value"] > 0 and len(results) == 4
    assert all(each["status"] == "failed" and "asyncio.run" in each["note"] for each in results.values())


def test_the_environments_own_asv_runner_gives_the_meaning(scratch, tmp_path):
    uv, python = ROOT / ".asv/bootstrap/uv", tmp_path / "old/bin/python"
    subprocess.run([uv, "venv", "-q", "--no-project", "--python", sys.executable, tmp_path / "old"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", python, "asv_runner==0.2.1"], check=True)
    add(
        scratch,
        """
        class Counted:  # before release 0.3, the calls of a sample follow one setup
            number, repeat, warmup_time = 50, 2, 0
            def setup_cache(self): return 1
            def setup(self, cache): self.calls, self.now = 0, getattr(self, "now", 0)
            def timer(self): return self.now
            def time_call(self, cache):
                self.calls += cache
                self.now += 1 if self.calls == 1 else 0.5
        """,
    )
    (result,) = scratch.json("run", "-b", "^plain", "--python", python)["results"]
    (case,) = gate(scratch, "--python", python, status=0)[1].values()
    assert result["value"] == pytest.approx(0.51) and case["head"] == pytest.approx(0.51)


@pytest.mark.parametrize("kind", ["threading.Thread(target=beat, daemon=True).start()", "start_a_daemon()"])
def test_a_side_does_nothing_in_the_other_sides_turn(scratch, tmp_path, kind):
    add(
        scratch,
        f"""
        import threading
        from pathlib import Path
        BEAT = Path(os.environ["BEAT"])
        def beat():
            with BEAT.open("ab", 0) as file:
                while not time.sleep(0.001): file.write(b".")
        def start_a_daemon():
            if not os.fork():
                os.setsid()
                os._exit(0) if os.fork() else beat()
            os.wait()
        class Beside:
            number, repeat, warmup_time, beats = 1, 1, 0, 0
            def setup(self):
                if HEAD: {kind}
            def timer(self): return self.beats
            def time_call(self):  # it counts what the head's background work does meanwhile
                time.sleep(0.02)
                before = BEAT.stat().st_size
                time.sleep(0.05)
                self.beats += 1 + BEAT.stat().st_size - before
        """,
    )
    (tmp_path / "beat").touch()
    (case,) = gate(scratch, "--threshold", 50, status=1, BEAT=str(tmp_path / "beat"))[1].values()
    assert case["base"] == 1 and case["head"] > 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
def test_work_in_parallel_keeps_its_cores(scratch, tmp_path):
    forked(scratch)
    add(
        scratch,
        """
        import hashlib, threading, numpy
        from bench_models.workload import Workload
        from mxbench.suite import Steps
        def note():
            with open(os.environ["SEEN"], "a") as log: print(len(os.sched_getaffinity(0)), file=log)
        def work():
            threads = [threading.Thread(target=hashlib.md5, args=[b"x" * 2_000_000]) for _ in range(2)]
            [thread.start() for thread in threads], [thread.join() for thread in threads], note()
        class Ordinary:
            def setup(self): time.sleep(0.02)
            def time_parallel(self): work()
            def time_serial(self): note()
        class plain_steps(Steps):
            trains, audit = False, "off"
            def build(self): return Workload(lambda: work() or {}, None)
        """,
    )
    _, cases = gate(scratch, "--threshold", 0.001, "--budget", 0.1, status=3, SEEN=str(tmp_path / "seen"))
    assert len(cases) == 3 and set((tmp_path / "seen").read_text().split()) == {str(len(os.sched_getaffinity(0)))}


COUNTED = """
import itertools
from pathlib import Path
def nth_process():
    path = Path(os.environ["COUNTS"], f"{HEAD}")
    with path.open("a") as file: file.write(".")
    return path.stat().st_size
"""


def test_a_few_equal_pairs_decide_nothing(scratch, tmp_path):
    forked(scratch)
    add(
        scratch,
        COUNTED + "def track_count(): return [10, 11][HEAD == (nth_process() <= 4)]\ntrack_count.unit = 'bytes'\n",
    )
    (case,) = gate(scratch, "--budget", 3, status=None, COUNTS=str(tmp_path))[1].values()
    assert case["verdict"] != "regressed" and case["pairs"] > 3


def test_a_head_with_some_slow_processes_does_not_pass(scratch, tmp_path):
    forked(scratch)
    slow = "def track_time(): return (1.5 if HEAD and nth_process() % 6 == 0 else 1) + os.getpid() * 1e-12\n"
    add(scratch, COUNTED + slow + "track_time.unit = 'seconds'\n")
    (case,) = gate(scratch, "--budget", 5, status=None, COUNTS=str(tmp_path))[1].values()
    assert case["verdict"] in ("inconclusive", "regressed")


def test_all_environments_share_the_risk_of_a_false_alarm(scratch):
    """The more verdicts there are, the more equal pairs a regression needs."""
    forked(scratch)
    add(scratch, "def track_x(): return 2 if HEAD else 1\ntrack_x.unit = 'bytes'\n")
    (alone,) = gate(scratch, status=1)[0]["cases"]
    scratch.edit("asv.conf.json", '"version": 1,', '"version": 1, "matrix": {"env_nobuild": {"KIND": ["a", "b"]}},')
    assert [case["pairs"] for case in gate(scratch, status=1)[0]["cases"]] == [alone["pairs"] + 1] * 2


def commit_costs(scratch, *costs):
    commits = []
    for cost in costs:
        (scratch.path / "bench_models/costs.py").write_text(f"COST = {cost}  # {len(commits)}\n")
        commits.append(scratch.commit(f"Cost {cost}"))
    return commits


RATES = """
from bench_models.costs import COST
def track_rate(): return 1000 / COST[0]
def track_other(): return 1000 / COST[1]
track_rate.unit = track_other.unit = "images/s"
"""


def test_bisect_blames_the_commit_that_halved_a_rate_and_not_a_small_change_before_it(scratch):
    forked(scratch)
    add(scratch, RATES)
    commits = commit_costs(scratch, (1, 1), (1.05, 1), (1.05, 1.1), (2.1, 1.1), (2.1, 1.1))
    document = scratch.json("bisect", commits[0], commits[-1], "-b", "^plain")
    assert document["commit"] == commits[3] and [case["benchmark"] for case in document["cases"]] == [
        "plain.track_rate"
    ]
    small = next(tried for tried in document["tried"] if tried["commit"] == commits[2])
    assert (small["state"], small["cases"][0]["verdict"]) == ("good", "regressed")


def test_confirm_knows_which_way_is_better_and_shares_its_risk_among_suspects(scratch):
    forked(scratch)
    add(scratch, RATES)
    commits = commit_costs(scratch, *[(cost, 1) for cost in (1, 1, 1, 2, 2, 2, 4, 4, 4)])
    scratch.mxbench("run", f"{commits[0]}~1..{commits[-1]}", "-b", "^plain.track_rate")
    cases = scratch.json("confirm", status=1)["cases"]
    assert {(case["commit"], case["verdict"]) for case in cases} == {(commits[i], "regressed") for i in (3, 6)}
    (alone,) = scratch.json("gate", commits[2], commits[3], "-b", "^plain.track_rate", status=1)["cases"]
    assert all(case["pairs"] > alone["pairs"] for case in cases)


def test_confirm_does_not_pass_a_commit_of_which_one_suspect_did_not_run(scratch):
    forked(scratch)
    add(scratch, RATES.replace("return 1000 / COST[1]", "return float('nan') if HEAD else 1000 / COST[1]"))
    commits = commit_costs(scratch, *[(2, 1)] * 3, *[(1, 2)] * 3)
    scratch.mxbench("run", f"{commits[0]}~1..{commits[-1]}", "-b", "^plain")
    document = scratch.json("confirm", status=3, HEAD="1")
    assert [case["verdict"] for case in document["cases"]] == ["improved"] and list(document["left"]) == [commits[3]]


@pytest.mark.parametrize(
    ("factor", "outputs"),
    [
        ("3 if HEAD else 2", "mismatch"),
        ("mx.nd.random.uniform().asscalar()", "match"),
        ("mx.nd.random.uniform().asscalar() + HEAD", "mismatch"),
        ("os.getpid()", "not comparable"),
        ("mx.nd.random.uniform(shape=4 + HEAD).sum().asscalar()", "not comparable"),
    ],
)
def test_outputs_are_compared_although_the_workload_gives_no_inputs(scratch, factor, outputs):
    add(
        scratch,
        f"""
        from bench_models.workload import Workload
        from mxbench.suite import Steps
        class plain(Steps):
            trains = False
            def build(self):
                import mxnet as mx
                x = mx.nd.ones(4)
                return Workload(lambda: {{"y": x * ({factor})}}, None)
        """,
    )
    (case,) = gate(scratch, "--threshold", 0.001, "--budget", 0.1, status=1 if outputs == "mismatch" else 3)[1].values()
    assert case["outputs"] == outputs


def add_steps(scratch, module, build, trains="False"):
    """`module` is a line at the top of the file, and `build` the arguments of the workload."""
    add(
        scratch,
        f"""
        import random
        from pathlib import Path
        import numpy as np
        from bench_models.workload import Workload
        from mxbench.suite import Steps
        {module}
        class plain(Steps):
            framework, audit, trains = "numpy", "off", {trains}
            params, param_names = [1], ["n"]
            def build(self, n): return Workload({build})
        """,
    )


LENIENT = "--threshold", 1000


@pytest.mark.parametrize("thresholds", [{}, {r"plain\.forward": 10}])
def test_a_wrong_head_does_not_pass_by_drawing_a_random_number(scratch, thresholds):
    add_steps(scratch, "", "lambda: {'y': np.ones(2) * (random.random() if HEAD else 2)}")
    config = scratch.path / "asv.conf.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"regressions_thresholds": thresholds}))
    (case,) = gate(scratch, *LENIENT, status=3)[1].values()
    assert (case["verdict"], case["doubt"]) == ("inconclusive", "other_draws") and "--ignore-outputs" in case["note"]


def test_inputs_that_are_drawn_at_import_are_seeded_too(scratch):
    add_steps(scratch, "X = np.random.rand(4)", "lambda: {'y': X * 2}")
    (case,) = gate(scratch, *LENIENT, status=0)[1].values()
    assert case["outputs"] == "match"


def test_other_sizes_do_not_hide_a_lost_backward_pass(scratch):
    add_steps(scratch, "step = lambda: {'y': np.ones(2)}", "step, None if HEAD else step", trains="not HEAD")
    assert verdicts(gate(scratch, *LENIENT, "--set", "n=2", status=1)[1])["forward_backward 1"] == "failed"


def test_smaller_data_are_seen_in_a_workload_with_no_backward_pass(scratch):
    read = "X = np.ones(len((Path(__file__).parents[1] / 'input.txt').read_text()))"
    add_steps(scratch, read, "lambda: {'y': X * 2}, inputs={'x': X}", trains="True")
    commits = []
    for size in (30, 10):
        (scratch.path / "input.txt").write_text("." * size)
        commits.append(scratch.commit("Change the data"))
    done = scratch.mxbench("gate", *commits, "-b", "^plain", *LENIENT, "--store", status=3)
    assert "input.txt differs" in done.stdout and "--budget" not in done.stdout and "Nothing was stored" in done.stderr


def test_a_file_that_a_benchmark_writes_is_no_other_data(scratch):
    forked(scratch)
    add(
        scratch,
        """
        from pathlib import Path
        FILE = Path(__file__).with_name("noise.bin")
        def track_read(): return len(FILE.read_bytes())
        track_read.setup = lambda: FILE.write_bytes(os.urandom(100))
        """,
    )
    scratch.mxbench("gate", *commit_costs(scratch, 1, 1), "-b", "^plain")


def test_a_path_beside_the_benchmarks_as_a_parameter_of_steps(scratch):
    add(
        scratch,
        """
        from pathlib import Path
        from bench_models.workload import Workload
        from mxbench.suite import Steps
        class plain(Steps):
            params, param_names, trains, audit = [Path(__file__).with_name("toy.py")], ["file"], False, "off"
            def build(self, file): return Workload(dict, None) if file.read_text() else None
        """,
    )
    (result,) = scratch.json("run", "--quick", "-b", "^plain.forward")["results"]
    assert result["status"] == "ok" and result["params"]["file"].endswith("/toy.py")


def test_a_head_whose_time_leaves_out_its_work_does_not_pass(scratch):
    forked(scratch)
    add(
        scratch,
        """
        import hashlib
        from concurrent.futures import ThreadPoolExecutor
        def lazily(): yield time.sleep(0.005)
        def time_never_begun(): lazily() if HEAD else list(lazily())
        class Handed:
            pool, block = ThreadPoolExecutor(1), b"x" * 10_000_000
            number, repeat, warmup_time = 1, 30, 0
            def time_over(self):
                work = self.pool.submit(hashlib.md5, self.block)
                time.sleep(0.001) if HEAD else work.result()
        """,
    )
    _, cases = gate(scratch, "--threshold", 20, status=3)
    assert verdicts(cases) == {"time_never_begun": "inconclusive", "time_over": "inconclusive"}
    assert "goes on computing" in cases["time_over"]["note"] and "no time" in cases["time_never_begun"]["note"]
    assert verdicts(gate(scratch, "--threshold", 20, "--ignore-outputs", status=3)[1])["time_never_begun"] == "improved"


def test_an_old_case_is_not_new_because_its_file_now_needs_the_head(scratch):
    forked(scratch)
    add(
        scratch,
        """
        from pathlib import Path
        from bench_models import costs
        def track_old(): return costs.COST * len((Path(__file__).resolve().parents[1] / "action.yml").read_text())
        track_old.unit = "bytes"
        """,
    )
    add(scratch, "def track_named(): return 1\ntrack_named.benchmark_name = 'plain_named.track_it'\n", "unrelated")
    base, _ = commit_costs(scratch, 1, "3; ADDED = 1")
    with (scratch.path / "benchmarks/plain.py").open("a") as file:
        file.write("from bench_models.costs import ADDED\ndef track_new(): return ADDED\n")
    made = "from bench_models import costs\nclass Made:\n def __init__(self): costs.ADDED\n def track_made(self): return 1\n"
    add(scratch, made, "plain_made")
    document = scratch.json("gate", base, "-b", "^plain", status=3)
    cases = {name_of(case): case for case in (*document["cases"], *document["skipped"])}
    assert verdicts(cases) == {
        "track_old": "inconclusive",
        "track_it": "unchanged",
        "track_new": "new",
        "track_made": "new",
    }
    assert "its own benchmark files" in cases["track_old"]["note"]


def test_a_head_with_smaller_data_does_not_pass(scratch):
    forked(scratch)
    add(
        scratch,
        """
        from pathlib import Path
        from bench_models.costs import COST
        def lines(): return len((Path(__file__).parents[1] / "input.txt").read_text())
        def track_read(): return COST * lines()
        class Cached:
            def setup_cache(self): return lines()
            def track_cached(self, lines): return COST * lines
        """,
    )
    commits = []
    for cost in (1, 3):
        (scratch.path / "input.txt").write_text("." * (30 // cost))
        commits += commit_costs(scratch, cost)
    cases = scratch.json("gate", *commits, "-b", "^plain", status=3)["cases"]
    assert [case["verdict"] for case in cases] == ["inconclusive"] * 2
    assert all(case["note"].startswith("input.txt differs") for case in cases)


def test_bisect_does_not_clear_a_commit_that_ran_on_smaller_data(scratch):
    forked(scratch)
    add(
        scratch,
        """
        from pathlib import Path
        from bench_models.costs import COST
        def track_read(): return COST * len((Path(__file__).parents[1] / "input.txt").read_text())
        track_read.unit = "bytes"
        """,
    )
    commits = []
    for cost, size in ((1, 30), (3, 10), (3, 30)):
        (scratch.path / "input.txt").write_text("." * size)
        commits += commit_costs(scratch, cost)
    document = scratch.json("bisect", commits[0], commits[2], "-b", "^plain", status=3)
    assert (document["commit"], document["candidates"]) == (None, commits[1:])
    assert document["tried"][0]["cases"][0]["doubt"] == "other_data"


def test_stalls_are_seen_beyond_a_benchmarks_own_samples(scratch):
    forked(scratch)
    add(
        scratch,
        """
        class Paced:
            number, repeat, warmup_time, calls, now = 1, 2, 1e-9, 0, 0
            def timer(self): return self.now
            def time_call(self):
                self.calls += 1
                self.now += 0.1 if HEAD and self.calls % 20 == 0 else 0.001
        """,
    )
    (case,) = gate(scratch, status=1)[1].values()
    assert case["verdict"] == "regressed" and "total time" in case["note"]


def test_cases_that_are_found_or_named_by_an_installed_file_are_not_lost(scratch):
    add(
        scratch,
        """
        import pickle
        from bench_models.workload import Workload
        from mxbench.suite import FoundCases
        from mxbench.suite import Steps
        def track_file(path): return len(pickle.dumps(open))
        track_file.params = [f"/env/{'second/' * HEAD}lib/site-packages/lib/a.txt"]
        class plain_found(Steps):
            trains, audit = False, "off"
            def find_cases(self): return FoundCases([{"name": "a"}], [], [])
            def build(self, name): return Workload(dict, None)
        """,
    )
    document, cases = gate(scratch, "-b", "^plain_found", "--threshold", 1000, status=0)
    assert len(cases) == 2 and not document["skipped"]


def test_printing_is_buffered_once_a_call_has_returned(scratch):
    add(
        scratch,
        """
        import sys
        class Printing:
            now = 0
            def timer(self): return self.now
            def time_call(self): self.now += 2 if sys.stdout.line_buffering else 1
        """,
    )
    assert scratch.json("run", "-b", "^plain")["results"][0]["value"] == 1


def test_a_sleep_counts_in_full_on_busy_cores(scratch):
    with neighbours(busy=True):
        arguments = "--head-env", "TOY_SECONDS=0.006", "-b", ONE, "--threshold", 20
        (case,) = scratch.json("gate", *arguments, status=1)["cases"]
    assert case["verdict"] == "regressed" and case["base"] >= 0.002 and case["head"] >= 0.006


def test_files_of_one_name_in_two_environments_stay_two_cases(scratch):
    forked(scratch)
    add(
        scratch,
        """
        def track_file(path): return len(path) * (2 if HEAD and "old" in path else 1)
        track_file.params, track_file.unit = ["/old/site-packages/a", "/newer/site-packages/a"], "bytes"
        """,
    )
    assert [result["value"] for result in scratch.json("run", "--quick", "-b", "^plain")["results"]] == [20, 22]
    assert [case["verdict"] for case in gate(scratch, status=1)[0]["cases"]] == ["regressed", "unchanged"]


def test_gradients_of_unseeded_weights_are_compared_in_float64_too(scratch):
    add(
        scratch,
        """
        import random
        import numpy as np
        from bench_models.workload import Workload
        from mxbench.suite import Steps
        class plain(Steps):
            framework, audit = "numpy", "off"
            def build(self, dtype="float32"):
                x = np.array([1, 1e-3], dtype) * random.random()
                step = lambda: {"y": x * 2, "d_x": x * np.array([1, 2 if HEAD else 1], dtype)}
                return Workload(lambda: {"y": x * 2}, step, gradients_need_float64=True)
        """,
    )
    document, _ = gate(scratch, "--threshold", 0.001, "--budget", 0.1, status=1)
    assert {case["outputs"] for case in document["cases"]} == {"mismatch"}
