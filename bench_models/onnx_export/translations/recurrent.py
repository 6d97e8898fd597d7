"""Translates MXNet's fused RNN, which keeps all its weights in one vector."""

from __future__ import annotations

from typing import Any, Sequence

from ..layer import Layer, Refused

# By mode: the operator, and where each of its gates lies among MXNet's.
CELLS = {"lstm": ("LSTM", [0, 3, 1, 2]), "gru": ("GRU", [1, 0, 2]), "rnn_tanh": ("RNN", [0]), "rnn_relu": ("RNN", [0])}
WITHOUT_TRANSLATION = ("projection_size", "lstm_state_clip_min", "lstm_state_clip_max", "use_sequence_length")


def rnn(layer: Layer) -> Sequence[str]:
    for name in WITHOUT_TRANSLATION:
        if layer[name] is not None and layer[name] is not False:
            raise Refused(f"it sets {name}")
    op, directions = CELLS[layer["mode"]][0], 1 + layer["bidirectional"]
    attributes = {"hidden_size": layer["state_size"], "direction": "bidirectional" if directions == 2 else "forward"}
    if op == "GRU":
        attributes["linear_before_reset"] = 1
    elif op == "RNN":
        attributes["activations"] = ["Relu" if layer["mode"] == "rnn_relu" else "Tanh"] * directions
    data, states, last_states = layer.inputs[0].name, layer.inputs[2:], []
    for depth, weights in enumerate(_weights(layer, directions)):
        first = [layer.add("Slice", state, [depth * directions], [(depth + 1) * directions]) for state in states]
        steps, *last = layer.add_with_outputs(1 + len(states), op, data, *weights, "", *first, **attributes)
        last_states.append(last)
        if directions == 1:
            data = layer.add("Squeeze", steps, [1])
        else:
            data = layer.add("Reshape", layer.transposed(steps, (0, 2, 1, 3)), [0, 0, -1])
    if not layer["state_outputs"]:
        return [data]
    return [data, *(layer.add("Concat", *of_each_depth, axis=0) for of_each_depth in zip(*last_states))]


def _weights(layer: Layer, directions: int) -> list[list[str]]:
    """Return ONNX's W, R and B for each depth. MXNet's vector has the input's and the state's matrix of each depth and
    direction, and then their biases in the same order."""
    gates, hidden, taken = CELLS[layer["mode"]][1], layer["state_size"], 0

    def take(columns: int) -> str:
        nonlocal taken
        start, taken = taken, taken + len(gates) * hidden * columns
        by_gate = layer.add("Reshape", layer.add("Slice", layer.inputs[1], [start], [taken]), [len(gates), -1])
        return layer.add("Reshape", layer.add("Gather", by_gate, gates), [1, -1, columns])

    weights = []
    for width in layer.inputs[0].fixed([2]) + [directions * hidden] * (layer["num_layers"] - 1):
        pairs = [(take(width), take(hidden)) for _ in range(directions)]
        weights.append([layer.add("Concat", *matrices, axis=0) for matrices in zip(*pairs)])
    for of_one_depth in weights:
        biases = layer.add("Concat", *(take(1) for _ in range(2 * directions)), axis=0)
        of_one_depth.append(layer.add("Reshape", biases, [directions, -1]))
    return weights


TRANSLATIONS: dict[str, Any] = {"RNN": rnn}
