"""`mxbench time`"""

import argparse
import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core import console, errors
from ..core.benchmark import ANY_FRAMEWORK
from ..core.ordinary_benchmark import TIME
from ..core.units import digits, readable
from ..executors.inline import Inline
from ..machine.device import choose_device
from ..sampling.sharing import SharedProcess
from ..sampling.target import Target
from ..sampling.workers import Fault
from ..statements.measuring import SECONDS_FOR_ONE, SECONDS_FOR_SEVERAL, Timed, time_statements
from ..statements.parsing import EACH_ITS_OWN, cases_of
from ..subject.environments import Pinned
from ..subject.pinned import find_python
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table
from .results_json import as_json
from .results_view import footnotes, measured_on, row_of_one_series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("statements", nargs="+", metavar="STATEMENT", help="several are compared with each other")
    parser.add_argument(
        "-s", "--setup", action="append", default=[], help="runs first in each process, untimed; repeatable"
    )
    parser.add_argument("--python", metavar="PATH", help="default: the active environment's, or else mxbench's own")
    parser.add_argument(
        "--budget",
        type=options.positive(float),
        metavar="SECONDS",
        help=f"how long it may go on (default: {SECONDS_FOR_ONE:g}, or {SECONDS_FOR_SEVERAL:g} for several)",
    )
    options.add_device(parser)
    options.add_timeout(parser)
    options.add_cache(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.config:
        raise errors.UserError("`mxbench time` reads no configuration. Leave out --config.")
    cases, python = cases_of(arguments.statements, arguments.setup, os.environ), _interpreter(arguments.python)
    project = Project(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mxbench"))  # for locks and logs
    with (
        Inline(project.cache, choose_device(arguments.device)) as executor,
        contextlib.closing(SharedProcess()) as parent,
    ):
        launcher = executor.launcher(Pinned(project, executor.device, python), timeout=arguments.timeout)
        console.say(f"Using {python}, which is {launcher.facts(ANY_FRAMEWORK)['framework']}.")
        try:
            timed = time_statements(Target(launcher, launcher.use(None), process=parent), cases, arguments.budget)
        except Fault as fault:
            hint = f". {EACH_ITS_OWN}" if cases[1:] and "NameError" in str(fault) else ""
            console.complain(f"Nothing was timed: {fault}{hint}")
            return errors.FAILED
        measured = [(sampler.case, sampler.measurements()) for sampler in timed.samplers]
    if arguments.json:
        print_json({**as_json(executor.machine, measured), **_order_as_json(timed)})
        return errors.OK
    rows = [
        {"statement": " ".join(text.split())} | row_of_one_series(*each, value="time") | _ratio_columns(timed, place)
        for place, (text, each) in enumerate(zip(arguments.statements, measured, strict=True))
    ]
    print_lines([measured_on(executor.machine), ""])
    print_table(rows, left={"statement"})
    print_lines([*footnotes(measured), *_answer(timed, [row["statement"] for row in rows])])
    return errors.OK


def _interpreter(given: str | None) -> Path:
    """Choose the interpreter that has the user's packages. conda's base environment is active unasked."""
    has_conda = os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"
    active = os.environ.get("VIRTUAL_ENV") or (has_conda and os.environ.get("CONDA_PREFIX"))
    return find_python(given or (active and shutil.which("python", path=f"{active}/bin")) or sys.executable)


def _order_as_json(timed: Timed) -> dict[str, Any]:
    """Say how many times as fast as the first each further statement is, and which is surely the fastest."""
    params = [sampler.case.params for sampler in timed.samplers]
    speedups = [
        {"params": params[place], "over": params[0], "ratio": found.ratio, "low": found.low, "high": found.high}
        for place in timed.others(0)
        for found in [timed.ratio(0, over=place)]
    ]
    is_sure = speedups and all(map(timed.is_surely_slower, timed.others(timed.fastest)))
    return {"speedups": speedups, "fastest": params[timed.fastest] if is_sure else None}


def _ratio_columns(timed: Timed, place: int) -> dict[str, str]:
    if not timed.estimates or place == timed.fastest:
        return {}
    found = timed.ratio(place, timed.fastest)
    return {"× fastest": _factor(found.ratio), "95% interval": f"{_factor(found.low)} to {_factor(found.high)}"}


def _factor(ratio: float) -> str:
    return f"{ratio:.3f}" if ratio < 10 else digits(ratio)


def _answer(timed: Timed, names: list[str]) -> Iterator[str]:
    count = len(timed.samplers[0].runs)
    if not timed.estimates:
        best = readable(min(sample.value for sample in timed.samplers[0].samples(TIME)), "seconds")
        yield f"That is the median of {count} processes. The best, which is what timeit reports, took {best}."
        return
    fastest = timed.fastest
    close = [place for place in timed.others(fastest) if not timed.is_surely_slower(place)]
    if close:
        widest = max(timed.ratio(place, fastest).high for place in close)
        yield f"No statement is surely the fastest, after {count} rounds of processes."
        yield f"These are within a factor of {_factor(widest)}: {' | '.join(names[each] for each in [fastest, *close])}"
    else:
        least = min(timed.ratio(place, fastest).low for place in timed.others(fastest))
        yield f"The fastest is {names[fastest]}"
        yield f"With 95% confidence, the next takes at least {_factor(least)} times as long ({count} rounds)."
