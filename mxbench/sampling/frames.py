"""Choosing the frames of a failure that are the user's own, and writing them as Python would."""

import linecache
import re
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..subject.project import PACKAGE
from ..worker.faults import Failure, Frame, Raised

# What stands between a worker and a benchmark.
PLUMBING = re.compile(r"^<(frozen |timeit-src>)|/asv_runner/|/python[\d.]+/(importlib/|(timeit|contextlib|bdb)\.py$)")


def own_chain(failure: Failure) -> list[Raised]:
    """Return the exceptions that passed through the user's code, each with only those frames."""
    chain = [replace(each, frames=[f for f in each.frames if _is_own(f[0])]) for each in failure.chain]
    return [each for each in chain if each.frames or _is_of_syntax(each)]


def arose_in_an_import(chain: Sequence[Raised]) -> bool:
    return any(_is_of_syntax(each) or any(frame[2] == "<module>" for frame in each.frames) for each in chain)


def _is_of_syntax(raised: Raised) -> bool:
    """Tell whether an error is one of syntax. Such an error has no frame, and names its file and line itself."""
    return raised.type in ("SyntaxError", "IndentationError", "TabError")


def _is_own(file: str) -> bool:
    is_ours = Path(file).is_relative_to(PACKAGE) and not Path(file).is_relative_to(PACKAGE / "_benchmarks")
    return not is_ours and not PLUMBING.search(file)


def frames_in_dump(dump: str, of_a_crash: bool) -> list[Frame]:
    """Read faulthandler's output. Return the frames of the thread that crashed, or else those of the main thread,
    which it lists last."""
    threads = re.split(r"^(?=Thread 0x|Current thread 0x)", dump, flags=re.MULTILINE)
    current = [thread for thread in threads if of_a_crash and thread.startswith("Current") and "  File " in thread]
    frames: list[Frame] = []
    for file, line, name in re.findall(r'^  File "(.*)", line (\d+) in (.*)$', (current or threads)[-1], re.MULTILINE):
        linecache.checkcache(file := _unescaped(file))
        frames.insert(0, (file, int(line), _unescaped(name), linecache.getline(file, int(line)).strip()))
    return frames


def _unescaped(text: str) -> str:
    return re.sub(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})", lambda found: chr(int(found[1][1:], 16)), text)


def written(chain: Sequence[Raised]) -> str:
    parts = []
    for each in chain:
        frames = [
            traceback.FrameSummary(file, number, name, line=line or "") for file, number, name, line in each.frames
        ]
        parts.append("".join(traceback.StackSummary.from_list(frames).format()) + each.text.rstrip())
    return "\nThat led to:\n".join(parts)


def place_of(chain: Sequence[Raised]) -> str:
    """Return a text that is equal for failures of one type at the same lines, in whichever copy of the files."""
    return repr([(each.type, [(Path(file).name, *rest) for file, *rest in each.frames]) for each in chain])
