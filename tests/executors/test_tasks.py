"""The parts of sharing work that need no card. gpu/test_several_cards.py and end_to_end/test_slurm.py have the whole."""

import argparse
import multiprocessing
import pickle
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.commands.hardware import add_slurm
from mxbench.compare.bisect_search import GOOD, SKIPPED, SLOW, search
from mxbench.core.benchmark import Benchmark, Case, Job
from mxbench.core.deadline import Deadline
from mxbench.core.measurement import Measurement
from mxbench.executors.tasks import deal_out
from mxbench.machine.device import Device
from mxbench.machine.physical_cores import share_out
from mxbench.run.card_affinity import earlier_cards
from mxbench.run.storage import Addition, Address, Storage
from mxbench.sampling.scheduler import grouped
from mxbench.subject.environments import Pinned
from mxbench.subject.project import Project

SUITE = Benchmark("x", 1, [], trains=False)
MACHINE = {"machine": "m", "device": "gpu", "gpu": "A card"}


def jobs(count):
    return [Job(Case(SUITE, {"n": n}), ["forward"]) for n in range(count)]


def store(project, n, card="", commit="HEAD"):
    address = Address(MACHINE, Pinned(project, Device(None)), project.revision(commit))
    new = Measurement("x.forward", f"n={n}", {"n": n}, "1.1", "seconds", "ok", 1.0, facts={"card_id": card})
    return Addition(address, [new], append=False)


@given(st.integers(0, 200), st.integers(1, 70), st.integers(1, 4))
def test_tasks_hold_every_job_once_keep_groups_together_and_are_even(count, width, together):
    tasks = [[job.case.params["n"] for job in task] for task in deal_out(grouped(jobs(count), lambda job: job.case.params["n"] // together), width, 8)]  # fmt: skip
    assert sorted(n for task in tasks for n in task) == list(range(count))
    assert all(n - n % together in task for task in tasks for n in task)
    assert len(tasks) >= min(width, -(-count // together))
    assert all(len(task) < 8 + together and len(task) - min(map(len, tasks)) <= together for task in tasks)


@given(st.integers(1, 40), st.integers(1, 2), st.integers(2, 9), st.integers(1, 8))
def test_cards_get_equal_shares_of_whole_cores(count, siblings, cards, threads):
    cores = [[core + count * sibling for sibling in range(siblings)] for core in range(count)]
    shares = share_out(cores, cards, threads)
    used = [cpu for share in shares for cpu in share]
    assert len(used) == len(set(used)) and len({len(share) for share in shares}) == 1
    assert all({*cores[cpu % count]} <= {*share} for share in shares for cpu in share)
    assert len(shares[0]) >= min(threads, count) * siblings
    assert len(shares) == cards or (len(shares) + 1) * threads > count


@given(st.data(), st.integers(1, 60), st.integers(1, 8))
def test_a_search_that_tries_several_commits_at_once(data, count, at_once):
    first, skipped = data.draw(st.integers(0, count - 1)), data.draw(st.sets(st.integers(0, count), max_size=3))
    rounds = []

    def judge(commits):
        rounds.append(commits)
        return [SKIPPED if commit in skipped else SLOW if commit >= first else GOOD for commit in commits]

    found = search(range(count), judge, at_once)
    assert first in found and {*found[:-1]} <= skipped and all(len(commits) <= at_once for commits in rounds)
    assert skipped or not rounds or (at_once + 1) ** (len(rounds) - 1) < count


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [("", "", ["", "", "", ""]), ("abba", "", "abba"), ("abba", "ba", "baba"), ("aaab", "", "aaab"),
     ("aaaa", "", ["a", "a", "", ""]), ("abcc", "", ["a", "b", "", ""])],
    ids=["no history", "as before", "the nearest commit counts", "however uneven", "a new card gets a share", "a card is gone"],
)  # fmt: skip
def test_a_case_stays_on_its_card(scratch, older, newer, expected):
    project = Project(scratch.path)
    for commit, cards in (("HEAD", newer), ("HEAD~1", older)):
        for n, card in enumerate(cards):
            Storage(project).add(store(project, n, card, commit))
    newest = project.revision(scratch.commit("Next"))
    assert earlier_cards(Pinned(project, Device(None)), newest, "m", jobs(4), ["a", "b"]) == list(expected)


def test_several_writers_of_one_file_lose_nothing(scratch):
    project = Project(scratch.path)
    additions = [store(project, n) for n in range(120)]

    def write(share):
        storage = Storage(project)
        for addition in share:
            storage.add(addition)

    writers = [multiprocessing.get_context("fork").Process(target=write, args=[additions[i::4]]) for i in range(4)]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    assert len(scratch.stored()) == 120


def test_runs_on_cards_share_a_folder_and_one_on_the_cpu_waits_for_them(tmp_path):
    def start(lock):
        code = f"from mxbench.machine.locks import *\nwith {lock}(Path.cwd()) as number: print(number, flush=True); input()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, text=True, **pipes)

    first = start("share_checkout")
    assert first.stdout.readline() == "0\n"
    second = start("share_checkout")
    assert second.stdout.readline() == "1\n"
    alone = start("hold_checkout")
    for process in (first, second):
        assert "Waiting" in alone.stdout.readline()
        process.communicate("\n")
    assert alone.stdout.readline() == "None\n"
    late = start("share_checkout")
    assert "Waiting" in late.stdout.readline()
    alone.communicate("\n")
    assert late.communicate("\n")[0] == "0\n"


def test_a_deadline_holds_on_a_host_with_another_monotonic_clock(monkeypatch):
    sent, now = pickle.dumps([Deadline(10), Deadline()]), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 10**6)
    limited, unlimited = pickle.loads(sent)
    assert 500 < limited.seconds_left <= 600.1 and unlimited.part(3).seconds_left == float("inf")


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--slurm-partition=a\ntouch x", "one line"), ("--slurm-option=comment=it's", "no quote"), ("--slurm-gres=gpu:a100:2", "must end in :1"),
     ("--slurm-gres=gpu:10", "must end in :1"), ("--slurm-option=time=5", "Use --slurm-time"), ("--slurm-option=array=1", "decides array"),
     ("--slurm-option=-A", "long option"), ("--slurm-time=1:00:00", "whole number")],
)  # fmt: skip
def test_slurm_options_that_are_refused(capsys, flag, message):
    add_slurm(parser := argparse.ArgumentParser())
    with pytest.raises(SystemExit):
        parser.parse_args([flag])
    assert message in capsys.readouterr().err
