"""A paired comparison with a verdict. docs/gate.md gives the method and its measured error rates."""
