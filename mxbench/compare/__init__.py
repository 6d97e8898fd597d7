"""A paired comparison with a verdict. docs/method.md has the method, and docs/figures.md its error rates."""
