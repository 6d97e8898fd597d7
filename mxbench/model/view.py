"""What `mxbench model` prints around its table of times."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..compare.outputs import MATCH
from ..core.units import digits

MOST_VARIABLES = 16


def variable_rows(variables: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    rows = [
        {
            "variable": each["name"],
            "role": each["role"],
            "shape": ",".join(map(str, each["shape"])),
            "dtype": each["dtype"],
            "batch axis": "" if each["batch_axis"] is None else str(each["batch_axis"]),
            "values": each["source"],
        }
        for each in variables
    ]
    more = len(rows) - MOST_VARIABLES
    return rows if more <= 0 else [*rows[:MOST_VARIABLES], {"variable": f"and {more} more, in --json"}]


def findings(document: Mapping[str, Any]) -> Iterator[str]:
    if agreement := document["agreement"]:
        yield _agreement(agreement)
    if drift := document["drift"]:
        yield f"In {drift['dtype']}, the output that moved most is {drift['output']}: {_amount(drift['error'])}."
    for each in document["speedups"]:
        name, other = ("ONNX Runtime", "MXNet") if "runtime" in each["params"] else ("hybridised", "not hybridised")
        verdict = "is faster" if each["low"] > 1 else "is slower" if each["high"] < 1 else "makes no clear difference"
        figures = f"{each['ratio']:.2f} times as fast as {other} (95% interval {each['low']:.3f} to {each['high']:.3f})"
        yield f"batch={each['params']['batch']}: {name} {verdict}, at {figures}."
    for each in document["batches"]:
        label = "".join(f"With {name}={value}: " for name, value in each["params"].items())
        if each["largest"]:
            yield f"{label}The largest batch is {each['largest']}; {each['note']}."
            rate = digits(each["samples_per_second"])
            yield f"{label}The best throughput is at batch {each['fastest']}: {rate} samples/s."


def _amount(error: float) -> str:
    return f"by {error:.1e} of its largest value" if math.isfinite(error) else "it is misshapen or not finite"


def _agreement(agreement: Mapping[str, Any]) -> str:
    if agreement["status"] == MATCH:
        return "ONNX Runtime agrees with MXNet to {error:.1e}, where {tolerance:.0e} is allowed.".format(**agreement)
    amount = "" if agreement["error"] is None else f" ({_amount(agreement['error'])})"
    layer = f" The first layer at fault is {agreement['layer']}." if agreement["layer"] else ""
    return f"ONNX Runtime does not agree with MXNet: {agreement['note'].rstrip('.')}{amount}.{layer} Nothing was timed."
