"""What a slot does for a run: it samples some batches, at every commit of a group."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.benchmark import Job
from ..executors.slot import Slot
from ..sampling.precision import sample_to_precision
from ..sampling.sampler import Sampler
from ..sampling.target import Target
from ..subject.git import Revision
from .record import Options, Result
from .unfinished import Unfinished


@dataclass(frozen=True)
class Wanted:
    """A job at one commit."""

    target: int  # by its place
    job: Job
    is_new: bool  # False where it is only timed again


@dataclass(frozen=True)
class Measuring:
    targets: Sequence[Target]
    stored_as: Sequence[Revision | None]  # for each target, the commit under which its results are stored, if any
    batches: Sequence[Sequence[Wanted]]
    kinds: Sequence[Job]  # one of each in the whole run, since whether a framework is skipped depends on the others
    options: Options
    turns_left: int  # the tasks that its slot can expect, with this one

    @property
    def wanted(self) -> list[Wanted]:
        return [each for batch in self.batches for each in batch]

    def run(self, slot: Slot) -> list[Result]:
        """Give the results that the time allows."""
        targets, options = slot.targets(self.targets, self.kinds), self.options
        for target in targets:
            target.launcher.shows_output = options.shows_output
        spare_time, samplers = options.deadline.part(self.turns_left), list[Sampler]()
        for batch in self.batches:
            new = [Sampler(targets[each.target], each.job, options.plan, each.is_new) for each in batch]
            stored = {sampler: self.stored_as[each.target] for sampler, each in zip(new, batch, strict=True)}
            with Unfinished(slot, stored, resumes=bool(options.skip)) as unfinished:
                sample_to_precision(new, options.deadline, spare_time, slot.report, unfinished.keep_now_and_then)
            samplers += new
        return [
            Result(place, sampler.measurements(), is_skipped=bool(sampler.target.launcher.skips(sampler.case)))
            for place, sampler in enumerate(samplers)
            if not sampler.processes_lacking
        ]
