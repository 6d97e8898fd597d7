"""Reading a case's memory and power, in a round of its own or in a process that does nothing else."""

from collections.abc import Collection, Mapping

from ..core.metric import ENERGY, GPU_MEMORY, MEMORY
from ..core.reason import Reason
from ..machine.nvml import NEIGHBOUR
from ..worker import cache
from .energy import power_under, why_no_power
from .memory import MemoryWatch, NotAwaited, Peak, Peaks, peak_memory
from .process_run import Participant, Power, ProcessRun, Reading
from .processes import Process
from .round import Pacing, take_round_alone
from .workers import Fault


def take_round_with_readings(participant: Participant, pacing: Pacing, series: Collection[str]) -> ProcessRun:
    """Read those series in an unshared process, after its first step and before an audit could add to its memory."""
    of_memory, main = [each for each in series if each in MEMORY], participant.case.benchmark.main_step
    memory = MemoryWatch(participant.target.launcher.cards, of_memory) if of_memory else None
    crowded = _crowded(participant)

    def read(process: Process) -> None:
        def read_power() -> int:
            if ENERGY not in series or ENERGY in process.run.readings:
                return 0
            power = process.run.readings[ENERGY] = _power(process)
            return power.steps if isinstance(power, Power) else 0

        process.call(cache.overwrite_before_steps, False)  # which would add its buffer
        if memory:
            memory.read(process.worker, main, read_power)
        read_power()
        process.call(cache.overwrite_before_steps, True)

    run = take_round_alone(participant, pacing, read)
    run.readings |= _readings(participant, memory.peaks(), crowded) if memory else {}
    return run


def read_memory_apart(participant: Participant, series: Collection[str]) -> Mapping[str, Reading | Fault]:
    """Read a case's memory in a process that does nothing else. A fault there costs only these series."""
    target, crowded = participant.target, _crowded(participant)
    try:
        return _readings(participant, peak_memory(target.launcher, participant.case, target.code, series), crowded)
    except NotAwaited:
        raise
    except Fault as fault:
        return dict.fromkeys(series, fault)


def _crowded(participant: Participant) -> set[str]:
    """Give the warning of a neighbour, if there is one while no process of ours is on the card."""
    launcher = participant.target.launcher
    is_crowded = NEIGHBOUR in launcher.standing_warnings or any(card.has_a_neighbour(0) for card in launcher.cards)
    return {NEIGHBOUR} if is_crowded else set()


def _readings(participant: Participant, peaks: Peaks, crowded: set[str]) -> dict[str, Reading | Fault]:
    def reading(peak: Peak) -> Reading:
        leak = {f"{participant.case}: {peak.leak}. Look for arrays that a step keeps."} if peak.leak else set()
        warnings = frozenset(leak | (crowded if peak.series == GPU_MEMORY else set()))
        return Reading(peak.bytes, peak.note, warnings, peak.parts if peak.parts[1:] else (), peak.allocated)

    return {series: each if isinstance(each, Fault) else reading(each) for series, each in peaks.items()}


def _power(process: Process) -> Power | Fault:
    launcher, main = process.participant.target.launcher, process.participant.case.benchmark.main_step
    if launcher.environ.get(cache.CACHE) == "cold":
        return Fault(Reason.UNSUPPORTED, "with a cold cache, the card's power would include the overwriting")
    if why := why_no_power(launcher.cards):
        return why
    try:
        return power_under(process.worker, launcher.cards, main, set(launcher.standing_warnings))
    except Fault as fault:
        if not fault.not_available:
            raise
        return fault
