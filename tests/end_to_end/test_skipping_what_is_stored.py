"""`--skip-existing` skips only what was stored under today's conditions, also where a commit needs a build."""

import json

import pytest

from tests.end_to_end.test_slurm import MISSING, cluster, running  # noqa: F401
from tests.scratch import ONE
from tests.stored import Shared


def restate(path, **facts):
    """Make a result look as if it had been measured under other facts."""
    data = json.loads(path.read_text())
    for each in data["mxbench"]["facts"].values():
        each.update(facts)
    path.write_text(json.dumps(data))


def test_a_built_commit_is_measured_again_under_another_kernel_or_variable_and_only_then(tmp_path):
    shared = Shared(tmp_path / "subject")
    old = shared.commit("One")
    shared.commit("Two")

    def is_measured(**environ):
        before = [path.read_bytes() for path in shared.paths(old)]
        was_built = f"Building {old[:8]}" in shared.measure("ALL", "--skip-existing", **environ).stderr
        has_changed = [path.read_bytes() for path in shared.paths(old)] != before
        assert has_changed or not was_built
        return has_changed

    assert is_measured() and not is_measured()
    restate(*shared.paths(old), kernel="2.6")
    assert is_measured()
    assert is_measured(MKL_DYNAMIC="0") and is_measured() and not is_measured()


@pytest.mark.skipif(bool(MISSING), reason="Slurm is not installed")
def test_on_slurm_another_nodes_result_counts_unless_its_software_was_older(cluster, scratch):  # noqa: F811
    command = "run", "-b", ONE, "--slurm", "--device=cpu", "--skip-existing"
    scratch.mxbench(*command)
    for kernel, counts in (("999.0", True), ("2.6", False)):
        restate(*scratch.paths(), cpu="Another", kernel=kernel)
        scratch.mxbench(*command)
        assert (scratch.stored()["toy.forward", "n=1"].facts["cpu"] == "Another") == counts
