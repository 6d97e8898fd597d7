"""Ways in which a model runs, but may not compute what its user thinks."""

from __future__ import annotations

from typing import Iterator

from ..user_model.names import listed
from ..user_model.variables import ids_out_of_range
from .graph import Graph, ancestors, kind
from .loading import Loaded


def find_cautions(model: Loaded, graph: Graph) -> list[str]:
    return [*ids_out_of_range(model.variables, model.values), *_floats_as_ids(model, graph)]


def _floats_as_ids(model: Loaded, graph: Graph) -> Iterator[str]:
    """Roles do not look through arithmetic. Ids that weights have a part in are the model's own choice."""
    nodes = graph["nodes"]
    seeded = [each.name for each in model.variables if (each.role, each.source) == ("input", "seeded")]
    for node in (node for node in nodes if kind(node).endswith("embedding")):
        sources = {nodes[n]["name"] for n in ancestors(nodes, [node["inputs"][0][0]]) if nodes[n]["op"] == "null"}
        if sources.isdisjoint(model.weights) and (names := [name for name in seeded if name in sources]):
            yield (
                f"The ids of {node['name']} are computed from {listed(names)}, which is seeded with small floats, so "
                f"few rows are looked up. Pass --role {names[0]}=index:VOCABULARY, or --input."
            )
            return
