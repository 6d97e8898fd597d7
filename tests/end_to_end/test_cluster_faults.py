"""Broken nodes, a site's limits and shared disks, which the one node of test_slurm.py cannot show."""

import json
import os
import re
import shutil
import sys

import pytest

from mxbench.executors.slurm_queue import State
from scripts.scratch import ROOT
from tests import slurm_stand_in
from tests.scratch import ONE, wait_for

TOYS = "-b", r"^toy\.forward\("
QUICK_ONE = "run", "-b", ONE, "--quick", "--slurm", "--json"
# What Python does at its start, on a node or a disk that has that fault.
FULL_NODE = "import os\ndef full(*_): raise OSError(28, 'No space left on device')\nos.memfd_create = full\n"
NO_LOCKS = "import fcntl\ndef refuse(*_): raise OSError({}, 'No locks')\nfcntl.flock = refuse\n"
LOCKS_OF_ONE_HOST = """
import fcntl, pathlib
fcntl.flock, read = lambda *_: None, pathlib.Path.read_text
pathlib.Path.read_text = lambda path, *rest, **named: (
    read(path).replace("\\n", ",localflock\\n") if path.name == "mountinfo" else read(path, *rest, **named)
)
"""
TWO_THREADS_OF_A_CORE = """
import pathlib
read = pathlib.Path.read_text
pathlib.Path.read_text = lambda path, *rest, **named: "0" if path.parent.name == "topology" else read(path, *rest, **named)
"""


def starting_with(folder, code):
    """Return the variables under which Python runs that code first."""
    (folder / "start").mkdir()
    (folder / "start/sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder / "start")}


class Site:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name in ("sbatch", "squeue", "scancel", "srun"):
            script = f'#!/bin/sh\nexec "{sys.executable}" -IS "{slurm_stand_in.__file__}" "{folder}" {name} "$@"\n'
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        self.configure()

    def configure(self, **settings):
        (self.folder / "site.json").write_text(json.dumps({"nodes": {"good": {}}, **settings}))

    def jobs(self, key):
        return [job[key] for job in slurm_stand_in.jobs_in(self.folder)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "site")
    monkeypatch.setenv("PATH", f"{site.folder}:{os.environ['PATH']}")
    yield site
    assert not {*site.jobs("state")} & {*slurm_stand_in.IN_THE_QUEUE}


def statuses(done):
    return [result["status"] for result in json.loads(done.stdout)["results"]]


def test_a_broken_node_costs_one_try_and_gets_no_further_job(site, scratch, tmp_path):
    site.configure(nodes={"full": starting_with(tmp_path, FULL_NODE), "good": {}})
    done = scratch.mxbench(*QUICK_ONE, "--slurm-option=exclude=mine")
    assert statuses(done) == ["ok"] and site.jobs("node") == ["full", "good"]
    assert "failed on full: No space left on device" in done.stderr
    assert site.jobs("options")[1]["exclude"] == "mine,full"


def test_an_error_on_the_only_node_ends_the_command_after_a_second_try(site, scratch, tmp_path):
    site.configure(nodes={"full": starting_with(tmp_path, FULL_NODE)})
    assert "error: No space left on device" in scratch.mxbench(*QUICK_ONE, status=2).stderr
    assert site.jobs("node") == ["full", "full"]


def test_a_limit_on_submitted_jobs_and_an_outage_only_delay_the_run(site, scratch):
    site.configure(most_jobs=1, outages=2)
    done = scratch.mxbench("run", *TOYS, "--quick", "--slurm", "--json")
    assert statuses(done) == ["ok", "ok"] and len(site.jobs("id")) == 2


def test_a_job_that_would_never_start_ends_the_command_once_the_others_are_stored(site, scratch):
    site.configure(reasons={"0": ["PartitionNodeLimit", 2], "1": "QOSMaxWallDurationPerJobLimit"})
    done = scratch.mxbench("run", *TOYS, "--slurm", "--max-time=5", status=2)
    assert "would never start the jobs: QOSMaxWallDurationPerJobLimit" in done.stderr
    assert list(scratch.stored()) == [("toy.forward", "n=1")] and site.jobs("state") == ["COMPLETED", "CANCELLED"]


def test_max_time_ends_the_wait_for_the_job_that_looks_first_on_any_cluster(site, scratch):
    site.configure(reasons={"0": "QOSMaxJobsPerUserLimit"})
    (scratch.path / "benchmarks/plain.py").write_text("def track_one():\n    return 1\n")
    scratch.commit("Add an ordinary benchmark")
    process = scratch.start("mxbench", "run", "-b", "track_one", "--slurm", "--max-time=0.1", SBATCH_CLUSTERS="far")
    try:
        err = process.communicate(timeout=55)[1]
    finally:
        process.kill()
    assert process.returncode == 3 and "had not begun when --max-time ran out" in err
    assert {*site.jobs("cluster")} <= {"far"} and ("QOSMaxJobsPerUserLimit" in err or not site.jobs("id"))


def test_a_job_that_runs_out_of_memory_gets_more_unless_the_user_has_chosen(site, scratch):
    site.configure(megabytes=[10000, 15000])
    assert statuses(scratch.mxbench(*QUICK_ONE)) == ["ok"] and site.jobs("megabytes") == [10000, 20000]
    done = scratch.mxbench(*QUICK_ONE, "--slurm-option=mem=12000")
    assert "raise --slurm-option mem=SIZE" in done.stderr and site.jobs("megabytes")[2:] == [12000]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_jobs_ask_for_whole_cores_and_record_when_they_get_one(site, scratch, tmp_path):
    site.configure(nodes={"small": starting_with(tmp_path, TWO_THREADS_OF_A_CORE)})
    (result,) = json.loads(scratch.mxbench(*QUICK_ONE).stdout)["results"]
    assert site.jobs("options")[0]["hint"] == "nomultithread" and result["facts"]["cores"] == "1"


def test_jobs_on_the_cpu_keep_their_unfinished_samples_apart(site, scratch, tmp_path):
    """Each job's case hangs in its third process, by when it has saved its samples. The next run goes on from both."""
    logged = (
        f"    with open(f'{tmp_path}/{{n}}.log', 'a+') as log:\n        print(os.getpid(), file=log); log.seek(0)\n"
        "        hangs = len(log.readlines()) > 2 and 'HANGS' in os.environ\n"
        "    time.sleep(600 * hangs)\n    fault = "
    )
    scratch.edit("bench_models/toy.py", "    fault = ", logged)
    scratch.commit("Log the processes")
    saves_often = "import mxbench.run.unfinished as it\nit.EVERY_SECONDS = 0\n"
    code = f"import sys\nif 'submitit.core._submit' in sys.orig_argv:\n    exec({saves_often!r})\n"
    site.configure(nodes={"good": starting_with(tmp_path, code)})

    def processes():
        return [len(path.read_text().split()) for path in sorted(tmp_path.glob("?.log"))]

    process = scratch.start("mxbench", "run", *TOYS, "--slurm", HANGS="1")
    try:
        wait_for(lambda: processes() == [3, 3])
    finally:
        process.terminate()
        process.communicate()
    results = scratch.json("run", *TOYS, "--skip-existing", "--slurm")["results"]
    assert [result["processes"] for result in results] == [count - 1 for count in processes()]


def test_a_node_that_lacks_the_python_of_an_environment_leaves_it_alone(scratch):
    scratch.mxbench("run", "-b", ONE, "--quick")  # which builds the environment, if no test has
    (scratch.path / ".asv/env").unlink()
    shared = scratch.path / ".asv/env/mxnet-1.9.1"
    shutil.copytree(ROOT / ".asv/env/mxnet-1.9.1", shared, ignore=shutil.ignore_patterns("bin", "lib*", "share"))
    (shared / "bin").mkdir()
    (shared / "bin/python").symlink_to("/only/on/the/login/node/python")
    (shared / "a package").touch()
    done = scratch.mxbench("run", "-b", ONE, "--quick", status=None, SLURM_JOB_ID="1", UV_OFFLINE="1")
    assert (shared / "a package").exists()
    assert done.returncode == 2 and "This node lacks /only/on/the/login/node/python" in done.stderr


@pytest.mark.parametrize("disk", [NO_LOCKS.format(524), LOCKS_OF_ONE_HOST], ids=["no flock", "localflock"])
def test_runs_exclude_each_other_on_a_disk_without_locks_and_a_killed_one_blocks_nothing(scratch, tmp_path, disk):
    environ = starting_with(tmp_path, disk)
    first = scratch.start("mxbench", "run", "-b", ONE, "--quick", TOY_1="hang", **environ)
    try:
        assert any("Using numpy" in line for line in first.stderr)
        second = scratch.start("mxbench", "run", "-b", ONE, **environ)
        assert "Another mxbench or asv run holds this folder" in second.stderr.readline()
    finally:
        first.kill()
        first.wait()
    err = second.communicate(timeout=300)[1]
    assert second.returncode == 0 and "Another run is at work" not in err and len(scratch.stored()) == 1, err
    assert not list(scratch.path.glob(".asv/trees/[!.]*"))


def test_under_max_time_the_case_with_the_oldest_result_is_submitted_first(site, scratch):
    scratch.mxbench("run", "-b", ONE)
    scratch.commit("Another day")
    done = scratch.mxbench("run", *TOYS, "--slurm", "--slurm-jobs=1", "--quick", "--max-time=60")
    assert re.findall(r"toy\((n=\d)\): submitted", done.stderr) == ["n=2", "n=1"]


def test_a_reason_that_slurm_gives_as_a_sentence_is_known_to_be_hopeless():
    assert State("PENDING", "Job's QOS not permitted to use this partition (gpu allows a not normal)").is_hopeless
    assert not State("PENDING", "Nodes required for job are DOWN, DRAINED or reserved").is_hopeless
