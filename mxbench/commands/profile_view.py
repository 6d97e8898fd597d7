"""Profiles and explanations in the terminal."""

from ..compare import view
from ..core.units import readable
from ..profile.view import HEADINGS, NOT_THE_MEASURED, Profile, slowest
from .output import print_lines, print_table, print_title

CAVEAT = NOT_THE_MEASURED.format("measured")


def print_profile(name: str, profile: Profile) -> None:
    print_title(f"{name}: {readable(profile['seconds'], 'seconds')} a step, under the profiler")
    for table in slowest(profile):
        print_table(table, left=HEADINGS.values())


def print_explanations(document: view.Document) -> None:
    for explanation in view.explanations(document):
        print_title(explanation["title"])
        print_lines([*explanation["lines"], ""])
        for table in explanation["tables"]:
            print_table(table, left=HEADINGS.values())
    print_lines(view.caveats(document))
