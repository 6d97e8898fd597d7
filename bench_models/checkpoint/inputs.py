"""Telling a model's inputs from its weights and labels, and giving each input a shape."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

from ..workload import BadInput, Values
from .files import read_array
from .params_file import DTYPES
from .symbol_file import near

WEIGHT_NAME = re.compile(r"(.*[_.])?(weight|bias|gamma|beta|(moving|running)_(mean|var)|parameters)")
STATE_NAME = re.compile(r".*(begin_state.*|_state|_state_cell|init_[ch])")
# Every input after the first is a weight for these operators, and a label for those.
WEIGHTED = re.compile(r"FullyConnected|(De)?[cC]onvolution(_v1)?|Embedding|\w*Norm(_v1)?|LeakyReLU")
LOSSES = re.compile(r"\w+Output|Softmax|weighted_logistic_regression")


@dataclass(frozen=True)
class Roles:
    """Variables that are in neither list are labels and initial states, which get zeros."""

    inputs: list[str]
    weights: list[str]
    declared: dict[str, tuple[int, ...]]  # shapes in the symbol itself
    typed: dict[str, str]  # dtypes in the symbol itself
    vocabularies: dict[str, int]  # of inputs that index an embedding
    random: bool


def find_roles(network: Any, stored: Collection[str], named: Collection[str]) -> Roles:
    nodes = json.loads(network.tojson())["nodes"]
    variables = {node["name"]: node.get("attrs", {}) for node in nodes if node["op"] == "null"}
    weights, vocabularies = set(network.list_auxiliary_states()), {}
    zeros: set[str] = set()
    for node in nodes:
        op, sources = (
            node.get("attrs", {}).get("op_type", node["op"]),
            [nodes[e[0]]["name"] for e in node["inputs"]],
        )
        weights.update(sources[1:] if WEIGHTED.fullmatch(op) else sources[1:2] if op == "RNN" else ())
        zeros.update(sources[1:] if LOSSES.fullmatch(op) else sources[2:] if op == "RNN" else ())
        if op == "Embedding":
            vocabularies[sources[0]] = int(node["attrs"]["input_dim"])
    for name, attributes in variables.items():
        if name.endswith("label") or STATE_NAME.fullmatch(name):
            zeros.add(name)
        elif WEIGHT_NAME.fullmatch(name) or "__lr_mult__" in attributes:
            weights.add(name)
    weights = {*stored, *(weights - {*named})}
    return Roles(
        inputs=[name for name in variables if name not in weights and (name in named or name not in zeros)],
        weights=[name for name in variables if name in weights],
        declared={
            n: tuple(map(int, re.findall(r"-?\d+", a["__shape__"]))) for n, a in variables.items() if "__shape__" in a
        },
        typed={n: DTYPES[int(a["__dtype__"])] for n, a in variables.items() if int(a.get("__dtype__", -1)) in DTYPES},
        vocabularies=vocabularies,
        random=any(re.search("random|sample_|shuffle", node["op"]) for node in nodes),
    )


def choose_inputs(
    path: Path,
    roles: Roles,
    variables: Sequence[str],
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    batch: int | None,
) -> tuple[dict[str, tuple[int, ...]], Values]:
    """Each input's shape, the leading input's first, and the arrays from files. A first size of 0 is the batch."""

    def resolve(name: str) -> str:
        if not name and len(roles.inputs) != 1:
            raise BadInput(f"{path} has the inputs {listed(roles.inputs)}: say which is meant, as NAME=...")
        if name and name not in variables:
            raise BadInput(f"{path} has no input {name!r}; it has {listed(roles.inputs)}.{near(name, roles.inputs)}")
        return name or roles.inputs[0]

    if not roles.inputs:
        raise BadInput(f"{path}: every variable is a weight or a label. Name the input with --shape NAME=...")
    arrays = {resolve(name): read_array(Path(file)) for name, file in files.items()}
    chosen = {name: shape for name, shape in roles.declared.items() if shape and min(shape[1:], default=1) > 0}
    chosen.update({resolve(name): tuple(shape) for name, shape in shapes.items()})
    stated = dict(chosen)
    for name, array in arrays.items():
        one_sample = array.shape == chosen.get(name, ())[1:]
        chosen[name] = (1, *array.shape) if one_sample else array.shape
    if lacking := [name for name in roles.inputs if name not in chosen]:
        raise BadInput(
            f"{path}: no shape is known for the input {listed(lacking)}. Pass --shape {lacking[0]}=1,3,224,224, or "
            "put it in PREFIX-shapes.json. If it is a weight, the .params file lacks it."
        )
    # Inputs that share the leading one's first dimension are batched. Others, such as a list of regions, are not.
    lead = next(iter(arrays), roles.inputs[0])
    batched = {0, chosen[lead][0], *stated.get(lead, ())[:1]}
    batch = batch or max(chosen[lead][0], 1)
    ordered = {name: chosen[name] for name in (lead, *roles.inputs)}
    return {name: (batch, *shape[1:]) if shape[0] in batched else shape for name, shape in ordered.items()}, arrays


def listed(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
