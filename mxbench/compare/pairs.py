"""Timing sides against each other in fresh processes, which take turns so that noise falls on all alike."""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..core.benchmark import Case, Job, OrdinaryBenchmark
from ..machine.idle_cores import SHARED
from ..machine.nvml import Card
from ..sampling.audit import begin_audit, finish_audit
from ..sampling.gauges import Baseline
from ..sampling.plan import LONGEST_STALLING_STEP, STALL_STEPS
from ..sampling.rounds import measure_once
from ..worker import background, ordinary, session
from ..worker.ordinary import FirstSample
from .processes import Processes, shuffled
from .rule import Pair
from .sides import Side
from .slices import SHORTEST_STEP_SECONDS

# For each step, in each set of processes. On a card, a step's time is far steadier within a process.
TURNS_SECONDS = {"cpu": 0.2, "gpu": 0.1}
FEWEST_TURNS = {"cpu": 4, "gpu": 1}
FEWEST_SLICED_TURNS = 3
STALL = 2.0  # times the side's typical turn
TURN_SECONDS = 0.001  # shorter steps are timed several in a row
LONG_STEP_SECONDS = 0.1  # on the CPU, one such step is warm-up enough


@dataclass
class Turns:
    """What one set of processes gave. Each list has an item for each side."""

    cold: list[float] = field(default_factory=list)  # empty where a process had run other cases
    values: dict[str, list[list[float]]] = field(default_factory=dict)  # by step, one for each turn
    further: dict[str, list[list[float]]] = field(default_factory=dict)  # turns that count only in the total time
    means: dict[str, list[float]] = field(default_factory=dict)  # where a turn is a whole process's median
    sliced: set[str] = field(default_factory=set)  # the steps in which the sides ran at the same time
    order: Sequence[int] = ()  # in which the sides went in every turn
    warnings: set[str] = field(default_factory=set)
    uses_card: bool = False
    is_pinned: bool = False
    # Whether each side still computed after its last step. It is empty where no side works between steps.
    keeps_working: list[bool] = field(default_factory=list)

    def log_ratio(self, step: str, of: int = 1, over: int = 0) -> float:
        """Each turn is held against the other side's turns before and after it, which cancels a steady drift."""
        ours, theirs = self.values[step][of], self.values[step][over]
        if step in self.sliced:
            return statistics.median(map(_log_ratio, ours, theirs))
        we_lead = not self.order or self.order.index(of) < self.order.index(over)
        across = zip(ours[1:], theirs, strict=False) if we_lead else zip(ours, theirs[1:], strict=False)
        return statistics.median(_log_ratio(a, b) for a, b in (*zip(ours, theirs, strict=True), *across))

    @property
    def saw_a_stall(self) -> bool:
        taken = (side for sides in (*self.values.values(), *self.further.values()) for side in sides)
        return any(max(side) > STALL * statistics.median(side) for side in taken)

    def pair(self, step: str) -> Pair:
        return Pair(self.log_ratio(step), _log_ratio(self.mean(step, 1), self.mean(step, 0)), self.is_pinned)

    def median(self, step: str, side: int) -> float:
        return statistics.median(self.values[step][side])

    def mean(self, step: str, side: int) -> float:
        if step in self.means:
            return self.means[step][side]
        return statistics.fmean([*self.values[step][side], *(self.further[step][side] if step in self.further else ())])


def _log_ratio(a: float, b: float) -> float:
    """A track_* may give 0 or less. Then this has the sign of the difference, and grows with its relative size."""
    if min(a, b) > 0:
        return math.log(a / b)
    return 0 if a == b else math.copysign(math.log1p(abs(a - b) / max(abs(a), abs(b))), a - b)


def take_turns(
    sides: Sequence[Side],
    cases: Sequence[Case],
    steps: Sequence[str],
    fewest_turns: int = 0,
    audit: bool = False,
    seeks_stalls: bool = False,
    settled: dict[str, list[float]] | None = None,
) -> Turns:
    """Each side runs the case at its place in `cases`. `settled` keeps the warm times by step, for later sets."""
    known = {} if settled is None else settled
    suite, cards = cases[0].suite, [side.launcher.card for side in sides if side.launcher.card]
    if isinstance(suite, OrdinaryBenchmark):
        return _take_ordinary_turns(sides, cases, fewest_turns, seeks_stalls)
    with contextlib.ExitStack() as stack:
        processes = Processes(sides, cases, stack)
        with processes.surveyed():
            first = processes.turn(suite.main_step)
        turns = Turns(cold=first if all(side.was_fresh for side in sides) else [], order=processes.order)
        turns.uses_card = bool(cards)
        if not turns.uses_card:
            turns.warnings |= processes.place()
            turns.is_pinned = processes.is_pinned

        def sample(step: str) -> None:
            if audit:
                processes.each(lambda i, worker: begin_audit(worker, cases[i].suite, step))
            seconds = known.get(step)
            if not seconds or turns.uses_card or min(seconds) < LONG_STEP_SECONDS or step != suite.main_step:
                before = seconds or [0.0] * len(sides)
                seconds = processes.each(lambda i, worker: worker.call(session.warm_up, step, before[i]).seconds)
                known.setdefault(step, seconds)
            device, numbers = "gpu" if turns.uses_card else "cpu", _steps_in_a_turn(seconds)
            turn, fewest = functools.partial(processes.turn, step, numbers), fewest_turns or FEWEST_TURNS[device]
            if has_background := _works_between_steps(processes):
                turn = functools.partial(processes.turn_after_warming_up, step)
            elif SHARED in turns.warnings:
                turn = functools.partial(processes.turn_on_a_shared_core, step, numbers)
            elif processes.is_pinned and min(seconds) >= SHORTEST_STEP_SECONDS:
                turn, fewest = functools.partial(processes.sliced_turn, step), fewest_turns or FEWEST_SLICED_TURNS
                turns.sliced.add(step)
            fewest = max(fewest, _turns_to_see_a_stall(seconds) if seeks_stalls else 0)
            turns.values[step] = _turns(turn, fewest, TURNS_SECONDS[device])
            turns.warnings |= _card_warnings(cards)
            if has_background and not any(turns.keeps_working):
                turns.keeps_working = _keeps_working(processes)
            if audit:
                turns.warnings.update(*processes.each(lambda i, worker: finish_audit(worker, cases[i].suite, step)))

        for step in reversed(steps):
            sample(step)
    return turns


def _take_ordinary_turns(sides: Sequence[Side], cases: Sequence[Case], fewest_turns: int, seeks_stalls: bool) -> Turns:
    """Warm the sides up as asv does. A benchmark that says how it is sampled gets asv's samples too, one a turn."""
    step, cards = cases[0].suite.main_step, [side.launcher.card for side in sides if side.launcher.card]
    baseline = Baseline.of(cards[0]) if cards else None
    with contextlib.ExitStack() as stack:
        processes = Processes(sides, cases, stack)
        with processes.surveyed():
            first = processes.each(lambda _, worker: worker.call(ordinary.warm_up))
        turns = Turns(order=processes.order, uses_card=bool(baseline and baseline.has_newcomer(cards[0])))
        if not turns.uses_card:
            processes.place()
        device, has_background = "gpu" if turns.uses_card else "cpu", _works_between_steps(processes)
        if any(each.repeat for each in first):
            turns.values[step] = _paced_turns(processes, step, first, has_background)
            if all(each.is_warm and each.seconds <= LONGEST_STALLING_STEP for each in first) and not has_background:
                fewest = math.ceil(STALL_STEPS / min(each.calls for each in first)) if seeks_stalls else 0
                turns.further[step] = _turns(functools.partial(processes.turn, step), fewest, TURNS_SECONDS[device])
        else:
            seconds = [each.seconds for each in first]
            turn = functools.partial(processes.turn, step, _steps_in_a_turn(seconds))
            if has_background:
                turn = functools.partial(processes.turn_after_warming_up, step)
            fewest = max(fewest_turns or FEWEST_TURNS[device], _turns_to_see_a_stall(seconds) if seeks_stalls else 0)
            turns.values[step] = _turns(turn, fewest, TURNS_SECONDS[device])
        turns.warnings |= _card_warnings(cards if turns.uses_card else ())
        turns.keeps_working = _keeps_working(processes) if has_background else []
    return turns


def _paced_turns(
    processes: Processes, step: str, first: Sequence[FirstSample], has_background: bool
) -> list[list[float]]:
    repeat = next(each.repeat for each in first if each.repeat)
    if repeat.most > 1 and has_background:  # a pause between its samples would make them too fast
        in_a_row = processes.each(lambda _, worker: worker.call(ordinary.samples_in_a_row))
        return [samples[: min(map(len, in_a_row))] for samples in in_a_row]
    deadline, taken = time.monotonic() + len(first) * repeat.seconds, [[each.seconds for each in first]]
    while len(taken) < repeat.most and (len(taken) < repeat.fewest or time.monotonic() < deadline):
        taken.append(processes.turn(step))
    return [list(column) for column in zip(*taken, strict=True)]


def _works_between_steps(processes: Processes) -> bool:
    return any(processes.each(lambda _, worker: worker.call(background.works_between_steps)))


def _keeps_working(processes: Processes) -> list[bool]:
    return processes.each(lambda _, worker: worker.call(background.keeps_working))


def _card_warnings(cards: Sequence[Card]) -> set[str]:
    return {text for card in cards for text in card.warnings(ours=sum(other.uuid == card.uuid for other in cards))}


def _turns_to_see_a_stall(seconds: Sequence[float]) -> int:
    return math.ceil(STALL_STEPS / min(_steps_in_a_turn(seconds))) if max(seconds) <= LONGEST_STALLING_STEP else 0


def _turns(turn: Callable[[], list[float]], fewest: int, seconds: float) -> list[list[float]]:
    deadline, taken = time.monotonic() + seconds, list[list[float]]()
    while len(taken) < fewest or time.monotonic() < deadline:
        taken.append(turn())
    return [list(column) for column in zip(*taken, strict=True)]


def _steps_in_a_turn(seconds: Sequence[float]) -> list[int]:
    """As many for every side, unless that would make a far slower one's turn long."""
    common = math.ceil(TURN_SECONDS / min(seconds))
    return [min(common, math.ceil(2 * TURN_SECONDS / each)) for each in seconds]


def alternate(sides: Sequence[Side], case: Case, steps: Sequence[str], without_files: bool = False) -> Turns:
    """One whole process after another: for sides that cannot be on the card together, and for a benchmark that
    gives a value of its own."""
    job = Job(case, steps)
    entries = {i: measure_once(sides[i].launcher, job, sides[i].code, seeks_stalls=True) for i in shuffled(len(sides))}
    turns = Turns(values={step: [] for step in steps})
    for i, side in enumerate(sides):
        tally = entries[i].tally
        left_out = tally.file_bytes if without_files else 0
        with side.blamed():
            for step in steps:
                turns.values[step].append([entries[i].value(step) - left_out])
                turns.means.setdefault(step, []).append(statistics.fmean(tally.samples[step][0].timings) - left_out)
        turns.cold += [sample.value for sample in tally.samples.get("cold_start", ())]
        turns.warnings.update(tally.warnings, *(tally.samples[step][0].disturbances for step in steps))
        turns.uses_card |= tally.uses_card if entries[i].is_ordinary else side.launcher.card is not None
    return turns
