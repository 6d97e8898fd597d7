"""How well changes are found in a history: `python -m scripts.calibrate_changes [FIRST_SEED]`.

It builds 200 planted histories with changes and 200 without, and reads each as the dashboard does.
"""

import collections
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mxbench.history.entries import find_entries
from mxbench.history.history import History
from mxbench.history.settings import Settings
from mxbench.subject.project import Project

from .planted import plant_history


def count(seeds: Iterable[int]) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for seed in seeds:
        for has_changes in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                planted, project = plant_history(Path(folder), seed, has_changes), Project(Path(folder))
                entries = find_entries(History(project.results, Settings.of(project)))
            if not has_changes:
                counts.update({"flat histories": 1, "flat histories with an entry": bool(entries)})
                continue
            steps = {(entry.commit, entry.lead.rises) for entry in entries if not entry.lead.is_creep}
            creeps = [entry.lead for entry in entries if entry.lead.is_creep]
            found = [each for each in creeps if each.rises and not each.commits.keys().isdisjoint(planted.creep)]
            counts["steps"] += len(planted.steps)
            counts["steps at the right commit"] += len(steps & planted.steps)
            counts["lasting steps"] += len(planted.lasting)
            counts["lasting steps at the right commit"] += len(steps & planted.lasting)
            counts["creeps"] += bool(planted.creep)
            counts["creeps listed"] += bool(found)
            counts["creeps with no fall within"] += bool(planted.creep) and not planted.falls_in_the_creep
            counts["creeps with no fall within, listed"] += bool(found) and not planted.falls_in_the_creep
            counts["other entries"] += len(steps - planted.steps) + len(creeps) - bool(found)
    return counts


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 0
    for name, number in count(range(first, first + 200)).items():
        print(f"{name}: {number}")
