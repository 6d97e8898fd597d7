"""Seeded histories whose true changes are known, as a git repository and results in stock asv's format."""

import itertools
import json
import random
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

COMMITS, NOISE, STEP, CREEP = 100, 0.02, 1.1, 1.2
LASTING = 3
START = 1_700_000_000


@dataclass
class Line:
    """One branch's true levels of a series, by commit."""

    levels: list[float]
    measured: list[int]
    steps: dict[int, float] = field(default_factory=dict)  # their ratios, by commit
    creep: range | None = None

    def visible_steps(self) -> dict[int, bool]:
        """Tell for each measured commit that first shows a step whether it rises. A step that came and went between
        two measured commits does not show."""
        found = {}
        for before, after in itertools.pairwise(self.measured):
            ratios = [ratio for at, ratio in self.steps.items() if before < at <= after]
            if balance := sum(1 if ratio > 1 else -1 for ratio in ratios):
                found[after] = balance > 0
        return found

    def lasting_steps(self) -> set[int]:
        """Find those of the visible steps that have `LASTING` measured commits of one level on either side."""
        edges = [0, *map(self.measured.index, self.visible_steps()), len(self.measured)]
        around = zip(edges, edges[1:], edges[2:], strict=False)
        return {self.measured[at] for start, at, stop in around if min(at - start, stop - at) >= LASTING}


def plant_line(rng: random.Random, has_changes: bool, length: int = COMMITS) -> Line:
    """Half the lines lack a fifth of their commits. One with changes has one to three steps of 10%, anywhere, of which
    half are reverted 1 to 20 commits later. One in four also creeps by 20%, over 20 commits or more."""
    share = rng.choice([1, 0.8])
    line = Line([1.0] * length, [at for at in range(length) if rng.random() < share])
    for at in rng.sample(range(1, length), rng.randint(1, 3)) if has_changes else ():
        ratio, revert = rng.choice([STEP, 1 / STEP]), at + rng.randint(1, 20)
        line.steps.setdefault(at, ratio)
        if rng.random() < 0.5 and revert < length:
            line.steps.setdefault(revert, 1 / line.steps[at])
    if has_changes and length == COMMITS and rng.random() < 0.25:
        start = rng.randrange(length - 20)
        line.creep = range(start + 1, rng.randrange(start + 20, length) + 1)
    for at in range(1, length):
        creep = CREEP ** (1 / len(line.creep)) if line.creep and at in line.creep else 1
        line.levels[at] = line.levels[at - 1] * line.steps.get(at, 1) * creep
    return line


def make_commits(repository: Path, commits: Sequence[tuple[str, int | None, int]]) -> list[str]:
    """Make a repository, and return its commits' hashes. Each is given as its branch, the number of its parent in the
    list, and its date in seconds."""
    script = []
    for number, (branch, parent, date) in enumerate(commits):
        subject = f"Commit {number}"
        script += [
            f"commit refs/heads/{branch}",
            f"mark :{number + 1}",
            f"committer A <a@example.invalid> {date} +0000",
        ]
        script += [f"data {len(subject)}", subject, *([] if parent is None else [f"from :{parent + 1}"]), ""]
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", "--template=", repository], check=True)
    command = ["git", "fast-import", "--quiet", "--export-marks=.git/marks"]
    subprocess.run(command, cwd=repository, input="\n".join(script), text=True, check=True)
    marks = dict(line.split() for line in (repository / ".git/marks").read_text().splitlines())
    return [marks[f":{number + 1}"] for number in range(len(commits))]


def store_as_asv(
    results: Path, commit: str, date: int, values: Mapping[str, Any], machine: str = "box", environment: str = "env"
) -> None:
    """Write a result file as stock asv does, for benchmarks that have no parameters."""
    folder = results / machine
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "machine.json").write_text(json.dumps({"machine": machine, "version": 1}))
    data = {
        **{"version": 2, "commit_hash": commit, "env_name": environment, "date": date * 1000, "python": "3"},
        **{"params": {"machine": machine}, "requirements": {}, "result_columns": ["result", "params", "version"]},
        "results": {name: [[value], [], "1"] for name, value in values.items()},
    }
    (folder / f"{commit[:8]}-{environment}.json").write_text(json.dumps(data))


@dataclass
class Planted:
    steps: set[tuple[str, bool]]  # each a commit, and whether the series rises there
    lasting: set[tuple[str, bool]]  # those between levels that last
    creep: list[str]  # its commits
    falls_in_the_creep: bool  # a step takes back half of it


def plant_history(folder: Path, seed: int, has_changes: bool) -> Planted:
    """Write a project with three series, of which one may have changes.

    Half the projects have a second branch of 25 commits, with changes of its own. Half have five measured commits that
    are on no branch, and 30% slower. One commit in ten is dated back.
    """
    rng = random.Random(f"{seed} {has_changes}")
    main = plant_line(rng, has_changes)
    commits: list[tuple[str, int | None, int]] = []
    levels: dict[int, float] = {}  # of the measured commits
    steps: dict[int, bool] = {}
    lasting: set[int] = set()

    def add(branch: str, line: Line, fork: int | None, factor: float = 1) -> None:
        """Add a line's commits. One that forks has its first in common with main."""
        shared = fork is not None
        first = len(commits) - shared
        for at in range(shared, len(line.levels)):
            parent = fork if at == shared else first + at - 1
            date = START + 3600 * ((fork or 0) + at) + rng.randrange(3000) - (rng.random() < 0.1) * 10**6
            commits.append((branch, parent, date))
        base = factor * (main.levels[fork] if fork is not None else 1)
        levels.update({first + at: base * line.levels[at] for at in line.measured if at >= shared})
        steps.update({first + at: rises for at, rises in line.visible_steps().items()})
        lasting.update(first + at for at in line.lasting_steps())

    add("main", main, None)
    branches = ["main"]
    if rng.random() < 0.5:
        stable = plant_line(rng, has_changes, 26)
        stable.measured = sorted({0, *stable.measured})
        add("stable", stable, rng.choice(main.measured))
        branches.append("stable")
    if rng.random() < 0.5:
        add("dropped", plant_line(rng, False, 6), rng.choice(main.measured), factor=1.3)
    hashes = make_commits(folder, commits)
    configuration = {"version": 1, "project": "p", "repo": ".", "branches": branches, "environment_type": "existing"}
    (folder / "asv.conf.json").write_text(json.dumps(configuration))
    for number, level in levels.items():
        true = {"b.time_planted": level, "b.time_flat": 1, "b.time_also_flat": 1}
        values = {name: value * rng.gauss(1, NOISE) for name, value in true.items()}
        store_as_asv(folder / "results", hashes[number], commits[number][2], values)
    named = [{(hashes[number], steps[number]) for number in numbers} for numbers in (steps, lasting)]
    creep = main.creep or ()
    return Planted(named[0], named[1], [hashes[at] for at in creep], any(main.steps.get(at, 1) < 1 for at in creep))
