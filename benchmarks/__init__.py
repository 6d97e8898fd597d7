"""The built-in benchmarks, a file a family.

Cases live here and not in bench_models, so that a name means the same sizes at every commit. The size `full`, which a
card runs by default, has every combination of a class's `params`. The size `small`, which a CPU runs by default, has
only those in `small`. Each `build` imports its model itself, so that listing the benchmarks needs no framework.

`floor`, `further`, `limits`, `settable` and `least_values` are described in docs/adding-a-workload.md.
"""
