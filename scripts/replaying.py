"""The gate's own scheduler and stopping rule, on pairs that are made up or were recorded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mxbench.compare.stopping import PairedTest, Rules, SequentialTest, WithWhatIsLeft
from mxbench.compare.verdict import Pair
from mxbench.sampling.scheduler import Scheduler

Draw = Callable[[Sequence[str]], tuple[Mapping[str, Pair], float]]  # gives these steps' pairs, and the seconds taken


def replay_gate(cases: Sequence[tuple[Sequence[str], Draw]], rules: Rules) -> list[PairedTest]:
    """Gate cases, each given by its steps and a source of pairs. No real time passes."""
    now, rules = 0.0, replace(rules, steps_in_all=sum(len(steps) for steps, _ in cases))

    def test(steps: Sequence[str], draw: Draw) -> PairedTest:
        def run_pair(pending: Sequence[str]) -> Mapping[str, Pair]:
            nonlocal now
            pairs, seconds = draw(pending)
            now += seconds
            return pairs

        return PairedTest("case", steps, run_pair, rules)

    tests = [test(*case) for case in cases]
    scheduler = Scheduler(tests, clock=lambda: now)
    scheduler.run(SequentialTest("cpu"))
    scheduler.run(WithWhatIsLeft("cpu", tests, len(tests)))
    for each in tests:
        each.conclude()
    return tests
