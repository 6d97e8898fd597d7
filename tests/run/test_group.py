"""What a run measures and stores of a group of commits, on the fake executor."""

import pytest

from mxbench.core.deadline import Deadline
from mxbench.core.reason import Reason
from mxbench.run.group import Commit, Group
from mxbench.run.record import Options
from mxbench.run.storage import Storage
from mxbench.store.result_file import ResultFile
from mxbench.subject.building import BuildFailed
from tests.fakes import FakeExecutor, job, revision

JOBS = [job(1), job(2)]


@pytest.fixture
def executor(tmp_path):
    fake = FakeExecutor(tmp_path, lambda commit, n: commit + n / 10)
    fake.project.repository = None  # its commits are made up
    return fake


def commits(executor, *numbers):
    return [Commit(executor.fake, revision(number)) for number in numbers]


def measure(executor, its_commits, jobs=JOBS, **options):
    """Give each commit's measurements, as they are shown."""
    group = Group(executor, its_commits, jobs, Options(**options), Storage(executor.project))
    group.measure(to_follow=0)
    return [[each for _, (each,) in outcome.measured] for commit in its_commits for outcome in group.outcomes(commit)]


def stored(executor, number):
    paths = executor.project.results.glob(f"m/{str(number) * 8}-*.json")
    return [each for path in paths for each in ResultFile.load(path).measurements.values()]


def test_each_commit_gets_its_own_numbers(executor):
    shown = measure(executor, commits(executor, 1, 2))
    assert [[each.value for each in found] for found in shown] == [[1.1, 1.2], [2.1, 2.2]]
    assert [[each.value for each in stored(executor, number)] for number in (1, 2)] == [[1.1, 1.2], [2.1, 2.2]]


def test_the_commit_that_two_groups_share_has_the_samples_of_both(executor):
    first, shared, last = commits(executor, 1, 2, 3)
    for group in ([first, shared], [shared, last]):
        Group(executor, group, JOBS, Options(), Storage(executor.project)).measure(to_follow=0)
    assert [stored(executor, number)[0].processes for number in (1, 2, 3)] == [7, 14, 7]


def test_what_is_stored_is_skipped_and_still_shown(executor):
    measure(executor, commits(executor, 1), JOBS[:1])
    executor.fake.calls.clear()
    shown = measure(executor, commits(executor, 1, 2), skip=["ok"])
    assert set(executor.fake.calls) == {(1, 2), (2, 1), (2, 2)} and [each.value for each in shown[0]] == [1.1, 1.2]


def test_a_lost_task_and_a_lack_of_time_are_shown_and_not_stored(executor):
    executor.loses = {"fake(n=2)"}
    ((kept, lost),) = measure(executor, commits(executor, 1))
    assert (kept.status, lost.status, lost.note) == ("ok", "failed", "the job was lost")
    assert [each.case for each in stored(executor, 1)] == ["n=1"]
    (late,) = measure(executor, commits(executor, 2), deadline=Deadline(0))
    assert [each.reason for each in late] == [Reason.OUT_OF_TIME] * 2 and not stored(executor, 2)


def test_a_commit_that_does_not_build_costs_the_others_nothing(executor, monkeypatch):
    def use(wanted, use=executor.fake.use):
        if wanted == revision(1):
            raise BuildFailed("It does not build.")
        return use(wanted)

    monkeypatch.setattr(executor.fake, "use", use)
    measure(executor, commits(executor, 1, 2))
    assert [[each.reason for each in stored(executor, n)] for n in (1, 2)] == [[Reason.NO_BUILD] * 2, [None] * 2]


def test_what_is_stored_is_shown_even_when_the_time_is_over(executor):
    executor.project.repository = None
    measure(executor, commits(executor, 1))
    executor.fake.facts_without_starting = executor.fake.facts
    (shown,) = measure(executor, commits(executor, 1), skip=["ok"], deadline=Deadline(0))
    assert [each.value for each in shown] == [1.1, 1.2]
