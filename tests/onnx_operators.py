"""For each operator that can be exported to ONNX, a way to draw a valid layer of it at random."""

import mxnet as mx
import numpy as np

from bench_models.custom_ops.weighted_logistic_regression import weighted_logistic_regression

sym, ABSENT = mx.sym, object()
CASES = {}  # by operator: the function that draws a layer, and how many examples it takes


def case(operators, examples=6):
    def register(function):
        CASES.update(dict.fromkeys(operators.split(), (function, examples)))
        return function

    return register


def given(value, default):
    return default if value is ABSENT or value is None else value


class Draw:
    """Draws a model of one input, `data`, around one operator. A `shape` leaves out the batch, which comes first."""

    def __init__(self, op, random):
        self.op, self.random, self.stored, self.fails_in_onednn = op, random, {}, False
        self.numbers = np.random.default_rng(random.getrandbits(32))

    def one_of(self, *values):
        return self.random.choice(values)

    def maybe(self, *values):
        return ABSENT if self.random.random() < 0.35 else self.one_of(*values)

    def switch(self):
        return self.maybe(True, False)

    def sizes(self, count, choices=(1, 2, 3, 5, 7)):
        return tuple(self.random.choices(choices, k=count))

    def data(self, *shape):
        self.shape, self.rank = shape, len(shape) + 1
        return sym.var("data")

    def any_data(self, *ranks):
        return self.data(*self.sizes(self.one_of(*ranks or (2, 3, 4)) - 1, (3, 5, 7)))

    def axis(self, first=0):
        """Counted from either end."""
        return self.random.randrange(first, self.rank) - self.one_of(0, self.rank)

    def axes(self):
        return tuple(self.random.sample(range(self.rank), self.random.randint(1, self.rank)))

    def store(self, values):
        name = f"stored{len(self.stored)}_weight"
        self.stored[name] = np.asarray(values, "float32")
        return sym.var(name, shape=self.stored[name].shape)

    def weight(self, *shape):
        return self.store(self.numbers.normal(size=shape))

    def lengths(self, data, axis, longest, shortest=1):
        """Whole numbers in the shape of `data` without those axes."""
        return sym.clip(sym.floor(sym.abs(sym.max(data, axis=axis)) * 2), shortest, longest)

    def layer(self, *inputs, **attributes):
        """With the attributes in any of the spellings that MXNet reads."""
        module, _, rest = self.op.lstrip("_").partition("_")
        is_in_a_module = module in ("contrib", "linalg")
        make = getattr(getattr(sym, module), rest) if is_in_a_module else getattr(sym.op, self.op, None)
        spelled = {name: self._spelled(value) for name, value in attributes.items() if value is not ABSENT}
        return (make or getattr(sym._internal, self.op))(*inputs, name="layer", **spelled)

    def _spelled(self, value):
        if isinstance(value, bool):
            return self.one_of(value, int(value), str(value).lower())
        return self.one_of(value, list(value)) if isinstance(value, tuple) else value


@case("abs arccos arcsin arctan ceil cos exp floor negative relu sigmoid sin square tan tanh", 2)
@case("BlockGrad _copy Flatten ones_like zeros_like shape_array size_array _contrib_div_sqrt_dim", 2)
def of_one_array(d):
    return d.layer(d.any_data(1, 2, 4) * 0.5)


@case("log log2 sqrt reciprocal", 2)
def of_a_positive_array(d):
    return d.layer(sym.abs(d.any_data()) + 0.1)


@case("logical_not", 2)
def of_whole_numbers(d):
    return d.layer(sym.floor(d.any_data()))


@case("add_n elemwise_add elemwise_sub elemwise_mul elemwise_div _maximum _minimum _power", 2)
def of_two_arrays(d):
    x = d.any_data()
    return d.layer(sym.exp(x), sym.sin(x) - 2)


@case("broadcast_add broadcast_sub broadcast_mul broadcast_div broadcast_minimum broadcast_power", 2)
def broadcast(d):
    return d.layer(sym.exp(d.any_data()), d.weight(*(d.one_of(size, 1) for size in d.shape)))


@case("broadcast_equal broadcast_not_equal broadcast_greater broadcast_greater_equal broadcast_lesser", 2)
@case("broadcast_lesser_equal broadcast_logical_and broadcast_logical_or broadcast_logical_xor broadcast_mod", 2)
def broadcast_of_whole_numbers(d):
    return d.layer(sym.floor(d.any_data(3, 4) * 2), d.store(d.numbers.integers(-2, 3, d.shape[-1:])))


@case("_plus_scalar _minus_scalar _rminus_scalar _mul_scalar _div_scalar _rdiv_scalar _power_scalar", 4)
@case("_maximum_scalar _minimum_scalar _equal_scalar _greater_scalar _lesser_scalar", 3)
def with_a_scalar(d):
    x, scalar = sym.ceil(sym.abs(d.any_data()) * 2), d.maybe(2, -1.5)
    of_a_weight = sym.broadcast_mul(x, d.layer(d.store(d.numbers.integers(1, 4, d.shape)), scalar=scalar))
    return d.one_of(d.layer(x, scalar=scalar), of_a_weight)


@case("clip", 2)
def clip(d):
    return d.layer(d.any_data(), a_min=d.one_of(0, -0.3), a_max=d.one_of(6, 0.7))


@case("hard_sigmoid", 4)
def hard_sigmoid(d):
    return d.layer(d.any_data(), alpha=d.maybe(0.7), beta=d.maybe(0.1))


@case("Activation", 12)
def activation(d):
    return d.layer(d.any_data(), act_type=d.one_of("relu", "sigmoid", "softrelu", "softsign", "tanh"))


@case("LeakyReLU", 24)
def leaky_relu(d):
    x, kind = d.any_data(2, 3, 4, 5), d.maybe("leaky", "elu", "selu", "gelu", "rrelu", "prelu", "prelu")
    slopes = [d.weight(d.one_of(1, d.shape[0]))] if kind == "prelu" else []
    return d.layer(x, *slopes, act_type=kind, slope=d.maybe(0.1), lower_bound=d.maybe(0.2), upper_bound=d.maybe(0.5))[0]


@case("Cast")
def cast(d):
    dtype = d.one_of("int32", "int64", "uint8", "float64", "float32")
    converted = d.layer(sym.abs(d.any_data()) * 5, dtype=dtype)
    return converted if dtype == "uint8" else converted * 2


@case("Dropout", 3)
def dropout(d):
    return d.layer(d.any_data(), p=d.maybe(0.2), mode=d.maybe("training"), axes=d.maybe((), (1,)))


@case("where", 4)
def where(d):
    x = d.any_data()
    return d.layer(sym.floor(d.one_of(x, sym.max(x, axis=0, exclude=True))), x, -x)


@case("softmax log_softmax", 16)
def softmax(d):
    x, axis, options = d.any_data(), d.maybe(d.axis(1)), {"temperature": d.maybe(None, 1, 2.5)}
    if d.op == "softmax" and d.one_of(True, False):
        axis = d.maybe(-1, 1)  # with lengths, MXNet takes no other negative one
        lengths = sym.cast(d.lengths(x, given(axis, -1), 3, shortest=0), "int32")
        return d.layer(x * d.one_of(1, 100), lengths, axis=axis, use_length=True, **options)
    return d.layer(x, axis=axis, dtype=d.maybe("float32", "float64"), **options)


@case("SoftmaxOutput", 12)
def softmax_output(d):
    return d.layer(d.any_data(2, 3, 4, 4), **{d.one_of("multi_output", "preserve_shape"): d.switch()})


@case("SoftmaxActivation")
def softmax_activation(d):
    return d.layer(d.any_data(3, 4), mode=d.maybe("instance", "channel"))


@case("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput SVMOutput MakeLoss make_loss", 2)
def loss(d):
    return d.layer(d.any_data(2))


@case("weighted_logistic_regression", 1)
def custom_loss(d):
    return weighted_logistic_regression(x := d.any_data(2), sym.erf(x))


@case("sum mean prod max min", 10)
def reduction(d):
    x = d.any_data(1, 2, 3) * 0.1 + 1
    return d.layer(x, axis=d.maybe(None, (), d.axis(), d.axes(), d.axes()), keepdims=d.switch(), exclude=d.switch())


@case("norm", 10)
def norm(d):
    x = d.any_data()
    return d.layer(x, ord=d.maybe(1, 2), axis=d.maybe(None, d.axis(), (0, 1)), keepdims=d.switch())


@case("argmax argmin")
def position(d):
    return d.layer(d.any_data(1, 2, 3), axis=d.maybe(None, d.axis(), d.axis()), keepdims=d.switch())


@case("topk argsort", 14)
def order(d):
    x, options = d.any_data(), {"is_ascend": d.switch(), "dtype": d.maybe("int32", "float32")}
    if d.op == "topk":
        options.update(k=d.maybe(0, 2, 3), ret_typ=d.maybe("value", "indices", "both"))
    return d.layer(x, axis=d.maybe(None, d.axis(1), d.axis(1)), **options)


@case("FullyConnected", 8)
def dense(d):
    return d.layer(d.any_data(), num_hidden=d.one_of(1, 5), no_bias=d.switch(), flatten=d.switch())


@case("dot", 14)
def dot(d):
    x, first, last = d.any_data(2, 3), d.switch(), d.switch()
    others = d.sizes(d.one_of(0, 1, 2))
    weight = d.weight(*others, d.shape[-1]) if last is True else d.weight(d.shape[-1], *others)
    return d.layer(sym.transpose(x) if first is True else x, weight, transpose_a=first, transpose_b=last)


@case("batch_dot _linalg_gemm2", 10)
def batched_product(d):
    x, first, last = d.any_data(3, 4), d.switch(), d.switch()
    options = {"alpha": d.maybe(0.5), "axis": d.maybe(-2, 1, 0)} if d.op == "_linalg_gemm2" else {}
    flipped = sym.swapaxes(x, given(options.get("axis"), -2) % d.rank, d.rank - 1)
    return d.layer(
        x, flipped if (first is True) == (last is True) else x, transpose_a=first, transpose_b=last, **options
    )


@case("_contrib_interleaved_matmul_selfatt_qk _contrib_interleaved_matmul_selfatt_valatt", 3)
def attention(d):
    heads = d.one_of(1, 3)
    x = sym.swapaxes(d.data(5, heads * 3 * d.one_of(1, 5)), 0, 1)
    weights = [sym.contrib.interleaved_matmul_selfatt_qk(x, heads=heads)] if d.op.endswith("valatt") else []
    return d.layer(x, *weights, heads=heads)


@case("Convolution Convolution_v1", 12)
def convolution(d):
    n, groups = 2 if d.op.endswith("v1") else d.one_of(1, 2, 2, 3), d.maybe(1, 3)
    x = d.data(given(groups, 1) * d.one_of(1, 2), *d.sizes(n, (5, 6, 7)))
    window = {
        name: d.maybe(d.sizes(n, sizes)) for name, sizes in (("stride", (1, 2)), ("dilate", (1, 2)), ("pad", (0, 1, 2)))
    }
    layout = d.maybe(None, ("NCW", "NCHW", "NCDHW")[n - 1])
    return d.layer(
        x, kernel=d.sizes(n, (1, 2, 3)), num_filter=6, num_group=groups, no_bias=d.switch(), layout=layout, **window
    )


@case("Deconvolution", 20)
def deconvolution(d):
    n, groups = d.one_of(1, 2, 2), d.maybe(1, 3)
    x = d.data(given(groups, 1) * d.one_of(1, 2), *d.sizes(n, (3, 4, 5)))
    kernel, stride = d.sizes(n, (2, 3, 4)), d.maybe(d.sizes(n, (1, 2, 3)))
    strides = given(stride, (1,) * n)
    window = {"pad": d.maybe(d.sizes(n, (0, 1))), "adj": d.maybe(tuple(d.random.randrange(s) for s in strides))}
    window["dilate"] = d.maybe(d.sizes(n, (1, 2)))
    if d.one_of(True, False, False):
        d.fails_in_onednn = True
        whole = (s * (size - 1) + k for s, size, k in zip(strides, d.shape[1:], kernel, strict=True))
        window = {
            "target_shape": tuple(size - d.one_of(0, 2, min(s - 1, 1)) for size, s in zip(whole, strides, strict=True))
        }
    return d.layer(x, kernel=kernel, stride=stride, num_filter=6, num_group=groups, no_bias=d.switch(), **window)


@case("Pooling", 50)
def pooling(d):
    n, kind = d.one_of(1, 2, 2, 3), d.maybe("max", "avg", "avg", "avg", "sum", "lp")
    x, kernel = d.data(*d.sizes(n + 1, (4, 5, 6, 7))), d.sizes(n, (2, 3, 3))
    options = {
        "stride": d.maybe(d.sizes(n, (1, 2, 2))),
        "pad": d.maybe(tuple(d.one_of(0, size - 2, size - 2) for size in kernel)),
        "pooling_convention": d.maybe("valid", "full", "full"),
        "global_pool": d.maybe(False, False, True),
        "count_include_pad": d.maybe(None, True, False),
        "layout": d.maybe(*(("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC"))[n - 1]),
    }
    return d.layer(x, kernel=kernel, pool_type=kind, p_value=d.one_of(1, 2, 3) if kind == "lp" else ABSENT, **options)


@case("_contrib_AdaptiveAvgPooling2D", 8)
def adaptive_pooling(d):
    return d.layer(d.any_data(4), output_size=d.maybe(1, 2, d.sizes(2), d.sizes(2)))


@case("UpSampling", 10)
def upsampling(d):
    x, scale = d.any_data(4), d.one_of(1, 2, 3)
    if d.one_of(True, False):
        return d.layer(
            x, sym.var("up_weight"), scale=scale + 1, sample_type="bilinear", num_filter=d.shape[0], num_args=2
        )
    inputs = d.one_of([x], [sym.repeat(sym.repeat(-x, 2, 2), 2, 3), x * x])
    return d.layer(*inputs, scale=scale, sample_type="nearest", multi_input_mode=d.maybe("concat", "sum"))


@case("_contrib_BilinearResize2D", 16)
def resize(d):
    x, scales = d.any_data(4), {"scale_height": d.one_of(0.5, 1.5, 2), "scale_width": d.one_of(0.5, 3)}
    sizes = {"height": d.maybe(2, 9), "width": d.maybe(4, 7), "mode": d.maybe("size")}
    how = d.one_of(sizes, scales, {**scales, "mode": "odd_scale"}, {"mode": "to_even_up"}, {"mode": "like"})
    like = [sym.tile(x, (1, 1, 2, 3))] if how.get("mode") == "like" else []
    return d.layer(x, *like, align_corners=d.switch(), **how)


@case("Crop", 8)
def crop(d):
    x, options = d.data(2, 7, 6), {"offset": d.maybe((1, 2)), "center_crop": d.switch()}
    like = sym.slice(x, (None, None, 0, 0), (None, None, 4, 3))
    return d.one_of(d.layer(x, h_w=d.sizes(2, (1, 3, 4)), **options), d.layer(x, like, **options))


@case("Pad")
def pad(d):
    x = d.any_data(4, 5)
    widths = (0, 0, 0, 0, *d.sizes(2 * d.rank - 4, (0, 1, 2)))
    return d.layer(x, mode=d.one_of("constant", "edge", "reflect"), pad_width=widths, constant_value=d.maybe(1.5))


@case("depth_to_space space_to_depth", 3)
def blocks(d):
    size = d.one_of(2, 3)
    return d.layer(d.data(2 * size * size, size, 3 * size), block_size=size)


@case("BatchNorm BatchNorm_v1", 10)
def batch_norm(d):
    x = d.any_data(2, 4) if d.op.endswith("v1") else d.any_data(2, 3, 4, 5)
    axis = ABSENT if d.op.endswith("v1") else d.maybe(d.axis(1))
    return d.layer(x, axis=axis, eps=d.maybe(0.1), fix_gamma=d.switch(), use_global_stats=d.switch())


@case("LayerNorm", 8)
def layer_norm(d):
    return d.layer(d.any_data(), axis=d.maybe(d.axis(1)), eps=d.maybe(0.1))


@case("InstanceNorm", 4)
def instance_norm(d):
    return d.layer(d.any_data(3, 4, 5), eps=d.maybe(0.1))


@case("GroupNorm")
def group_norm(d):
    return d.layer(d.data(6, *d.sizes(d.one_of(1, 2), (3, 5))), num_groups=d.maybe(2, 3, 6), eps=d.maybe(0.1))


@case("L2Normalization", 8)
def l2_normalisation(d):
    return d.layer(d.any_data(3, 4), mode=d.maybe("instance", "channel", "spatial"), eps=d.maybe(0.5))


@case("LRN")
def lrn(d):
    return d.layer(d.any_data(4), nsize=d.one_of(3, 5), alpha=d.maybe(0.5), beta=d.maybe(0.5), knorm=d.maybe(1, 3))


@case("RNN", 24)
def rnn(d):
    x, mode, both = sym.swapaxes(d.any_data(3), 0, 1), d.one_of("lstm", "gru", "rnn_tanh", "rnn_relu"), d.switch()
    depth, hidden = d.one_of(1, 2, 3), d.one_of(2, 5)
    shape = depth * (1 + (both is True)), 0, hidden
    states = [d.one_of(sym.zeros, sym.ones)(shape) for _ in range(1 + (mode == "lstm"))]
    options = {"bidirectional": both, "state_outputs": d.switch(), "p": d.maybe(0.5)}
    return d.layer(x, sym.var("parameters"), *states, mode=mode, num_layers=depth, state_size=hidden, **options)


@case("SequenceMask SequenceReverse", 8)
def sequence(d):
    x, has_lengths = d.any_data(3, 4), d.switch()
    options = {"axis": d.maybe(0, 1), "value": d.maybe(-2)} if d.op == "SequenceMask" else {}
    lengths = [d.lengths(x, tuple(range(1, d.rank)), 3)] if has_lengths is True else []
    if d.op == "SequenceReverse" and lengths:  # MXNet does not write what lies past a sequence's end
        steps = d.layer(sym.swapaxes(x, 0, 1), *lengths, use_sequence_length=True)
        return sym.SequenceMask(steps, *lengths, use_sequence_length=True)
    steps = x if options.get("axis") == 1 else sym.swapaxes(x, 0, 1)
    return d.layer(steps, *lengths, use_sequence_length=has_lengths, **options)


@case("Reshape", 24)
def reshape(d):
    forwards = (
        (0, -1),
        (-1, 5),
        (-2, 1),
        (-3, -2),
        (0, -3, 0),
        (-3, -3),
        (0, -4, 2, -1, -2),
        (-4, -1, 1, 0, -3),
        (0, 0, -1),
    )
    x, backwards = d.data(6, 3, 5), d.one_of((-1, 0), (-1, 0, 0), (0, -3, 0), (-2, -3))
    shape, reverse = d.one_of((d.one_of(*forwards), d.maybe(False)), (backwards, True))
    return d.layer(x, shape=shape, reverse=reverse)


@case("reshape_like")
def reshape_like(d):
    x = d.data(6, 5)
    ranges = {
        "lhs_begin": d.one_of(1, -2),
        "lhs_end": d.one_of(2, -1),
        "rhs_begin": d.maybe(None, 0),
        "rhs_end": d.one_of(2, -1),
    }
    return d.one_of(d.layer(x, sym.transpose(x), lhs_begin=d.maybe(None)), d.layer(x, d.weight(2, 3, 7), **ranges))


@case("expand_dims", 4)
def expand_dims(d):
    return d.layer(d.any_data(), axis=d.one_of(d.axis(), d.rank, -d.rank - 1))


@case("squeeze")
def squeeze(d):
    return d.layer(d.data(1, 3, 1), axis=d.maybe(None, 1, -1, (1, 3), (-3,)))


@case("transpose")
def transpose(d):
    return d.layer(d.any_data(), axes=d.maybe((), tuple(d.random.sample(range(d.rank), d.rank))))


@case("SwapAxis")
def swap_axes(d):
    return d.layer(d.any_data(), dim1=d.maybe(d.axis()), dim2=d.maybe(d.axis()))


@case("reverse")
def reverse(d):
    return d.layer(d.any_data(), axis=d.one_of(d.random.randrange(d.rank), tuple(sorted(d.axes()))))


@case("repeat", 8)
def repeat(d):
    return d.layer(d.any_data(), repeats=d.one_of(1, 3), axis=d.maybe(None, d.axis(), d.axis(), d.axis()))


@case("tile", 4)
def tile(d):
    return d.layer(d.any_data(2), reps=d.sizes(d.one_of(1, 2, 3), (1, 2, 3)))


@case("Concat _rnn_param_concat stack", 4)
def join(d):
    x = d.any_data()
    return d.layer(x, -x, **{"axis" if d.op == "stack" else "dim": d.maybe(d.axis())})


@case("SliceChannel _split_v2", 8)
def split(d):
    count, each = d.one_of(1, 3, 3, 120), d.one_of(1, 2)
    axis = d.maybe(1, 2, -1, -2)
    x = d.data(count * each, 3) if given(axis, 1) in (1, -2) else d.data(3, count * each)
    options = {"axis": axis, "squeeze_axis": d.switch() if each == 1 else d.maybe(False)}
    if d.op == "SliceChannel":
        return d.layer(x, num_outputs=count, **options)
    how = d.one_of({"indices": (), "sections": count}, {"indices": (0, *range(1, count))})
    return d.layer(x, **how, **options)


@case("slice", 14)
def strided_slice(d):
    x = d.any_data()
    ranges = (
        (None, None, None),
        (1, None, 1),
        (-2, None, None),
        (0, -1, 2),
        (None, None, -1),
        (-1, 0, -2),
        (1, None, -1),
    )
    begin, end, step = zip((None, None, None), *d.random.choices(ranges, k=d.random.randrange(1, d.rank)), strict=True)
    return d.layer(x, begin=begin, end=end, step=step if any(step) else d.maybe(()))


@case("slice_axis")
def slice_axis(d):
    return d.layer(d.any_data(), axis=d.axis(1), begin=d.one_of(0, 1, -3), end=d.one_of(None, -1))


@case("slice_like")
def slice_like(d):
    x = d.any_data(3)
    return d.layer(x, d.weight(1, 2, 3), axes=d.maybe((), (1,), (-1,), (0, -2)))


@case("broadcast_to broadcast_axis broadcast_like", 4)
def spread(d):
    x = d.data(1, 3, 1)
    if d.op == "broadcast_to":
        return d.layer(x, shape=(0, 5, d.one_of(0, 3), d.one_of(0, 2)))
    if d.op == "broadcast_axis":
        return d.layer(x, **d.one_of({"axis": 1, "size": 5}, {"axis": (1, 3), "size": (2, 7)}))
    by_axes = d.layer(x, d.weight(5, 2), lhs_axes=(1, -1), rhs_axes=(-1, 0))
    return d.one_of(by_axes, d.layer(x, sym.tile(x, (1, 2, 1, 5)), lhs_axes=d.maybe(None)))


@case("_zeros _ones")
def filled(d):
    x = d.data(5)
    return sym.concat(x, sym.cast(d.layer(shape=(0, 3), dtype=d.maybe("float32", "int32")), "float32"), dim=1)


@case("_arange")
def arange(d):
    steps = d.layer(start=2, stop=d.maybe(None, 7), step=d.maybe(0.75), repeat=d.maybe(2), dtype=d.maybe("float32"))
    return sym.broadcast_add(d.data(1), steps)


@case("_contrib_arange_like", 8)
def arange_like(d):
    return d.layer(
        d.any_data(), start=d.maybe(2), step=d.maybe(-0.5), repeat=d.maybe(2), axis=d.maybe(None, d.axis(), -1)
    )


@case("Embedding one_hot", 4)
def lookup(d):
    ids = sym.floor(d.any_data(1, 2, 3) * 4) + 2  # some lie outside, at either end
    if d.op == "Embedding":
        return d.layer(ids, input_dim=5, output_dim=3, dtype=d.maybe("float32"), sparse_grad=d.maybe(False))
    return d.layer(ids, depth=5, on_value=d.maybe(3), off_value=d.maybe(-1), dtype=d.maybe("int32", "float64")) * 2


@case("take", 8)
def take(d):
    x, mode = d.any_data(), d.maybe("clip", "wrap", "raise")
    ids = d.numbers.integers(*(0, 1) if mode == "raise" else (-9, 9), d.sizes(d.one_of(1, 2)))
    return d.layer(x, d.store(ids), axis=d.maybe(d.axis()), mode=mode)


@case("gather_nd", 4)
def gather_nd(d):
    x = sym.transpose(d.any_data(3, 4))
    return d.layer(x, d.store(d.numbers.integers(0, 3, (d.one_of(1, 2), *d.sizes(d.one_of(1, 2))))))


@case("ROIPooling _contrib_ROIAlign")
def regions(d):
    corners = d.numbers.uniform(0, 6, (3, 2))
    boxes = d.store(np.hstack([np.zeros((3, 1)), corners, corners + d.numbers.uniform(0, 6, (3, 2))]))
    options = {} if d.op == "ROIPooling" else {"sample_ratio": d.maybe(-1, 2), "aligned": d.maybe(False)}
    return d.layer(d.data(3, 9, 7), boxes, pooled_size=d.sizes(2, (1, 2, 3)), spatial_scale=d.one_of(1, 0.5), **options)


@case("_contrib_box_decode")
def box_decode(d):
    options = {name: d.maybe(0.2) for name in ("std0", "std1", "std2", "std3", "clip")}
    return d.layer(d.data(5, 4), d.weight(1, 5, 4), format=d.maybe("center", "corner"), **options)


@case("_contrib_box_nms", 24)
def box_nms(d):
    """Most boxes overlap, a few have their sides swapped, and the classes are -1, 0 and 1."""
    x = d.data(*d.one_of((), (2,)), 23, 7)
    classes = sym.floor(sym.slice_axis(x, axis=-1, begin=0, end=1) * 0.5 + 0.5)
    rest = sym.broadcast_add(sym.slice_axis(x, axis=-1, begin=1, end=None) * 0.5, d.store([0, 0, 0, 1.5, 1.5, 0]))
    form = d.maybe("corner", "center")
    options = {
        "overlap_thresh": d.maybe(0.2),
        "valid_thresh": d.maybe(-0.5, 0.3, 9),
        "topk": d.maybe(-1, 5, 99),
        "score_index": d.maybe(6),
        "id_index": d.maybe(0),
        "background_id": d.maybe(0),
        "force_suppress": d.switch(),
    }
    return d.layer(sym.concat(classes, rest, dim=-1), in_format=form, out_format=form, **options)
