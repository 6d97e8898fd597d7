"""Giving experiments round after round, for as long as a stopping rule asks and the time allows."""

import abc
import random
import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..core import console
from ..core.deadline import Deadline

REPORT_SECONDS = 0.5

T = TypeVar("T")


class Experiment(abc.ABC):
    """The cases and targets whose processes take turns in a round: in a gate, one case on both sides."""

    def __init__(self, label: str, shares: Hashable = None, held_with: Hashable = None) -> None:
        self.label = label
        self.shares = shares  # is equal for experiments that can share a process or a parent
        self.held_with = held_with or self  # is equal for those whose results are shown against each other
        self.durations: list[float] = []  # the seconds of each of its rounds

    @abc.abstractmethod
    def take_round(self) -> None: ...

    def end_round(self) -> None:  # noqa: B027
        """Do what must wait until all that share its process have taken their rounds."""

    @property
    def claim_to_a_fresh_process(self) -> int:
        """Say how much it wants to be the first of those that share a process."""
        return 0

    @property
    def spent(self) -> float:
        return sum(self.durations)


E = TypeVar("E", bound=Experiment)


class StoppingRule(abc.ABC, Generic[E]):
    @abc.abstractmethod
    def due(self, experiments: Sequence[E]) -> list[E]:
        """Choose those that are to get the next round, the most urgent first."""

    @abc.abstractmethod
    def rounds_left(self, experiment: E) -> float:
        """Guess how many more rounds an experiment will take."""

    def rounds_needed(self, experiment: E) -> int:
        """Count the rounds that an experiment that is due must still get, for its next one to be of any use."""
        return 1


@dataclass(frozen=True)
class Outlook:
    """How far some work has come."""

    seconds_left: float
    share_done: float  # of its experiments


class Scheduler(Generic[E]):
    def __init__(
        self,
        experiments: Sequence[E],
        deadline: Deadline | None = None,
        report: Callable[[Outlook], object] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`experiments` are all that it will be given, so that the outlook which it reports covers them."""
        self._experiments, self._deadline, self._report = experiments, deadline or Deadline(), report
        self._clock, self._started, self._reported = clock, clock(), -REPORT_SECONDS

    def run(
        self,
        rule: StoppingRule[E],
        among: Sequence[E] | None = None,
        after_each: Callable[[], object] = lambda: None,
        after_round: Callable[[], object] = lambda: None,
    ) -> None:
        experiments = self._experiments if among is None else among
        while due := self._that_fit(rule.due(experiments), rule):
            for sharers in grouped(in_a_random_order(due), lambda each: each.shares):
                taken = []
                for experiment in sharers:
                    if experiment in self._that_fit(due, rule):  # by what the round has taken so far
                        experiment.durations.append(self._seconds_of(experiment.take_round))
                        console.log.debug("A round of %s took %.2f s.", experiment.label, experiment.durations[-1])
                        taken.append(experiment)
                        after_each()
                        self._report_now_and_then(rule)
                for experiment in taken:
                    experiment.durations[-1] += self._seconds_of(experiment.end_round)
            after_round()

    def _seconds_of(self, work: Callable[[], None]) -> float:
        started = self._clock()
        work()
        return self._clock() - started

    def _that_fit(self, due: list[E], rule: StoppingRule[E]) -> list[E]:
        """Keep the experiments that the time left can bring to a result. If there are none, go on with the first while
        it can get rounds at all, since a later run can use its samples."""
        if not self._deadline.is_set:
            return due
        left, usual = self._deadline.seconds_left, self._usual_round()
        groups = grouped(due, lambda each: each.held_with)
        if not usual:  # nothing is known of the costs yet, so the most urgent go first
            groups = groups[:1]
        kept: list[E] = []
        for group in groups:
            needed = sum(rule.rounds_needed(each) * (_later_round(each) or usual) for each in group)
            if needed < left:
                kept, left = kept + group, left - needed
        with_a_round = ([each for each in group if _may_fit(each, left)] for group in groups)
        return kept or next(filter(None, with_a_round), [])

    def _usual_round(self) -> float:
        return statistics.fmean([_later_round(each) for each in self._experiments if each.durations] or [0])

    def _report_now_and_then(self, rule: StoppingRule[E]) -> None:
        """Estimate the time left from the rounds so far. A first round is too unlike the others to tell it, and so is
        the one of a second round that has started a parent for all, so each that has begun must have had two."""
        if not self._report or self._clock() - self._reported < REPORT_SECONDS:
            return
        begun = [each for each in self._experiments if each.durations]
        rounds = [rule.rounds_left(each) for each in self._experiments]
        if not begun or any(len(each.durations) == 1 and rule.rounds_left(each) for each in begun):
            return
        usual = self._usual_round()
        seconds = sum(
            count * (_later_round(each) or usual) for each, count in zip(self._experiments, rounds, strict=True)
        )
        # What a first round takes beyond a later one, and all that is done between the rounds, comes once for each.
        once = self._clock() - self._started - sum(each.spent for each in begun)
        once += sum(each.durations[0] - _later_round(each) for each in begun)
        unbegun = sum(bool(count) and not each.durations for each, count in zip(self._experiments, rounds, strict=True))
        self._reported = self._clock()
        self._report(Outlook(seconds + max(0, once) / len(begun) * unbegun, rounds.count(0) / len(rounds)))


def _may_fit(experiment: Experiment, seconds: float) -> bool:
    """Tell whether a round may fit. A first one says little, since it holds costs that come once, as a setup_cache."""
    return seconds > (_later_round(experiment) if experiment.durations[1:] else 0)


def _later_round(experiment: Experiment) -> float:
    """Give the mean seconds of an experiment's rounds, without the first if there are others, or 0."""
    return statistics.fmean(experiment.durations[1:] or experiment.durations or [0])


def in_a_random_order(experiments: Sequence[E]) -> list[E]:
    """Shuffle them, but so that those which are held against each other are neighbours, and above all so that those
    which can share a process follow each other."""
    groups = grouped(experiments, lambda each: each.held_with)
    shuffled = [each for group in random.sample(groups, len(groups)) for each in random.sample(group, len(group))]
    ordered = []
    for sharers in grouped(shuffled, lambda each: each.shares):
        first = max(sharers, key=lambda each: each.claim_to_a_fresh_process)
        ordered += [first, *(each for each in sharers if each is not first)]
    return ordered


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Put the things that have equal keys together, in the order in which the keys first come."""
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())
