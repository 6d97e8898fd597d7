"""Keeping a case on the card that measured it before, since equal cards differ by a few percent."""

import math
from collections.abc import Hashable, Iterator, Sequence

from ..core.benchmark import Job
from ..core.measurement import CARD
from ..sampling.batches import comparison_key
from ..store import folder
from ..store.result_file import ResultFile
from ..subject.environments import Environment
from ..subject.git import Revision

MOST_FILES = 20  # that are read to find the cards


def earlier_cards(
    environment: Environment, newest: Revision | None, machine: str, jobs: Sequence[Job], cards: Sequence[str]
) -> list[str]:
    """Give each job's card, or "" where any will do. Jobs that are shown against each other have the same."""
    if len(cards) < 2:
        return [""] * len(jobs)
    by_case: dict[tuple[str, str], str] = {}
    for file in nearest_files(environment, newest, machine):
        for each in (each for each in file.measurements.values() if CARD in each.facts):
            by_case.setdefault((each.benchmark, each.case), each.facts[CARD])
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        groups.setdefault(comparison_key(job.case), []).append(job)
    # A card that has never had a case would otherwise stay idle for ever.
    most = math.inf if {*cards} <= {*by_case.values()} else math.ceil(len(jobs) / len(cards))
    load, found = dict.fromkeys(cards, 0), {}
    for key, group in groups.items():
        before = (
            by_case.get((job.case.metric(series).name, job.case.name))
            for job in group
            for series in job.case.benchmark.series
        )
        if card := next((card for card in before if card in load and load[card] < most), ""):
            found[key] = card
            load[card] += len(group)
    return [found.get(comparison_key(job.case), "") for job in jobs]


def nearest_files(environment: Environment, newest: Revision | None, machine: str) -> Iterator[ResultFile]:
    """Read the result files of a commit and its ancestors, and then the most recently written."""
    project = environment.project
    line = project.repository.commits(newest.commit) if newest and project.repository else []
    distance = {commit[:8]: steps for steps, commit in enumerate(line)}
    paths = [path for path in folder.result_paths(project.results / machine) if path.stem[9:] == environment.name]
    paths.sort(key=lambda path: (distance.get(path.name[:8], math.inf), -path.stat().st_mtime))
    return folder.readable_files(paths[:MOST_FILES])
