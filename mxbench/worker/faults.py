"""Turning an exception in a worker into a reason, a message and the frames that it passed through."""

from __future__ import annotations

import dis
import os
import re
import sys
import traceback
from dataclasses import dataclass, replace
from typing import Mapping, Optional, Sequence, Tuple

from ..core.errors import BadInput, Missing, Skipped
from ..core.reason import Reason

# These frameworks have one class for many errors, so only the wording tells a full or a taken card from the rest.
FRAMEWORKS = ("mxnet", "torch", "onnxruntime", "cupy", "cupy_backends", "jax", "jaxlib", "tensorflow", "numba", "warp")
OUT_OF_MEMORY = re.compile(
    r"out of memory|cudaMalloc.* failed|_ALLOC_FAILED|Failed to allocate (CPU )?Memory|bad_alloc", re.IGNORECASE
)
# cuDNN and cuBLAS say these when they cannot get their workspace, but have other reasons for them too.
PERHAPS_OUT_OF_MEMORY = re.compile(
    r"Failed to find any [\w -]+ convolution algorithm|Create cublas handle failed"
    r"|(cudnnCreate\b|stream_gpu-inl\.h).*CUDNN_STATUS_INTERNAL_ERROR|CUDNN_STATUS_INTERNAL_ERROR.*cudnnCreate\b"
)
OF_AN_ARENA = re.compile(r"bfc_arena|RESOURCE_EXHAUSTED")  # ONNX Runtime and XLA do not say whose memory ran out
NO_SUCH_CARD = re.compile(r"invalid (device ordinal|device id|GPU id)", re.IGNORECASE)
HIDDEN_CARD = "it uses a card beyond the {0} that it was given ({1}). For more, give the benchmark `cards = {2}`"
BUSY = re.compile(r"CUDA-capable device.* busy or unavailable")
TAKEN = "the card accepts no further process: it is in exclusive-process mode and in use, or computing is prohibited"
DEBUGGER_QUIT = (
    "it stopped in the debugger, which was quit or had no input. `mxbench run --debug` gives it the terminal"
)
LONGEST_CHAIN = 5
# A stack inside a message: its heading, and the indented lines under that.
STACK = re.compile(r"(Traceback \(most recent call last\):|^Stack trace.*)(\n([ \t]|\[bt\]).*)*", re.MULTILINE)

Frame = Tuple[str, Optional[int], str, Optional[str]]  # the file, the line's number, the function and the line


@dataclass(frozen=True)
class Raised:
    """One exception of a chain."""

    type: str
    text: str  # as Python prints it under a traceback
    frames: Sequence[Frame]  # the outermost comes first


@dataclass(frozen=True)
class Failure:
    """Only the reason and a cleaned line of the message may be stored. The rest is for the terminal and the log."""

    reason: Reason
    message: str
    chain: Sequence[Raised] = ()  # the first cause comes first
    traceback: str = ""  # as Python prints it


def failure_of(error: BaseException) -> Failure:
    printed = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return replace(_classified(error), chain=_chain(error), traceback=printed)


def _classified(error: BaseException) -> Failure:
    workload = sys.modules.get("bench_models.workload")  # its classes are those of the commit under test
    if isinstance(error, Missing):
        return Failure(Reason.MISSING, str(error))
    if isinstance(error, (Skipped, getattr(workload, "Unsupported", Skipped))):
        return Failure(Reason.UNSUPPORTED, str(error))
    if isinstance(error, (BadInput, getattr(workload, "BadInput", BadInput))):
        return Failure(Reason.INPUT, str(error))
    if isinstance(error, getattr(sys.modules.get("bdb"), "BdbQuit", ())):
        return Failure(Reason.FAILED, DEBUGGER_QUIT)
    shortage = _hidden_card_in(str(error), os.environ) or _shortage_behind(error)
    return shortage or Failure(Reason.FAILED, ": ".join(filter(None, [type(error).__name__, _without_stack(error)])))


def _shortage_behind(error: BaseException) -> Failure | None:
    """Recognise a taken card or a lack of memory, by the error's type and by whose code raised it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None:
        return None
    is_in_a_framework = _is_a_frameworks(str(last.tb_frame.f_globals.get("__name__")))
    if dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS" and not is_in_a_framework:
        return None  # a `raise` statement of the user's, whose message stays as it is
    has_a_frameworks_type = any(_is_a_frameworks(kind.__module__) for kind in type(error).__mro__)
    if isinstance(error, MemoryError):
        return _out_of_memory(on_card=has_a_frameworks_type)
    # PyTorch's operators pass CUDA's errors on as a plain RuntimeError, straight into the caller's frame.
    is_plain = type(error) is RuntimeError and (is_in_a_framework or str(error).startswith(("CUDA ", "cuDNN ")))
    return shortage_in(str(error), os.environ) if has_a_frameworks_type or is_plain else None


def _is_a_frameworks(module: str) -> bool:
    return module.partition(".")[0] in FRAMEWORKS


def shortage_in(message: str, environ: Mapping[str, str]) -> Failure | None:
    """Recognise a taken or hidden card or a lack of memory in a framework's message. Never give it a benchmark's own.
    `environ` has the variables of the process that it came from."""
    if hidden := _hidden_card_in(message, environ):
        return hidden
    if BUSY.search(message):  # first, since MXNet reports it as a failed allocation
        return Failure(Reason.BUSY, TAKEN)
    if OUT_OF_MEMORY.search(message):
        is_the_cards_arena = OF_AN_ARENA.search(message) and environ.get("CUDA_VISIBLE_DEVICES")
        return _out_of_memory(
            on_card=bool(is_the_cards_arena or re.search("cuda|cublas|cudnn", message, re.IGNORECASE))
        )
    if found := PERHAPS_OUT_OF_MEMORY.search(message):
        said = "CUDNN_STATUS_INTERNAL_ERROR" if "INTERNAL" in found[0] else found[0]
        return Failure(Reason.GPU_MEMORY, f"probably out of GPU memory ({said})")
    return None


def _hidden_card_in(message: str, environ: Mapping[str, str]) -> Failure | None:
    found, visible = NO_SUCH_CARD.search(message), environ.get("CUDA_VISIBLE_DEVICES")
    if not (found and visible):
        return None
    given = visible.count(",") + 1
    return Failure(Reason.FAILED, HIDDEN_CARD.format(given, found[0], given + 1))


def _out_of_memory(on_card: bool) -> Failure:
    if on_card:
        return Failure(Reason.GPU_MEMORY, "out of GPU memory")
    return Failure(Reason.HOST_MEMORY, "out of host memory")


def _chain(error: BaseException | None) -> list[Raised]:
    chain: list[Raised] = []
    while error is not None and len(chain) < LONGEST_CHAIN:
        frames = [
            (each.filename, each.lineno, each.name, each.line) for each in traceback.extract_tb(error.__traceback__)
        ]
        chain.insert(
            0, Raised(type(error).__name__, "".join(traceback.format_exception_only(type(error), error)), frames)
        )
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return chain


def summary(error: BaseException) -> str:
    """Return the start of the message as one line."""
    return _without_stack(error)[:500]


def _without_stack(error: BaseException) -> str:
    """Return the message as one line, without the stack that MXNet or another interpreter has added to it."""
    lines = STACK.sub("", str(error)).splitlines()
    text = " ".join(line.strip() for line in lines if line.strip())
    return re.sub(r"^MXNetError: |\[\d\d:\d\d:\d\d\] \S+:\d+: ", "", text)
