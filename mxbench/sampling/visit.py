"""A visit: one process builds one case, and gives one sample of each series.

A visit is a generator, which pauses wherever another process may take a turn. It changes its entry only as it ends, so
one that fails or is dropped leaves nothing behind.
"""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Generator, Iterator

from ..core.benchmark import OrdinaryBenchmark
from ..machine.nvml import NEIGHBOUR
from ..worker import background, ordinary, session
from ..worker.timing import steps_in_a_sample
from .audit import audited
from .energy import energy_a_step, why_no_counter
from .entry import Entry, Reading, Sample, Tally
from .gauges import Baseline
from .memory import MemoryWatch, NotAwaited, Peak, peak_memory
from .plan import LONGEST_STALLING_STEP, STALL_STEPS
from .sharing import SharedProcess
from .workers import Fault, Worker

TURNS = 4  # into which a visit's timings of a step are spread
AUDITED_STEPS = 3
QUEUEING_SECONDS = 0.05
LEAD_IN_SECONDS = 0.02  # a shorter step feels the caches that another process left, so its turn starts untimed

UNSETTLED = "The time was still falling after the warm-up limit: measure again on an idle machine."

Visit = Generator[int, None, None]  # it yields the process's id


def visit(entry: Entry, process: SharedProcess, in_company: bool) -> Visit:
    tally = copy.deepcopy(entry.tally)
    if entry.is_ordinary:
        _run_ordinary(entry, tally, process)
    else:
        yield from _run_steps(entry, tally, process, in_company)
    tally.visits += 1
    entry.tally = tally


def _run_steps(entry: Entry, tally: Tally, process: SharedProcess, in_company: bool) -> Visit:
    card, main, readings = entry.launcher.card, entry.case.suite.main_step, entry.readings_to_take
    if readings:
        process.close()
    memory = MemoryWatch(card) if card and "gpu_memory" in readings else None
    crowded = (tally.warnings | card.warnings(ours=0)) & {NEIGHBOUR} if card and memory else set()
    with process.built(entry.launcher, entry.case, entry.code) as worker:
        # Always, so that a step is timed in the same state whichever series were asked for.
        first = worker.call(session.sample, main)
        if process.was_fresh:
            tally.built = worker.built
            tally.samples.setdefault("cold_start", []).append(Sample(first, frozenset(_disturbances(entry))))
        read_memory = functools.partial(memory.read, worker, main) if memory else lambda: None
        if "energy" in readings:
            tally.readings["energy"] = _energy(entry, worker, read_memory)
        else:
            read_memory()
        yield worker.pid
        for step in entry.steps:
            is_first = step not in tally.samples
            with audited(worker, entry.case.suite, step, tally.warnings) if is_first else contextlib.nullcontext():
                yield from _sample(entry, tally, worker, step, in_company)
    if memory:
        process.close()
        try:
            tally.readings["gpu_memory"] = _memory_reading(entry, memory.peak(), crowded)
        except NotAwaited:
            raise
        except Fault as fault:
            tally.readings["gpu_memory"] = fault


def _disturbances(entry: Entry) -> set[str]:
    return entry.launcher.card.warnings(ours=1) if entry.launcher.card else set()


def _warm_up(tally: Tally, worker: Worker, step: str) -> float:
    warm = worker.call(session.warm_up, step, tally.settled.get(step, 0))
    if not warm.settled:
        tally.warnings.add(UNSETTLED)
    return tally.settled.setdefault(step, warm.seconds)


def _sample(entry: Entry, tally: Tally, worker: Worker, step: str, in_company: bool) -> Iterator[int]:
    """The first process fixes how many steps are timed and how, so that all samples weigh the same."""
    seconds = _warm_up(tally, worker, step)
    if in_company and worker.call(background.works_between_steps):
        in_company = False
        worker.call(session.warm_up, step)
    number = tally.number.setdefault(step, 1 if entry.plan.single_steps else steps_in_a_sample(seconds))
    count = entry.plan.timings_in_a_visit(number * seconds, on_card=bool(entry.launcher.card))
    if entry.plan.seeks_stalls and seconds <= LONGEST_STALLING_STEP:
        count = max(count, math.ceil(STALL_STEPS / number))
    timings: list[float] = []
    disturbances: set[str] = set()
    for share in [len(range(turn, count, TURNS)) for turn in range(TURNS)] if in_company else [count]:
        if in_company:
            yield worker.pid
        if share and in_company and seconds < LEAD_IN_SECONDS:
            worker.call(session.sample, step)
        with worker.watched(lambda: disturbances.update(_disturbances(entry)), 0.1 if entry.launcher.card else 5):
            timings += worker.call(session.sample, step, number, share)
    tally.samples.setdefault(step, []).append(Sample(timings, frozenset(disturbances)))
    if entry.plan.reads_queueing and step not in tally.queueing:
        tally.queueing[step] = worker.call(session.queueing_share, step, math.ceil(min(9, QUEUEING_SECONDS / seconds)))
    yield worker.pid


def _energy(entry: Entry, worker: Worker, read_memory: Callable[[], object]) -> Reading | Fault:
    """Memory is read in the same steps, before an audit could add to it."""
    card, step, warnings = entry.launcher.card, entry.case.suite.main_step, set(entry.launcher.standing_warnings)
    assert card
    if why := why_no_counter(card):
        read_memory()
        return why
    try:
        joules = energy_a_step(worker, card, step, warnings, read_memory)
    except Fault as fault:
        if not fault.not_available:
            raise
        return fault
    if step not in entry.steps:
        with audited(worker, entry.case.suite, step, warnings):
            worker.call(session.sample, step, count=AUDITED_STEPS)
    return Reading(float(f"{joules:.4g}"), warnings=warnings)


def _memory_reading(entry: Entry, peak: Peak, crowded: set[str]) -> Reading:
    leak = {f"{entry.case}: {peak.leak}. Look for arrays that a step keeps."} if peak.leak else set()
    return Reading(peak.bytes, peak.note, crowded | leak)


def _run_ordinary(entry: Entry, tally: Tally, process: SharedProcess) -> None:
    """Sample an ordinary benchmark with asv's own loop, and watch the card meanwhile."""
    launcher, card, suite, step = entry.launcher, entry.launcher.card, entry.case.suite, entry.case.suite.main_step
    assert isinstance(suite, OrdinaryBenchmark)
    if tally.is_alone:
        process.close()
        built = launcher.built
    else:
        process.open(launcher, entry.case, entry.code)  # which ends any process that has the card
        built = functools.partial(process.built, launcher)
    baseline = Baseline.of(card) if card else None
    disturbances: set[str] = set()

    def watch() -> None:
        if card and baseline and baseline.has_newcomer(card):
            tally.uses_card = True
            tally.warnings |= launcher.standing_warnings
            disturbances.update(card.warnings(ours=1))

    as_before = {"number": tally.number[step]} if step in tally.number else {}
    with built(entry.case, entry.code, **{**entry.plan.attributes, **as_before}) as worker:
        with worker.watched(watch, every=0.1 if card else 5):
            result = worker.call(ordinary.take_a_share, tally.settled.get(step, 0))
        worker.call(ordinary.tear_down)
    tally.samples.setdefault(step, []).append(Sample(result.samples, frozenset(disturbances)))
    tally.settled[step] = min(sample.value for sample in tally.samples[step])
    tally.number[step], tally.is_sampled, tally.file_bytes = result.number, result.is_sampled, result.file_bytes
    if card and tally.uses_card and entry.plan.reads_memory and not suite.is_raw and not tally.readings:
        crowded = (launcher.standing_warnings | card.warnings(ours=0)) & {NEIGHBOUR}
        try:
            peak = peak_memory(launcher, card, entry.case, entry.code)
            tally.readings["gpu_memory"] = _memory_reading(entry, peak, crowded)
        except NotAwaited:
            raise
        except Fault as fault:
            tally.readings["gpu_memory"] = fault
