"""What benchmarks.json adds to stored results: units, directions, and the names that their cases have now."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..core.case_names import case_name, case_names, exact_values, plain_label, value_of
from ..core.direction import Direction, stored_direction
from ..core.measurement import Measurement
from . import folder


class Listed:
    def __init__(self, results: Path) -> None:
        self._entries, self.problems = folder.read_listed(results)
        self.units = {name: str(entry["unit"]) for name, entry in self._entries.items() if "unit" in entry}
        self._quoted: dict[str, dict[tuple[str, ...], str]] = {}

    def entry(self, benchmark: str) -> Mapping[str, Any]:
        return self._entries.get(benchmark, {})

    def has_lost(self, benchmark: str) -> bool:
        """Tell whether a benchmark has been removed from the suite. Stock asv drops its entry, and we mark it."""
        if benchmark in self._entries:
            return bool(self._entries[benchmark].get(folder.REMOVED))
        return bool(self._entries) and not self.problems

    def directions(self, paths: Iterable[Path]) -> dict[str, Direction]:
        """Give the direction of each benchmark in these result files, by the newest commit that has it."""
        newest: dict[str, tuple[tuple[int, int, int], Measurement]] = {}
        for file in folder.readable_files(paths, self.units):
            for each in file.measurements.values():
                if each.benchmark not in newest or newest[each.benchmark][0] <= file.order:
                    newest[each.benchmark] = file.order, each
        return {name: self.direction_of(each) for name, (_, each) in newest.items()}

    def direction_of(self, measurement: Measurement) -> Direction:
        return stored_direction(self.entry(measurement.benchmark), measurement.unit, measurement.higher_is_better)

    def params_of(self, measurement: Measurement) -> dict[str, Any]:
        """Give a case's parameters by name. In stock asv's results they have none."""
        names, values = self.entry(measurement.benchmark).get("param_names"), measurement.reprs or ()
        if measurement.params or not isinstance(names, list) or len(names) != len(values):
            return dict(measurement.params)
        return dict(zip(map(str, names), map(value_of, values), strict=True))

    def present_name(self, measurement: Measurement) -> str:
        """Name the case as it is named now. It gained quotes if a case that reads alike was added since."""
        if measurement.benchmark not in self._quoted:
            self._quoted[measurement.benchmark] = _quoted_names(self.entry(measurement.benchmark))
        if not (quoted := self._quoted[measurement.benchmark]):
            return measurement.case
        place = measurement.axes
        if measurement.reprs is None and measurement.case == plain_label(measurement.params):
            place = (repr(plain_label(exact_values(measurement.params))),)
        return quoted.get(place, measurement.case)


def _quoted_names(entry: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """Find the cases whose names hold quotes, by their place in the benchmark's grid."""
    axes = entry.get("params")
    if not isinstance(axes, list) or not all(isinstance(axis, list) for axis in axes):
        return {}
    names = case_names(itertools.product(*(map(str, axis) for axis in axes)))
    return {place: name for place, name in names.items() if "'" in name or '"' in name or name != case_name(place)}
