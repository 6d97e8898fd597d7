"""Intended slowdowns, as `mxbench accept` records them: a file for each, beside the configuration.

A squash or a rebase gives a commit another hash. So an acceptance holds for a range that adds its file and makes its
edits, or that ends before its file and has one of the commits that it names, by author's date and subject. Its size is
that of the whole change, so it does not hold if the range begins after a part of that, unless the range has only its
commits. A change that is mostly undone counts as not made. With a file each, two pull requests never conflict.
"""

import functools
import json
import math
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec

from ..core.errors import UserError
from ..store.files import write_atomically
from ..subject.git import Repository
from ..subject.project import ACCEPTED, Project
from .edits import edits_in, sample_of, share_made, share_undone

FORMAT = 1
WORDS_IN_A_NAME = 6
BY_CHANCE = 0.25  # the share of its edits that a change may have in common with unrelated ones
MOSTLY = 0.5

Factor = Annotated[float, msgspec.Meta(ge=1, le=1e6)]
Key = tuple[str, str]  # a benchmark's stored name, and a case's


@dataclass(frozen=True)
class Slowdown:
    benchmark: str
    case: str
    ratio: Factor  # as it was measured, turned so that above 1 is worse
    up_to: Factor  # the most that is accepted


@dataclass(frozen=True)
class Authored:
    """What a rebase leaves of a commit."""

    date: int  # in milliseconds since 1970
    subject: str


@dataclass(frozen=True)
class Acceptance:
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    slowdowns: Sequence[Slowdown]
    measured_on: str
    commits: Mapping[str, Authored]  # that brought the slowdown, by hash
    base: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]*$")] = ""  # the commit against which it was measured
    edits: str = ""  # checksums of some of the changed lines, by which a squash is known
    version: Annotated[int, msgspec.Meta(ge=FORMAT, le=FORMAT)] = FORMAT


@dataclass(frozen=True)
class Accepted:
    """What is accepted of one series between two commits."""

    ratio: float
    up_to: float
    reason: str


class Acceptances:
    """Those of a project's working tree, and of its commits."""

    def __init__(self, project: Project, repository: Repository | None) -> None:
        self._folder, self._repository = project.root / ACCEPTED, repository
        self._in_git = repository and repository.name_of(self._folder)
        self._contents = {path.name: path.read_bytes() for path in sorted(self._folder.glob("*.json"))}
        self._commits = functools.cache(repository.authored) if repository else None
        self.contents_at = functools.cache(self._contents_at)
        self._edits = functools.cache(self._edits_by)

    def _contents_at(self, commit: str | None) -> dict[str, bytes]:
        """Give the files of a commit, or with None of the working tree, by name."""
        if commit is None:
            return self._contents
        files = self._repository.files_in(commit, self._in_git) if self._repository and self._in_git else {}
        return {name: content for name, content in files.items() if name.endswith(".json")}

    def at(self, commit: str | None) -> dict[str, Acceptance]:
        return {name: _parsed(self._folder / name, content) for name, content in self.contents_at(commit).items()}

    def between(self, base: str, head: str | None) -> dict[str, Acceptance]:
        """Give those that hold for the change from `base` to `head`, which with None is the working tree."""
        if not (self._repository and self._commits and all(map(self._repository.has_object, (base, head or "HEAD")))):
            return {name: each for name, each in self.at(None).items() if head in each.commits}
        commits = self._commits(f"{base}..{head}") if head else None
        return {
            name: self._left_of(each, base)
            for name, each in self.belonging_to(base, head).items()
            if self._is_made(each, base, head, has_its_file=name in self.contents_at(head))
            and ((commits and commits <= _named(each)) or not self.is_begun_in(each, base))
        }

    def belonging_to(self, base: str, head: str | None) -> dict[str, Acceptance]:
        """Give those whose file or commits a range adds, whether or not they hold for it."""
        in_head = self.at(head)
        return {
            name: each
            for name, each in (in_head | self.at(None)).items()
            if name not in self.contents_at(base) and (name in in_head or self.is_under_way(each, base, head))
        }

    def is_under_way(self, acceptance: Acceptance, base: str, head: str | None) -> bool:
        """Tell whether any of an acceptance's commits is on the way from `base` to `head`."""
        return self._is_among(acceptance, f"{base}..{head or 'HEAD'}")

    def _is_undone(self, acceptance: Acceptance, base: str | None, head: str | None) -> bool:
        """Tell whether most of the change is taken back or rewritten on the way from `base` to `head`."""
        return share_undone(acceptance.edits, self._edits_since(acceptance, base, head)) > MOSTLY

    def _is_made(self, acceptance: Acceptance, base: str, head: str | None, has_its_file: bool) -> bool:
        """Tell whether the way from `base` to `head` makes the change, and keeps it. A head with the file must have the
        edits too, so that a pull request gets the verdict that its squash will get."""
        whole = self._edits(("diff", base, head or "HEAD"))  # a shallow clone may lack the commits between
        is_edited = share_made(acceptance.edits, whole | self._edits_since(acceptance, base, head)) > BY_CHANCE
        is_named = not (has_its_file and acceptance.edits) and self.is_under_way(acceptance, base, head)
        return (is_edited or is_named) and not self._is_undone(acceptance, base, head)

    def _is_among(self, acceptance: Acceptance, range_spec: str) -> bool:
        """Tell whether a range has any of an acceptance's commits."""
        return bool(self._commits and _named(acceptance) & self._commits(range_spec))

    def is_begun_in(self, acceptance: Acceptance, commit: str) -> bool:
        """Tell whether a commit has any of the accepted change already: as it was made, squashed, or under an earlier
        acceptance of the same series, as the first of two stacked pull requests has."""
        if any(_series(other) & _series(acceptance) for other in self._overlapping(acceptance, commit)):
            return True
        assert self._commits and self._repository
        standing = self._commits(commit) - self._reverted_at(acceptance, commit)
        start = acceptance.base if self._repository.has_object(acceptance.base) else None
        is_squashed = share_made(acceptance.edits, self._edits_since(acceptance, start, commit)) > BY_CHANCE
        return is_squashed or bool(_named(acceptance) & standing)

    def _edits_since(self, acceptance: Acceptance, base: str | None, head: str | None) -> frozenset[str]:
        """Give the edits from `base`, or with None from the start, to `head`, since the change's first commit."""
        since = min((each.date for each in acceptance.commits.values()), default=0) // 1000
        commits = head or "HEAD", *([f"^{base}"] if base else [])
        log = "log", "--first-parent", "-m", "--reverse", "--format=", f"--since=@{since} +0000", *commits
        has_tree = head is None and self._repository and not self._repository.is_mirror
        return self._edits(log, ("diff", "HEAD")) if has_tree else self._edits(log)

    def _reverted_at(self, acceptance: Acceptance, commit: str) -> set[tuple[int, str]]:
        """Give the commits whose change has been reverted, as far as this acceptance or a related one shows."""
        related = acceptance, *self._related(acceptance, commit)
        return {name for each in related if self._is_undone(each, None, commit) for name in _named(each)}

    def _related(self, acceptance: Acceptance, commit: str) -> list[Acceptance]:
        """List the acceptances at a commit that name any of the same commits as this one."""
        return [other for other in self.at(commit).values() if _named(other) & _named(acceptance)]

    def _overlapping(self, acceptance: Acceptance, commit: str) -> list[Acceptance]:
        """List the related acceptances whose change a commit still has."""
        return [other for other in self._related(acceptance, commit) if not self._is_undone(other, None, commit)]

    def _left_of(self, acceptance: Acceptance, commit: str) -> Acceptance:
        """Divide the accepted ratios by those that overlapping acceptances have already allowed at a commit."""
        spent = by_series(self._overlapping(acceptance, commit))
        left = []
        for each in acceptance.slowdowns:
            size = earlier.ratio if (earlier := spent.get((each.benchmark, each.case))) else 1
            left.append(replace(each, ratio=max(1, each.ratio / size), up_to=max(1, each.up_to / size)))
        return replace(acceptance, slowdowns=left)

    def _new_since(self, acceptance: Acceptance, base: str, head: str) -> Acceptance:
        """Drop the commits that the base has already, squashed or picked, and add the change's base and edits."""
        assert self._commits
        acceptance = replace(acceptance, base=base, edits=sample_of(self._edits(("diff", base, head))))
        had = self._commits(base).union(*map(_named, self.at(base).values())) - self._reverted_at(acceptance, base)
        commits = {name: each for name, each in acceptance.commits.items() if (each.date, each.subject) not in had}
        return replace(acceptance, commits=commits)

    def _edits_by(self, *commands: tuple[str, ...]) -> frozenset[str]:
        """Give the edits that these git commands print one after the other, apart from those of acceptances."""
        assert self._repository
        left_out = self._in_git or ACCEPTED
        return edits_in(b"".join(self._repository.patches(*each, left_out=left_out) for each in commands))

    def _abandoned(self) -> dict[str, Acceptance]:
        """Give the uncommitted ones whose commits have been rewritten since."""
        return {
            name: each
            for name, each in self.at(None).items()
            if name not in self.contents_at("HEAD")
            and not any(self._is_among(each, tips) for tips in ("--branches", "HEAD"))
        }

    def record(self, acceptance: Acceptance, base: str, head: str) -> list[Path]:
        """Write an acceptance. Earlier ones of the same change lose the series that it has, since its sizes include
        theirs. Return the new file, and those that were changed or removed."""
        keys, changed = _series(acceptance), []
        words = re.findall("[a-z0-9]{1,20}", acceptance.reason.lower())[:WORDS_IN_A_NAME]
        earlier, holding = self._abandoned(), self.between(base, head)
        for name, old in self.belonging_to(base, head).items():
            is_rewritten = self._is_undone(old, base, head) and not self.is_begun_in(old, base)
            if name in self._contents and (name in holding or is_rewritten or self.is_under_way(old, base, head)):
                earlier[name] = old
        acceptance = self._new_since(acceptance, base, head)
        _write(path := self._folder / f"{'-'.join([*words, secrets.token_hex(3)])}.json", acceptance)
        for name, old in earlier.items():
            kept = [each for each in old.slowdowns if (each.benchmark, each.case) not in keys]
            if len(kept) < len(old.slowdowns):
                changed.append(self._folder / name)
                if kept:
                    _write(changed[-1], replace(old, slowdowns=kept))
                else:
                    changed[-1].unlink()
        return [path, *changed]


def _named(acceptance: Acceptance) -> set[tuple[int, str]]:
    return {(commit.date, commit.subject) for commit in acceptance.commits.values()}


def _series(acceptance: Acceptance) -> set[Key]:
    return {(each.benchmark, each.case) for each in acceptance.slowdowns}


def _are_separate(one: Acceptance, other: Acceptance) -> bool:
    common = max(share_made(first.edits, set(second.edits.split())) for first, second in ((one, other), (other, one)))
    return _named(one).isdisjoint(_named(other)) and common < MOSTLY


def by_series(acceptances: Iterable[Acceptance]) -> dict[Key, Accepted]:
    """Join acceptances. The sizes of separate changes multiply. For the same change, the largest counts."""
    found: dict[Key, list[tuple[Slowdown, Acceptance]]] = {}
    every = [(each, acceptance) for acceptance in acceptances for each in acceptance.slowdowns]
    for each, acceptance in sorted(every, key=lambda pair: -pair[0].up_to):
        taken = found.setdefault((each.benchmark, each.case), [])
        if all(_are_separate(other, acceptance) for _, other in taken):
            taken.append((each, acceptance))
    return {
        key: Accepted(
            math.prod(min(each.ratio, each.up_to) for each, _ in own),
            math.prod(each.up_to for each, _ in own),
            "; ".join(acceptance.reason for _, acceptance in own),
        )
        for key, own in found.items()
    }


def _parsed(path: Path, content: bytes) -> Acceptance:
    try:
        return msgspec.convert(json.loads(content), Acceptance)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(
            f"{ACCEPTED}/{path.name} is not as this `mxbench accept` writes it ({error}). Mend it or delete it."
        ) from error


def _write(path: Path, acceptance: Acceptance) -> None:
    write_atomically(path, f"{json.dumps(asdict(acceptance), indent=2, ensure_ascii=False)}\n".encode())
