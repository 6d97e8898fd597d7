"""Printing a run's tables, each as soon as its cases have been measured."""

import sys
from collections.abc import Hashable, Sequence

from ..core import console
from ..core.benchmark import Case, Job
from ..run.order import opening_cases
from ..run.record import Outcome
from ..sampling.sampler import Measured
from .output import print_lines, print_table
from .results_view import footnotes, measured_on, tables

Key = tuple[str, str]


class RunTables:
    def __init__(self, jobs: Sequence[Job], titled: bool) -> None:
        """`titled` is whether the run has several commits or environments, so that each needs its name."""
        opening = set(map(_key, opening_cases(jobs)))
        self._table_of = {_key(job.case): (_table_of(job.case), _key(job.case) in opening) for job in jobs}
        self._titled, self._heading = titled, list[str]()
        self._printed: dict[Hashable, set[Key]] = {}

    def print_finished(self, so_far: Outcome) -> None:
        """Print the tables that have all their cases."""
        done = {_key(case) for case, _ in so_far.measured}
        unfinished = {table for key, table in self._table_of.items() if key not in done}
        self._print(so_far, [each for each in so_far.measured if self._table_of[_key(each[0])] not in unfinished])

    def print_the_rest(self, outcome: Outcome) -> None:
        self._print(outcome, outcome.measured)
        print_lines(footnotes(outcome.measured))
        sys.stdout.flush()
        say_where_stored(outcome)
        if self._titled:
            print()

    def _print(self, outcome: Outcome, measured: Measured) -> None:
        printed = self._printed.setdefault((outcome.machine["machine"], outcome.environment, outcome.revision), set())
        if not (new := [each for each in measured if _key(each[0]) not in printed]):
            return
        title = [f"{outcome.revision or 'The working tree'}, in {outcome.environment}"] if self._titled else []
        heading = [*title, measured_on(outcome.machine), ""]
        with console.without_the_progress_bar():
            print_lines(heading if heading != self._heading or not printed else [])
            for table in tables(new, among=outcome.measured):
                print_table(*table)
            sys.stdout.flush()
        self._heading = heading
        printed.update(_key(case) for case, _ in new)


def say_where_stored(outcome: Outcome) -> None:
    console.say(f"Stored in {outcome.stored_in}." if outcome.stored_in else "Nothing was stored.")


def _key(case: Case) -> Key:
    return case.benchmark.name, case.name


def _table_of(case: Case) -> str:
    """Name a case's table. A `Steps` has its own, and the ordinary benchmarks of one file or package share one."""
    return case.benchmark.name.partition(".")[0]
