"""Spending the time: each case gets its budget, and those still undecided share what the others left."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .rule import FEWEST_PAIRS, INCONCLUSIVE, Estimate, judge

# Runs one fresh pair of processes on these steps. Gives each step's log ratio and the seconds that it took,
# or None if the case cannot go on.
RunPair = Callable[[Sequence[str]], tuple[Mapping[str, float], float] | None]


@dataclass
class Contest:
    """The steps of one workload case. They share pairs of processes, and each has a budget and a verdict."""

    label: str
    steps: Sequence[str]
    run_pair: RunPair
    log_ratios: dict[str, list[float]] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)
    spent: float = 0.0
    stopped: bool = False

    @property
    def pending(self) -> list[str]:
        return [] if self.stopped else [step for step in self.steps if step not in self.estimates]


def settle(
    contests: Sequence[Contest],
    budget: float,
    threshold: float,
    announce: Callable[[str], None] = lambda _: None,
) -> None:
    """Give every step of every contest that does not stop an estimate."""
    cases = sum(len(contest.steps) for contest in contests)

    def advance(contest: Contest) -> None:
        result = contest.run_pair(contest.pending)
        if result is None:
            contest.stopped = True
            return
        contest.spent += result[1]
        for step, log_ratio in result[0].items():
            contest.log_ratios.setdefault(step, []).append(log_ratio)
            estimate = judge(contest.log_ratios[step], threshold, cases)
            if estimate and estimate.verdict != INCONCLUSIVE:
                contest.estimates[step] = estimate

    for contest in contests:
        announce(contest.label)
        while contest.pending and (
            contest.spent < budget * len(contest.steps)
            or len(contest.log_ratios.get(contest.pending[0], ())) < FEWEST_PAIRS
        ):
            advance(contest)

    announce("undecided cases, in the time left over")
    # A case whose fewest pairs overran its budget does not take that time from the others.
    spare = sum(max(0.0, budget * len(contest.steps) - contest.spent) for contest in contests)
    while spare > 0 and (undecided := [contest for contest in contests if contest.pending]):
        contest = min(undecided, key=lambda contest: contest.spent)
        before = contest.spent
        advance(contest)
        spare -= contest.spent - before

    for contest in contests:
        for step in contest.pending:
            estimate = judge(contest.log_ratios[step], threshold, cases, last=True)
            assert estimate
            contest.estimates[step] = estimate
