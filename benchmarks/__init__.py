"""The built-in benchmarks, a file a family.

Cases live here and not in bench_models, so that a name means the same sizes at every commit. The size `full`, which a
card runs by default, has every combination of a class's `params`. The size `small`, which a CPU runs by default, has
only those in `small`. Each `build` imports its model itself, so that listing the benchmarks needs no framework.

`Steps` in mxbench/suite.py has the further attributes, such as `floor`, `further`, `limits` and `least_values`.
"""
