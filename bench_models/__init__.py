"""What mxbench measures. Each workload is a module with `build(device, dtype, **sizes) -> Workload`.

Importing this package imports no framework: the PyTorch benchmarks must load where MXNet is absent.
"""
