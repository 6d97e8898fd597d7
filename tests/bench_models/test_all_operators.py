"""Every public operator is covered or has a reason, the covered ones pass, and planted wrong ones are caught."""

import contextlib
import re
from dataclasses import replace

import mxnet as mx
import numpy as np
import pytest

from bench_models.all_operators import build, catalogue, reasons, registered, registry, truth
from bench_models.all_operators.binding import drawn, fetched
from bench_models.all_operators.sampling import DISTRIBUTIONS
from bench_models.workload import Unsupported
from mxbench.worker import audit, frameworks, values
from mxbench.worker.differences import TOLERANCES
from mxbench.worker.session import Session
from scripts.scratch import ROOT

SIDE = 16
REGISTERED = registered()
RULES = {op: rule for op, rule in catalogue.all_rules(SIDE).items() if op in REGISTERED}
DERIVATIVES = [op for op, rule in RULES.items() if rule.differentiated and not (rule.gradient_formula or rule.law)]
UPDATES = [op for op, rule in RULES.items() if rule.state and op != "reset_arrays"]
# What MXNet 1.9.1 rounds past the tolerance in float16, at some size.
TOO_COARSE_IN_FLOAT16 = {"BilinearSampler", "random_pdf_negative_binomial"}
# MXNet registers a plain copy as their gradient, which is not their derivative.
FALSE_GRADIENTS = {"image_flip_left_right", "image_flip_top_bottom", "image_resize", "image_to_tensor"}
# Under autograd the first crashes the process, and the next two, which work only in place, are refused.
NOT_TO_RECORD = {"reset_arrays", "sparse_adagrad_update", "contrib_group_adagrad_update", *FALSE_GRADIENTS}


def findings(op, dtype="float32", side=SIDE):
    """What `verify` would find, by its own functions, in this process."""
    session = Session()
    session.framework = frameworks.load("mxnet")
    workload = session.workload = build("cpu", dtype, op=op, side=side)
    assert workload.reference or workload.check
    found = []
    for step in ("forward", "forward_backward") if workload.forward_backward else ("forward",):
        if workload.reference:
            errors = values.against_reference(session, step, by_norm=False)
            found += [f"{key} is off" for key, error in errors.items() if error > TOLERANCES[workload.dtype or dtype]]
        else:
            audit.begin(session, step)
        found += [audit.finish(session, step), workload.check and values.own_check(session, step)]
    mx.nd.waitall()
    return [finding for finding in found if finding]


def plant(monkeypatch, op, wrong):
    """`wrong` takes the right operator and its arguments. It acts in every dtype, as a wrong kernel would."""
    right = getattr(mx.sym.op, op)
    monkeypatch.setattr(mx.sym.op, op, lambda *inputs, **params: wrong(right, *inputs, **params))


def test_every_public_operator_is_covered_or_has_a_reason():
    assert len(RULES) >= 220
    for op in set(REGISTERED) - set(RULES):
        with pytest.raises(Unsupported, match=f"^{op} is not covered: it"):
            build("cpu", op=op, side=SIDE)
    assert not [op for op in RULES if reasons.why_not_covered(op)]
    assert set(catalogue.all_rules(SIDE)) == set(RULES)


def test_every_name_in_mx_nd_folds_into_a_covered_one():
    names = [name for name in mx.operator.get_all_registered_operators() if not name.startswith("_")]
    assert {registry.folded(name) for name in names} <= set(RULES)
    assert [registry.folded(name) for name in ("flip", "Concat", "normal")] == ["reverse", "concat", "random_normal"]
    assert all(registry.folded(op) == op for op in REGISTERED)


def test_listing_runs_no_operator(monkeypatch):
    for entry in ("MXImperativeInvokeEx", "MXExecutorBindEX"):
        monkeypatch.setattr(mx.base._LIB, entry, lambda *arguments: pytest.fail("it ran an operator"))
    assert registered() == REGISTERED


@pytest.mark.parametrize("op", RULES)
def test_is_right(op):
    assert findings(op, side=64 if RULES[op].law else SIDE) == []
    assert (build("cpu", op=op, side=SIDE).forward_backward is not None) == REGISTERED[op]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "side"), [("float32", 8), ("float32", 37), ("float64", 24), ("float16", 24)])
def test_other_sizes_and_dtypes(dtype, side):
    wrong = {}
    for op in set(RULES) - (TOO_COARSE_IN_FLOAT16 if dtype == "float16" else set()):
        if not reasons.why_not_here(op, RULES[op], "cpu", dtype) and (found := findings(op, dtype, side)):
            wrong[op] = found
    assert wrong == {}


@pytest.mark.parametrize(
    "op", [op for op in RULES if RULES[op].inputs and not REGISTERED[op] and op not in NOT_TO_RECORD]
)
def test_has_no_gradient(op):
    """MXNet refuses to differentiate it, or gives only zeros."""
    rule = RULES[op]
    arrays = [drawn(name, given, "float32") for name, given in rule.inputs.items()]
    arrays = [mx.nd.array(a, dtype=a.dtype).tostype(given.storage) for a, given in zip(arrays, rule.inputs.values(), strict=True)]  # fmt: skip
    for array in arrays:
        array.attach_grad(stype="default")
    out = [arrays[0].copy(), arrays[0].copy()] if "num_weights" in rule.params else None
    try:
        with mx.autograd.record():
            outputs = registry.function(op, mx.nd)(*arrays, out=out, **rule.params)
        mx.autograd.backward(outputs)
    except mx.MXNetError as error:
        assert "is non-differentiable" in str(error)
    else:
        assert not any(array.grad.asnumpy().any() for array in arrays)
    mx.nd.waitall()  # or an operator's error would be raised in a later test


@pytest.mark.parametrize("op", sorted(FALSE_GRADIENTS))
def test_a_false_gradient_is_left_out_with_a_note(monkeypatch, op):
    assert "forward only" in build("cpu", op=op, side=SIDE).note
    monkeypatch.setattr(catalogue, "rule_for", lambda op, side: replace(RULES[op], gradient=True))
    try:
        assert "d_data gives a slope" in findings(op)[0]
    except mx.MXNetError as error:  # the copy does not fit
        assert re.search(r"Incompatible attr|from\.Size\(\) == to\.Size\(\)", str(error))
        with contextlib.suppress(mx.MXNetError):
            mx.nd.waitall()  # which may raise it once more


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", ["tanh", "broadcast_mul", "sum", "Convolution", "linalg_potrf", "floor"])
def test_catches_a_wrong_value(monkeypatch, op, dtype):
    plant(monkeypatch, op, lambda right, *inputs, **params: right(*inputs, **params) * 1.001)
    assert "forward: output is off" in findings(op, dtype)


def test_catches_a_wrong_value_where_mxnet_has_no_float64(monkeypatch):
    plant(monkeypatch, "LRN", lambda right, x, **params: right(x, **{**params, "beta": 0.76}))
    assert findings("LRN")[0].startswith("output is off by")


@pytest.mark.parametrize("op", ["tanh", "FullyConnected", "softmax", "InstanceNorm"])
def test_catches_a_wrong_gradient_that_float64_shares(monkeypatch, op):
    def wrong(right, x, *rest, **params):
        return right(x + 0.01 * (x - mx.sym.BlockGrad(x)), *rest, **params)

    plant(monkeypatch, op, wrong)
    (finding,) = findings(op)
    assert "d_data gives a slope" in finding


def test_catches_a_wrong_gradient_of_a_loss(monkeypatch):
    plant(monkeypatch, "SoftmaxOutput", lambda right, *inputs, **params: right(*inputs, grad_scale=1.01, **params))
    assert "forward_backward: d_data is off" in findings("SoftmaxOutput")


@pytest.mark.parametrize("op", DERIVATIVES)
def test_every_gradient_is_seen_to_be_1_percent_off(op):
    workload = build("cpu", op=op, side=SIDE)
    got = fetched(workload.forward_backward())
    for name in (name for name in got if name.startswith("d_") and got[name].any()):
        assert name in workload.check("forward_backward", {**got, name: got[name] * 1.01})


PARAMETERS = [(f"random_{name}", key) for name, distribution in DISTRIBUTIONS.items() for key in distribution.params]


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize(("op", "key"), [*PARAMETERS, ("random_randint", "low"), ("random_randint", "high"), ("Dropout", "p")])  # fmt: skip
def test_catches_a_parameter_that_is_10_percent_off(monkeypatch, op, key, factor):
    def wrong(right, *inputs, **params):
        value = params[key] * factor
        return right(*inputs, **{**params, key: round(value) if key == "k" or op == "random_randint" else value})

    plant(monkeypatch, op, wrong)
    assert re.match("output (has the wrong distribution|is not scaled)", findings(op, side=64)[0])


@pytest.mark.parametrize(
    ("op", "wrong", "finding"),
    [
        ("shuffle", lambda right, x, **params: mx.sym.reverse(x, axis=0), "the same in every call"),
        ("shuffle", lambda right, x, **params: right(x) + 1, "no permutation"),
        ("shuffle", lambda right, x, **params: mx.sym.concat(*map(right, x.split(2, axis=0)), dim=0), "wrong distribution"),
        ("sample_gamma", lambda right, alpha, beta, **params: right(alpha, 1 / beta, **params), "wrong distribution"),
        ("sample_normal", lambda right, mu, sigma, **params: right(mu, sigma * 1.1, **params), "wrong distribution"),
        ("Dropout", lambda right, x, **params: right(x, **params) * 0.75, "not scaled"),
    ],
)  # fmt: skip
def test_catches_other_wrong_draws(monkeypatch, op, wrong, finding):
    plant(monkeypatch, op, wrong)
    assert finding in findings(op, side=64)[0]


@pytest.mark.parametrize("steps", [1_000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("op", UPDATES)
def test_an_update_stays_finite_and_normal(op, steps):
    step = build("cpu", op=op, side=8).forward
    for _ in range(steps // 500):
        for _ in range(500):
            arrays = step()
        for name, value in fetched(arrays).items():
            assert np.isfinite(value).all() and value.any(), name
            assert np.abs(value[value != 0]).min() > np.finfo(np.float32).tiny, name


@pytest.fixture
def unknown(monkeypatch):
    """Every operator is then one that a user's own build has added."""
    monkeypatch.setattr(catalogue, "FAMILIES", ())


@pytest.mark.parametrize("op", ["arcsin", "softsign", "broadcast_hypot", "floor"])
def test_an_unknown_operator_gets_the_general_rule(unknown, op):
    assert findings(op) == []
    assert (build("cpu", op=op, side=SIDE).forward_backward is not None) == registered()[op] == REGISTERED[op]


@pytest.mark.parametrize(
    ("op", "reason"), [("clip", "a value for a_min, a_max"), ("add_n", "how many inputs"), ("batch_dot", "refuses")]
)
def test_an_unknown_operator_may_get_a_reason(unknown, op, reason):
    with pytest.raises(Unsupported, match=reason):
        build("cpu", op=op, side=SIDE)


@pytest.mark.parametrize(
    ("device", "dtype", "op", "side", "reason"),
    [
        ("cpu", "float32", "no_such", SIDE, "has no public operator no_such"),
        ("cpu", "float32", "_plus_scalar", SIDE, "has no public operator"),
        ("cpu", "float32", "relu", 7, "at least 8"),
        ("cpu", "float16", "dot", SIDE, "no dot in float16"),
        ("cpu", "float16", "max", 2049, "no ties"),
        ("cpu", "float64", "LRN", SIDE, "only in float32"),
        ("cpu", "float64", "random_randint", SIDE, "are fixed"),
        ("gpu", "float32", "khatri_rao", SIDE, "no GPU kernel"),
    ],
)
def test_says_what_it_cannot_do(device, dtype, op, side, reason):
    with pytest.raises(Unsupported, match=reason):
        build(device, dtype, op=op, side=side)


def test_counts_bytes_and_flops():
    assert build("cpu", op="broadcast_add", side=10).forward_bytes == 4 * (100 + 10 + 100)
    assert build("cpu", op="dot", side=10).forward_backward_flops == 3 * 2 * 1000


def test_its_tolerances_are_those_of_verify():
    assert truth.TOLERANCES == TOLERANCES


def test_the_doc_has_the_right_counts():
    random = [op for op, rule in RULES.items() if rule.law]
    designed = [op for op, rule in RULES.items() if rule.gradient_formula]
    without_float64 = [op for op in DERIVATIVES if not reasons.has_float64_on_cpu(op)]
    counts = [
        len(DERIVATIVES) - len(without_float64),
        len(without_float64),
        len(designed),
        len(RULES) - len(DERIVATIVES) - len(designed) - len(random),
        len(random),
    ]
    assert all(rule.formula or rule.law for rule in RULES.values()) and counts == [162, 14, 12, 72, 25]
    assert f"covers {len(RULES)} of the {len(REGISTERED)}" in (ROOT / "docs/workloads.md").read_text()
