"""The results of one commit on one machine in one environment.

asv's keys hold the numbers. The key "mxbench" holds the notes that explain them. Stock asv drops that key whenever it
writes the file, so each file has a backup, as we last wrote it. A file that has the key is whole by itself. One that
lacks it gets back the notes of those numbers that are still ours.
"""

import contextlib
import hashlib
import itertools
import json
import math
import operator
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from asv.results import get_filename

from ..core.case_names import case_name, case_names
from ..core.clocks import Clocks
from ..core.errors import UserError
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Measurement
from ..core.metric import METRICS
from ..core.privacy import public_facts, with_public_names
from ..subject.git import Revision
from . import rows
from .codes import codes_in
from .files import Damaged, backup_of, read_json, set_aside, write_atomically, write_json
from .private_values import shown_name
from .shape import LAST_DATE, as_date, check_header, check_measurement, facts_as_text, require

ASV_FORMAT = 2
FORMAT = 2  # of the notes; those of format 1 are the same, and have no backup
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError)  # what data of the wrong shape raises


@dataclass(frozen=True)
class Where:
    """An environment, as asv's files describe it."""

    name: str
    params: Mapping[str, str] = field(default_factory=dict)
    requirements: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)


class ResultFile:
    def __init__(self, path: Path, data: dict[str, Any], units: Mapping[str, str] | None = None) -> None:
        """`units` are by benchmark, for results that asv itself stored."""
        self.path, self._data, self._units = path, data, units or {}
        self._has_notes = "mxbench" in data
        self._notes = data.setdefault("mxbench", {"format": FORMAT})
        for key, empty in (("facts", {}), ("cases", {}), ("replaced", [])):
            self._notes.setdefault(key, empty)
        if self._notes["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer mxbench. Upgrade this one.")
        are_sound = isinstance(self._notes["cases"], dict) and isinstance(self._notes.get("misshapen", []), list)
        require(are_sound, "its notes are misshapen")
        self.commit: str = data["commit_hash"]
        self.machine: str = data["params"]["machine"]
        self.environment: str = data["env_name"]
        self.date: int = int(data["date"])
        self.subject: str = str(self._notes.get("subject", ""))
        self.order = (
            int(self._notes.get("committed", self.date // 1000)),
            int(self._notes.get("depth", 0)),
            self.date,
        )
        # Filtered as they are read, because a file from an earlier release can hold a secret.
        self._facts = {key: public_facts(facts_as_text(facts)) for key, facts in self._notes["facts"].items()}
        # asv's columns for each case, as they were read: statistics cannot be made again without their samples.
        self._cells: dict[tuple[str, str], rows.Cell] = {}
        self.measurements: dict[tuple[str, str], Measurement] = {}
        self._misshapen: set[str] = set()  # the benchmarks whose rows cannot be read
        for name in data["results"]:
            try:
                self.measurements.update({(name, r.case): check_measurement(r) for r in self._read_row(name)})
            except MISSHAPEN:
                self._misshapen.add(name)
        # A clause for each part that is left out.
        self.problems = [f"its row for {name} is misshapen, and is left out" for name in sorted(self._misshapen)]
        # Readings that made way for ones of another version or under other conditions, oldest first.
        self.replaced = [check_measurement(self._read_replaced(entry)) for entry in self._notes["replaced"]]

    @staticmethod
    def load(path: Path, units: Mapping[str, str] | None = None) -> "ResultFile":
        """Read a file, and its backup if stock asv has dropped the notes."""
        file, backup = ResultFile._load_alone(path, units), backup_of(path)
        if file._has_notes or not backup.exists():
            return file
        try:
            ours = ResultFile._load_alone(backup, units)
        except Damaged:
            file.problems.append(f"its notes are left out, since its backup ({backup.suffix}) is damaged")
            return file
        return file._with_notes_of(ours) if ours.commit == file.commit else file

    @staticmethod
    def _load_alone(path: Path, units: Mapping[str, str] | None = None) -> "ResultFile":
        data = read_json(path, ASV_FORMAT, key="commit_hash")
        try:
            check_header(data)
            return ResultFile(path, data, units)
        except MISSHAPEN as error:
            raise Damaged(f"it is not a result file ({type(error).__name__}: {error})") from error

    @staticmethod
    def open(
        folder: Path,
        machine: str,
        where: Where,
        revision: Revision,
        units: Mapping[str, str] | None = None,
        to_write: bool = True,
    ) -> "ResultFile":
        """Return the stored file, or an empty one. A damaged file is set aside only if it is opened `to_write`."""
        path = folder / get_filename(machine, revision.commit, where.name)
        if to_write:
            ResultFile.mend(path)
        with contextlib.suppress(Damaged, FileNotFoundError):
            return ResultFile.load(path, units)._with_public_names()
        data = {
            "version": ASV_FORMAT,
            "commit_hash": revision.commit,
            "env_name": where.name,
            "date": min(revision.date, LAST_DATE),
            "params": {**(where.params or {"environment": where.name}), "machine": machine},
            "python": where.params.get("python", "3"),
            "requirements": dict(where.requirements),
            "env_vars": dict(where.variables),
            "result_columns": rows.COLUMNS,
            "results": {},
            "durations": {},
            "mxbench": {
                "format": FORMAT,
                "subject": revision.subject,
                "committed": revision.committed,
                "depth": revision.depth,
            },
        }
        return ResultFile(path, data)

    @staticmethod
    def mend(path: Path) -> None:
        """Set aside what is damaged of a file and its backup, before they are written. A sound backup takes the place
        of a damaged file."""
        backup = backup_of(path)
        for each in filter(Path.exists, (backup, path)):
            try:
                ResultFile._load_alone(each)
            except Damaged as why:
                set_aside(each, why)
                if backup.exists():
                    write_atomically(path, backup.read_bytes())

    @staticmethod
    def back_up(path: Path) -> None:
        """Copy a file whose notes have no backup yet, as in format 1, or one that a kill has left behind."""
        backup = backup_of(path)
        if backup.exists() and backup.stat().st_size == path.stat().st_size:
            return
        content = path.read_bytes()
        if b'"mxbench"' in content and ResultFile._load_alone(path)._has_notes:  # the search spares most parsing
            write_atomically(backup, content)

    def _with_public_names(self) -> "ResultFile":
        """Rename the cases that were stored with a path or a secret, so that a run finds them under today's names."""
        for (benchmark, case), old in list(self.measurements.items()):
            if (key := (benchmark, shown_name(case))) not in self.measurements:
                params, reprs = (
                    with_public_names(old.params, shown_name),
                    old.reprs and tuple(map(shown_name, old.reprs)),
                )
                self.measurements[key] = replace(old, case=key[1], params=params, reprs=reprs)
                self._cells[key] = self._cells.pop((benchmark, case))
                del self.measurements[benchmark, case]
        return self

    def _with_notes_of(self, ours: "ResultFile") -> "ResultFile":
        """Join this file, which stock asv has rewritten, with its backup. What asv has removed stays removed."""
        ours.remove(ours.benchmarks - self.benchmarks)
        readable = ours.benchmarks - ours._misshapen - self._misshapen
        same = {name for name in readable if rows.is_same_run(self._row(name), ours._row(name))}
        results = {**self._data["results"], **{name: self._as_list(ours._row(name)) for name in same}}
        notes = {**ours._notes, "cases": {name: cases for name, cases in ours._notes["cases"].items() if name in same}}
        file = ResultFile(self.path, {**self._data, "results": results, "mxbench": notes}, self._units)
        measured_again: dict[str, list[Measurement]] = {}
        for old in (old for old in ours.measurements.values() if old.benchmark not in same and old.facts):
            measured_again.setdefault(old.benchmark, []).append(old)
        displaced = [old for row in measured_again.values() for old in file._restore_unreplaced(row, ours._cells)]
        file._retire([old for old in displaced if old.status == OK])
        return file

    def _restore_unreplaced(
        self, ours: Sequence[Measurement], cells: Mapping[tuple[str, str], rows.Cell]
    ) -> list[Measurement]:
        """Restore those of our measurements that are provably still in a row of which stock asv has measured some
        cases again. Return the others. `cells` are those of our measurements."""
        name, version, unit = ours[0].benchmark, ours[0].version, ours[0].unit
        now = {r.axes: r for r in self.measurements.values() if (r.benchmark, r.version) == (name, version)}
        kept = {
            old.axes: old
            for old in ours
            if old.axes in now and rows.is_same_timing(cells[name, old.case], self._cells[name, now[old.axes].case])
        }
        if len(kept) in (0, len(now)):  # asv has replaced something, so a row that looks the same proves nothing
            return list(ours)
        for place, theirs in now.items():
            self.measurements[name, theirs.case] = replace(kept.get(place, theirs), case=theirs.case, unit=unit)
            if place in kept:  # asv rounds its statistics, and drops its samples
                self._cells[name, theirs.case] = cells[name, kept[place].case]
        self._write_row(name, self._row(name).get("started_at"))
        return [old for old in ours if old.axes not in kept]

    def add(self, measurements: Iterable[Measurement], append: bool = False) -> list[Measurement]:
        """Merge measurements in. Returns the earlier ones that moved to "replaced"."""
        moved, now = [], int(time.time() * 1000)
        for new in (replace(each, measured_at=now) for each in measurements):
            self._set_row_aside(new.benchmark)
            self._rename_to_suit(new)
            row = [r for r in self.measurements.values() if r.benchmark == new.benchmark]
            old = self.measurements.get((new.benchmark, new.case))
            # asv keeps only one version of a benchmark in a file.
            if row and (row[0].version, len(row[0].axes)) != (new.version, len(new.axes)):
                if new.status != OK and any(r.status == OK for r in row):
                    continue
                moved += self._retire([r for r in row if r.status == OK])
                for measurement in row:
                    del self.measurements[measurement.benchmark, measurement.case]
            elif old and old.status == OK:
                if new.status != OK:
                    continue
                if append and old.samples and old.facts == new.facts:
                    new = old.pooled_with(new)
                elif old.facts != new.facts or (new.warnings and not old.warnings):
                    moved += self._retire([old])
            self.measurements[new.benchmark, new.case] = new
            self._cells[new.benchmark, new.case] = rows.cell_of(new)
            self._write_row(new.benchmark, now)
        return moved

    def _set_row_aside(self, benchmark: str) -> None:
        """Keep a misshapen row among the notes, since a new one is about to take its place."""
        if benchmark in self._misshapen:
            self._misshapen.remove(benchmark)
            row, cases = self._data["results"].pop(benchmark), self._notes["cases"].pop(benchmark, None)
            self._notes.setdefault("misshapen", []).append({"benchmark": benchmark, "row": row, "cases": cases})

    def _rename_to_suit(self, new: Measurement) -> None:
        """Give the new case's name to what is stored at its place in the grid, and to nothing else. A name gains or
        loses its quotes as the cases beside it change."""
        series = new.benchmark, new.version
        row = [r for r in self.measurements.values() if new.reprs and r.reprs and (r.benchmark, r.version) == series]
        namesakes = [(r, repr(r.axes)) for r in row if r.case == new.case and r.axes != new.axes]
        for old, name in (*namesakes, *((r, new.case) for r in row if r.case != new.case and r.axes == new.axes)):
            del self.measurements[old.benchmark, old.case]
            self.measurements[old.benchmark, name] = replace(old, case=name)
            self._cells[old.benchmark, name] = self._cells.pop((old.benchmark, old.case))

    @property
    def benchmarks(self) -> set[str]:
        """List the names of the rows."""
        return set(self._data["results"])

    def remove(self, benchmarks: Iterable[str]) -> None:
        """Take these benchmarks out, with their notes and their replaced readings."""
        names = set(benchmarks)
        for name in names:
            self._drop_row(name)
        self._notes["replaced"] = [entry for entry in self._notes["replaced"] if entry["benchmark"] not in names]
        self.measurements = {key: each for key, each in self.measurements.items() if each.benchmark not in names}
        self.replaced = [each for each in self.replaced if each.benchmark not in names]

    def remove_cases(self, measurements: Sequence[Measurement]) -> None:
        """Take these measurements out, with their notes. The readings that they had replaced stay."""
        keys = {(each.benchmark, each.case) for each in measurements}
        self.measurements = {key: each for key, each in self.measurements.items() if key not in keys}
        left = {benchmark for benchmark, _ in self.measurements}
        for name in {benchmark for benchmark, _ in keys}:
            if name in left:
                self._write_row(name, self._row(name).get("started_at"))
            else:
                self._drop_row(name)

    def _drop_row(self, benchmark: str) -> None:
        del self._data["results"][benchmark]
        self._notes["cases"].pop(benchmark, None)

    @property
    def described_by(self) -> dict[str, Any]:
        """Give what asv says of the machine and the environment."""
        return {"python": self._data["python"], **self._data["params"]}

    def save(self) -> None:
        self._notes["format"] = FORMAT
        write_json(self.path, self._data, with_backup=True)

    def for_asv(self) -> dict[str, Any]:
        """Return the file's contents without the rows and cells on which asv's own commands would break."""
        results = {}
        for name in (name for name in self._data["results"] if name not in self._misshapen):
            row = self._row(name)
            cells = [rows.usable(cell) for _, cell in rows.cells_of(row)]
            results[name] = self._as_list({**row, **rows.columns_of(cells)})
        return {**self._data, "results": results}

    def _row(self, benchmark: str) -> rows.Row:
        return dict(zip(self._data["result_columns"], self._data["results"].get(benchmark, ()), strict=False))

    def _as_list(self, row: rows.Row) -> list[Any]:
        return [row.get(column) for column in self._data["result_columns"]]

    def _retire(self, measurements: list[Measurement]) -> list[Measurement]:
        """Put these among the replaced readings, each in the place of an earlier one under the same conditions."""
        identity = operator.itemgetter("benchmark", "case", "version", "facts")
        new = [
            {**vars(each), "facts": self._facts_key(each), "clocks": each.clocks and asdict(each.clocks)}
            for each in measurements
        ]
        for entry in new:
            del entry["reprs"], entry["replaces"], entry["peaks"], entry["queueing"], entry["higher_is_better"]
        taken = set(map(identity, new))
        self._notes["replaced"] = [*(entry for entry in self._notes["replaced"] if identity(entry) not in taken), *new]
        self.replaced = [self._read_replaced(entry) for entry in self._notes["replaced"]]
        return measurements

    def _facts_key(self, measurement: Measurement) -> str:
        key = hashlib.sha256(json.dumps(measurement.facts, sort_keys=True).encode()).hexdigest()[:8]
        self._notes["facts"][key] = self._facts[key] = dict(measurement.facts)
        return key

    def _write_row(self, benchmark: str, started_at: int | None) -> None:
        measurements = [r for r in self.measurements.values() if r.benchmark == benchmark]
        axes = rows.axes_of([r.axes for r in measurements])
        by_place = {r.axes: self._cells[benchmark, r.case] for r in measurements}
        cells = [by_place.get(place, rows.NOT_RUN) for place in itertools.product(*axes)]
        whole = {"params": axes, "version": measurements[0].version, "started_at": started_at}
        before = self._row(benchmark)
        if before.get("version") == whole["version"]:  # stock asv's duration and profile stay
            whole = {**before, **whole}
        self._data["result_columns"] = list(dict.fromkeys([*self._data["result_columns"], *rows.COLUMNS]))
        self._data["results"][benchmark] = self._as_list({**whole, **rows.columns_of(cells)})
        if "python" not in self._data["params"]:
            self._data["python"] = measurements[-1].facts.get("python", self._data["python"])
        self._notes["cases"][benchmark] = {r.case: self._note(r) for r in measurements}

    def _note(self, measurement: Measurement) -> dict[str, Any]:
        optional = {
            "note": measurement.note,
            "reason": measurement.reason,
            "warnings": measurement.warnings,
            "is_disturbed": measurement.is_disturbed,
            "work": measurement.work,
            "source": measurement.source,
            "processes": measurement.processes,
            "peaks": measurement.peaks,
            "queueing": measurement.queueing,
            "clocks": measurement.clocks and asdict(measurement.clocks),
            "by_card": measurement.by_card,
            "allocated": measurement.allocated,
            "measured_at": measurement.measured_at,
            "unit": measurement.unit if measurement.reprs is not None else "",
            "axes": measurement.reprs if measurement.case != case_name(measurement.axes) else (),
        }
        required: dict[str, Any] = {"params": measurement.params, "facts": self._facts_key(measurement)}
        if measurement.higher_is_better is not None:
            required["higher_is_better"] = measurement.higher_is_better
        return required | {key: value for key, value in optional.items() if value}

    def _read_replaced(self, entry: dict[str, Any]) -> Measurement:
        quartiles = entry["quartiles"] and tuple(entry["quartiles"])
        read = {"facts": self._facts[entry["facts"]], "quartiles": quartiles, **codes_in(entry, entry["status"])}
        read["clocks"] = _clocks_in(entry)
        return Measurement(**{**entry, **read, "measured_at": as_date(entry.get("measured_at"))})

    def _read_row(self, benchmark: str) -> Iterator[Measurement]:
        row, notes = self._row(benchmark), self._notes["cases"].get(benchmark, {})
        cells = [(place, stored, rows.usable(stored)) for place, stored in rows.cells_of(row)]
        places, results = [place for place, _, _ in cells], [cell["result"] for _, _, cell in cells]
        names = _noted_names(places, results, notes) if notes else case_names(places)
        started_at = as_date(row.get("started_at"))
        for place, stored, cell in cells:
            if place not in names:
                continue
            case, value, low, high = names[place], cell["result"], cell["stats_q_25"], cell["stats_q_75"]
            status = FAILED if value is None else OK if math.isfinite(value) else NOT_AVAILABLE
            if status == NOT_AVAILABLE and notes and case not in notes:
                continue  # a gap in the grid
            note = notes.get(case, {})
            self._cells[benchmark, case] = stored
            yield Measurement(
                benchmark=benchmark,
                case=case,
                params=dict(note.get("params", {})),
                version=str(row.get("version")),
                unit=note.get("unit") or self._units.get(benchmark) or _usual_unit(benchmark),
                status=status,
                value=value if status == OK else None,
                quartiles=(float(low), float(high)) if status == OK and low is not None else None,
                samples=cell["samples"] or (),
                number=cell["stats_number"] or 1,
                note=rows.oddity(stored) or str(note.get("note", "")),
                warnings=note.get("warnings", ()),
                work=note.get("work", {}),
                facts=self._facts[note["facts"]] if "facts" in note else {},
                source=note.get("source", ""),
                processes=note.get("processes"),
                peaks=note.get("peaks", {}),
                queueing=note.get("queueing"),
                clocks=_clocks_in(note),
                by_card=note.get("by_card", ()),
                allocated=note.get("allocated"),
                higher_is_better=note.get("higher_is_better"),
                measured_at=as_date(note["measured_at"]) if "measured_at" in note else started_at,
                **codes_in(note, status),
                reprs=None if "unit" not in note and notes and place == (repr(case),) else place,
            )


def _clocks_in(note: Mapping[str, Any]) -> Clocks | None:
    return Clocks(**note["clocks"]) if note.get("clocks") else None


def _noted_names(
    places: Sequence[tuple[str, ...]], results: Sequence[float | None], notes: Mapping[str, Any]
) -> dict[tuple[str, ...], str]:
    """Name the places of a row that has our notes. A gap in the grid is left out where a case has its name."""
    owners = {name: tuple(note["axes"]) for name, note in notes.items() if "axes" in note}
    named = set(owners.values())
    gaps = [result is not None and math.isnan(result) for result in results]
    for _, place in sorted(zip(gaps, places, strict=True)):
        if place not in named:
            owners.setdefault(case_name(place), place)
    return {place: name for name, place in owners.items()}


def _usual_unit(benchmark: str) -> str:
    """Tell the unit from the name, for a result that nothing else describes. "unit" stands for an unknown one."""
    last = benchmark.rpartition(".")[2]
    if re.match("(peak)?mem_|(Peak)?Mem[A-Z_]", last):
        return "bytes"
    if last in METRICS:
        return METRICS[last].unit
    return "seconds" if re.match("time(raw)?_|Time(raw)?[A-Z_]", last) else "unit"
