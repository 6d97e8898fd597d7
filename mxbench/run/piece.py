"""What a station does for a run: some cases, at every commit of a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.benchmark import Job
from ..core.measurement import Measurement
from ..executors.station import Build, Station
from ..executors.tasks import cut
from ..sampling.rounds import JOBS_ON_A_CARD, batches, rivalry, shares_a_process
from .measuring import Measuring
from .record import Found, Options, Record
from .storage import Addition, Outbox


def pieces(jobs: Sequence[Job], width: int, are_cheap: bool) -> list[list[Job]]:
    """For `width` stations. A piece is stored when it ends, so where pieces are cheap each is a single batch."""
    apart = [batch for batch in batches(jobs, on_card=True) if are_cheap and not all(map(shares_a_process, batch))]
    taken = {id(job) for batch in apart for job in batch}
    dealt = cut([job for job in jobs if id(job) not in taken], width, JOBS_ON_A_CARD, lambda job: rivalry(job.case))
    return [batch for piece in dealt for batch in batches(piece, on_card=True)] + apart if are_cheap else dealt


@dataclass(frozen=True)
class Report:
    """Of one commit."""

    measurements: Sequence[Sequence[Measurement]]  # for each job
    found: Found
    path: Path | None  # of its result file


@dataclass(frozen=True)
class Piece:
    builds: Sequence[Build]
    jobs: Sequence[Job]
    frameworks: Sequence[Job]  # one of each kind in the whole run, since what is skipped depends on the others
    options: Options
    carried: Mapping[str, Found]  # by machine, what the group before found at the first commit

    def look_up(self, station: Station) -> list[Report]:
        """What is stored already, under this station's conditions."""
        return self._reports(self._records(station, Outbox(self.builds[0].environment.project)))

    def measure(self, station: Station) -> tuple[list[Report], list[Addition]]:
        project = self.builds[0].environment.project
        outbox = Outbox(project)
        records = self._records(station, outbox)
        Measuring(project.cache, station.device, self.jobs, self.options, len(records)).measure(records)
        return self._reports(records), outbox.additions

    def _records(self, station: Station, outbox: Outbox) -> list[Record]:
        records = []
        for build, launcher in zip(self.builds, station.open(self.builds), strict=True):
            records.append(record := Record(launcher, build.revision, station.machine, self.options, outbox))
            if build.has_failed:
                record.add_failed_build(self.jobs)
            elif build.code:
                launcher.prepare(self.frameworks)
                record.code = station.code(build)
        records[0].found = self.carried.get(station.machine["machine"], records[0].found)
        return records

    def _reports(self, records: Sequence[Record]) -> list[Report]:
        return [
            Report(
                [record.measurements(job) for job in self.jobs], record.found, record.file.path if record.file else None
            )
            for record in records
        ]
