"""Imports between our packages go one way, as docs/architecture.md draws them."""

import ast
import importlib.util

import pytest

from scripts.scratch import ROOT

# Each may import only those before it.
LAYERS = [
    "core", "suite", "worker", "machine", "subject", "store", "history", "inputs", "sampling", "stock_runner",
    "executors", "selection", "profile", "compare", "run", "model", "statements", "selftest", "report", "github", "commands",
    "asv_plugin", "__main__",
]  # fmt: skip
# asv's own runner calls Steps.setup, and only then is this import made.
EXCEPTIONS = {("suite", "stock_runner")}


def imported_by(path):
    """List the full names that a file imports."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_between_packages():
    for path in (ROOT / "mxbench").rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        yield from ((own, name.split(".")[1]) for name in imported_by(path) if name.startswith("mxbench."))


def test_a_package_imports_only_those_below_it():
    upwards = {(own, other) for own, other in imports_between_packages() if LAYERS.index(other) > LAYERS.index(own)}
    assert upwards == EXCEPTIONS


@pytest.mark.parametrize("foreign", ["mxbench", "asv", "pynvml"])
def test_the_workloads_know_nothing_of_the_instrument(foreign):
    imported = {name.split(".")[0] for path in (ROOT / "bench_models").rglob("*.py") for name in imported_by(path)}
    assert "mxnet" in imported and foreign not in imported
