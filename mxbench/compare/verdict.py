"""From the pairs' log ratios to an interval and a verdict.

The estimate is a trimmed mean, because a few pairs land far off, with Yuen's t interval.
The data are judged only at planned sample sizes and once when time runs out, each time at a stricter level than 5%,
so that stopping at the first clear answer leaves a wrong verdict rarer than that.
A t interval believes a few pairs that happen to agree, so each verdict also needs a least number of pairs.
"""

import enum
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.direction import Direction
from ..history.accepted import Accepted
from ..store.verdicts import IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED
from .student import critical_value

# Successive tests share most of their data, so each can be laxer than an equal share of 5%. test_verdict.py holds
# these to 5% over all tests, for a true ratio that lies on the threshold.
ERROR_RATE = 0.008
LAST_ERROR_RATE = 0.015
FALSE_ALARM_SHARE = 0.55  # which leaves room for the second test, that of the total time
TRIM = 0.2  # from each end
FEWEST_TO_TRIM = 10  # with fewer, trimming would leave the t interval too few degrees of freedom
FEWEST_PAIRS = 3  # for an interval
FEWEST_TO_PASS = 9  # a slowdown in one process of five shows in this many 87% of the time
TESTED_AT = (3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 21, 25, 30, 36, 44, 54, 66, 80, 100, 128, 160, 200, 256, 512)
HINT_ERROR_RATE = 0.2  # a hint is enough to withhold a pass for stalls, or to take further pairs
LARGEST_UNEXPLAINED_TOTAL = 1.15
# Pinning decides how far Python's queueing overlaps with computing. That makes a change read larger or smaller than
# in a plain loop, by about this share of itself.
PINNING_ERROR = 0.15


class Doubt(str, enum.Enum):
    """Why the interval of the typical step does not give the verdict."""

    TOO_FEW_PAIRS = "too_few_pairs"
    SLOW_PROCESSES = "slow_processes"  # the pairs that trimming dropped put the mean past the threshold
    NO_DIRECTION = "no_direction"  # it has changed, and nothing says which way is better
    UNFINISHED = "unfinished"  # only the head goes on computing after its calls have returned
    NO_WORK = "no_work"  # the head's call is as short as an empty one, and no output shows that it works
    OTHER_DATA = "other_data"  # the benchmark has read a data file that differs between the commits
    OTHER_DRAWS = "other_draws"  # the head gives other outputs, and draws other random numbers
    SHUT_OUT = "shut_out"  # the base runs the case only with its own commit's benchmark files
    UNREAD = "unread"  # the card's memory could not be read
    OFF_THE_CARD = "off_the_card"  # only the base's step does work on the card


FOR_MORE_PAIRS = None, Doubt.TOO_FEW_PAIRS, Doubt.SLOW_PROCESSES  # the doubts that further pairs can remove
OF_THE_WORK = Doubt.UNFINISHED, Doubt.NO_WORK, Doubt.OTHER_DATA, Doubt.OTHER_DRAWS  # the ratio itself may mislead


@dataclass(frozen=True)
class Estimate:
    """Head over base."""

    ratio: float
    low: float
    high: float
    verdict: str
    of_total: bool = False  # the ratio is that of the total times, and not of the typical steps
    doubt: Doubt | None = None
    is_accepted: bool = False  # it is surely within an accepted slowdown

    @property
    def is_final(self) -> bool:
        """Tell whether further pairs would add nothing."""
        return self.is_accepted or self.verdict != INCONCLUSIVE or self.doubt not in FOR_MORE_PAIRS


@dataclass(frozen=True)
class Pair:
    """The log ratios that one pair of processes gave."""

    typical: float
    total: float
    is_pinned: bool = False  # the threads were kept on chosen cores


def interval(
    log_ratios: Sequence[float], error_rate: float, trims: bool = True, bias: float = 0
) -> tuple[float, float, float]:
    """Give the ratio, and its lower and upper bounds. `bias` is the share of a change by which all pairs may be off."""
    ordered, n = sorted(log_ratios), len(log_ratios)
    has_ties = len(set(ordered)) < n  # as counts have, whose whole spread may lie in what trimming drops
    cut = int(TRIM * n) if trims and n >= FEWEST_TO_TRIM and not has_ties else 0
    kept = ordered[cut : n - cut]
    centre = sum(kept) / len(kept)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean = sum(winsorised) / n
    error = math.sqrt(sum((x - mean) ** 2 for x in winsorised) / (len(kept) * (len(kept) - 1)))
    reach = min(critical_value(len(kept) - 1, error_rate) * error + bias * abs(centre), 50)
    return math.exp(centre), math.exp(centre - reach), math.exp(centre + reach)


def judge(
    log_ratios: Sequence[float], threshold: float, cases: int, last: bool = False, trims: bool = True, bias: float = 0
) -> Estimate:
    """Judge by the interval alone. `threshold` is a fraction, and `cases` is how many this gate judges."""
    error_rate = LAST_ERROR_RATE if last else ERROR_RATE
    # A gate passes only if every case is unchanged, so more cases make a false pass no likelier...
    ratio, low, high = interval(log_ratios, error_rate, trims, bias)
    if verdict_of(low, high, threshold) == UNCHANGED:
        return Estimate(ratio, low, high, UNCHANGED)
    # ...but any one case can raise a false alarm, so for that they share the error rate.
    ratio, low, high = interval(log_ratios, error_rate * FALSE_ALARM_SHARE / cases, trims, bias)
    return Estimate(ratio, low, high, verdict_of(low, high, threshold))


def judge_step(
    pairs: Sequence[Pair], threshold: float, cases: int, last: bool = False, direction: Direction = "lower"
) -> Estimate | None:
    """Give a step's verdict, or None between the planned sizes."""
    if not last and len(pairs) not in TESTED_AT:
        return None
    sign = -1 if direction == "higher" else 1
    found = _judge_cost(
        [Pair(sign * pair.typical, sign * pair.total, pair.is_pinned) for pair in pairs], threshold, cases, last
    )
    if direction == "higher":
        found = replace(found, ratio=1 / found.ratio, low=1 / found.high, high=1 / found.low)
    if found.verdict != INCONCLUSIVE and len(pairs) < fewest_pairs(found.verdict, cases):
        return replace(found, verdict=INCONCLUSIVE, doubt=Doubt.TOO_FEW_PAIRS)
    if direction == "unknown" and found.verdict in (REGRESSED, IMPROVED):
        return replace(found, verdict=INCONCLUSIVE, doubt=Doubt.NO_DIRECTION)
    return found


def judge_against_accepted(
    pairs: Sequence[Pair], accepted: Accepted, threshold: float, cases: int, last: bool, direction: Direction
) -> Estimate | None:
    """Give the verdict on a step that has an accepted slowdown. A slower step is accepted if it is surely within that
    slowdown, regressed if it is surely beyond it, and otherwise inconclusive."""
    plain = judge_step(pairs, threshold, cases, last, direction)
    if not plain or plain.verdict in (UNCHANGED, IMPROVED):
        return plain
    # Without the part of the slowdown that is accepted, what is left is small, and so is its allowance for pinning.
    sign = -1 if direction == "higher" else 1
    covered = min(max(plain.ratio**sign, 1), accepted.ratio)
    shift = sign * math.log(covered)
    shifted = [Pair(pair.typical - shift, pair.total - shift, pair.is_pinned) for pair in pairs]
    rest = judge_step(shifted, accepted.up_to * (1 + threshold) / covered - 1, cases, last, direction)
    assert rest
    if rest.verdict == REGRESSED:
        return replace(plain, verdict=REGRESSED, doubt=None)
    if rest.verdict != INCONCLUSIVE:
        return replace(plain, doubt=None, is_accepted=True)
    return replace(plain, verdict=INCONCLUSIVE, doubt=rest.doubt)


def is_on_course_to_pass(pairs: Sequence[Pair], threshold: float) -> bool:
    """Tell whether pairs that are too few for a pass point to one. So few have a wide interval, however they agree."""
    if not FEWEST_PAIRS <= len(pairs) < FEWEST_TO_PASS:
        return False
    _, low, high = interval([pair.typical for pair in pairs], HINT_ERROR_RATE)
    return verdict_of(low, high, threshold) == UNCHANGED


def is_known_within(pairs: Sequence[Pair], estimate: Estimate, precision: float) -> bool:
    """Tell whether another gate on this machine would find the same ratio, give or take the share `precision`."""
    ratio, _, high = interval([pair.total if estimate.of_total else pair.typical for pair in pairs], ERROR_RATE)
    return len(pairs) >= FEWEST_TO_PASS and high <= ratio * (1 + precision)


def fewest_pairs(verdict: str, cases: int) -> int:
    """Count the pairs that a verdict needs, however narrow the interval is.

    Where each process lands on one of a few levels, equal sides give the same step up in n pairs of n with a chance of
    at most 2 / 4**n. That chance must be within the case's share of the error rate.
    """
    to_change = math.ceil(math.log(2 / (ERROR_RATE / 2 * FALSE_ALARM_SHARE / cases), 4))
    return {REGRESSED: to_change, IMPROVED: max(to_change, FEWEST_TO_PASS), UNCHANGED: FEWEST_TO_PASS}[verdict]


def _judge_cost(pairs: Sequence[Pair], threshold: float, cases: int, last: bool) -> Estimate:
    """Judge a number that is better low. The typical step of the typical process is the steadiest measure, but it
    misses a stall in one step of many, which the total shows, and one slow process of several, which the mean shows."""
    typicals, totals = [pair.typical for pair in pairs], [pair.total for pair in pairs]
    bias = PINNING_ERROR * statistics.fmean(pair.is_pinned for pair in pairs)
    typical = judge(typicals, threshold, cases, last, bias=bias)
    total = judge(totals, threshold, 4 * cases, last, bias=bias)  # a second chance of a false alarm, kept small
    if typical.verdict == REGRESSED:
        return typical
    if total.verdict == REGRESSED:
        return replace(total, of_total=True)
    if typical.verdict != INCONCLUSIVE and statistics.fmean(typicals) > math.log1p(threshold):
        return replace(judge(typicals, threshold, 4 * cases, last, trims=False, bias=bias), doubt=Doubt.SLOW_PROCESSES)
    if (total.verdict, typical.verdict) == (IMPROVED, UNCHANGED):
        return replace(total, of_total=True)
    ratio, low, _ = interval(totals, HINT_ERROR_RATE)
    may_stall = ratio > 1 + threshold and (low > 1 or ratio > (1 + threshold) * LARGEST_UNEXPLAINED_TOTAL)
    if may_stall and typical.verdict != INCONCLUSIVE:
        return replace(total, verdict=INCONCLUSIVE, of_total=True)
    return typical


def verdict_of(low: float, high: float, threshold: float) -> str:
    """Say where the interval of a ratio that is better low lies."""
    above, below = 1 + threshold, 1 / (1 + threshold)
    if low > above:
        return REGRESSED
    if high < below:
        return IMPROVED
    return UNCHANGED if below <= low and high <= above else INCONCLUSIVE
