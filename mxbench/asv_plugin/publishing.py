"""`asv publish`, from a copy of the results that suits asv's site.

The site plots against a benchmark's parameters, so cases that are stored along one axis are spread over real ones.
And it puts names into its pages unescaped, so it is given none that could be markup. It also takes every rise for a
regression, so it is told which way each benchmark is better. The copy has no secret or path that the results hold.
"""

import functools
import itertools
import json
import math
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from asv.console import log
from asv.plugins import regressions

from ..core import console
from ..core.direction import DECLARE_AND_RUN, Direction
from ..core.privacy import public_link, with_public_names
from ..store import folder
from ..store.files import write_json
from ..store.listed import Listed
from ..store.private_values import Environments, public_entry, shown_name
from ..store.result_file import ResultFile
from ..store.rows import PER_CASE
from ..subject.commits import branch_tips
from ..subject.project import Project
from .hooks import Original

# Entities would not do: the site also uses the names as text, in links and in file names.
LOOK_ALIKES = {"<": "‹", ">": "›", "&": "＆", '\\"': "”"}
LARGEST_GRID = 2000  # past this, nearly every combination is empty, and the one axis reads better
ABSENT = "'default'"  # on the axis of a parameter that only some cases give
LINKS = ("project_url", "show_commit_url")  # the site puts these into attributes, and not into markup


def publish(original: Original, project: Project, **given: Any) -> Any:
    branch_tips(project)  # so that an unknown branch is named
    if isinstance(given.get("range_spec"), str):
        given["range_spec"] = project.versioned().commits(given["range_spec"])
    links = {key: public_link(str(getattr(project.config, key) or "#")) for key in LINKS}
    vars(project.config).update(links)
    with tempfile.TemporaryDirectory() as copy:
        finder = _RegressionFinder(_copy_for_the_site(project.results, Path(copy)))
        project.config.results_dir = copy
        with mock.patch.object(regressions.Regressions, "_process_regression", finder.process):
            status = original(**given)
    if finder.undecided:
        log.flush()
        names = ", ".join(sorted(finder.undecided))
        console.warn(f"{names} changed, for better or worse. To have regressions listed, {DECLARE_AND_RUN}.")
    _colour_by_direction(Path(project.config.html_dir, "summarylist.js"))
    index = Path(project.config.html_dir, "index.json")  # it also holds the tags
    write_json(index, _harmless(json.loads(index.read_bytes())) | links)
    return status


class _RegressionFinder:
    """Has asv look for a fall where higher is better, and lists nothing where the direction is unknown."""

    def __init__(self, directions: Mapping[str, Direction]) -> None:
        self._directions, self._process = directions, regressions.Regressions._process_regression
        self.undecided: set[str] = set()

    def process(self, found: list[Any], *context: Any) -> None:
        """`context` is the rest of asv's own arguments."""
        benchmark = context[-2][1].partition("(")[0]
        direction = self._directions.get(benchmark, "unknown")
        if direction != "unknown":
            found += self._moves(1 if direction == "lower" else -1, *context)
        elif self._moves(1, *context) or self._moves(-1, *context):
            self.undecided.add(benchmark)

    def _moves(self, sign: int, hashes: Any, repo: Any, params: Any, graph_data: Any, graph: Any) -> list[Any]:
        """Find the rises of the values times `sign`. The threshold goes in as noise, since asv's own use of it is
        right only for positive values."""
        index, name, steps, threshold = graph_data
        signed = [(a, b, sign * v, sign * v, max(noise, threshold * abs(v))) for a, b, v, _, noise in steps]
        is_asvs_own_case = sign > 0 and all(step[2] >= 0 for step in steps)
        found: list[Any] = []
        self._process(found, hashes, repo, params, graph_data if is_asvs_own_case else (index, name, signed, 0), graph)
        return [
            [*where, sign * last, sign * best, [(a, b, sign * old, sign * new) for a, b, old, new in jumps]]
            for *where, last, best, jumps in found
        ]


def _colour_by_direction(script: Path) -> None:
    """Have asv's list view show a change in red only where it is for the worse."""
    sign = "{lower: 1, higher: -1, unknown: 0}[$.asv.main_json.benchmarks[row.name].direction]"
    harm = f"change * Math.sign(row.prev_value) * {sign}"
    script.write_bytes(re.sub(rb"if \(change(?= (> 5|< -5)\))", f"if ({harm}".encode(), script.read_bytes()))


class _Grid:
    """The real axes of one benchmark."""

    def __init__(self, cases: Mapping[str, Mapping[str, Any]]) -> None:
        self.names = list(dict.fromkeys(name for params in cases.values() for name in params))
        self._places = {
            case: tuple(repr(params[name]) if name in params else ABSENT for name in self.names)
            for case, params in cases.items()
        }
        self.axes = [
            sorted(dict.fromkeys(values), key=_numbers_in_order) for values in zip(*self._places.values(), strict=True)
        ]

    @property
    def is_usable(self) -> bool:
        """Say whether it is small enough, and has a place for each case."""
        return math.prod(map(len, self.axes)) <= LARGEST_GRID and len(set(self._places.values())) == len(self._places)

    def spread(self, row: dict[str, Any]) -> dict[str, Any]:
        at = {self._places[case]: number for number, case in enumerate(row["params"][0]) if case in self._places}
        numbers = [at.get(place) for place in itertools.product(*self.axes)]
        columns = {
            column: [(math.nan if column == "result" else None) if n is None else row[column][n] for n in numbers]
            for column in PER_CASE
            if row.get(column)
        }
        return {**row, **columns, "params": self.axes}


def _numbers_in_order(value: str) -> float:
    return float(value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else -math.inf


def _copy_for_the_site(results: Path, copy: Path) -> dict[str, Direction]:
    """Write the copy, and return each benchmark's direction."""
    paths = [path for machine in folder.machine_folders(results) for path in folder.result_paths(machine)]
    cases: dict[str, dict[str, Mapping[str, Any]]] = {}
    for path in paths:
        for each in ResultFile.load(path).measurements.values():
            if each.reprs is None and each.params:
                params = with_public_names(each.params, shown_name)
                cases.setdefault(each.benchmark, {})[shown_name(each.axes[0])] = params
    grids = {name: _Grid(found) for name, found in cases.items()}
    grids = {name: grid for name, grid in grids.items() if grid.is_usable}

    listed = folder.read_benchmarks(results / "benchmarks.json")
    for name in grids.keys() & listed.keys():
        listed[name].update(params=grids[name].axes, param_names=grids[name].names)
    directions = Listed(results).directions(paths)
    for name in listed.keys() - {"version"}:
        listed[name] = {**public_entry(listed[name]), "direction": directions.get(name, "unknown")}
    write_json(copy / "benchmarks.json", _harmless(listed))
    environments = functools.cache(Environments)
    for path in (*paths, *results.glob("*/machine.json")):
        data = json.loads(path.read_bytes())
        if path.name != "machine.json":
            data = environments(path.parent).public_file(data)
        for name in grids.keys() & data.get("results", {}).keys():
            row = dict(zip(data["result_columns"], data["results"][name], strict=False))
            if len(row["params"]) == 1:
                spread = grids[name].spread(row)
                data["results"][name] = [spread.get(column) for column in data["result_columns"]]
        (copy / path.parent.name).mkdir(exist_ok=True)
        (copy / path.relative_to(results)).write_text(json.dumps(_harmless(data)))
    return _harmless(directions)


def _harmless(data: Any) -> Any:
    return json.loads(re.sub(r"\\.|[<>&]", lambda found: LOOK_ALIKES.get(found[0], found[0]), json.dumps(data)))
