"""PyTorch's profiler. An operator is an outermost call into ATen, or on a card the kernels that it launched."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from ...core.errors import Skipped
from . import Profiler as Base
from . import Span

STEP = "mxbench step"
ON_THE_CARD = ("kernel", "gpu_memcpy", "gpu_memset")


class Profiler(Base):
    def __init__(self, folder: Path) -> None:
        import torch

        super().__init__(folder)
        self._module = torch.profiler
        self.sees_kernels, kinds = torch.cuda.is_initialized(), self._module.ProfilerActivity
        self._profile = self._module.profile(activities=[kinds.CPU, kinds.CUDA] if self.sees_kernels else [kinds.CPU])
        self._profile.start()

    def run(self, step: Callable[[], object]) -> None:
        with self._module.record_function(STEP):
            step()

    def stop(self) -> tuple[list[Span], list[Span]]:
        self._profile.stop()
        self._profile.export_chrome_trace(str(self._trace))
        return spans_of(json.loads(self._trace.read_text(errors="replace"))["traceEvents"], self.sees_kernels)


def spans_of(events: Sequence[Any], on_card: bool) -> tuple[list[Span], list[Span]]:
    timed = sorted((event for event in events if event["ph"] == "X"), key=lambda event: (event["ts"], -event["dur"]))
    steps = [_span(event, "step") for event in timed if (event["name"], event.get("cat")) == (STEP, "user_annotation")]
    calls = {_identity(event): outermost for event, outermost in _with_outermost(timed)}
    kernels = [event for event in timed if event.get("cat") in ON_THE_CARD]
    if on_card and not kernels:  # the operators' own times would be those of queueing
        raise Skipped("PyTorch's profiler saw no kernel on the card; it needs CUPTI, and the right to use it")
    if not on_card:
        return steps, [_span(call, call["name"]) for identity, call in calls.items() if _identity(call) == identity]
    operators, counted = [], set()
    for kernel in kernels:
        call = calls.get(_identity(kernel), kernel)
        operators.append(_span(kernel, call["name"], kernel["name"], is_call=id(call) not in counted))
        counted.add(id(call))
    return steps, operators


def _with_outermost(timed: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """An operator's name has a namespace. The autograd engine's own spans only enclose such operators."""
    latest: dict[object, Any] = {}  # by thread
    for event in (event for event in timed if event.get("cat") == "cpu_op"):
        outer = latest.get(event["tid"])
        if outer and event["ts"] < outer["ts"] + outer["dur"]:
            yield event, outer
        elif "::" in event["name"] and "autograd::" not in event["name"]:
            latest[event["tid"]] = event
            yield event, event


def _identity(event: Any) -> object:
    """A kernel has that of the operator which launched it."""
    return event.get("args", {}).get("External id", id(event))


def _span(event: Any, name: str, part: str = "", is_call: bool = True) -> Span:
    return Span(name, event["ts"], event["ts"] + event["dur"], part, is_call)
