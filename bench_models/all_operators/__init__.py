"""Every public operator in the registry of the imported MXNet.

Inputs are seeded, and lie in the operator's domain, away from its kinks and ties. Outputs are held against a formula.
A gradient is held against MXNet's own in float64 and against the formula's central differences, which catch a kernel
that is wrong in every dtype. A random operator is held against its distribution. In float16, BilinearSampler and
random_pdf_negative_binomial round past the tolerance at some sizes.
"""

from __future__ import annotations

from dataclasses import replace

import mxnet as mx
import numpy as np

from ..workload import Unsupported, Values, Workload
from . import catalogue, reasons, registry
from .binding import Binding, bind, drawn
from .chance import check_distribution
from .rule import Rule
from .truth import Truth

SMALLEST_SIDE = 8


def registered() -> dict[str, bool]:
    """Each public operator, and whether it has a gradient. It runs none of them."""
    rules = catalogue.all_rules(SMALLEST_SIDE)
    return {
        op: bool(rules[op].differentiated) if op in rules else registry.has_backward_operator(op)
        for op in registry.public_names()
    }


def build(device: str, dtype: str = "float32", *, op: str, side: int) -> Workload:
    name = registry.folded(op)
    if name is None or registry.function(name) is None:
        raise Unsupported(f"MXNet {mx.__version__} has no public operator {op}")
    if side < SMALLEST_SIDE:
        raise Unsupported(f"the rules need a side of at least {SMALLEST_SIDE}")
    rule = catalogue.rule_for(name, side)
    if reason := reasons.why_not_here(name, rule, device, dtype):
        raise Unsupported(reason)

    values = {key: drawn(key, given, dtype) for key, given in rule.inputs.items()}
    binding = _bound(name, rule, device, dtype, values)
    workload = Workload(
        binding.forward,
        binding.forward_backward if rule.differentiated else None,
        inputs=values,
        forward_flops=rule.flops,
        forward_backward_flops=3 * rule.flops,
        forward_bytes=_bytes_moved(rule, values, binding) if rule.streams else 0,
        dtype=rule.dtype,
        note=rule.note,
    )
    if rule.law:
        law = rule.law
        return replace(
            workload,
            check=lambda step, got: check_distribution(law, values, getattr(binding, step), got),
            deterministic=False,
        )
    truth = Truth(name, rule, dtype, values)
    if not rule.differentiated or rule.gradient_formula:
        return replace(workload, reference=truth.reference)
    if not reasons.has_float64_on_cpu(name):
        return replace(workload, check=truth.check_everything)
    return replace(workload, reference=truth.reference, check=truth.check_gradients)


def _bytes_moved(rule: Rule, values: Values, binding: Binding) -> int:
    written = sum(output.size * np.dtype(output.dtype).itemsize for output in binding.outputs)
    return sum(values[name].nbytes for name in rule.inputs) + written


def _bound(op: str, rule: Rule, device: str, dtype: str, values: Values) -> Binding:
    try:
        return bind(op, rule, device, dtype, values)
    except mx.MXNetError as error:
        if rule.formula or rule.law:
            raise
        cause = str(error).strip().splitlines()[-1]
        raise Unsupported(f"{op} has no rule, and refuses the general one's square inputs: {cause}") from error
