"""Spending the time. In each round every undecided case gets one pair of processes, in random order, until its budget
is spent. Those still undecided then share what the others left."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.deadline import Deadline
from ..core.direction import Direction
from .rule import FEWEST_PAIRS, FEWEST_TO_PASS, Doubt, Estimate, Pair, is_on_course_to_pass, judge_step

PAIRS_IN_A_BUDGET = 20  # by default, where the steps are too long for the plain budget to hold as many
LARGEST_BUDGET_SECONDS = 300.0
MOST_BUDGETS = 4  # that one case may take, with what the others left
PAIRS_BEFORE_HASTE = FEWEST_TO_PASS  # where --max-time is short, deciding some cases is better than touching all

# Runs one pair of processes on these steps. Gives each step's log ratios and the seconds that it took,
# or None if the case cannot go on.
RunPair = Callable[[Sequence[str]], tuple[Mapping[str, Pair], float] | None]


@dataclass(frozen=True)
class Rules:
    threshold: float  # a fraction
    budget: float  # seconds for each step of each case
    allow_missing: bool = False
    compares_outputs: bool = True
    explains: bool = field(default=False, repr=False)  # each regression
    budget_grows: bool = False  # with the length of a pair
    deadline: Deadline = field(default_factory=Deadline, repr=False)
    gates_to_follow: float = field(default=0, repr=False)  # in multiples of this one's size, for the estimate
    # How many steps share the risk of a false alarm, where this gate judges only a part of them.
    steps_in_all: int = field(default=0, repr=False)

    def budget_for(self, steps: int, pair_seconds: float) -> float:
        grown = min(PAIRS_IN_A_BUDGET * pair_seconds, LARGEST_BUDGET_SECONDS * steps) if self.budget_grows else 0
        return max(self.budget * steps, grown)


@dataclass
class Sampling:
    """The steps of one workload case. They share pairs of processes, and each has a budget and a verdict."""

    label: str
    steps: Sequence[str]
    run_pair: RunPair
    pairs: dict[str, list[Pair]] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)
    spent: float = 0.0
    count: int = 0  # of pairs
    stopped: bool = False
    shares: tuple[str, ...] = ()  # equal for cases that can share a process or a parent, which follow each other
    direction: Direction = "lower"
    lacks_only_pairs: bool = False  # a step points to a verdict, and has too few of them for one

    @property
    def pending(self) -> list[str]:
        return [] if self.stopped else [step for step in self.steps if step not in self.estimates]

    def budget(self, rules: Rules) -> float:
        return rules.budget_for(len(self.steps), self.spent / max(1, self.count))


@dataclass(frozen=True)
class Schedule:
    rules: Rules
    cases: int  # the steps that the whole gate judges
    after_pair: Callable[[], None] = lambda: None
    after_round: Callable[[], None] = lambda: None

    def spend_budgets(self, samplings: Sequence[Sampling], share: float = float("inf")) -> None:
        """`share` is the seconds for each step that --max-time can spare."""

        def is_due(sampling: Sampling) -> bool:
            is_hasty = sampling.count >= PAIRS_BEFORE_HASTE and sampling.spent > share * len(sampling.steps)
            has_too_few = sampling.count < FEWEST_PAIRS or sampling.lacks_only_pairs
            return has_too_few or (sampling.spent < sampling.budget(self.rules) and not is_hasty)

        self._rounds(samplings, is_due)

    def spare_seconds(self, samplings: Sequence[Sampling]) -> float:
        """A case whose fewest pairs overran its budget does not take that time from the others."""
        return sum(max(0.0, each.budget(self.rules) - each.spent) for each in samplings if not each.stopped)

    def spend_the_rest(self, samplings: Sequence[Sampling], at_once: int) -> None:
        end = sum(each.spent for each in samplings) + self.spare_seconds(samplings)

        def is_due(sampling: Sampling) -> bool:
            has_had_enough = sampling.spent >= MOST_BUDGETS * sampling.budget(self.rules)
            return not has_had_enough and sum(each.spent for each in samplings) < end

        self._rounds(samplings, is_due, at_once)

    def conclude(self, samplings: Sequence[Sampling]) -> None:
        """Give an estimate to every step that has the fewest pairs."""
        for sampling in samplings:
            for step in sampling.pending if sampling.count >= FEWEST_PAIRS else ():
                estimate = self._judge(sampling, step, last=True)
                assert estimate
                sampling.estimates[step] = estimate

    def _rounds(self, samplings: Sequence[Sampling], is_due: Callable[[Sampling], bool], at_once: int = 0) -> None:
        while due := [each for each in samplings if each.pending and is_due(each) and self._fits(each)]:
            due = sorted(due, key=lambda each: each.spent)[: at_once or None]
            for sampling in sorted(random.sample(due, len(due)), key=lambda each: each.shares):
                if is_due(sampling) and self._fits(sampling):
                    self._advance(sampling)
                    self.after_pair()
            self.after_round()

    def _fits(self, sampling: Sampling) -> bool:
        return sampling.spent / max(1, sampling.count) < self.rules.deadline.seconds_left

    def _advance(self, sampling: Sampling) -> None:
        result = sampling.run_pair(sampling.pending)
        if result is None:
            sampling.stopped = True
            return
        sampling.spent, sampling.count = sampling.spent + result[1], sampling.count + 1
        doubts = []
        for step, pair in result[0].items():
            sampling.pairs.setdefault(step, []).append(pair)
            if estimate := self._judge(sampling, step):
                doubts.append(estimate.doubt)
                if estimate.is_final:
                    sampling.estimates[step] = estimate
        if doubts:
            on_course = (is_on_course_to_pass(sampling.pairs[step], self.rules.threshold) for step in sampling.pending)
            sampling.lacks_only_pairs = Doubt.TOO_FEW_PAIRS in doubts or any(on_course)

    def _judge(self, sampling: Sampling, step: str, last: bool = False) -> Estimate | None:
        return judge_step(sampling.pairs[step], self.rules.threshold, self.cases, last, sampling.direction)
