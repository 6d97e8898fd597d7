"""Translates the operators that work on boxes."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..layer import Layer, Refused


def roi_align(layer: Layer) -> Sequence[str]:
    """To choose the number of samples by the box, MXNet takes -1 and ONNX 0."""
    return layer.by_exporter(sample_ratio=max(layer["sample_ratio"], 0))


def box_nms(layer: Layer) -> str:
    """MXNet sorts the valid boxes, takes the best `topk`, suppresses among those, and fills the rest with -1."""
    if layer["in_format"] != layer["out_format"]:
        raise Refused("it converts the boxes to another format")
    count, width = layer.inputs[0].fixed((-2, -1))
    k = count if layer["topk"] < 0 else min(count, layer["topk"])
    if k == 0:
        return layer.inputs[0].name
    rows = layer.add("Reshape", layer.cast(layer.inputs[0], "float32"), [-1, count, width])
    scores = layer.add("Where", _are_valid(layer, rows), _column(layer, rows, "score_index"), np.float32(-np.inf))
    _, best = _best_rows(layer, rows, scores, k)
    # From here on a box's score is its rank, from k down to 1, or 0 once it is out.
    ranks = layer.add("Where", _are_valid(layer, best), np.arange(k, 0, -1, dtype="float32"), np.float32(0))
    kept_ranks, kept = _best_rows(layer, best, _suppress(layer, best, ranks, k), k)
    is_kept = layer.add("Unsqueeze", layer.add("Greater", kept_ranks, np.float32(0)), [2])
    filled = layer.add("Where", is_kept, kept, np.float32(-1))
    padded = layer.add("Pad", filled, [0, 0, 0, 0, count - k, 0], np.float32(-1))
    return layer.shaped_as_output(layer.cast(padded))


def _column(layer: Layer, rows: str, attribute: str) -> str:
    return layer.add("Gather", rows, np.int64(layer[attribute]), axis=2)


def _are_valid(layer: Layer, rows: str) -> str:
    valid = layer.add("Greater", _column(layer, rows, "score_index"), np.float32(layer["valid_thresh"]))
    if layer["id_index"] < 0:
        return valid
    is_background = layer.add("Equal", _column(layer, rows, "id_index"), np.float32(layer["background_id"]))
    return layer.add("And", valid, layer.add("Not", is_background))


def _best_rows(layer: Layer, rows: str, scores: str, k: int) -> tuple[str, str]:
    """Return the k best scores of each picture, and their rows."""
    best, order = layer.add_with_outputs(2, "TopK", scores, [k], axis=1)
    return best, layer.add("GatherND", rows, layer.add("Unsqueeze", order, [2]), batch_dims=1)


def _suppress(layer: Layer, rows: str, ranks: str, k: int) -> str:
    """Return the ranks, with 0 for each box that a better one of its class overlaps."""
    by_class = layer.add("Unsqueeze", ranks, [1])
    if layer["id_index"] >= 0 and not layer["force_suppress"]:
        classes = layer.add("Unsqueeze", layer.cast(_column(layer, rows, "id_index"), "int32"), [1])
        lowest, highest = (layer.add(op, classes, keepdims=0) for op in ("ReduceMin", "ReduceMax"))
        every_class = layer.add("Range", lowest, layer.add("Add", highest, np.int32(1)), np.int32(1))
        is_of_class = layer.add("Equal", classes, layer.add("Unsqueeze", every_class, [1]))
        by_class = layer.add("Where", is_of_class, by_class, np.float32(0))
    is_centred, start = layer["in_format"] == "center", layer["coord_start"]
    first, second = (layer.add("Slice", rows, [at], [at + 2], [2]) for at in (start, start + 2))
    # To MXNet a box whose sides are swapped is empty. ONNX would swap them back.
    boxes = layer.add("Concat", first, layer.add("Max", second, np.float32(0) if is_centred else first), axis=2)
    limits = [k], np.array([layer["overlap_thresh"]], "float32"), np.array([0.5], "float32")
    chosen = layer.add("NonMaxSuppression", boxes, by_class, *limits, center_point_box=int(is_centred))
    places = layer.add("Gather", chosen, [0, 2], axis=1)  # each is a picture and a box
    return layer.add("ScatterND", layer.add("Mul", ranks, np.float32(0)), places, layer.add("GatherND", ranks, places))


TRANSLATIONS: dict[str, Any] = {"_contrib_ROIAlign": roi_align, "_contrib_box_nms": box_nms}
