"""How many processes a run gives a time, and how it treats their faults."""

import itertools

from mxbench.core.measurement import WIDE
from mxbench.core.reason import Reason
from mxbench.sampling import precision
from mxbench.sampling.card_watch import CardWatch
from mxbench.sampling.plan import Plan
from mxbench.sampling.precision import sample_to_precision
from mxbench.sampling.process_run import Sample
from mxbench.sampling.sampler import Sampler
from mxbench.sampling.workers import Fault
from tests.fakes import FakeExecutor, job

THROTTLED = frozenset({"The card was throttled by its temperature."})


def sampled(launcher, commits=(1,)):
    """Give the number of processes and the measurement at each commit."""
    samplers = [Sampler(launcher.target(commit), job(), Plan()) for commit in commits]
    sample_to_precision(samplers)
    assert not launcher.alive
    return [(len(sampler.runs), *sampler.measurements()) for sampler in samplers]


def taking(tmp_path, seconds):
    return FakeExecutor(tmp_path, lambda *_: next(seconds)).fake


def test_sampling_stops_when_tight_and_marks_what_stayed_wide(tmp_path):
    assert Sample([1.0, 9.0, 0.9]).value == 1
    ((processes, tight),) = sampled(taking(tmp_path, itertools.repeat(1.0)))
    assert (processes, tight.samples, tight.processes, tight.warnings) == (7, [1.0] * 7, 7, [])
    ((processes, wide),) = sampled(taking(tmp_path, itertools.cycle([1.0, 2.0])))
    assert (processes, wide.processes, wide.warnings) == (10, 10, [WIDE])


def test_a_costly_case_gets_no_more_than_the_fewest_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "CHEAP_SECONDS", 0)
    ((processes, wide),) = sampled(taking(tmp_path, itertools.cycle([1.0, 2.0])))
    assert (processes, wide.warnings) == (7, [WIDE])


def test_throttled_samples_are_retaken_unless_all_are_throttled(tmp_path, monkeypatch):
    seconds = []

    def in_a_process(values):
        return lambda *_: seconds.append(next(values)) or seconds[-1]

    monkeypatch.setattr(CardWatch, "take_disturbances", lambda _: THROTTLED if seconds[-1] == 2 else frozenset())
    launcher = FakeExecutor(tmp_path, in_a_process(itertools.chain([2.0] * 5, itertools.repeat(1.0)))).fake
    ((processes, retaken),) = sampled(launcher)
    assert (processes, retaken.samples, retaken.warnings) == (12, [1.0] * 7, [])
    ((processes, always),) = sampled(FakeExecutor(tmp_path, in_a_process(itertools.repeat(2.0))).fake)
    assert (processes, always.value, always.warnings) == (7, 2.0, [*THROTTLED])


def test_commits_take_turns_and_all_get_a_round_that_one_needs(tmp_path):
    loose = itertools.cycle([0.005, 0.01])
    launcher = FakeExecutor(tmp_path, lambda commit, _: 0.005 if commit == 1 else next(loose)).fake
    assert [processes for processes, _ in sampled(launcher, (1, 2))] == [10, 10]
    assert len(list(itertools.groupby(launcher.calls))) > 10 * 4


def test_a_case_fails_only_on_what_it_meets_alone(tmp_path):
    def seconds_of(commit, _):
        if commit == 3 or (commit == 2 and launcher.alive > 1):
            raise Fault(Reason.HOST_MEMORY, "out of host memory")
        return 1.0

    launcher = FakeExecutor(tmp_path, seconds_of).fake
    found = [(processes, each.status) for processes, each in sampled(launcher, (1, 2, 3))]
    assert found == [(7, "ok"), (7, "ok"), (0, "failed")]


def test_a_hang_is_not_waited_for_twice(tmp_path):
    hangs = []

    def seconds_of(commit, _):
        if commit == 2:
            hangs.append(commit)
            raise Fault(Reason.TIMEOUT, "no answer")
        return 1.0

    assert [each.status for _, each in sampled(FakeExecutor(tmp_path, seconds_of).fake, (1, 2))] == ["ok", "failed"]
    assert len(hangs) == 1
