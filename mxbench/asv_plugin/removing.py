"""`asv rm`, on the user's own files and their backups, and also for single cases."""

import fnmatch
import re
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from asv.commands import rm as asv_rm
from asv.results import Results
from asv_runner.console import get_answer_default

from ..core import console
from ..core.case_names import plain_label
from ..core.errors import UserError
from ..core.measurement import Measurement
from ..core.metric import METRICS
from ..machine.locks import hold_checkout
from ..store import folder
from ..store.files import backup_of
from ..store.listed import Listed
from ..store.result_file import ResultFile
from ..subject.project import Project
from .hooks import Original
from .reading import readable_results

ONE_CASE = """For one case, write it as `asv rm commit_hash=HASH benchmark=mlp.forward 'case=batch=256 *'`."""


def remove(original: Original, project: Project, patterns: Sequence[str], **given: Any) -> Any:
    asked = _asked(patterns)
    with hold_checkout(project.cache):
        paths = [path for machine in folder.machine_folders(project.results) for path in folder.result_paths(machine)]
        listed = Listed(project.results)
        files = list(folder.readable_files(paths, listed.units))
        known = {"benchmark", "case", "commit_hash", *(key for file in files for key in file.described_by)}
        if files and (unknown := asked.keys() - known):
            raise UserError(
                f"No result is described by {min(unknown)!r}. Choose from {', '.join(sorted(known))}. {ONE_CASE}"
            )
        if "case" in asked:
            return _remove_cases(files, asked, listed, is_confirmed=given.get("y", True))
        return _remove_as_asv_chooses(original, project, patterns=patterns, **given)


def _asked(patterns: Sequence[str]) -> dict[str, str]:
    """Read the patterns. A case may also follow its benchmark in brackets, as asv's tables show it."""
    asked: dict[str, str] = {}
    for pattern in patterns:
        key, has_value, value = pattern.partition("=")
        if not has_value or not re.fullmatch(r"[^()\s]+", key):
            raise UserError(f"{pattern!r} is not of the form KEY=PATTERN. {ONE_CASE}")
        with_a_case = re.fullmatch(r"([^(]+)\((.*)\)", value) if key == "benchmark" else None
        for name, text in (
            zip(("benchmark", "case"), with_a_case.groups(), strict=True) if with_a_case else [(key, value)]
        ):
            if name in asked:
                raise UserError(f"{name!r} appears more than once.")
            asked[name] = text
    return asked


def _matches(text: object, pattern: str) -> bool:
    return text is not None and (text == pattern or fnmatch.fnmatchcase(str(text), pattern))


def _remove_as_asv_chooses(original: Original, project: Project, **given: Any) -> Any:
    """Have asv choose in the copy what is to go. By itself it breaks on a file that lacks a key, and on `python`."""
    results = project.results

    def save(chosen: Results, _: str) -> None:
        ResultFile.mend(results / chosen._filename)
        file = ResultFile.load(results / chosen._filename)
        file.remove(ResultFile.load(project.results / chosen._filename).benchmarks - chosen.get_all_result_keys())
        file.save()

    def rm(chosen: Results, _: str) -> None:
        _unlink(results / chosen._filename)

    env = property(lambda chosen: types.SimpleNamespace(python=chosen._python))
    with (
        readable_results(project, with_list=False),
        mock.patch.multiple(Results, create=True, save=save, rm=rm, env=env),
        mock.patch.object(asv_rm, "fnmatchcase", _matches),
    ):
        return original(**given)


def _unlink(path: Path) -> None:
    backup_of(path).unlink(missing_ok=True)
    path.unlink()


def _remove_cases(files: Sequence[ResultFile], asked: Mapping[str, str], listed: Listed, is_confirmed: bool) -> None:
    def has_the_file(file: ResultFile) -> bool:
        described = (
            (file.described_by.get(key), asked[key]) for key in asked.keys() - {"benchmark", "case", "commit_hash"}
        )
        return file.commit.startswith(asked.get("commit_hash", "")) and all(_matches(*each) for each in described)

    def has_the_case(each: Measurement) -> bool:
        spellings = each.case, ", ".join(each.axes), plain_label(listed.params_of(each))
        is_further = each.reprs is not None and each.series in METRICS  # a series that came with an ordinary one
        names = each.benchmark, each.suite if is_further else None
        return any(_matches(name, asked.get("benchmark", "*")) for name in names) and any(
            _matches(s, asked["case"]) for s in spellings
        )

    chosen = {file: list(filter(has_the_case, file.measurements.values())) for file in filter(has_the_file, files)}
    if not (chosen := {file: own for file, own in chosen.items() if own}):
        raise UserError("No stored case matches, so nothing was removed. `mxbench show` has their names.")
    for file, own in chosen.items():
        for each in own:
            console.say(f"Removing {each.benchmark}({each.case}) from {file.path.parent.name}/{file.path.name}")
    if is_confirmed or get_answer_default("Perform operations", "n").lower().startswith("y"):
        for file, own in chosen.items():
            ResultFile.mend(file.path)
            file.remove_cases(own)
            file.save()
