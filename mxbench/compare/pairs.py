"""Timing sides against each other in fresh processes, which take turns so that noise falls on all alike."""

import functools
import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..core.metric import GPU_TIME
from ..sampling.plan import LONGEST_STALLING_STEP, STALL_STEPS, Plan
from ..sampling.process_run import Participant, ProcessRun, Sample
from ..sampling.processes import Process, Processes
from ..sampling.round import Pacing, Round, take_round, take_round_alone
from ..sampling.slices import SHORTEST_STEP_SECONDS, sliced_turn
from ..sampling.workers import Fault
from ..worker import background, neighbours, session, slicing
from ..worker.runner import Repeat
from ..worker.timing import steps_in_a_sample
from .verdict import Pair

# For each step, in each round. On a card, a step's time is far steadier within a process.
TURNS_SECONDS = {"cpu": 0.2, "gpu": 0.1}
FEWEST_TURNS = {"cpu": 4, "gpu": 1}
FEWEST_SLICED_TURNS = 3
STALL = 2.0  # times the side's typical turn
TURN_SECONDS = 0.001  # shorter steps are timed several in a row
LONG_STEP_SECONDS = 0.1  # on the CPU, one such step is warm-up enough

Turn = Callable[[], list[float]]  # it gives each side's seconds a step


@dataclass(frozen=True)
class Turns:
    """What one round of a comparison gave."""

    runs: Sequence[ProcessRun]  # one for each side
    order: Sequence[int] = ()  # in which the sides went in every turn; empty where whole processes alternated
    is_pinned: bool = False

    @staticmethod
    def of(taken: Round) -> "Turns":
        return Turns(list(taken.runs.values()), taken.order, taken.is_pinned)

    def traced(self, step: str) -> "Turns | Fault | None":
        """Give the card's busy time in a step as turns of their own, or why there is none, if the step was traced."""
        runs = []
        for busy in (run.busy.get(step) for run in self.runs):
            if not isinstance(busy, Sample):
                return busy
            runs.append(ProcessRun(samples={GPU_TIME: busy}, warnings=set(busy.disturbances)))
        return Turns(runs, self.order)

    def sample(self, step: str, side: int) -> Sample:
        return self.runs[side].samples[step]

    def has(self, series: str) -> bool:
        return all(series in run.samples for run in self.runs)

    def log_ratio(self, step: str, of: int = 1, over: int = 0) -> float:
        """Hold each turn against the other side's turns before and after it, which cancels a steady drift."""
        if not self.order:
            return _log_ratio(self.sample(step, of).value, self.sample(step, over).value)
        ours, theirs = self.sample(step, of).timings, self.sample(step, over).timings
        if self.sample(step, of).is_sliced:
            return statistics.median(map(_log_ratio, ours, theirs))
        we_lead = self.order.index(of) < self.order.index(over)
        across = zip(ours[1:], theirs, strict=False) if we_lead else zip(ours, theirs[1:], strict=False)
        return statistics.median(_log_ratio(a, b) for a, b in (*zip(ours, theirs, strict=True), *across))

    def pair(self, step: str, of: int = 1, over: int = 0) -> Pair:
        total = _log_ratio(self.sample(step, of).mean, self.sample(step, over).mean)
        return Pair(self.log_ratio(step, of, over), total, self.is_pinned)

    @property
    def saw_a_stall(self) -> bool:
        taken = (each for run in self.runs for s in run.samples.values() for each in (s.timings, s.further) if each)
        return any(max(timings) > STALL * statistics.median(timings) for timings in taken)

    @property
    def warnings(self) -> set[str]:
        disturbances = (sample.disturbances for run in self.runs for s, sample in run.samples.items() if s in run.warm)
        return set[str]().union(*(run.warnings for run in self.runs), *disturbances)


def _log_ratio(a: float, b: float) -> float:
    """Give the logarithm of a over b. A track_* may give 0 or less. Then this has the sign of the difference, and grows
    with its relative size."""
    if min(a, b) > 0:
        return math.log(a / b)
    return 0 if a == b else math.copysign(math.log1p(abs(a - b) / max(abs(a), abs(b))), a - b)


def take_turns(participants: Sequence[Participant], fewest_turns: int = 0, seeks_stalls: bool = False) -> Turns:
    return Turns.of(take_round(participants, InTurns(fewest_turns, seeks_stalls)))


def alternate(participants: Sequence[Participant], without_files: bool = False) -> Turns:
    """Run one whole process after another: for sides that cannot be on the card together, and for a benchmark that
    gives a value of its own. `without_files` leaves the pages of mapped files out of that value."""
    alone, runs = [replace(each, target=each.target.alone()) for each in participants], {}
    for participant in random.sample(alone, len(alone)):
        with participant.target.blamed():
            run = runs[participant] = take_round_alone(participant, Plan(seeks_stalls=True, reads_queueing=False))
        for step in participant.steps if without_files else ():
            run.samples[step].timings[0] -= run.warm[step].file_bytes
    return Turns([runs[participant] for participant in alone])


@dataclass(frozen=True)
class InTurns(Pacing):
    """The sides take short turns, one timing each, for a fixed time."""

    fewest_turns: int  # or 0 for the usual number
    seeks_stalls: bool

    def needs_a_warm_up(self, processes: Processes, step: str) -> bool:
        """Tell whether the first step was too little. It is enough for a long main step on the CPU."""
        sides = [process.participant for process in processes.all]
        is_long = all((earlier := each.earlier(step)) and earlier.first >= LONG_STEP_SECONDS for each in sides)
        return processes.use_a_card or not is_long or step != sides[0].case.benchmark.main_step

    def sample(self, processes: Processes, step: str) -> None:
        has_background = any(process.works_between_steps for process in processes.all)
        if repeat := next(filter(None, (process.run.warm[step].repeat for process in processes.all)), None):
            self._sample_as_asked(processes, step, repeat, has_background)
        else:
            self._sample(processes, step, has_background)
        if has_background and not any(process.run.keeps_working for process in processes.all):
            processes.each(_see_whether_it_keeps_working)

    def _sample(self, processes: Processes, step: str, has_background: bool) -> None:
        device, samples = _device(processes), [process.run.samples[step] for process in processes.all]
        seconds = [process.run.warm[step].seconds for process in processes.all]
        numbers = _steps_in_a_turn(seconds)
        is_sliced, kind = False, _plain_turn
        if has_background:
            kind = _turn_after_warming_up
        elif processes.share_a_core:
            kind = _turn_on_a_shared_core
        elif processes.are_placed and min(seconds) >= SHORTEST_STEP_SECONDS:
            is_sliced = all(processes.each(functools.partial(_can_be_sliced, step)))
        for sample, number in zip(samples, numbers, strict=True):
            sample.number, sample.is_sliced = number, is_sliced
        turn = functools.partial(_sliced_turn, processes, step) if is_sliced else _turn_of(kind, processes, step)
        fewest = self.fewest_turns or (FEWEST_SLICED_TURNS if is_sliced else FEWEST_TURNS[device])
        if self.seeks_stalls and max(seconds) <= LONGEST_STALLING_STEP:
            fewest = max(fewest, math.ceil(STALL_STEPS / min(numbers)))
        for sample, timings in zip(samples, _take(turn, fewest, TURNS_SECONDS[device]), strict=True):
            sample.timings = timings

    def _sample_as_asked(self, processes: Processes, step: str, repeat: Repeat, has_background: bool) -> None:
        """Give a benchmark that says how it is sampled its own timings, one a turn. Further turns only seek stalls."""
        warm = [process.run.warm[step] for process in processes.all]
        samples = [process.run.samples[step] for process in processes.all]
        turn = _turn_of(_plain_turn, processes, step)
        if has_background and repeat.most > 1:  # a pause between its timings would make them too fast
            in_a_row = processes.each(functools.partial(_timings_in_a_row, step, repeat))
            taken = [timings[: min(map(len, in_a_row))] for timings in in_a_row]
        else:
            more = _take(turn, repeat.fewest - 1, len(warm) * repeat.seconds, repeat.most - 1) or [[]] * len(warm)
            taken = [[*each.timings, *timings] for each, timings in zip(warm, more, strict=True)]
        for sample, timings in zip(samples, taken, strict=True):
            sample.timings = timings
        can_stall = all(not each.wants_no_warm_up and each.seconds <= LONGEST_STALLING_STEP for each in warm)
        if can_stall and not has_background:
            fewest = math.ceil(STALL_STEPS / min(each.number for each in warm)) if self.seeks_stalls else 1
            for sample, timings in zip(samples, _take(turn, fewest, TURNS_SECONDS[_device(processes)]), strict=True):
                sample.further = timings


def _device(processes: Processes) -> str:
    return "gpu" if processes.use_a_card else "cpu"


def _take(turn: Turn, fewest: int, seconds: float, most: float = math.inf) -> list[list[float]]:
    """Take turns for that long. Give each side's timings."""
    deadline, taken = time.monotonic() + seconds, list[list[float]]()
    while len(taken) < most and (len(taken) < fewest or time.monotonic() < deadline):
        taken.append(turn())
    return [list(column) for column in zip(*taken, strict=True)]


def _steps_in_a_turn(seconds: Sequence[float]) -> list[int]:
    """Give every side as many, unless that would make a far slower one's turn long."""
    common = math.ceil(TURN_SECONDS / min(seconds))
    return [min(common, math.ceil(2 * TURN_SECONDS / each)) for each in seconds]


def _turn_of(kind: Callable[[str, Process], float], processes: Processes, step: str) -> Turn:
    return functools.partial(processes.each, functools.partial(kind, step))


def _plain_turn(step: str, process: Process) -> float:
    return process.call(session.sample, step, process.run.samples[step].number)[0]


def _turn_after_warming_up(step: str, process: Process) -> float:
    """Take a turn after a warm-up, which uses up what a side prepared while it waited."""
    return process.call(session.sample, step, steps_in_a_sample(process.call(session.warm_up, step).seconds))[0]


def _turn_on_a_shared_core(step: str, process: Process) -> float:
    return process.call(neighbours.sample_without_them, step, process.run.samples[step].number, process.busiest)


def _can_be_sliced(step: str, process: Process) -> bool:
    """Ask only the first process of each side, since that takes a step."""
    known = (run.can_be_sliced[step] for run in process.participant.earlier_runs if step in run.can_be_sliced)
    if (answer := next(known, None)) is None:
        answer = process.run.can_be_sliced[step] = process.call(slicing.can_be_sliced, step)
    return answer


def _sliced_turn(processes: Processes, step: str) -> list[float]:
    order = processes.order
    seconds = sliced_turn([each.worker for each in order], [each.pause for each in order if each.pause], step)
    return [seconds[order.index(process)] for process in processes.all]


def _timings_in_a_row(step: str, repeat: Repeat, process: Process) -> list[float]:
    number = process.call(session.warm_up, step).number
    timings = process.call(session.sample, step, number, repeat.most, repeat.seconds)
    lacking = repeat.fewest - len(timings)
    return timings + (process.call(session.sample, step, number, lacking) if lacking > 0 else [])


def _see_whether_it_keeps_working(process: Process) -> None:
    process.run.keeps_working = process.call(background.keeps_working)
