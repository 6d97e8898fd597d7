"""Timing statements for `mxbench time`: one by itself, or several against each other."""
