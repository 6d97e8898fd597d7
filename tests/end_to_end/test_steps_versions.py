"""A `Steps` that declares no version keeps its series for as long as its measured code stays the same."""

import json
import shutil

import pytest

from scripts.scratch import git

SOURCE = '''\
from mxbench.suite import Steps


class Base(Steps):
    trains, note = False, "a note"
    audit = "off"


class Sleep(Base):
    """Does nothing."""

    SIZES = [1]
    params, param_names = SIZES, ["n"]
    depth = 3

    def build(self, n):
        from bench_models.workload import Workload

        self.params = {"w": [[1]][0][:1], "text": f"{n:>{self.depth}}é" "!"}
        return Workload(lambda: {}, None, items=n * len(self.params))
        # the end
'''
SOURCE_HASH = "06e41c3a3eb6"  # the version that mxbench 1.0.0 gives that text
CODE_HASH = "6571de8eceb5020c"  # on every Python; stored series depend on it
SAME = {
    "a comment": ("    def build", "    # Why.\n    def build"),
    "a docstring": ("Does nothing.", "Does little."),
    "formatting": (
        "(lambda: {}, None, items=n * len(self.params))",
        "(\n lambda: {},\n None,\n items=(n*len(self.params)),\n)",
    ),
    "an annotation": ("(self, n):", "(self, n: int) -> object:"),
    "a size": ("[1]\n", "[1, 2]\n"),
    "lists of cases": ("    depth =", "    small, further, checks = [1], [{'n': 5}], [{'n': 0}]\n    depth ="),
    "settings": (
        'trains, note = False, "a note"',
        "trains = False\n    timeout: int = 9\n    higher_is_better = False",
    ),
}
OTHER = {
    "the step": ("lambda: {}", "lambda: dict()"),
    "a text": ("é", "e"),
    "an attribute": ("depth = 3", "depth = 4"),
    "a base": ("= False,", "= True,"),
    "the framework": ('audit = "off"', 'framework = "torch"'),
}


def listed_versions(scratch):
    scratch.asv("run", "-b", "just-discover")
    listed = json.loads((scratch.path / "results/benchmarks.json").read_text())
    return {name.removesuffix(".forward"): listed[name]["version"] for name in listed if name.endswith(".forward")}


def test_only_the_measured_code_decides_the_version(scratch):
    reading = SOURCE.replace("items=n", "items=max(self.SIZES) * n")
    sources = {"plain": SOURCE, "reading": reading, "reading more": reading.replace(*SAME["a size"])}
    sources |= {what: SOURCE.replace(*edit) for what, edit in (SAME | OTHER).items()}
    names = {what: what.replace(" ", "_") for what in sources}
    for what, source in sources.items():
        named = source.replace("Sleep(", f"{names[what]}(")
        (scratch.path / f"benchmarks/{names[what]}.py").write_text(named)
    versions = listed_versions(scratch)
    assert {what for what in sources if versions[names[what]] == f"1.{CODE_HASH}"} == {"plain", *SAME}
    assert versions["reading"] != versions["reading_more"]


@pytest.fixture
def upgraded(scratch):
    """Has a result under the hash of the class's source text."""
    scratch.file = scratch.path / "benchmarks/sleep.py"
    scratch.file.write_text(SOURCE)
    scratch.old = scratch.commit("Add a benchmark")
    row = [[0.001], [["'n=1'"]], f"1.{SOURCE_HASH}"]
    entry = {"name": "Sleep.forward", "params": row[1], "param_names": ["case"], "version": row[2], "unit": "seconds"}
    files = {
        "benchmarks.json": {"version": 2, "Sleep.forward": entry},
        "box/machine.json": {"version": 1, "machine": "box"},
        f"box/{scratch.old[:8]}-mxnet-1.9.1.json": {
            **{"version": 2, "commit_hash": scratch.old, "env_name": "mxnet-1.9.1", "date": 0, "python": "3"},
            **{"requirements": {}, "params": {"machine": "box"}, "result_columns": ["result", "params", "version"]},
            "results": {"Sleep.forward": row},
        },
    }
    (scratch.path / "results/box").mkdir(parents=True)
    for name, data in files.items():
        (scratch.path / "results" / name).write_text(json.dumps(data))
    return scratch


def test_a_stored_series_goes_on_though_a_size_and_a_comment_come_with_the_upgrade(upgraded):
    upgraded.file.write_text(SOURCE.replace(*SAME["a size"]).replace(*SAME["a comment"]))
    new = upgraded.commit("Add a size")
    upgraded.mxbench("run", "-b", r"^Sleep\.forward\('n=1'", "--machine", "box")
    assert upgraded.stored(new)["Sleep.forward", "n=1"].version == f"1.{SOURCE_HASH}"
    assert "not comparable" not in upgraded.asv("compare", upgraded.old, new, "--split").stdout

    upgraded.file.write_text(SOURCE.replace(*OTHER["the step"]))
    assert listed_versions(upgraded)["Sleep"] != f"1.{SOURCE_HASH}"
    upgraded.file.write_text(SOURCE.replace(*SAME["settings"]))
    assert listed_versions(upgraded)["Sleep"] == f"1.{SOURCE_HASH}"


def forget_history(scratch):
    shutil.rmtree(scratch.path / ".git")
    git(scratch.path, "init", "-q", "-b", "main")
    scratch.commit("Start anew")


def test_after_one_run_it_needs_no_history(upgraded):
    assert listed_versions(upgraded)["Sleep"] == f"1.{SOURCE_HASH}"
    upgraded.file.write_text(SOURCE.replace(*SAME["a size"]))
    forget_history(upgraded)
    assert listed_versions(upgraded)["Sleep"] == f"1.{SOURCE_HASH}"


def test_with_no_proof_it_starts_anew_and_says_how_to_go_on(upgraded):
    upgraded.file.write_text(SOURCE.replace(*SAME["a size"]))
    forget_history(upgraded)
    assert f'version = "{SOURCE_HASH}"' in upgraded.mxbench("list").stderr
    assert listed_versions(upgraded)["Sleep"] == f"1.{CODE_HASH}"
