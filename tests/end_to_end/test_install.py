"""Installed from a wheel or a git URL, in an empty folder."""

import json
import subprocess
import sys

import pytest

from tests.scratch import copy_with_the_instrument


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_runs_outside_the_checkout(tmp_path, source):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv, empty = (sys.executable, "-m", "uv"), tmp_path / "empty"
    plain = copy_with_the_instrument(tmp_path / "project")
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, plain)
    run(*uv, "venv", "--python", sys.executable, "env")
    run(*uv, "pip", "install", "--python", "env", next(tmp_path.glob("*.whl"), f"git+{plain.as_uri()}"))
    plain.rename(tmp_path / "gone")
    empty.mkdir()
    mxbench = tmp_path / "env/bin/mxbench"
    (result,) = json.loads(run(mxbench, "run", "-b", r"^mlp\.forward\('batch=256", "--json", cwd=empty))["results"]
    assert result["value"] > 0 and len(list(empty.glob("results/*/*.json"))) == 2
    assert run(mxbench, "report", cwd=empty).strip() == str(empty / "dashboard/index.html")
