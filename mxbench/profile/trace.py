"""Recordings as one file in the Trace Event Format, which Perfetto opens. Each is a process there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..worker.profilers import Span
from .recording import Recording


def as_trace(recordings: Mapping[str, Recording]) -> bytes:
    """Write recordings, which are given by their titles, as a trace."""
    events: list[dict[str, Any]] = []
    for process, (title, recording) in enumerate(recordings.items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": title}})
        events += ({**event, "pid": process} for event in _events(recording, first_thread=1000 * process))
    return json.dumps({"traceEvents": events}).encode()


def _events(recording: Recording, first_thread: int) -> Iterator[dict[str, Any]]:
    origin = recording.steps[0].whole.start
    tracks = {
        "steps": [step.whole for step in recording.steps],
        "operators": [span for step in recording.steps for span in step.operators],
        "kernels": [span for step in recording.steps for span in step.kernels],
        "layers, with a wait after each": [s for step in recording.by_layer for s in step.operators if s.layer],
    }
    lanes = [(title, lane) for title, spans in tracks.items() for lane in _lanes(spans)]
    for thread, (title, lane) in enumerate(lanes, first_thread):
        yield {"ph": "M", "name": "thread_name", "tid": thread, "args": {"name": title}}
        for span in lane:
            name = ": ".join(filter(None, [span.layer, span.name, span.part]))
            yield {"ph": "X", "name": name, "tid": thread, "ts": span.start - origin, "dur": span.end - span.start}


def _lanes(spans: Sequence[Span]) -> list[list[Span]]:
    """Put the spans on tracks. A viewer drops spans of one track that overlap without nesting."""
    lanes: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: span.start):
        free = next((lane for lane in lanes if lane[-1].end <= span.start), None)
        if free:
            free.append(span)
        else:
            lanes.append([span])
    return lanes
