"""Profiles and explanations in the terminal."""

from collections.abc import Sequence

from ..compare import view
from ..compare.results import Comparison
from ..core.units import readable
from ..profile.view import HEADINGS, NO_KERNELS, NOT_THE_MEASURED, Profile, slowest
from .output import print_lines, print_table, print_title

CAVEAT = NOT_THE_MEASURED.format("measured")


def print_profile(name: str, profile: Profile) -> None:
    print_title(f"{name}: {readable(profile['seconds'], 'seconds')} a step, under the profiler")
    for table in slowest(profile):
        print_table(table, left=HEADINGS.values())
    if profile["no_kernels"]:
        print_lines([NO_KERNELS.format(profile["no_kernels"]), ""])


def print_explanations(cases: Sequence[Comparison]) -> None:
    for why in view.explanations(cases):
        print_title(why.title)
        print_lines([*why.lines, ""])
        for table in why.tables:
            print_table(table, left=HEADINGS.values())
    print_lines(view.caveats(cases))
