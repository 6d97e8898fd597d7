"""A round in which a case's GPU memory and energy are read as well."""

import functools
from collections.abc import Callable, Collection

from ..machine.nvml import NEIGHBOUR, Card
from ..worker import session
from .audit import audited
from .energy import energy_a_step, why_no_counter
from .memory import MemoryWatch, NotAwaited, Peak, peak_memory
from .process_run import Participant, ProcessRun, Reading
from .processes import Process
from .round import Pacing, take_round_alone
from .workers import Fault

AUDITED_STEPS = 3


def take_round_with_readings(
    participant: Participant, pacing: Pacing, card: Card, series: Collection[str]
) -> ProcessRun:
    """Read those series in a fresh process, after its first step and before an audit could add to its memory."""
    participant.target.end_process()
    memory = MemoryWatch(card) if "gpu_memory" in series else None
    crowded = _crowded(participant, card)

    def read(process: Process) -> None:
        main = participant.case.benchmark.main_step
        read_memory = functools.partial(memory.read, process.worker, main) if memory else lambda: None
        if "energy" in series:
            process.run.readings["energy"] = _energy(process, card, read_memory)
        else:
            read_memory()

    run = take_round_alone(participant, pacing, read)
    if memory:
        participant.target.end_process()
        run.readings["gpu_memory"] = _memory(participant, memory.peak, crowded)
    return run


def read_memory_apart(participant: Participant, card: Card) -> Reading | Fault:
    """Read the memory of a case that has turned out to use the card, in a process that does nothing else."""
    target = participant.target
    measure = functools.partial(peak_memory, target.launcher, card, participant.case, target.code)
    return _memory(participant, measure, _crowded(participant, card))


def _crowded(participant: Participant, card: Card) -> set[str]:
    """Give the warning of a neighbour, if there is one while no process of ours is on the card."""
    return (participant.target.launcher.standing_warnings | card.warnings(ours=0)) & {NEIGHBOUR}


def _memory(participant: Participant, measure: Callable[[], Peak], crowded: set[str]) -> Reading | Fault:
    try:
        peak = measure()
    except NotAwaited:
        raise
    except Fault as fault:
        return fault
    leak = {f"{participant.case}: {peak.leak}. Look for arrays that a step keeps."} if peak.leak else set()
    return Reading(peak.bytes, peak.note, frozenset(crowded | leak))


def _energy(process: Process, card: Card, read_memory: Callable[[], object]) -> Reading | Fault:
    """Read the energy of the main step. Memory is read in the same steps."""
    participant, worker = process.participant, process.worker
    benchmark, warnings = participant.case.benchmark, set(participant.target.launcher.standing_warnings)
    if why := why_no_counter(card):
        read_memory()
        return why
    try:
        joules = energy_a_step(worker, card, benchmark.main_step, warnings, read_memory)
    except Fault as fault:
        if not fault.not_available:
            raise
        return fault
    if benchmark.main_step not in participant.steps:
        with audited(worker, benchmark, benchmark.main_step, warnings):
            worker.call(session.sample, benchmark.main_step, count=AUDITED_STEPS)
    return Reading(float(f"{joules:.4g}"), warnings=frozenset(warnings))
