"""Which series can be set beside each other, as their names and cases tell."""

import collections
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..core.metric import METRICS
from ..history.series import Series

ASV_KINDS = re.compile(r"timeraw|time|peakmem|mem|track", re.IGNORECASE)


class Place(NamedTuple):
    family: str
    member: str
    kind: str  # what is measured, such as "forward" or "peakmem"


def places(all_series: Iterable[Series]) -> dict[str, Place]:
    """Give each benchmark its place. `rnn_fused` and `rnn_tuned` are of the family `rnn`, since they have that word and
    a case in common. An ordinary benchmark is of its class or module."""
    cases = collections.defaultdict(set)
    for series in all_series:
        cases[series.benchmark].add(series.case)
    split = {benchmark: _member_and_kind(benchmark) for benchmark in cases}
    members_with = collections.defaultdict(set)
    for benchmark, (member, _) in split.items():
        for case in cases[benchmark]:
            members_with[member.partition("_")[0], case].add(member)
    related = _families(members for members in members_with.values() if len(members) > 1)

    def family(member: str) -> str:
        return member.rpartition(".")[0] or related.get(member) or member

    return {benchmark: Place(family(member), member, kind) for benchmark, (member, kind) in split.items()}


def _families(having_a_case: Iterable[set[str]]) -> dict[str, str]:
    """Join the sets of members that overlap, and name each member's family. The largest family with a first word takes
    that word, and any other the name of its first member, as `mlp_parallel` does beside `mlp`."""
    joined: list[set[str]] = []
    for members in having_a_case:
        apart = [family for family in joined if family.isdisjoint(members)]
        joined = [*apart, members.union(*(family for family in joined if family not in apart))]
    names: dict[str, str] = {}
    for family in sorted(joined, key=lambda family: (-len(family), min(family))):
        word = min(family).partition("_")[0]
        names |= dict.fromkeys(family, min(family) if word in names.values() else word)
    return names


def _member_and_kind(benchmark: str) -> tuple[str, str]:
    suite, _, last = benchmark.rpartition(".")
    if last in METRICS:
        return suite, last
    found = ASV_KINDS.match(last)
    return benchmark, found[0].lower().replace("timeraw", "time") if found else "track"
