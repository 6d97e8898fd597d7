"""How long a gate will take. That depends on the noise, so a case is expected to need the usual number of pairs."""

import math
from collections.abc import Mapping, Sequence

from ..core import console
from ..sampling.pilot import MEMORY_SECONDS, Costs, opening_seconds
from ..worker.session import CLOCKS_SECONDS, WARM_UP_SECONDS
from . import pairs
from .comparison import Comparison
from .rule import FEWEST_PAIRS, FEWEST_TO_PASS
from .schedule import Rules, Sampling
from .sides import Side

FEWEST_FOR_A_PILOT = {"cpu": 3, "gpu": 9}  # cases; on a card, the known cost of opening it tells most
USUAL_PAIRS = {"cpu": 12, "gpu": FEWEST_TO_PASS}
CHECKING_STEPS = 10  # on each side, to compare the outputs and for the audit
CAVEAT = "Noise can make it longer."


class Forecast:
    def __init__(self, comparisons: Sequence[Comparison], rules: Rules, head: Side, sharers: int) -> None:
        self._comparisons, self._rules, self._sharers = comparisons, rules, min(sharers, len(comparisons))
        self._costs, self._is_announced, self._whole = Costs(), False, 0.0
        # On the CPU a trial is cheap, and a first pair, with its audit, is too rough a basis for many gates.
        cases = len(comparisons) * (1 if head.launcher.card else 1 + rules.gates_to_follow)
        self._has_costs = bool(head.launcher.card) or cases >= FEWEST_FOR_A_PILOT["cpu"]
        if cases >= FEWEST_FOR_A_PILOT[head.launcher.device.kind]:
            self._costs.try_some(head.launcher, head.code, [each.job for each in comparisons], rules.deadline)

    def show(self, meter: console.Meter, samplings: Mapping[int, Sampling]) -> None:
        """`samplings` are by the comparison's place, for those that have begun."""
        if not self._has_costs and not any(sampling.count for sampling in samplings.values()):
            return
        left = sum(self._left(each, samplings.get(i)) for i, each in enumerate(self._comparisons))
        self._whole = self._whole or left
        left += self._whole * self._rules.gates_to_follow
        allowed = self._rules.deadline.seconds_left
        self._is_announced = self._is_announced or console.announce(left, allowed, CAVEAT)
        meter.show_left(left, allowed)

    def _left(self, comparison: Comparison, sampling: Sampling | None) -> float:
        launcher, case = comparison.sides[1].launcher, comparison.case
        cost, opening = self._costs.of(case), opening_seconds(launcher, case)
        shared_opening = opening if comparison.why_alternate else opening / self._sharers / 2
        left = 0.0
        if not comparison.is_examined:
            left += 2 * (cost.starting + shared_opening + CHECKING_STEPS * cost.main_step)
        if launcher.card and "gpu_memory" in comparison.job.series and not comparison.memory:
            left += 2 * (opening + cost.starting + MEMORY_SECONDS)
        if not comparison.steps or (sampling and not sampling.pending):
            return left
        done, spent = (sampling.count, sampling.spent) if sampling else (0, 0)
        each = spent / done if done else 2 * (cost.starting + shared_opening) + self._turns_seconds(comparison)
        to_come = max(USUAL_PAIRS[launcher.device.kind] - done, math.ceil(done / 2))
        budget = max(self._rules.budget_for(len(comparison.steps), each), FEWEST_PAIRS * each)
        return left + min(to_come * each, budget - spent if spent < budget else budget / 2)

    def _turns_seconds(self, comparison: Comparison) -> float:
        case, device = comparison.case, comparison.sides[1].launcher.device.kind
        total = 2 * CLOCKS_SECONDS / self._sharers if device == "gpu" else 0
        for seconds in (self._costs.of(case).step(case, step) for step in comparison.steps):
            total += 2 * WARM_UP_SECONDS + max(pairs.TURNS_SECONDS[device], 2 * pairs.FEWEST_TURNS[device] * seconds)
        return total
