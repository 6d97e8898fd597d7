"""The fields of a Workload, for one that is only timed. bench_models is out of reach here, and would need NumPy."""


class TimedOnly:
    """Subclasses give `forward`."""

    forward_backward = reference = inputs = check = unpack = close = None
    items = forward_flops = forward_backward_flops = forward_bytes = forward_backward_bytes = 0
    gradients_need_float64, deterministic = False, True
    dtype = note = ""
