"""Measuring commits and storing each case as it ends. `mxbench run` and `asv run` both come here."""
