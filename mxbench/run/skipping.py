"""Finding the stored results that --skip-existing and its kin leave as they are."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..core.benchmark import Benchmark, Job, one_of_each_kind
from ..core.measurement import CARD, Measurement
from ..executors.slot import Slot
from ..sampling.launcher import Launcher
from ..subject.git import Revision
from .storage import Address

OF_A_NODE = {"cpu", "kernel", "driver", "driver_cuda", "power_limit"}  # the facts in which a cluster's nodes differ
SET_BY_US = {"MXNET_USE_FUSION"}  # under an old driver, once the framework has started

ByKey = dict[tuple[str, str], Measurement]


@dataclass(frozen=True)
class Stored:
    """A commit whose results are to be looked up."""

    launcher: Launcher
    revision: Revision
    is_built: bool


@dataclass(frozen=True)
class Skipping:
    jobs: Sequence[Job]
    statuses: Collection[str]  # a series that is stored with one of these is not measured again
    mixes_cards: bool  # this and the next are the executor's
    mixes_nodes: bool

    def look_up(self, commits: Sequence[Stored], slot: Slot) -> list[ByKey]:
        """Give each commit's measurements that are to be skipped, under the slot's conditions."""
        found = []
        for commit, launcher in zip(commits, slot.launchers([each.launcher for each in commits]), strict=True):
            if commit.is_built:
                launcher.prepare(one_of_each_kind(self.jobs))
            stored = Address(slot.machine, launcher.environment, commit.revision).read().measurements
            found.append(
                {
                    job.case.key(series): old
                    for job in self.jobs
                    for series in (*job.series, *job.case.benchmark.unasked_series)
                    if (old := stored.get(job.case.key(series))) and not launcher.skips(job.case)
                    if self._is_final(old, job.case.metric(series).version)
                    if self._has_conditions(launcher, commit.is_built, job.case.benchmark, old.facts)
                }
            )
        return found

    def _is_final(self, old: Measurement, version: str) -> bool:
        may_work_now = old.reason and old.reason.may_pass
        return old.version == version and old.status in self.statuses and not may_work_now

    def _has_conditions(
        self, launcher: Launcher, is_built: bool, benchmark: Benchmark, stored: Mapping[str, str]
    ) -> bool:
        """Say whether these facts still hold. A build can take hours, so before it only those count that need none."""
        launcher = launcher.for_benchmark(benchmark)
        if is_built:
            now = launcher.facts(benchmark.framework)
            names = {*now, *stored}
        elif stored:
            now = launcher.facts_without_starting(benchmark.framework)
            names = {*now, "cache", *filter(str.isupper, stored.keys() - SET_BY_US)}
        else:  # stock asv records none, and neither does a build that failed
            return True
        if self.mixes_nodes and not (CARD in now and now[CARD] == stored.get(CARD)):
            if _software(now) > _software(stored):
                return False
            names -= OF_A_NODE
        if self.mixes_cards:
            names.discard(CARD)
        return all(now.get(name) == stored.get(name) for name in names)


def _software(facts: Mapping[str, str]) -> list[list[int]]:
    """Give a key that orders nodes by the age of their driver, and then of their kernel."""
    return [[*map(int, re.findall(r"[0-9]+", facts.get(name, "")))] for name in ("driver_cuda", "driver", "kernel")]
