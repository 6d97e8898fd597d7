"""`mxbench verify`"""

import argparse
from collections.abc import Sequence
from typing import Any

from ..core import console, errors
from ..core.measurement import FAILED, OK
from ..sampling.tolerances import EXACT, worst
from ..sampling.verify import Verdict, verify
from ..selection.jobs import choose_jobs, find_benchmarks_and_cases
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find(arguments.config)
    executor = options.one_device(project, arguments)
    selection, verdicts = options.selection(arguments, executor.device), []
    for environment in options.environments(project, arguments, executor):
        with executor:
            launcher = executor.launcher(environment, EXACT, arguments.timeout)
            benchmarks = [
                each.for_verifying() for each in find_benchmarks_and_cases(executor, selection, (launcher, [None]))
            ]
            jobs, code = choose_jobs(executor, launcher, benchmarks, selection, strict=True), launcher.use(None)
            launcher.prepare(jobs)
            with console.progress(len(jobs)) as start:
                for job in jobs:
                    start(str(job.case))
                    verdicts.append(verify(launcher, job.case, code))
    if arguments.json:
        print_json({"device": executor.device.kind, "cases": [_as_json(verdict) for verdict in verdicts]})
    else:
        _print(verdicts)
    statuses = {verdict.status for verdict in verdicts}
    if not statuses & {OK, FAILED}:
        raise errors.UserError(f"Nothing was checked: {verdicts[0].note}.")
    return errors.FAILED if FAILED in statuses else errors.OK


def _as_json(verdict: Verdict) -> dict[str, Any]:
    check = verdict.worst
    return {
        "benchmark": verdict.case.benchmark.name,
        "params": verdict.case.params,
        "status": verdict.status,
        "error": check and check.error,
        "tolerance": check and check.tolerance,
        "note": verdict.note or None,
    }


def _print(verdicts: Sequence[Verdict]) -> None:
    """Print a matrix: a row a case, a column a dtype, and the worst error in each cell."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for verdict in verdicts:
        case = verdict.case
        label = case.label_without(["dtype"])
        empty = {"workload": case.benchmark.name, "case": label, "float16": "", "float32": "", "float64": ""}
        row = rows.setdefault((case.benchmark.name, label), empty)
        if not verdict.checks:
            row[case.dtype] = verdict.status
        for dtype in {check.dtype for check in verdict.checks}:
            if check := worst(check for check in verdict.checks if check.dtype == dtype):
                amount = f"{check.error:.1e} by norm" if check.by_norm else f"{check.error:.1e}"
                row[dtype] = amount if check.passes else f"FAILED {amount}"
    print_table(list(rows.values()), left={"workload", "case"}, title="Worst relative error")
    print_lines(
        f"{v.status}: {v.case if v.status == FAILED else v.case.benchmark.name}: {v.note}" for v in verdicts if v.note
    )
    passed, failed = (sum(verdict.status == status for verdict in verdicts) for status in (OK, FAILED))
    print(f"Cases: {passed} right, {failed} wrong, {len(verdicts) - passed - failed} n/a.")
