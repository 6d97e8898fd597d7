"""`--slurm` against a real Slurm. The command itself sees no driver, as on a login node."""

import json
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from scripts.manual import PAGES, run_examples
from tests.cluster import PROGRAMS, running_cluster
from tests.gpu.simulator import Simulated
from tests.scratch import ONE, wait_for
from tests.subjects import Subject

MISSING = [name for name, path in PROGRAMS.items() if not path]
# Without Slurm they are quick, so that `make test` says that it skipped them.
pytestmark = [pytest.mark.quick, pytest.mark.skip(f"Slurm is not installed: no {MISSING[0]}")] if MISSING else []
MACHINE = 20 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
TOYS = "-b", r"^toy\.forward", "--size", "small"


@pytest.fixture(scope="module")
def running():
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, running_cluster(Path(folder), MACHINE) as cluster:
        yield cluster


@pytest.fixture
def cluster(running, monkeypatch):
    for name, value in {**running.environ, "SIMGPU_SAME_MODEL": "1", "SIMGPU_COLD_MS": "0"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SIMGPU_MACHINE", str(MACHINE))
    monkeypatch.delenv("MXBENCH_DEVICE")
    yield running
    left = running.jobs()
    running.command("scancel", "--me")
    assert not left


def locally(scratch):
    """The same folder, on a machine with two such cards."""
    local = object.__new__(Simulated)
    local.path = scratch.path
    return local


def hanging_job(cluster, scratch, but=()):
    """Once the other case is stored, the one job that still runs."""
    wait_for(scratch.paths)
    return wait_for(
        lambda: len(jobs := cluster.jobs()) == 1 and jobs[0] not in but and cluster.jobs("--states=RUNNING")
    )[0]


@pytest.mark.toy_on_mxnet
def test_a_run_over_three_commits_and_a_gate_give_the_results_of_local_ones(cluster, scratch):
    commits = [scratch.first]
    for old, new in (("0.002", "0.01"), ("0.01", "0.03")):
        scratch.edit("bench_models/toy.py", f"START = {old},", f"START = {new},")
        commits.append(scratch.commit(f"Sleep for {new}"))
    run = "run", f"{scratch.before_toy}..HEAD", *TOYS
    done = scratch.mxbench(*run, "--json", "--slurm", "--slurm-partition=cards", "--slurm-time=10", "--slurm-jobs=2")
    there = json.loads(done.stdout)
    assert "submitted as job" in done.stderr and "[2/2]" in done.stderr
    stored = [scratch.stored(commit) for commit in commits]
    here = locally(scratch).json(*run, "--quick", "--device", "gpu:all")
    assert there["machine"] == here["machine"] == {"name": "gpu-simulated-gpu", "device": "gpu", "gpu": "Simulated GPU"}
    assert len(there["results"]) == 6
    for ours, theirs in zip(here["results"], there["results"], strict=True):
        assert all(ours[key] == theirs[key] for key in ("benchmark", "params", "commit", "environment", "status"))
        assert theirs["value"] == pytest.approx(ours["value"], rel=0.3, abs=0.003) and theirs["processes"] >= 7
        assert (
            stored[commits.index(theirs["commit"])]["toy.forward", f"n={theirs['params']['n']}"].value
            == theirs["value"]
        )
    assert all(len({file[key].facts["card_id"] for file in stored}) == 1 for key in stored[0])

    gate = "gate", *commits[1:], *TOYS, "--threshold", 30
    there, here = (
        scratch.json(*gate, "--slurm", "--store", status=1),
        locally(scratch).json(*gate, "--device=gpu:all", status=1),
    )
    assert there["head"] == here["head"] and list(scratch.path.glob("results/gpu-simulated-gpu/*.verdicts"))
    for ours, theirs in zip(here["cases"], there["cases"], strict=True):
        assert ours["params"] == theirs["params"] and ours["verdict"] == theirs["verdict"] == "regressed"
        assert theirs["ratio"] == pytest.approx(ours["ratio"], rel=0.3)
    assert not list((scratch.path / ".asv/slurm").iterdir())


@pytest.mark.toy_on_mxnet
def test_a_cancelled_job_is_tried_once_more_and_then_fails_with_its_log(cluster, scratch):
    process = scratch.start("mxbench", "run", *TOYS, "--slurm", "--json", TOY_2="hang")
    first = hanging_job(cluster, scratch)
    cluster.command("scancel", first)
    second = hanging_job(cluster, scratch, but=[first])
    wait_for(
        lambda: "Using mxnet" in "".join(map(Path.read_text, scratch.path.glob(f".asv/slurm/*/{second}_0_log.out")))
    )
    cluster.command("scancel", second)
    out, err = process.communicate(timeout=60)
    one, two = json.loads(out)["results"]
    assert (process.returncode, one["status"], two["status"]) == (1, "ok", "failed")
    assert "will be tried again" in err and "    Using mxnet" in err and "CANCELLED" in two["note"]
    assert [*scratch.path.glob(f".asv/slurm/*/{two['note'].partition('Its log is …/')[2]}")]
    assert list(scratch.stored()) == [("toy.forward", "n=1")]


def test_a_job_that_is_killed_once_costs_nothing(cluster, scratch, tmp_path):
    once = f"    if n == 2 and not os.path.exists({str(tmp_path / 'once')!r}):\n        open({str(tmp_path / 'once')!r}, 'w')\n"
    kill = "        os.system('scancel --batch --signal=KILL $SLURM_JOB_ID'); time.sleep(60)\n"
    scratch.edit("bench_models/toy.py", "    fault = ", f"{once}{kill}    fault = ")
    done = scratch.mxbench("gate", "HEAD", *TOYS, "--slurm", "--device=cpu", "--threshold=200")
    assert "will be tried again" in done.stderr and "2 unchanged" in done.stdout and "not a GPU result" in done.stdout


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interruption_leaves_no_job_and_skip_existing_goes_on(cluster, scratch, how):
    process = scratch.start("mxbench", "run", *TOYS, "--slurm", TOY_2="hang")
    hanging_job(cluster, scratch)
    before = scratch.stored()
    process.send_signal(how)
    process.communicate(timeout=60)
    if how == signal.SIGKILL:
        wait_for(lambda: not cluster.jobs(), 30)
        assert not list(scratch.path.glob(".asv/slurm/*/*submitted.pkl"))
        return
    assert process.returncode == 130 and not cluster.jobs()
    done = scratch.mxbench("run", *TOYS, "--slurm", "--skip-existing")
    after = scratch.stored()
    assert len(after) == 2 and before.items() <= after.items() and "toy(n=1)" not in done.stderr


def test_commits_are_built_once_and_never_in_a_job(cluster, tmp_path):
    subject = Subject(tmp_path / "subject")
    commits = [subject.commit_factor(factor, f"Factor {factor}") for factor in (1, 2, 3)]
    subject.initialise()
    note = f"import os; print(os.environ['ASV_COMMIT'], os.environ.get('SLURM_JOB_ID'), file=open('{tmp_path}/builds', 'a'))"
    subject.configure(build_command=[f'python -c "{note}"'], environment_type="uv")
    (subject.path / "asv.conf.json").rename(subject.path / "asv.gpu.json")
    arguments = "-b", "track_factor", "--slurm", "--config", "asv.gpu.json"
    results = subject.json("run", f"{commits[0]}..HEAD", *arguments)["results"]
    assert [(result["commit"], result["value"]) for result in results] == [(commits[2], 3), (commits[1], 2)]
    assert sorted((tmp_path / "builds").read_text().splitlines()) == sorted(f"{commit} None" for commit in commits[1:])


def test_unequal_cards_are_not_stored_as_one_machine(cluster, scratch):
    done = scratch.mxbench("run", *TOYS, "--slurm", SIMGPU_SAME_MODEL="0")
    assert "unequal hardware" in done.stderr
    assert {path.parent.name for path in scratch.paths()} == {"gpu-simulated-gpu-a", "gpu-simulated-gpu-b"}


@pytest.mark.toy_on_mxnet
def test_a_job_on_an_unusable_card_is_tried_again_and_names_its_node(cluster, scratch):
    done = scratch.mxbench("run", "-b", ONE, "--slurm", status=None, SIMGPU_CAPABILITY="90")
    assert done.returncode and "will be tried again" in done.stderr and not scratch.paths()
    assert f"Simulated GPU on {socket.gethostname().partition('.')[0]}: " in done.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--slurm-partition=none", "invalid partition"), ("--slurm-time=61", "would never start the jobs: Partition"), ("--slurm-gres=gpu:h100:1", "Slurm refused")],
)  # fmt: skip
def test_what_the_cluster_cannot_give(cluster, scratch, flag, message):
    assert message in scratch.mxbench("run", "-b", ONE, "--slurm", flag, status=2).stderr


def test_max_time_cancels_what_still_waits_whatever_slurms_own_variables_say(cluster, scratch):
    theirs = {
        "SBATCH_PARTITION": "none",
        "SBATCH_JOB_NAME": "mine",
        "SQUEUE_PARTITION": "none",
        "SCANCEL_PARTITION": "none",
    }
    flags = "--slurm", "--slurm-partition=cards", "--slurm-option=hold", "--max-time=0.1"
    done = scratch.mxbench("run", *TOYS, *flags, status=3, **theirs)
    assert "waiting in the queue: JobHeldUser" in done.stderr and "did not fit into --max-time" in done.stdout


def test_a_job_gets_as_many_cards_as_its_case_wants_if_the_cluster_has_them(cluster, scratch):
    pattern = r"^mlp_parallel\.gpu_memory\('batch=4096 hidden=2048 layers=1 "
    one, two, four, eight = scratch.json("run", "--slurm", "-b", pattern)["results"]
    assert one["value"] > two["value"] == max(two["by_card"]) and len(two["by_card"]) == 2
    assert (four["reason"], eight["reason"]) == ("too_few_cards", "too_few_cards")


def test_the_manuals_example(cluster, tmp_path):
    (page,) = (page for page in PAGES if "# needs Slurm" in page.read_text())
    (example,) = run_examples(page, tmp_path, "Slurm")
    assert "Measured on Simulated GPU" in example.output
