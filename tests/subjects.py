"""Users' repositories, for the tests to measure."""

import json
import textwrap

from scripts.scratch import commit, git

from .scratch import Scratch

# Two and a half times as slow where FACTOR is 2.5: far more than any noise.
PACKAGE = "import time\nFACTOR = {}\ndef work():\n    time.sleep(0.004 * FACTOR)\n"
PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "sleeper"
version = "1.0"
"""
BENCHMARK = "import sleeper\ndef time_work():\n    sleeper.work()\ndef track_factor():\n    return sleeper.FACTOR\n"


class Subject(Scratch):
    """An empty repository that has nothing of ours."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        git(path, "init", "-q", "-b", "main")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text))

    def configure(self, **settings):
        path = self.path / "asv.conf.json"
        path.write_text(json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **settings}))

    def start_a_suite(self, project):
        """Write an empty asv suite that runs in the existing environment."""
        self.configure(version=1, project=project, repo=".", branches=["HEAD"], environment_type="existing")
        self.write(".gitignore", "__pycache__/\n.asv/\nresults/\n")
        self.write("benchmarks/__init__.py", "")

    def commit_factor(self, factor, subject):
        self.write("sleeper/__init__.py", PACKAGE.format(factor))
        return commit(self.path, subject)

    def initialise(self):
        self.mxbench("init")
        (self.path / "benchmarks/example.py").unlink()
        self.write("benchmarks/bench.py", BENCHMARK)
