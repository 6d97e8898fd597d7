"""The asv suite. Each module declares a `Suite`: a workload from bench_models and its literal cases.

Cases live here and not in bench_models, so that a name means the same sizes at every commit.
"""
