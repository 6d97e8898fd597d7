"""One round: each participant gets a process, which builds its case, warms it up and gives one sample of each step.

Time varies more between processes than within one, so a process gives only one sample. A machine's speed drifts, so
processes whose samples will be held against each other take turns. A `Pacing` says how.
"""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from ..core.metric import STEPS
from ..core.reason import Reason
from ..worker import background, session
from ..worker.procfs import own_bytes
from ..worker.runner import Warm
from .audit import begin_audit, finish_audit
from .card_watch import CardWatch
from .failures import held_back
from .process_run import Participant, ProcessRun, Sample
from .processes import Process, Processes
from .tracing import as_untraced, trace
from .workers import Fault

UNSETTLED = "The time was still falling after the warm-up limit: measure again on an idle machine."


class Pacing(abc.ABC):
    """How the warm processes of a round take their timings."""

    attributes: Mapping[str, Any] = MappingProxyType({})  # that override a benchmark's own
    divides_asvs_loop = True  # False lets a benchmark that says how it is sampled run asv's whole loop at once
    shares_cores = True  # whether processes that take turns on the CPU get the same cores
    audits = True

    @abc.abstractmethod
    def sample(self, processes: Processes, step: str) -> None:
        """Fill the step's `Sample` in each process that has one."""

    def needs_a_warm_up(self, processes: Processes, step: str) -> bool:
        """Tell whether a step that earlier rounds have sampled is to be warmed up again."""
        return True


@dataclass(frozen=True)
class Round:
    runs: Mapping[Participant, ProcessRun]  # in the participants' order
    faults: Mapping[Participant, Fault]
    order: Sequence[int]  # the places in `runs`, as they took their turns
    is_pinned: bool


def take_round(
    participants: Sequence[Participant],
    pacing: Pacing,
    needs_all: bool = True,
    after_first_step: Callable[[Process], object] = lambda _: None,
) -> Round:
    """Give each participant a process. If the round `needs_all`, a fault of any is raised. Otherwise it takes the first
    that fit into memory together, and goes on without those that fail."""
    for participant in participants:
        participant.target.open(participant.case)  # which also ends a shared process that is of no use to it
    watch, is_in_company = CardWatch(participants), len(participants) > 1
    with Processes(drops_failures=not needs_all) as processes:
        for group in [participants] if needs_all else [[participant] for participant in participants]:
            if processes.has_room:
                processes.start(group, pacing.attributes, is_in_company)
                _take_first_steps(processes, group, pacing, watch)
        processes.each(after_first_step)
        processes.use_a_card = watch.is_used
        if is_in_company and pacing.shares_cores and not processes.use_a_card:
            processes.place_on_cores()
        steps = dict.fromkeys(step for participant in participants for step in participant.steps)
        at_first = {process: own_bytes(process.worker.pid) for process in processes.all}
        for step in sorted(steps, key=lambda step: step != STEPS[-1]):  # as warm from the first step as it can be
            _sample(processes, step, pacing, watch)
        for process in processes.all:
            process.run.host_bytes = at_first[process], own_bytes(process.worker.pid)
        trace(processes, watch)
        processes.each(lambda process: process.call(session.tear_down), lambda process: not process.worker.has_ended)
        processes.finish()
    for process in processes.all:
        process.run.uses_card = watch.is_used
        if watch.is_used or process.participant.case.benchmark.declares_its_device:
            process.run.warnings |= process.participant.target.launcher.standing_warnings
    runs = {process.participant: process.run for process in processes.all}
    return Round(runs, processes.faults, list(map(processes.all.index, processes.order)), processes.is_pinned)


def take_round_alone(
    participant: Participant, pacing: Pacing, after_first_step: Callable[[Process], object] = lambda _: None
) -> ProcessRun:
    return take_round([participant], pacing, after_first_step=after_first_step).runs[participant]


def take_traces(participants: Sequence[Participant]) -> Round:
    """Build a case again only to trace it, in processes that have timed all their cases."""
    again = [replace(each, target=replace(each.target, only_traces=True), steps=()) for each in participants]
    try:
        with held_back():
            taken = take_round(again, _NoTimings())
        runs, order = list(taken.runs.values()), taken.order
    except Fault as fault:
        runs, order = [ProcessRun(busy=dict.fromkeys(each.traced, as_untraced(fault))) for each in again], ()
    return Round(dict(zip(participants, runs, strict=True)), {}, order, is_pinned=False)


class _NoTimings(Pacing):
    def sample(self, processes: Processes, step: str) -> None:
        """Take none, since the round has no step to sample."""


def may_come_from_sharing(fault: Fault, has_run_before: bool) -> bool:
    """Tell whether a case that met this fault beside other cases, or after them, is to be tried in a fresh process of
    its own. It fails only on what it meets there. But a hang is not waited for twice."""
    if fault.reason in (Reason.TIMEOUT, Reason.MISSING):
        return False
    return has_run_before or not fault.not_available


def _take_first_steps(processes: Processes, group: Sequence[Participant], pacing: Pacing, watch: CardWatch) -> None:
    """Always begin with the main step, so that a step is timed in the same state whichever series were asked for."""

    def begin(process: Process) -> None:
        participant, main = process.participant, process.participant.case.benchmark.main_step
        with process.surveyed(), watch.during_calls_to([process]):
            beginning = process.call(session.begin, main, participant.earlier(main), pacing.divides_asvs_loop)
        if beginning.warm:
            process.run.warm[main], process.first_clocks = beginning.warm, watch.clocks_of(process)
        if beginning.cold_start is not None:
            cold_start = Sample([beginning.cold_start], disturbances=watch.take_disturbances())
            if participant.target.was_fresh:
                process.run.samples["cold_start"] = cold_start

    processes.each(begin, only=lambda process: process.participant in group)


def _sample(processes: Processes, step: str, pacing: Pacing, watch: CardWatch) -> None:
    """Warm a step up and sample it. The first process that samples it is audited meanwhile."""

    def takes_it(process: Process) -> bool:
        return step in process.participant.steps

    def is_audited(process: Process) -> bool:
        return pacing.audits and takes_it(process) and not process.participant.earlier(step)

    def warm_up(process: Process) -> None:
        run, earlier = process.run, process.participant.earlier(step)
        if earlier and not needs_a_warm_up:
            run.warm.setdefault(step, Warm(earlier.first, earlier.number))
        if step not in run.warm:
            run.warm[step] = process.call(session.warm_up, step, earlier)
        run.warnings |= set() if run.warm[step].has_settled else {UNSETTLED}
        run.samples[step] = Sample(number=run.warm[step].number)
        process.works_between_steps = bool(process.pause) and process.call(background.works_between_steps)

    def end_audit(process: Process) -> None:
        process.run.warnings |= finish_audit(process.worker, process.participant.case.benchmark, step)

    needs_a_warm_up = pacing.needs_a_warm_up(processes, step)
    processes.each(lambda process: begin_audit(process.worker, process.participant.case.benchmark, step), is_audited)
    processes.each(warm_up, takes_it)
    with watch.during_calls_to(list(processes.all)):
        pacing.sample(processes, step)
    disturbances = watch.take_disturbances()
    for process in filter(takes_it, processes.all):
        sample = process.run.samples[step]
        sample.disturbances, sample.clocks = disturbances, watch.clocks_of(process) or process.first_clocks
    processes.each(end_audit, is_audited)
