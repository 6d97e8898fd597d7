"""One job of the gate: what both sides can run of it, whether they agree, and its pairs of processes."""

import contextlib
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ..core.benchmark import Case, Job
from ..core.metric import GPU_MEMORY, GPU_TIME, HOST_MEMORY, MEMORY
from ..core.reason import Reason
from ..sampling.failures import held_back
from ..sampling.process_run import GROWTH_BYTES, Participant, Sample
from ..sampling.round import may_come_from_sharing, take_traces
from ..sampling.target import Sides, Target
from ..sampling.tracing import RESOLUTION_SECONDS
from ..sampling.workers import Fault
from ..worker import reaching, session
from .fairness import differing_data, with_its_own_benchmarks
from .memory import HOST_NOISE_BYTES, MemoryPairs
from .outputs import MATCH, NOT_CHECKED, Outputs, compare_outputs
from .pairs import Turns, alternate, take_turns
from .results import Explanation
from .stopping import Limit, PairedTest, Rules
from .verdict import Doubt, Pair

R = TypeVar("R")

# On a card, a case whose pairs point to no verdict after this many may have noisy steps, and gets more turns.
QUICK_PAIRS, STUBBORN_TURNS = 5, 3
DO_NOT_FIT = "the two sides do not fit on the device together, so whole processes alternated"
FAIL_TOGETHER = "the two sides fail together and run alone, so whole processes alternated"
# By the fault that two processes on one device would meet.
WHY_ALTERNATE = {
    Reason.HOST_MEMORY: DO_NOT_FIT,
    Reason.GPU_MEMORY: DO_NOT_FIT,
    Reason.BUSY: "the card is in exclusive-process mode, so whole processes alternated",
}


class PairedCase:
    def __init__(self, job: Job, sides: Sides, rules: Rules) -> None:
        benchmark = job.case.benchmark
        self.job, self._as_given, self._rules = job, sides, rules
        self.case = job.case  # as it is run: with no backward pass where a side has none
        base, head = self.sides = sides[0].for_benchmark(benchmark), sides[1].for_benchmark(benchmark)
        self.outputs = Outputs(NOT_CHECKED)
        self.lacking: dict[str, str] = {}  # why a series is n/a
        self.new: set[str] = set()  # those of them that only the head can run
        self.unproved: dict[str, Doubt] = {}  # those of them whose lack keeps the head from passing
        self.differing_data: list[str] = []  # the files that it reads, if the sides have other ones
        self.fault: Fault | None = None
        self.why_alternate = ""
        if base.launcher.card and head.launcher.card and base.launcher.card.uuid == head.launcher.card.uuid:
            self.why_alternate = WHY_ALTERNATE[Reason.BUSY] if base.launcher.card.takes_one_process else ""
        self.is_examined = False
        self.is_alone = False  # it met a fault in shared processes
        self.pairs: list[Turns] = []
        self.traces: list[Turns] = []  # the pairs of GPU time
        self._untraced = False  # the latest pair's tracing waits for the end of the round
        self.cold_starts: list[Sequence[float]] = []  # the base's and the head's
        self.memory: dict[str, MemoryPairs] = {}  # by series
        self.explanations: dict[str, Explanation] = {}  # by step
        shares, direction = (
            (benchmark.framework, benchmark.shared_import),
            job.case.metric(benchmark.main_step).direction,
        )
        self.test = PairedTest(
            str(job.case), self.timed_series, self.run_pair, rules, shares, direction, self._end_pair, self.limit
        )
        self.test.wants_a_fresh_process = "cold_start" in benchmark.series

    def limit(self, series: str) -> Limit:
        return self._rules.limit(self.job.case, series)

    @property
    def facts(self) -> Mapping[str, str]:
        """Give the head's facts."""
        launcher = self.sides[1].launcher
        return {} if launcher.skips(self.case) else launcher.facts(self.case.benchmark.framework)

    @property
    def doubt(self) -> Doubt | None:
        """Give a reason to think that the sides do different work, in any series."""
        if self.differing_data:
            return Doubt.OTHER_DATA
        return Doubt.OTHER_DRAWS if self.outputs.draws_others else None

    @property
    def timed_series(self) -> list[str]:
        """List the series that the sequential test judges."""
        return [*self.job.steps, *filter(self._has_from_the_card, [GPU_TIME])]

    @property
    def memory_series(self) -> list[str]:
        """List the series of memory that are judged. An ordinary benchmark's host memory costs processes of its own, so
        it is judged where it comes with GPU memory, or where the timed processes give cause."""
        on_the_card = list(filter(self._has_from_the_card, [GPU_MEMORY]))
        is_unasked = HOST_MEMORY in self.case.benchmark.unasked_series and (on_the_card or self._head_seems_hungrier)
        return [*on_the_card, *([HOST_MEMORY] if HOST_MEMORY in (*self.job.series, *self.memory) or is_unasked else [])]

    def _has_from_the_card(self, series: str) -> bool:
        if not all(side.launcher.card for side in self.sides):
            return False
        has_used_it = any(run.uses_card for turns in self.pairs for run in turns.runs)
        return series in self.job.series or (has_used_it and series in self.case.benchmark.unasked_series)

    @property
    def _head_seems_hungrier(self) -> bool:
        if not (self.pairs and self.case.benchmark.is_timed):
            return False
        base, head = (statistics.median(turns.runs[side].host_bytes[1] for turns in self.pairs) for side in (0, 1))
        growth = statistics.median_low(turns.runs[1].host_growth - turns.runs[0].host_growth for turns in self.pairs)
        return head - base > max(HOST_NOISE_BYTES, self.limit(HOST_MEMORY).threshold * base) or growth >= GROWTH_BYTES

    def turns_of(self, series: str) -> list[Turns]:
        return [turns for turns in (*self.pairs, *self.traces) if turns.has(series)]

    def examine(self) -> None:
        """Find out, before any timing, which steps both sides can run and whether their outputs agree."""
        self.is_examined, rules = True, self._rules
        if why := next(filter(None, (side.launcher.why_not(self.case) for side in self.sides)), None):
            self.lacking = dict.fromkeys(self.job.series, str(why))
        else:
            try:
                self._check_the_remedy()
                with held_back():  # a base that cannot run a new case is no failure
                    self._sharing(lambda sides: self._examine(sides, rules.compares_outputs, rules.allow_missing))
            except Fault as fault:
                self.fault, self.test.is_stopped = fault, True
        self._update_the_test()

    def _update_the_test(self) -> None:
        self.test.steps = [series for series in self.timed_series if series not in self.lacking]

    def _check_the_remedy(self) -> None:
        """Fail a head that runs only with a remedy for oneDNN, where the base needs none."""
        benchmark, (base, head) = self.case.benchmark, self._as_given
        has_a_remedy = benchmark.tries_remedies and self.sides[1].launcher is not head.launcher
        if has_a_remedy and not base.launcher.find_remedy(benchmark, base.code):
            raise Fault(Reason.FAILED, "head: it runs only with other settings of oneDNN, and the base needs none")

    def _sharing(self, work: Callable[[Sides], R]) -> R:
        """Do work in the sides' shared processes. After a fault there, do it and all further work in fresh ones."""
        if not (self.is_alone or self.why_alternate) and all(side.can_share(self.case) for side in self.sides):
            try:
                return work(self.sides)
            except Fault as fault:
                if not may_come_from_sharing(fault, has_run_before=True):
                    raise
                self.is_alone = True
        return work((self.sides[0].alone(), self.sides[1].alone()))

    def _examine(self, sides: Sides, compares_outputs: bool, allow_missing: bool) -> None:
        self.case, self.lacking, self.new, self.unproved = self.job.case, {}, set(), {}
        if not compares_outputs or self.job.is_lost:
            self._leave_out_what_lacks(sides, allow_missing)
            return
        if self.case.benchmark.has_outputs:
            sides = sides[0].exact(), sides[1].exact()
            for side in sides:
                side.open(self.case)
        try:
            self.outputs = compare_outputs(*sides, self.case)
        except Fault as fault:
            if not _may_be_a_lack(fault) or not self._leave_out_what_lacks(sides, allow_missing):
                raise
            if "forward" not in self.lacking:
                self.outputs = compare_outputs(*sides, self.case)
        else:
            if self.outputs.status != MATCH:  # a match has run every step on both sides
                self._leave_out_what_lacks(sides, allow_missing)

    def _leave_out_what_lacks(self, sides: Sides, allow_missing: bool) -> bool:
        """Leave out the steps that a side cannot run, and return whether there are any. One that only the head lacks is
        a fault, unless that is allowed. One that only the head can run is new."""
        reached: tuple[set[str], set[str]] = set(), set()
        in_base = _lacking_steps(sides[0], self.case, reached[0])
        if broken := _first_breakage(in_base.values()):
            is_certain = not sides[0].process and _lacking_steps(sides[0], self.case).keys() == in_base.keys()
            if not is_certain:  # a base that breaks only now and then, or only in a shared process, excuses nothing
                raise broken
        unlisted = dict.fromkeys(self.case.benchmark.steps, Fault(Reason.MISSING, "head: it does not list this case"))
        in_head = unlisted if self.job.is_lost else _lacking_steps(sides[1], self.case, reached[1])
        for step, fault in in_head.items():
            if broken := _first_breakage([fault, in_base.get(step)]):
                raise broken
            is_lost = step not in in_base or (self.job.is_lost and in_base[step].reason != Reason.UNSUPPORTED)
            if is_lost and not allow_missing:
                raise Fault(Reason.FAILED, f"{fault}, but the base runs it. If that is meant, pass --allow-missing")
        self.lacking = {step: str(fault) for step, fault in (in_head | in_base).items()}
        self.differing_data = differing_data(sides, reached)
        only_in_head = in_base.keys() - in_head.keys()
        shut_out = only_in_head & _steps_of_its_own(sides[0], self.case) if only_in_head else set()
        self.new = only_in_head - shut_out
        if (main := self.case.benchmark.main_step) in self.lacking:
            self.lacking |= dict.fromkeys((GPU_TIME, *MEMORY), self.lacking[main])
            for steps in (self.new, shut_out):
                if main in steps:
                    steps.update((GPU_TIME, *MEMORY))
            self.case = replace(self.case, benchmark=replace(self.case.benchmark, trains=False))
        self.unproved = {} if allow_missing else dict.fromkeys(shut_out, Doubt.SHUT_OUT)
        return bool(self.lacking)

    def run_pair(self, pending: Sequence[str]) -> Mapping[str, Pair] | None:
        steps = [series for series in pending if series != GPU_TIME]
        may_come_unasked = not self.pairs and GPU_TIME in self.case.benchmark.unasked_series
        traces = GPU_TIME in pending or may_come_unasked
        if not steps and self._keep_their_processes(self.sides):
            self._untraced = True
            return {}
        try:
            turns = self._together_or_alone(lambda sides: self._take_turns(sides, steps, traces))
        except Fault as fault:
            self.fault = fault
            return None
        self.pairs.append(turns)
        if turns.has("cold_start"):
            self.cold_starts.append([turns.sample("cold_start", side).value for side in (0, 1)])
            self.test.wants_a_fresh_process = False
        return {step: turns.pair(step) for step in steps} | self._take_in_traces(turns)

    def _together_or_alone(self, take_turns: Callable[[Sides], Turns]) -> Turns:
        """Take a pair. After a fault that the two processes meet together, try each alone, and go on so if they run.
        A fault that a further pair does not meet again comes now and then, and is the code's own."""
        try:
            return self._sharing(take_turns)
        except Fault as fault:
            is_together = self.case.benchmark.is_timed and not self.why_alternate
            if not is_together or fault.reason == Reason.TIMEOUT:  # a hang is not waited for twice
                raise
            if not fault.reason.is_lack_of_room and not _fails(lambda: self._sharing(take_turns)):
                raise
            self.why_alternate = WHY_ALTERNATE.get(fault.reason, FAIL_TOGETHER)
        return self._sharing(take_turns)

    def _keep_their_processes(self, sides: Sides) -> bool:
        return not (self.is_alone or self.why_alternate) and all(side.keeps_its_process(self.case) for side in sides)

    def _end_pair(self) -> Mapping[str, Pair]:
        """Trace the case in the round's processes, now that they have timed all their cases."""
        if not self._untraced:
            return {}
        self._untraced = False
        return self._take_in_traces(Turns.of(take_traces(self._participants(self.sides, [], traces=True))))

    def _take_in_traces(self, turns: Turns) -> dict[str, Pair]:
        traced = turns.traced(self.case.benchmark.main_step) if GPU_TIME in self.timed_series else None
        if isinstance(traced, Fault):
            self.lacking[GPU_TIME] = str(traced)
            in_base = turns.runs[0].busy.get(self.case.benchmark.main_step)
            if isinstance(in_base, Sample) and traced.reason == Reason.UNSUPPORTED and not self._rules.allow_missing:
                self.unproved[GPU_TIME] = Doubt.OFF_THE_CARD
        self._update_the_test()
        if not isinstance(traced, Turns):
            return {}
        self.traces.append(traced)
        self.test.resolutions.setdefault(GPU_TIME, RESOLUTION_SECONDS / traced.sample(GPU_TIME, 0).value)
        return {GPU_TIME: traced.pair(GPU_TIME)}

    @property
    def leaves_out_file_pages(self) -> bool:
        """Tell whether the pages of the libraries' files are left out of resident memory. How many there are depends
        on what the page cache holds of each copy: two installations of the same code were 10% apart in every pair."""
        benchmark = self.case.benchmark
        if not benchmark.counts_mapped_files:
            return False
        return len({side.launcher.environment.python(benchmark.framework) for side in self.sides}) > 1

    def _participants(self, sides: Sides, steps: Sequence[str], traces: bool) -> list[Participant]:
        traced = [self.case.benchmark.main_step] if traces else []
        return [
            Participant(side, self.case, steps, [turns.runs[place] for turns in self.pairs], traced)
            for place, side in enumerate(sides)
        ]

    def _take_turns(self, sides: Sides, steps: Sequence[str], traces: bool) -> Turns:
        self._untraced = traces and self._keep_their_processes(sides)
        participants = self._participants(sides, steps, traces and not self._untraced)
        if self.why_alternate or not self.case.benchmark.is_timed:
            return alternate(participants, self.leaves_out_file_pages)
        is_stubborn = sides[0].launcher.card and len(self.pairs) >= QUICK_PAIRS and not self.test.lacks_only_pairs
        seeks_stalls = not self.pairs or self.pairs[0].saw_a_stall
        return take_turns(participants, STUBBORN_TURNS if is_stubborn else 0, seeks_stalls)


def _fails(work: Callable[[], object]) -> bool:
    with held_back():
        try:
            work()
        except Fault:
            return True
    return False


def _may_be_a_lack(fault: Fault) -> bool:
    """Tell whether code may lack what a case needs. It may say so, or raise anything, but too little time, memory or
    card is no lack."""
    return fault.not_available or fault.reason == Reason.FAILED


def _first_breakage(faults: Iterable[Fault | None]) -> Fault | None:
    return next((fault for fault in faults if fault and not fault.not_available), None)


def _steps_of_its_own(side: Target, case: Case) -> set[str]:
    """Find the steps that a side runs with its own commit's benchmark files. They are not new."""
    with with_its_own_benchmarks(side) as own:
        return set(case.benchmark.steps) - _lacking_steps(own, case).keys() if own else set()


def _lacking_steps(side: Target, case: Case, reached: set[str] | None = None) -> dict[str, Fault]:
    """Find the steps that this side cannot run, and why. The paths that it uses are added to `reached`."""
    untried = case.benchmark.steps
    try:
        with contextlib.ExitStack() as stack:
            worker = side.start(case, stack)
            while untried:
                worker.call(session.sample, untried[0])
                untried = untried[1:]
                if reached is not None:  # after each step, since the next may be lacking
                    reached.update(worker.call(reaching.files), side.launcher.reached_for_cache(case, side.code))
    except Fault as fault:
        if not _may_be_a_lack(fault):
            raise
        return dict.fromkeys(untried, fault)
    return {}
