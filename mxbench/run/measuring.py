"""Measuring the commits of a group on one device, batch by batch, within the time that is left."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core import console
from ..core.benchmark import Job, label_of
from ..machine.device import Device
from ..sampling.entry import Entry
from ..sampling.rounds import batches, measure_in_rounds, rivalry
from .forecast import Forecast
from .record import Options, Record
from .unfinished import Unfinished

# Cases, over all commits. On a card, the known cost of opening it tells most.
FEWEST_FOR_A_PILOT = {"cpu": 5, "gpu": 9}


class Measuring:
    def __init__(self, cache: Path, device: Device, jobs: Sequence[Job], options: Options, commits: int) -> None:
        """`commits` are those of all groups, for the estimate."""
        self._device, self._jobs, self._options, self._commits_in_all = device, jobs, options, commits
        self._forecast = Forecast(options.plan)
        self._unfinished = Unfinished(cache, device, resumes=bool(options.skip))
        self._has_begun = False

    def measure(self, group: Sequence[Record], building: float = 0, stages: Sequence[Sequence[Job]] = ()) -> None:
        """Measure the commits that are built. `building` is the seconds that this took, for each. `stages` divides the
        jobs into parts, which are taken in that order."""
        records = [record for record in group if record.code]
        for record in records:
            record.launcher.shows_output = self._options.shows_output
        todo = [batch for jobs in stages or [self._jobs] for batch in batches(jobs, on_card=bool(self._device.gpu))]
        if not self._forecast.has_started:
            self._foretell(records, todo, len(group), building)
        else:
            self._forecast.advance(building * len(group))
        with console.progress(len(self._jobs)) as meter:
            for batch in todo:
                self._forecast.show(meter, self._options.deadline.seconds_left)
                meter(label_of(batch), len(batch))
                self._measure_batch(records, self._fitted(records, batch), meter)

    def _foretell(self, records: Sequence[Record], todo: Sequence[Sequence[Job]], size: int, building: float) -> None:
        lacking = [job for job in self._jobs if any(record.lacking(job).series for record in records)]
        if not lacking:
            self._commits_in_all -= size
            return
        forecast, first = self._forecast, records[0]
        if not self._options.deadline.is_set:  # the first round of a module's cases tells their cost as soon
            lacking = [job for job in lacking if not job.case.suite.shared_import]
        if (
            len(lacking) * self._commits_in_all >= FEWEST_FOR_A_PILOT[self._device.kind]
            and self._options.plan.rounds != 1
            and first.code
        ):
            forecast.costs.try_some(first.launcher, first.code, lacking, self._options.deadline)
        now = sum(self._work(records, batch) for batch in todo)
        later = (self._commits_in_all - size) * (building + sum(forecast.work(first.launcher, b) for b in todo))
        forecast.start(now + later, is_known=bool(forecast.costs or self._device.gpu))

    def _work(self, records: Sequence[Record], batch: Sequence[Job]) -> float:
        return sum(self._forecast.work(r.launcher, [self._wanted(r, job, records) for job in batch]) for r in records)

    def _fitted(self, records: Sequence[Record], batch: Sequence[Job]) -> Sequence[Job]:
        """As much of it as the time allows. A run always begins something, so that the next can go on from it."""
        deadline, fitted = self._options.deadline, list(batch)
        while fitted and self._forecast.seconds(self._work(records, fitted)) >= deadline.seconds_left:
            fewer = [job for job in fitted if rivalry(job.case) != rivalry(fitted[-1].case)]
            if not self._has_begun and not deadline.has_passed and not self._work(records, fewer):
                break
            fitted = fewer
        self._has_begun |= bool(self._work(records, fitted))
        self._forecast.drop(self._work(records, batch) - self._work(records, fitted))
        return fitted

    @staticmethod
    def _wanted(record: Record, job: Job, group: Sequence[Record]) -> Job:
        """The commit that two groups have in common is timed again, if another is to be held against it."""
        if (lacking := record.lacking(job)).series:
            return lacking
        return record.timed_here(job) if any(other.lacking(job).series for other in group) else lacking

    def _measure_batch(self, records: Sequence[Record], batch: Sequence[Job], meter: console.Meter) -> None:
        entries: dict[Entry, Record] = {}
        for job in batch:
            for record in records:
                if record.code and (wanted := self._wanted(record, job, records)).series:
                    plan = replace(self._options.plan, reads_memory=bool(record.lacking(job).series))
                    entries[Entry(record.launcher, wanted, record.code, plan)] = record
        work, deadline, forecast = self._work(records, batch), self._options.deadline, self._forecast
        self._unfinished.resume(entries)
        rounds = measure_in_rounds(list(entries), lambda: forecast.seconds_left < deadline.seconds_left)
        try:
            with contextlib.closing(rounds):
                for _ in rounds:
                    visits = sum(entry.tally.visits for entry in entries)
                    forecast.advance(work, visits / (visits + sum(_visits_to_come(entry) for entry in entries) + 0.01))
                    forecast.show(meter, deadline.seconds_left)
                    self._unfinished.keep(entries)
                    if deadline.has_passed:
                        break
        except KeyboardInterrupt:
            self._unfinished.keep(entries, now=True)
            raise
        forecast.advance(work)
        finished = {entry: record for entry, record in entries.items() if not entry.needs_more}
        for entry, record in finished.items():
            record.add_entry(entry)
        self._unfinished.forget(finished)
        if len(finished) < len(entries):
            self._unfinished.keep({e: r for e, r in entries.items() if e not in finished}, now=True)


def _visits_to_come(entry: Entry) -> int:
    return entry.fewest_visits - entry.tally.visits + 1 if entry.needs_more else int(entry.would_gain)
