"""Cleaning stored results as they are shown. Stock asv and earlier releases stored secrets and paths as they were.

No file is changed or renamed for it. Each name becomes the one that it would be given today, so its series goes on.
"""

import collections
import contextlib
import functools
import itertools
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from asv.results import get_filename
from asv.util import sanitize_filename

from ..core.privacy import printable, public_name, public_text, with_public_names
from ..subject.public_names import ASVS_INTERPRETER, Description, ambiguous_among, shown_environment

RESULT_FILES = "[0-9a-f]" * 8 + "-*.json"
STANDS_FOR_ANOTHER = re.compile(r"\(hidden\)|~|\.\.\.|^env-|^existing-")  # a mark or a digest, which may be asv's
# mxbench 1.0.0 stored the end of a crashed process's output, and cut a long message wherever this length ended.
OUTPUT_OF_A_CRASH = re.compile(r"(the process ended with (?:SIG\w+|exit status \d+))\. .*", re.DOTALL)
CUT_LENGTH = 500

shown_name = functools.lru_cache(maxsize=2**16)(public_name)


@functools.lru_cache(maxsize=2**12)
def shown_note(note: str) -> str:
    start, _, last = note.rpartition(" ")
    may_end_in_a_secret = len(note) >= CUT_LENGTH and re.search("[A-Z0-9]", last)
    return public_text(OUTPUT_OF_A_CRASH.sub(r"\1", f"{start} …" if may_end_in_a_secret else note))


def public_entry(entry: Mapping[str, Any], public: Callable[[str], str] = shown_name) -> dict[str, Any]:
    """Clean what benchmarks.json says of a benchmark: its parameters, unit, source and the rest."""
    cleaned = with_public_names(dict(entry), public) | {key: entry[key] for key in ("name", "version") if key in entry}
    if isinstance(axes := cleaned.get("params"), list) and all(isinstance(axis, list) for axis in axes):
        cleaned["params"] = [list(dict.fromkeys(map(str, axis))) for axis in axes]
    return cleaned


def printable_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Clean an entry for asv's commands, which print its texts as they are."""
    texts = {key: entry[key] for key in ("unit", "pretty_name", "param_names") if key in entry}
    return public_entry({**entry, **with_public_names(texts, printable)})


class Environments:
    """The public description of each environment in one machine's folder."""

    def __init__(self, machine_folder: Path) -> None:
        paths = collections.defaultdict(list)
        for path in machine_folder.glob(RESULT_FILES):
            paths[path.stem[9:]].append(path)
        stored = [(found, {p.name[:8] for p in alike}) for alike in paths.values() if (found := _described_by(alike))]
        # Secrets that follow each other were rotated, and the newest commit of that day may have been measured with
        # both. Those that have more commits in common, or all, are different settings.
        ambiguous: dict[str, set[str]] = collections.defaultdict(set)
        private = [(each, commits) for each, commits in stored if each.public() != each]
        for (one, its_commits), (other, commits) in itertools.permutations(private, 2):
            entries = ambiguous_among([one, other])
            goes_on_apart = entries and sanitize_filename(one.public(entries).name) in paths
            if len(its_commits & commits) > 1 or its_commits == commits or goes_on_apart:
                ambiguous[one.name] |= entries
        self._public = {each.name: each.public(ambiguous[each.name]) for each, _ in stored}

    def name(self, stored: str) -> str:
        is_described = stored in self._public and not ASVS_INTERPRETER.fullmatch(stored)
        return self._public[stored].name if is_described else shown_environment(stored)

    def names(self) -> list[str]:
        return sorted(set(map(self.name, self._public)))

    def public_file(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """Clean all that asv reads of a result file."""
        stored = _description(data)
        public = self._public.get(stored.name) or stored.public()
        params = {key: value for key, value in data["params"].items() if key not in stored.requirements}
        if stored.requirements.keys() & data["params"].keys():
            params |= public.requirements
        if "environment" in params:
            params["environment"] = self.name(stored.name)
        at = data["result_columns"].index("params")
        return {
            **data,
            "env_name": self.name(stored.name),
            "python": shown_name(data["python"]),
            "params": with_public_names(params, shown_name),
            "requirements": public.requirements,
            "env_vars": public.variables,
            "results": {
                name: [with_public_names(cell, shown_name) if place == at else cell for place, cell in enumerate(row)]
                for name, row in data["results"].items()
            },
        }


def name_at(machine_folder: Path, commit: str, name: str) -> str:
    """Return the name under which an environment's results of a commit are stored. A file that has a private one goes
    on being used, so that its cases count as measured. So does stock asv's name for an interpreter, which the folder
    shows already, and without which asv's own commands would see two histories."""
    file_name = get_filename("", commit, name)
    if not STANDS_FOR_ANOTHER.search(name) or (machine_folder / file_name).exists():
        return name
    for path in sorted(machine_folder.glob(f"{commit[:8]}-*.json")):
        stored = _described_by([path])
        if stored and get_filename("", commit, Environments(machine_folder).name(stored.name)) == file_name:
            return stored.name
    of_interpreters = {path.stem[9:] for path in machine_folder.glob("*-existing-py_*.json")}
    return next((stored for stored in of_interpreters if shown_environment(stored) == name), name)


def _described_by(paths: list[Path]) -> Description | None:
    """Read the environment of the first of these files that is sound."""
    for path in sorted(paths):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return _description(json.loads(path.read_bytes()))
    return None


def _description(data: Mapping[str, Any]) -> Description:
    tables = data["requirements"], data.get("env_vars", {})
    return Description(str(data["env_name"]), *({k: str(v or "") for k, v in table.items()} for table in tables))
