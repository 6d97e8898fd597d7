"""Running one case in the foreground, where `breakpoint()` and `print` work. Nothing is timed or stored."""

import contextlib
import re
import shlex
import sys
import termios
from collections.abc import Iterator, Sequence

from ..core import console, errors
from ..core.benchmark import Job
from ..executors.executor import Executor
from ..sampling.launcher import Launcher
from ..sampling.plan import QUICK
from ..sampling.workers import Fault, in_the_foreground
from ..selection.jobs import Selection, choose_jobs, find_benchmarks_and_cases
from ..subject.code import Code
from ..subject.environments import Environment
from ..subject.git import Revision
from ..worker import session

NAMED_CASES = 5


def debug(executor: Executor, environment: Environment, revision: Revision | None, selection: Selection) -> int:
    """Run the one case that the selection holds, and return the exit status."""
    with _keeping_the_terminals_modes(), in_the_foreground(), executor:
        launcher = executor.launcher(environment)
        benchmarks = find_benchmarks_and_cases(executor, selection, (launcher, [revision]))
        jobs = choose_jobs(executor, launcher, benchmarks, selection, strict=True)
        job, code = _only(jobs), launcher.use(revision)
        launcher.prepare(jobs)
        console.say(f"Running {job.case} from {revision or 'the working tree'}, in {launcher.environment.name}.")
        try:
            ending = _run_once(launcher.for_benchmark(job.case.benchmark), job, code)
        except Fault as fault:
            if fault.not_available:
                raise errors.UserError(f"{job.case} did not run: {fault}.") from fault
            console.complain(f"{job.case} failed: {fault}")
            return errors.FAILED
    console.say(f"{job.case} {ending}. Nothing was stored.")
    return errors.OK


def _only(jobs: Sequence[Job]) -> Job:
    if len(jobs) > 1:
        names = [_pattern_of(job) for job in jobs[:NAMED_CASES]]
        listed = "".join(f"\n    {name}" for name in names)
        raise errors.UserError(f"--debug runs one case, and {len(jobs)} are chosen. Give -b one, such as:{listed}")
    return jobs[0]


def _pattern_of(job: Job) -> str:
    """Return a pattern for -b that chooses this case alone, quoted for the shell."""
    name = job.case.metric(job.series[0]).name
    spelled = f"{name}({', '.join(job.case.axes)})" if job.case.axes else name
    return shlex.quote("^" + re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", spelled) + "$")


def _run_once(launcher: Launcher, job: Job, code: Code) -> str:
    """Call each step once, so that a breakpoint in it stops once. Return how the case ended."""
    first, *others = job.steps or [job.case.benchmark.main_step]
    with launcher.built(job.case, code, QUICK.attributes) as worker:
        warm = worker.call(session.begin, first).warm
        for step in others:
            worker.call(session.sample, step)
        worker.call(session.tear_down)
    return f"gave {warm.timings[0]:g}" if warm and warm.is_one_number else "ran to its end"


@contextlib.contextmanager
def _keeping_the_terminals_modes() -> Iterator[None]:
    """Restore them, since a debugger that is ended at its prompt leaves the echo off."""
    with contextlib.ExitStack() as stack:
        if sys.stdin and sys.stdin.isatty():
            modes = termios.tcgetattr(sys.stdin)

            @stack.callback
            def restore() -> None:
                with contextlib.suppress(termios.error):  # the terminal may have been closed
                    termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

        yield
