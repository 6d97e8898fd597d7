"""A project with a real repository, whose results are made up."""

import json
import subprocess

from mxbench.history.entries import find_entries
from mxbench.history.history import History
from mxbench.history.settings import Settings
from mxbench.subject.project import Project
from scripts.planted import START, make_commits, store_as_asv

BROKEN = object()  # in place of a value, for a benchmark that failed


def along(branch, count, parent=None, first=0, date=START):
    """Describe `count` commits in a row, the first of which has the number `first`. They are two hours apart."""
    return [(branch, first + n - 1 if n else parent, date + 7200 * n) for n in range(count)]


class Made:
    def __init__(self, path, commits, **settings):
        self.path, self.results, self._commits = path, path / "results", commits
        self.hashes = make_commits(path, commits)
        self.configure(**settings)

    def configure(self, **settings):
        usual = {"version": 1, "project": "p", "repo": ".", "branches": ["main"], "environment_type": "existing"}
        (self.path / "asv.conf.json").write_text(json.dumps(usual | settings))

    def store(self, first=0, machine="box", environment="env", **series):
        """Store values as stock asv does, from the commit `first` on. Where all are None, nothing was measured."""
        for number, values in enumerate(zip(*series.values(), strict=True), first):
            if named := {f"b.{name}": value for name, value in zip(series, values, strict=True) if value is not None}:
                named = {name: None if value is BROKEN else value for name, value in named.items()}
                store_as_asv(self.results, self.hashes[number], self._commits[number][2], named, machine, environment)

    def git(self, *arguments):
        subprocess.run(["git", *map(str, arguments)], cwd=self.path, check=True, capture_output=True)

    @property
    def project(self):
        return Project(self.path)

    def history(self):
        return History(self.results, Settings.of(self.project))

    def listed(self):
        """List the entries, each as the numbers of its base and its commit, and each setup's outcome."""
        return sorted(
            (
                self.hashes.index(entry.narrowest.base),
                self.hashes.index(entry.commit),
                {move.setup.name: entry.outcomes[move].state.value for move in reversed(entry.moves)},
            )
            for entry in find_entries(self.history())
        )

    def commits_listed(self):
        return [commit for _, commit, _ in self.listed()]
