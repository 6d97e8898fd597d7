"""When the gate stops giving a case further pairs of processes.

In each round every undecided case gets one pair, until its budget is spent. Those that are still undecided then share
what the others left.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core.benchmark import Case
from ..core.deadline import Deadline
from ..core.direction import Direction
from ..core.metric import GPU_TIME
from ..history.accepted import Accepted
from ..history.settings import names_of, threshold_of
from ..sampling.scheduler import Experiment, StoppingRule
from .verdict import (
    FEWEST_PAIRS,
    FEWEST_TO_PASS,
    REGRESSED,
    Doubt,
    Estimate,
    Pair,
    is_known_within,
    is_on_course_to_pass,
    judge_against_accepted,
    judge_step,
)

UNJUDGED_FROM = 10.0  # a series with such a threshold of its own, 1000%, is only reported
PAIRS_IN_A_BUDGET = 20  # by default, where the steps are too long for the plain budget to hold as many
LARGEST_BUDGET_SECONDS = 300.0
MOST_BUDGETS = 4  # that one case may take, with what the others left
PAIRS_BEFORE_HASTE = FEWEST_TO_PASS  # where --max-time is short, deciding some cases is better than touching all
USUAL_PAIRS = {"cpu": 12, "gpu": FEWEST_TO_PASS}  # for the estimate of the time left

# It runs one pair of processes on these steps, and gives each step's log ratios, or None if the case cannot go on.
RunPair = Callable[[Sequence[str]], Mapping[str, Pair] | None]


@dataclass(frozen=True)
class Limit:
    """How much worse one series may get."""

    threshold: float  # a fraction
    accepted: Accepted | None = None
    is_judged: bool = True

    @property
    def in_all(self) -> float:
        """Give the threshold with the accepted slowdown in it."""
        return self.accepted.up_to * (1 + self.threshold) - 1 if self.accepted else self.threshold


@dataclass(frozen=True)
class Rules:
    threshold: float  # a fraction, for the series that none of `thresholds` matches
    budget: float  # seconds for each step of each case
    allow_missing: bool = False
    compares_outputs: bool = True
    explains: bool = field(default=False, repr=False)  # each regression
    budget_grows: bool = False  # with the length of a pair
    deadline: Deadline = field(default_factory=Deadline, repr=False)
    gates_to_follow: float = field(default=0, repr=False)  # in multiples of this one's size, for the estimate
    # How many steps share the risk of a false alarm, where this gate judges only a part of them.
    steps_in_all: int = field(default=1, repr=False)
    thresholds: Mapping[str, float] = field(default_factory=dict)  # asv's `regressions_thresholds`
    branches: Sequence[str] = ()  # that the change may be on
    accepted: Mapping[tuple[str, str], Accepted] = field(default_factory=dict)  # by benchmark and case
    precision: float = 0  # a share; if it is set, a regression goes on until its size is known that well

    def limit(self, case: Case, series: str) -> Limit:
        return replace(self.limit_by_name(case.metric(series).name, case), accepted=self.accepted.get(case.key(series)))

    def limit_by_name(self, benchmark: str, case: Case) -> Limit:
        """Give the strictest of the branches' thresholds. Only the configuration can leave a series unjudged."""
        each_branch = [[branch] for branch in self.branches] or [[]]
        spellings = [names_of(benchmark, case.params, case.reprs, branch) for branch in each_branch]
        return Limit(
            min(threshold_of(self.thresholds, names, self.threshold) for names in spellings),
            is_judged=any(threshold_of(self.thresholds, names, 0) < UNJUDGED_FROM for names in spellings),
        )

    def budget_for(self, steps: int, pair_seconds: float) -> float:
        grown = min(PAIRS_IN_A_BUDGET * pair_seconds, LARGEST_BUDGET_SECONDS * steps) if self.budget_grows else 0
        return max(self.budget * steps, grown)


class PairedTest(Experiment):
    """The steps of one case. They share pairs of processes, and each has a budget and a verdict."""

    def __init__(
        self,
        label: str,
        steps: Sequence[str],
        run_pair: RunPair,
        rules: Rules,
        shares: Hashable = None,
        direction: Direction = "lower",
        end_pair: Callable[[], Mapping[str, Pair]] = dict,
        limit: Callable[[str], Limit] | None = None,
    ) -> None:
        """`end_pair` gives the ratios that a pair can have only at the end of its round. `limit` gives a step's, which
        by default is the rules' threshold."""
        self._limit_of = limit or (lambda _: Limit(rules.threshold))
        super().__init__(label, shares)
        self._end_pair, self.wants_a_fresh_process = end_pair, False
        self.steps, self._run_pair, self._rules, self._direction = steps, run_pair, rules, direction
        self._pairs: dict[str, list[Pair]] = {}
        self.estimates: dict[str, Estimate] = {}
        self.is_stopped = False
        self.resolutions: dict[str, float] = {}  # by step, the relative change below which its clock tells nothing
        self._lacking_only_pairs: set[str] = set()

    @property
    def pending(self) -> list[str]:
        return [] if self.is_stopped else [step for step in self.steps if step not in self.estimates]

    @property
    def count(self) -> int:
        return len(self.durations)

    @property
    def pair_seconds(self) -> float:
        return self.spent / max(1, self.count)

    @property
    def budget(self) -> float:
        return self._rules.budget_for(len(self.steps), self.pair_seconds)

    @property
    def claim_to_a_fresh_process(self) -> int:
        return self.wants_a_fresh_process

    @property
    def lacks_only_pairs(self) -> bool:
        """Tell whether a step points to a verdict, and has too few pairs for one."""
        return not self._lacking_only_pairs.isdisjoint(self.pending)

    def take_round(self) -> None:
        if (pairs := self._run_pair(self.pending)) is None:
            self.is_stopped = True
        else:
            self._add(pairs)

    def end_round(self) -> None:
        if not self.is_stopped:
            self._add(self._end_pair())

    def _add(self, pairs: Mapping[str, Pair]) -> None:
        for step, pair in pairs.items():
            self._pairs.setdefault(step, []).append(pair)
            if not (estimate := self._judge(step)):
                continue
            self._lacking_only_pairs.discard(step)
            if estimate.is_final:
                if estimate.verdict != REGRESSED or self._is_precise(step, estimate):
                    self.estimates[step] = estimate
            elif estimate.doubt == Doubt.TOO_FEW_PAIRS or is_on_course_to_pass(
                self._pairs[step], self._limit(step).in_all
            ):
                self._lacking_only_pairs.add(step)

    def _is_precise(self, step: str, estimate: Estimate) -> bool:
        return not self._rules.precision or is_known_within(self._pairs[step], estimate, self._rules.precision)

    def conclude(self) -> None:
        """Give every undecided step an estimate, if it has the fewest pairs."""
        for step in self.pending:
            if len(self._pairs.get(step, ())) >= FEWEST_PAIRS and (estimate := self._judge(step, last=True)):
                self.estimates[step] = estimate

    def _judge(self, step: str, last: bool = False) -> Estimate | None:
        direction = "lower" if step == GPU_TIME else self._direction
        pairs, limit, cases = self._pairs[step], self._limit(step), self._rules.steps_in_all
        if limit.accepted:
            return judge_against_accepted(pairs, limit.accepted, limit.threshold, cases, last, direction)
        return judge_step(pairs, limit.threshold, cases, last, direction)

    def _limit(self, step: str) -> Limit:
        limit = self._limit_of(step)
        return replace(limit, threshold=max(limit.threshold, self.resolutions.get(step, 0)))


class SequentialTest(StoppingRule[PairedTest]):
    """A case stops at its verdict, or when its budget is spent."""

    def __init__(self, device: str, share: float = math.inf) -> None:
        """`share` is the seconds for each step that --max-time can spare."""
        self._usual_pairs, self._share = USUAL_PAIRS[device], share

    def due(self, experiments: Sequence[PairedTest]) -> list[PairedTest]:
        return sorted(filter(self._is_due, experiments), key=lambda each: each.spent)

    def _is_due(self, test: PairedTest) -> bool:
        if not test.pending:
            return False
        is_hasty = test.count >= PAIRS_BEFORE_HASTE and test.spent > self._share * len(test.steps)
        has_too_few = test.count < FEWEST_PAIRS or test.lacks_only_pairs
        return has_too_few or (test.spent < test.budget and not is_hasty)

    def rounds_left(self, experiment: PairedTest) -> float:
        """Expect the usual number of pairs, or else half as many again, within the budget."""
        if not experiment.pending:
            return 0
        pairs = max(self._usual_pairs - experiment.count, math.ceil(experiment.count / 2))
        rest = experiment.budget - experiment.spent if experiment.spent < experiment.budget else experiment.budget / 2
        return min(pairs, rest / experiment.pair_seconds) if experiment.pair_seconds else pairs


class WithWhatIsLeft(SequentialTest):
    """The undecided cases share the budgets that the others have not used."""

    def __init__(self, device: str, tests: Sequence[PairedTest], at_once: int) -> None:
        super().__init__(device)
        # A case whose fewest pairs overran its budget does not take that time from the others.
        spare = sum(max(0.0, each.budget - each.spent) for each in tests if not each.is_stopped)
        self._end, self._at_once = sum(each.spent for each in tests) + spare, at_once

    def due(self, experiments: Sequence[PairedTest]) -> list[PairedTest]:
        spent, due = sum(each.spent for each in experiments), []
        for test in super().due(experiments)[: self._at_once]:
            if spent < self._end:
                due.append(test)
                spent += test.pair_seconds
        return due

    def _is_due(self, test: PairedTest) -> bool:
        return bool(test.pending) and test.spent < MOST_BUDGETS * test.budget
