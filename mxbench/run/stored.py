"""Stored results, in the form in which a run gives them. This imports no benchmark, and needs no card."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core import console
from ..core.benchmark import FOR_TABLES, Benchmark, Case, Job
from ..core.case_names import plain_label
from ..core.errors import UserError
from ..core.measurement import OK, Measurement
from ..core.metric import METRICS
from ..core.ordinary_benchmark import OrdinaryBenchmark
from ..core.privacy import with_public_names
from ..selection.patterns import check_patterns, names, without
from ..store import folder
from ..store.files import Damaged
from ..store.listed import Listed
from ..store.private_values import Environments, shown_name, shown_note
from ..store.result_file import ResultFile
from ..subject.commits import repository_at_hand
from ..subject.git import Revision
from ..subject.project import Project
from .record import Outcome


class StoredResults:
    def __init__(self, project: Project, machine: str | None) -> None:
        self._listed, self._repository = Listed(project.results), repository_at_hand(project)
        everywhere = [path for path in folder.machine_folders(project.results) if any(folder.result_paths(path))]
        self._folders = [path for path in everywhere if machine in (None, path.name)]
        if not everywhere:
            raise UserError(f"There are no results in {project.results}. `mxbench run` makes some.")
        if not self._folders:
            raise UserError(
                f"There are no results for {machine!r}. Choose from {', '.join(p.name for p in everywhere)}."
            )
        for problem in self._listed.problems:
            console.warn(problem)

    def of(self, name: str) -> list[Outcome]:
        """Give a commit's results on each machine and in each environment. Results can outlive their commit, so the
        start of a hash will do without git."""
        commit = self._repository and self._repository.commit_named(name)
        if not commit and not re.fullmatch("[0-9a-f]{4,64}", name):
            raise UserError(f"git knows no commit {name!r} here, and it is not the start of a hash.")
        files = [file for file in self._files(commit or name) if file.commit.startswith(commit or name)]
        if len({file.commit for file in files}) > 1:
            raise UserError(f"Several measured commits begin with {name}. Give more of the hash.")
        if not files:
            raise UserError(f"No results are stored for {name}. Measure it with `mxbench run '{name}^!'`.")
        return list(map(self._outcome, files))

    def latest(self, with_earlier: bool) -> list[Outcome]:
        """Give the results of HEAD or its nearest ancestor that has any, or else of the commit that was measured last.
        `with_earlier`, only a commit counts that has readings from earlier conditions too."""

        def counts(file: ResultFile) -> bool:
            return any(_earlier(file, each) or not with_earlier for each in file.measurements.values())

        has_a_head = self._repository and self._repository.commit_named("HEAD")
        ancestors = self._repository.commits("HEAD") if self._repository and has_a_head else []
        measured = {path.name[:8] for machine in self._folders for path in folder.result_paths(machine)}
        for commit in (commit for commit in ancestors if commit[:8] in measured):
            if any(map(counts, self._files(commit))):
                return self.of(commit)
        dates = {(_measured_at(file), file.order, file.commit) for file in self._files("") if counts(file)}
        if not dates:
            raise UserError(NONE_EARLIER if with_earlier else "The stored files hold no result.")
        return self.of(max(dates)[-1])

    def _files(self, commit: str) -> Iterator[ResultFile]:
        for path in (path for machine in self._folders for path in folder.result_paths(machine, commit)):
            try:
                yield (file := ResultFile.load(path, self._listed.units))
                problems = file.problems
            except Damaged as why:
                problems = [f"it is damaged, and is left out: {why}"]
            for problem in problems:
                console.warn_once(f"{path}: {problem}.")

    def _outcome(self, file: ResultFile) -> Outcome:
        by_case: dict[tuple[str, str], list[Measurement]] = {}
        for each in file.measurements.values():
            is_a_series = each.reprs is None or (each.series in METRICS and each.suite in file.benchmarks)
            earlier = _earlier(file, each)
            shown = replace(self._public(each), replaces=earlier and self._public(earlier))
            by_case.setdefault((each.suite if is_a_series else each.benchmark, shown.case), []).append(shown)
        measured = [self._as_measured(name, own) for (name, _), own in by_case.items()]
        measured.sort(key=lambda each: each[0].benchmark.name)
        described = self._repository.describe([file.commit]) if self._repository else []
        revision = Revision(
            file.commit, file.subject or "".join(r.subject for r in described), file.date, *file.order[:2]
        )
        environment = Environments(file.path.parent).name(file.environment)
        return Outcome(_machine(file), revision, environment, measured, file.path)

    def _public(self, stored: Measurement) -> Measurement:
        """Clean what stock asv or an earlier release has stored, and add what only the list of benchmarks knows."""
        return replace(
            stored,
            case=shown_name(self._listed.present_name(stored)),
            params=with_public_names(self._listed.params_of(stored), shown_name),
            reprs=stored.reprs and tuple(map(shown_name, stored.reprs)),
            unit=shown_name(stored.unit),
            note=shown_note(stored.note),
            warnings=list(map(shown_note, stored.warnings)),
            higher_is_better={"higher": True, "lower": False}.get(self._listed.direction_of(stored)),
        )

    def _as_measured(self, name: str, own: Sequence[Measurement]) -> tuple[Case, list[Measurement]]:
        order = [name, *(f"{name}.{series}" for series in METRICS)]
        first, *_ = own = sorted(own, key=lambda each: order.index(each.benchmark) if each.benchmark in order else 0)
        if first.reprs is not None:
            entry = {"name": name, "version": first.version, "unit": first.unit, "param_names": list(first.params)}
            benchmark = OrdinaryBenchmark.of(entry, is_timed=True, module="")
            return Case(benchmark, first.params, first.reprs, own_name=first.case), own
        listed = self._listed.entry(f"{name}.forward")
        trains = any(each.series == "forward_backward" for each in own) or (
            not any(each.series == "forward" for each in own) and bool(self._listed.entry(f"{name}.forward_backward"))
        )
        given: dict[str, Any] = {key: listed[key] for key in FOR_TABLES if isinstance(listed.get(key), str)}
        label = "" if first.case == plain_label(first.params) else first.case
        return Case(Benchmark(name, first.version, [], trains=trains, **given), first.params, own_label=label), own


NONE_EARLIER = (
    "No reading from earlier conditions is stored for that. After a change of driver or library, measure again a "
    "commit that mxbench has measured before it, with `mxbench run 'COMMIT^!'`."
)


def chosen(outcomes: Sequence[Outcome], patterns: Sequence[str], excluded: Sequence[str]) -> list[Outcome]:
    """Apply -b and --exclude. An ordinary benchmark's further series come with it, as in a run."""
    check_patterns(patterns)

    def narrowed(case: Case, measurements: Sequence[Measurement]) -> tuple[Case, list[Measurement]]:
        benchmark = case.benchmark
        wanted = [s for s in benchmark.series if not patterns or any(names(each, case, s) for each in patterns)]
        jobs = without([Job(case, wanted)], excluded)
        kept = {case.metric(s).name for job in jobs for s in (*job.series, *job.case.benchmark.unasked_series)}
        return case, [each for each in measurements if each.benchmark in kept]

    found = [replace(each, measured=[n for item in each.measured if (n := narrowed(*item))[1]]) for each in outcomes]
    if not (found := [each for each in found if each.measured]):
        raise UserError(f"Those patterns leave none of the results of {outcomes[0].revision}.")
    return found


def _earlier(file: ResultFile, now: Measurement) -> Measurement | None:
    """Find the last reading of a series that was taken under other conditions than the present one."""
    alike = (old for old in reversed(file.replaced) if (old.benchmark, old.case) == (now.benchmark, now.case))
    return next((old for old in alike if now.status == OK and old.is_from_other_conditions_than(now)), None)


def _measured_at(file: ResultFile) -> int:
    return max((each.measured_at or 0 for each in file.measurements.values()), default=0)


def _machine(file: ResultFile) -> Mapping[str, str]:
    """Describe a file's machine. Stock asv does not record the device, so there only our own results can tell it."""
    machine_folder: Path = file.path.parent
    try:
        stored = folder.read_machine(machine_folder)
    except (Damaged, FileNotFoundError):
        stored = {}
    if folder.as_asv_described(machine_folder):
        stored = {"cpu": stored.get("cpu", "")}
    facts = next((each.facts for each in file.measurements.values() if each.facts), {})
    gpu = str(stored.get("gpu") or facts.get("card", ""))
    device = "gpu" if gpu else "cpu" if facts or "device" in stored else ""
    return {
        "machine": machine_folder.name,
        "device": device,
        "gpu": gpu,
        "cpu": str(stored.get("cpu") or facts.get("cpu", "")),
    }
