"""Measurements of mxbench itself, behind the figures in docs/. Run one as `python -m scripts.NAME`."""
