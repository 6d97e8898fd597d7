"""MXNet's profiler. It names operators and not their layers; those come from the graphs' monitor callbacks."""

from __future__ import annotations

import bisect
import contextlib
import functools
import gc
import json
import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

import mxnet as mx

from . import Profiler as Base
from . import Span

OURS = "mxbench"
BEGIN, END = "begin", "end"  # a marker's name; any other is a layer's number
CUSTOM = "Custom Operator"
HOUSEKEEPING = ("WaitForVar", "DeleteVariable", "SetupExec", "DeleteOperator", "Dummy_Wait")


class Profiler(Base):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        kinds = {"profile_symbolic": True, "profile_imperative": True, "profile_api": False, "profile_memory": False}
        mx.profiler.set_config(filename=str(self._trace), continuous_dump=False, **kinds)
        self._domain = mx.profiler.Domain(OURS)
        self._layers: list[str] = []
        mx.profiler.set_state("run")

    def run(self, step: Callable[[], object]) -> None:
        self._mark(BEGIN)
        step()
        self._mark(END)

    def _mark(self, name: str) -> None:
        self._domain.new_marker(name).mark()

    def watch_layers(self) -> bool:
        """Name each operator's layer from now on. A benchmark does not hand us its executors and hybridised blocks, so
        they are looked for. Its setup may make new ones before each call."""
        all_hooks = {mx.executor.Executor: "set_monitor_callback", mx.nd.CachedOp: "_register_op_hook"}
        hooks = {kind: hook for kind, hook in all_hooks.items() if hasattr(kind, hook)}
        found = [each for each in gc.get_objects() if type(each) in hooks]
        for graph in found:
            self._watch(graph, hooks[type(graph)])
        for kind, hook in hooks.items():
            self._watch_new(kind, hook)
        return bool(found)

    def _watch(self, graph: Any, hook: str) -> None:
        getattr(graph, hook)(functools.partial(self._after_layer, _fused_layers(graph)))

    def _watch_new(self, kind: Any, hook: str) -> None:
        make = kind.__init__

        def make_watched(graph: Any, *positional: Any, **named: Any) -> None:
            make(graph, *positional, **named)
            self._watch(graph, hook)

        with contextlib.suppress(TypeError):  # the class of a build with Cython cannot be changed
            kind.__init__ = make_watched

    def _after_layer(self, fused: Mapping[str, str], output: bytes, *_: object) -> None:
        """Called as each layer has been queued. After a wait, the latest operator is therefore that layer's."""
        if threading.current_thread() is threading.main_thread():  # a custom operator would wait for itself
            mx.nd.waitall()
            self._mark(str(len(self._layers)))  # MXNet cuts a long name, and does not escape it
            name = re.sub(r"(_fwd)?(_backward)?_[a-z0-9]+$", "", output.decode(errors="replace"))
            self._layers.append(fused.get(name, name))

    def stop(self) -> tuple[list[Span], list[Span]]:
        mx.profiler.set_state("stop")
        mx.profiler.dump()
        events = json.loads(self._trace.read_text(errors="replace"))["traceEvents"]
        marks = sorted(((e["ts"], e["name"]) for e in events if e.get("cat", "").startswith(OURS)), key=lambda m: m[0])
        begins, ends = ([moment for moment, name in marks if name == wanted] for wanted in (BEGIN, END))
        operators = sorted(_operators(events), key=lambda span: span.end)
        return [Span("step", *times) for times in zip(begins, ends)], self._with_layers(operators, marks)

    def _with_layers(self, operators: list[Span], marks: Sequence[tuple[float, str]]) -> list[Span]:
        ends = [span.end for span in operators]
        for (before, _), (moment, name) in zip(marks, marks[1:]):
            since = range(bisect.bisect_right(ends, before), bisect.bisect_right(ends, moment))
            if name.isdigit() and since:
                last = operators[since[-1]]
                for i in [i for i in since if operators[i].name == last.name] if last.part else [since[-1]]:
                    operators[i] = replace(operators[i], layer=self._layers[int(name)])
        return operators


def _fused_layers(graph: Any) -> dict[str, str]:
    """Map each node that oneDNN has fused, such as sg_mkldnn_conv_bn_0, to the model's names of the layers in it."""
    if not hasattr(graph, "get_optimized_symbol"):
        return {}
    nodes = json.loads(graph.get_optimized_symbol().tojson())["nodes"]
    fused = {node["name"]: node["subgraphs"][0]["nodes"] for node in nodes if node["op"].startswith("_sg_")}
    return {
        name: " + ".join(re.sub(r"_fwd$", "", layer["name"]) for layer in layers if layer["op"] != "null")
        for name, layers in fused.items()
    }


def _operators(events: Sequence[Any]) -> Iterator[Span]:
    """Read the operators from a trace. Each has an event "b", and next an event "e". A custom one has such a pair for
    its Python code, and one for each operator that this queued, all named "OPERATOR::PART"."""
    ours = [e for e in events if e["ph"] in "be" and e.get("cat") in ("operator", CUSTOM)]
    begun: dict[str, float] = {}
    for event in (event for event in ours if event["name"] not in HOUSEKEEPING):
        if event["ph"] == "b":
            begun[event["name"]] = event["ts"]
        elif event["cat"] == CUSTOM:
            name, _, part = event["name"].rpartition("::")
            yield Span(f"{name} (custom)", begun[event["name"]], event["ts"], part, is_call=part == "pure_python")
        else:
            yield Span(event["name"], begun[event["name"]], event["ts"])
