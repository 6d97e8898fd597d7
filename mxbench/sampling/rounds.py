"""Measuring cases in rounds. In each, every case gets one visit from a process that has not seen it before.

Time varies more between processes than within one, so each process gives one sample. A machine's speed drifts, so
cases that will be held against each other, such as one case at several commits, take turns within the round.
"""

import collections
import contextlib
import itertools
import random
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence

from ..core.benchmark import Case, Job
from ..core.reason import Reason
from ..machine.host_memory import has_room_for_another
from ..subject.code import Code
from .entry import Entry
from .launcher import Launcher
from .plan import Plan
from .sharing import SharedProcess, sharing_key
from .visit import Visit, visit
from .workers import Fault

MOST_AT_ONCE = 16  # processes that take turns on the CPU
JOBS_ON_A_CARD = 8  # that share processes; with more, little is saved and results are stored later
JOBS_OF_A_PARENT = 24  # likewise


def rivalry(case: Case) -> Hashable:
    """Equal for cases that are shown against each other."""
    suite = case.suite
    rest = {name: value for name, value in case.params.items() if name not in suite.compared_over}
    return suite.floor or suite.name, case.name if not suite.compared_over else repr(rest)


def batches(jobs: Sequence[Job], on_card: bool) -> list[list[Job]]:
    """The jobs that are measured in the same rounds, and stored together."""
    rivals: dict[Hashable, list[Job]] = {}
    for job in jobs:
        rivals.setdefault(rivalry(job.case), []).append(job)
    found: list[list[Job]] = []
    by_module: dict[str, list[Job]] = {}  # the batch that is being filled
    for group in rivals.values():
        if module := group[0].case.suite.shared_import:
            if module not in by_module or len(by_module[module]) >= JOBS_OF_A_PARENT:
                by_module[module] = []
                found.append(by_module[module])
            by_module[module] += group
        elif on_card and found and len(found[-1]) < JOBS_ON_A_CARD and all(map(shares_a_process, [*found[-1], *group])):
            found[-1] += group
        else:
            found.append(group)
    return found


def shares_a_process(job: Job) -> bool:
    """A job that times no warm step has only processes of its own."""
    suite = job.case.suite
    return suite.uses_gpu and suite.shares_process and bool({*job.series} & {*suite.steps})


def measure_once(launcher: Launcher, job: Job, code: Code, seeks_stalls: bool = False) -> Entry:
    entry = Entry(
        launcher, job, code, Plan(rounds=1, reads_memory=False, seeks_stalls=seeks_stalls, reads_queueing=False)
    )
    for _ in measure_in_rounds([entry]):
        pass
    return entry


def measure_in_rounds(
    entries: Sequence[Entry], has_time: Callable[[], bool] = lambda: True
) -> Generator[None, None, None]:
    """Pauses after each visit. Rounds past the fewest are begun only while `has_time`."""
    rivals: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        rivals.setdefault(rivalry(entry.case), []).append(entry)
    while groups := [due for group in rivals.values() if (due := _due(group, has_time))]:
        random.shuffle(groups)
        with contextlib.closing(SharedProcess()) as process:
            yield from _one_by_one([[e for e in group if not _takes_turns(e)] for group in groups], process)
        for group in groups:
            yield from _in_turns([entry for entry in group if _takes_turns(entry)])


def _due(rivals: Sequence[Entry], has_time: Callable[[], bool]) -> list[Entry]:
    """Where one would gain from a further round, all get it, so that their samples are from the same moments."""
    if needy := [entry for entry in rivals if entry.needs_more]:
        return needy
    if any(entry.would_gain for entry in rivals) and has_time():
        return [entry for entry in rivals if entry.steps and entry.is_timed and not entry.fault]
    return []


def _takes_turns(entry: Entry) -> bool:
    """Idle OpenMP threads would spin, asv's own loop cannot pause, and a card may not hold several cases."""
    launcher = entry.launcher
    return launcher.is_single_threaded and not (launcher.card or entry.is_ordinary or entry.tally.is_alone)


def _one_by_one(groups: Sequence[Sequence[Entry]], process: SharedProcess) -> Iterator[None]:
    """Those that can share a process follow each other, led by one that lacks a cold start."""
    sharers: dict[Hashable, list[Entry]] = {}
    for group in groups:
        for entry in random.sample(group, len(group)):
            sharers.setdefault(sharing_key(entry.launcher, entry.case, entry.code), []).append(entry)
    for queue in sharers.values():
        queue.insert(0, queue.pop(queue.index(max(queue, key=lambda entry: entry.cold_starts_lacking))))
        for entry in queue:
            if _needs_a_fresh_process(entry):
                process.close()
            try:
                collections.deque(visit(entry, process, in_company=False), maxlen=0)
            except Fault as fault:
                is_skipped = entry.is_ordinary and fault.not_available
                _blame(entry, fault, was_alone=process.was_fresh or entry.tally.is_alone or is_skipped)
            if entry.tally.is_alone:
                process.close()
            yield


def _needs_a_fresh_process(entry: Entry) -> bool:
    """A case's first process is fresh, since a shared one cannot tell which files it uses. A forked one always is."""
    if entry.is_ordinary:
        return False
    visits_left = entry.fewest_visits - entry.tally.visits
    return not entry.tally.visits or entry.tally.is_alone or 0 < visits_left <= entry.cold_starts_lacking


def _in_turns(entries: Sequence[Entry]) -> Iterator[None]:
    """As many at once as memory allows. Neighbours in the list stay together, and the gaps move from round to round."""
    start = random.randrange(len(entries)) if entries else 0
    waiting = collections.deque([*entries[start:], *entries[:start]])
    while waiting:
        with contextlib.ExitStack() as stack:
            running: dict[Entry, Visit] = {}
            processes: list[int] = []
            while waiting and len(running) < MOST_AT_ONCE and has_room_for_another(processes):
                entry = waiting.popleft()
                running[entry] = stack.enter_context(
                    contextlib.closing(visit(entry, SharedProcess(), in_company=bool(running or waiting)))
                )
                processes += _advance(entry, running, was_alone=len(running) == 1)
            was_alone = len(running) == 1
            while running:
                for entry in random.sample(list(running), len(running)):
                    _advance(entry, running, was_alone)
        yield


def _advance(entry: Entry, running: dict[Entry, Visit], was_alone: bool) -> list[int]:
    """To the visit's next pause. Returns its process, unless it has ended."""
    process: list[int] = []
    try:
        process += itertools.islice(running[entry], 1)
    except Fault as fault:
        _blame(entry, fault, was_alone)
    if not process:
        del running[entry]
    return process


def _blame(entry: Entry, fault: Fault, was_alone: bool) -> None:
    """A case fails only on what it meets in a fresh process, with no other beside it. But a hang is not waited for
    twice."""
    if was_alone or fault.reason in (Reason.MISSING, Reason.TIMEOUT):
        entry.fault = fault
    else:
        entry.tally.is_alone = True
