"""One command on both simulated cards, and two commands on one each."""

import contextlib
import json
import os
import signal

import psutil
import pytest

from tests.scratch import is_gone, wait_for
from tests.subjects import Subject

from .simulator import Simulated

TOYS = "-b", r"^toy\.forward"
BOTH = "--device", "gpu:all"


@pytest.fixture(autouse=True)
def equal_cards(monkeypatch):
    monkeypatch.setenv("SIMGPU_SAME_MODEL", "1")


def cards(results):
    return {result["params"]["n"]: result["facts"]["card_id"] for result in results}


def family_of_a_busy_slot(process):
    """An idle one has only its workers' parent under it."""
    families = ([station, *station.children(recursive=True)] for station in psutil.Process(process.pid).children())
    with contextlib.suppress(psutil.NoSuchProcess):  # a child such as git may end while they are listed
        return next((family for family in families if len(family) > 2), None)


def test_equal_cards_are_one_machine_and_a_case_keeps_its_card(scratch, tmp_path):
    note = f"    print(os.environ['CUDA_VISIBLE_DEVICES'], *os.sched_getaffinity(0), file=open({str(tmp_path / 'cores')!r}, 'a'), flush=True)\n"
    scratch.edit("bench_models/toy.py", "    fault = ", f"{note}    fault = ")
    scratch.commit("Note the cores")
    done = scratch.mxbench("run", *TOYS, "--device", "gpu:0,1", "--json")
    first = json.loads(done.stdout)
    assert first["machine"]["name"] == "gpu-simulated-gpu" and len(scratch.stored()) == 3
    assert len(set(cards(first["results"]).values())) == 2 and {r["processes"] >= 7 for r in first["results"]} == {True}
    zero, one = sorted({tuple(line.split()) for line in (tmp_path / "cores").read_text().splitlines()})
    assert (zero[0], one[0]) == ("0", "1") and not {*zero[1:]} & {*one[1:]}

    later = scratch.commit("Nothing")
    scratch.asv("run", "-b", r"^toy\.forward\('n=[23]", MXBENCH_DEVICE="gpu:1,0")
    kept = {each.params["n"]: each.facts["card_id"] for each in scratch.stored(later).values()}
    assert kept == {n: cards(first["results"])[n] for n in (2, 3)}
    done = scratch.mxbench("run", *TOYS, *BOTH, "--skip-existing")
    assert "[1/1] toy(n=1)" in done.stderr and len(scratch.stored(later)) == 3


def test_unequal_cards_are_separate_machines_that_each_run_everything(scratch, monkeypatch):
    monkeypatch.setenv("SIMGPU_SAME_MODEL", "0")
    flags = "-b", r"^toy\.forward\('n=1", *BOTH
    machines = [result["machine"] for result in scratch.json("run", *flags)["results"]]
    assert [path.parent.name for path in scratch.paths()] == machines and len(set(machines)) == 2
    assert scratch.json("run", *flags, "--quick", SIMGPU_CARDS="1")["machine"]["name"] == machines[0]
    assert "No suspected change" in scratch.mxbench("confirm", *flags).stdout
    scratch.commit("Nothing")
    table = scratch.mxbench("gate", "HEAD~1", "HEAD", *flags, "--threshold", 500, "--store").stdout
    assert all(f"n=1 [{name}]" in table for name in machines) and "2 unchanged" in table
    assert [len(json.loads(path.read_text())["verdicts"]) for path in scratch.path.glob("results/*/*.verdicts")] == [
        1,
        1,
    ]
    assert "cannot have one name" in scratch.mxbench("run", *flags, "--machine", "lab", status=2).stderr


def test_too_few_cores_and_cards_that_are_not_there(scratch):
    threads = str(len(os.sched_getaffinity(0)))
    done = scratch.mxbench("run", *TOYS, *BOTH, "--quick", "--json", OMP_NUM_THREADS=threads)
    document = json.loads(done.stdout)
    assert "Using 1 of 2 cards" in done.stderr and document["machine"]["name"] == "gpu-simulated-gpu"
    assert len(set(cards(document["results"]).values())) == 1
    for command, message in (("run --device gpu:0,2", "no card gpu:2"), ("run --device gpu:1,1", "twice"), ("verify --device gpu:all", "takes one")):  # fmt: skip
        assert message in scratch.mxbench(*command.split(), status=2).stderr


def test_a_card_that_cannot_be_used_is_left_out(scratch):
    hold = "import ctypes as c, time; d = c.CDLL('libcuda.so.1'); d.cudaSetDevice(1); d.cudaMalloc(c.byref(c.c_void_p()), c.c_size_t(1)); print(flush=True); time.sleep(600)"
    holder = scratch.start("python", "-c", hold, SIMGPU_EXCLUSIVE="1")
    try:
        holder.stdout.readline()
        done = scratch.mxbench("run", *TOYS, *BOTH, "--quick", "--json", SIMGPU_EXCLUSIVE="1")
    finally:
        holder.kill()
    results = json.loads(done.stdout)["results"]
    assert [result["status"] for result in results] == ["ok"] * 3 and len(set(cards(results).values())) == 1
    assert "Leaving out card" in done.stderr and "exclusive-process mode" in done.stderr
    assert "See nvidia-smi, or choose another" in done.stderr, "NVML shows the holder, though MXNet may not say why"
    assert "no code for" in scratch.mxbench("run", *TOYS, *BOTH, status=2, SIMGPU_CAPABILITY="90").stderr


def test_killing_a_cards_process_loses_nothing_that_had_finished(scratch):
    process = scratch.start("mxbench", "run", *TOYS, *BOTH, "--size", "small", "--json", TOY_2="hang")
    wait_for(scratch.paths)
    before = scratch.stored()
    for _ in range(2):
        family = wait_for(lambda: family_of_a_busy_slot(process))
        family[0].kill()
        wait_for(lambda family=family: all(map(is_gone, family)))
    out, err = process.communicate(timeout=60)
    one, two = json.loads(out)["results"]
    assert (process.returncode, one["status"], two["status"]) == (1, "ok", "failed") and "SIGKILL" in two["note"]
    assert "Trying toy(n=2) again" in err and scratch.stored() == before and len(before) == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interruption_leaves_no_process(scratch, how):
    process = scratch.start("mxbench", "run", *TOYS, *BOTH, "--size", "small", TOY_2="hang")
    wait_for(scratch.paths)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=60)[1] and len(scratch.stored()) == 1
    wait_for(lambda: all(map(is_gone, family)), 30)


def test_a_case_that_shares_no_process_is_stored_as_it_ends(scratch):
    scratch.edit("benchmarks/toy.py", "trains=False", "trains=False, shares_process=False")
    process = scratch.start("mxbench", "run", *TOYS, *BOTH, TOY_2="hang", TOY_3="hang")
    try:
        wait_for(scratch.paths, 60)
    finally:
        process.kill()
    assert list(scratch.stored()) == [("toy.forward", "n=1")]


def test_a_second_card_does_not_wait_for_the_first_in_the_same_folder(scratch):
    first = scratch.start("mxbench", "run", *TOYS, "--device", "gpu:0", "--machine", "lab", "-b", r"toy\.cold", TOY_1="hang")  # fmt: skip
    try:
        assert "Using" in first.stderr.readline()
        done = scratch.mxbench("run", "-b", r"toy\.forward\('n=2", "--device", "gpu:1", "--machine", "lab")
        assert "Another run is at work" in done.stderr
        assert "Waiting" not in done.stderr and first.poll() is None and len(scratch.stored()) == 1
    finally:
        first.kill()


def test_a_gate_and_max_time(scratch):
    document = scratch.json("gate", *TOYS, *BOTH, "--head-env", "TOY_SECONDS=0.02", "--explain", status=1)
    assert [(case["params"]["n"], case["verdict"]) for case in document["cases"]] == [
        (n, "regressed") for n in (1, 2, 3)
    ]
    assert len({case["card"] for case in document["cases"]}) == 2 and not document["differences"]
    assert all(case["operators"] for case in document["cases"])
    late = *TOYS, *BOTH, "--max-time", 0.001
    assert "3 inconclusive" in scratch.mxbench("gate", "HEAD", *late, status=3).stdout
    assert {result["status"] for result in scratch.json("run", *late, status=3)["results"]} == {"n/a"}


class OnCards(Subject):
    wrapper = Simulated.wrapper


def test_a_subject_that_is_built(scratch, tmp_path):
    """Its range takes two groups, and one commit does not build."""
    subject = OnCards(tmp_path / "subject")
    factors = [1, 1, 1, 1, 3, 3, 3]
    commits = []
    for number, factor in enumerate(factors):
        subject.write("state", "broken" if number == 1 else "whole")
        commits.append(subject.commit_factor(factor, f"Commit {number}"))
    subject.initialise()
    subject.configure(build_command=["python -c \"assert open('state').read() == 'whole'\""], environment_type="uv")
    results = subject.json("run", f"{commits[0]}..HEAD", *BOTH, status=1)["results"]
    tracked = {result["commit"]: result["value"] for result in results if result["benchmark"] == "bench.track_factor"}
    assert tracked == {**dict(zip(commits[1:], factors[1:], strict=True)), commits[1]: None}
    timed = [subject.stored(commit)["bench.time_work", "default"] for commit in commits[2:]]
    assert len({each.facts["card_id"] for each in timed}) == 1 and timed[1].processes >= 14
    assert (
        "Building" not in subject.mxbench("run", "HEAD~1..HEAD", *BOTH, "--skip-existing").stderr.partition("Using")[2]
    )

    flags = "-b", "time_work", *BOTH, "--threshold", 50
    found = subject.json("bisect", commits[0], "HEAD", *flags)
    assert found["commit"] == commits[4] and found["cases"][0]["operators"]
    assert len({case["card"] for tried in found["tried"] for case in tried["cases"]}) == 2
    assert [case["commit"] for case in subject.json("confirm", *flags, status=1)["cases"] if case["verdict"] == "regressed"] == [commits[4]]  # fmt: skip

    subject.write("benchmarks/hang.py", "import time\ndef time_for_ever():\n    time.sleep(600)\n")
    other = subject.start("mxbench", "run", f"{commits[0]}^!", "-b", "for_ever", "--device", "gpu:0")
    try:
        wait_for(lambda: "Using" in other.stderr.readline())
        done = subject.mxbench("run", "-b", "track_factor", "--device", "gpu:1", "--json")
        assert "Waiting" not in done.stderr and json.loads(done.stdout)["results"][0]["value"] == 3
        assert list(subject.path.glob(".asv/env/run-1/*/bin/python"))
    finally:
        other.kill()
