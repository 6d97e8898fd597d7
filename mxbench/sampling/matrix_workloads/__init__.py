"""The instrument's own workloads, which a worker loads in place of bench_models. They need no NumPy."""

EXTRA_PRODUCTS = 0  # a slowdown is planted here, in a copy
