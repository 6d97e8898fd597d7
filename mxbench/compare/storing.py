"""Keeping a gate's verdicts with the results."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import console
from ..core.measurement import FAILED
from ..machine.locks import hold_results
from ..profile.view import HEADINGS, largest_changes
from ..store import ancestry, folder, verdicts
from ..store.files import Damaged
from ..store.shape import LAST_DATE
from ..store.verdicts import Verdict
from ..subject.git import Revision
from ..subject.project import Project
from .results import NOT_JUDGED, Comparison
from .verdict import OF_THE_WORK

AS_THEY_ARE = (
    "environment",
    "benchmark",
    "version",
    "unit",
    "direction",
    "verdict",
    "pairs",
    "ratio",
    "low",
    "high",
    "base",
    "head",
    "differences",
)


def store_verdicts(
    project: Project,
    machine: Mapping[str, str],
    base: Revision,
    head: Revision,
    rows: Sequence[Comparison],
) -> None:
    """Store the rows that say something of speed on this machine. One that failed, was not judged or had no time, or
    whose sides may have done different work, does not."""
    parent = project.versioned().parent(head.commit)
    found = [
        Verdict(
            commit=head.commit,
            subject=head.subject,
            date=min(head.date, LAST_DATE),
            base_commit=base.commit,
            base_is_parent=base.commit == parent,
            case=row.stored_case,
            threshold=row.threshold or 0,
            settings=row.settings,
            note=row.note or "",
            **_taken_over(row),
        )
        for row in rows
        if row.verdict not in (FAILED, NOT_JUDGED) and row.pairs and row.doubt not in OF_THE_WORK
        if row.machine == machine["machine"]
    ]
    with hold_results(project.cache):
        stored_in = found and verdicts.store(project.results, machine, found)
        if stored_in:
            ancestry.store(stored_in.parent, ancestry.chains_of(project), project.repository)
    console.say(f"Stored in {stored_in}." if stored_in else "Nothing was stored.")


def _taken_over(row: Comparison) -> dict[str, Any]:
    rises = {kind: largest_changes(getattr(row, kind)) for kind in HEADINGS}
    return {**{key: getattr(row, key) for key in AS_THEY_ARE}, **rises}


def check_folder(project: Project, machine: Mapping[str, str]) -> None:
    """Refuse a folder of results that cannot be written."""
    folder.check_writable(project.results, [machine["machine"]])


def check_storable(project: Project, machine: Mapping[str, str], commits: Sequence[str] = ("",)) -> None:
    """Make the folder ready, and refuse whatever would keep a verdict on one of these commits from being stored."""
    check_folder(project, machine)
    folder.check_machine(project.results, machine)
    with hold_results(project.cache):
        folder.back_up(project.results)
    for path in verdicts.paths(project.results / machine["machine"]):
        if path.name.startswith(tuple(commit[:8] for commit in commits)):
            with contextlib.suppress(Damaged):  # which is set aside then, unlike a file of a newer format
                verdicts.load(path)
