"""The `results/` folder: a subfolder a machine, and asv's list of benchmarks."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.benchmark import Benchmark
from ..core.errors import UserError
from . import files
from .files import Damaged, Foreign, backup_of, read_json, remove_abandoned, set_aside, write_atomically, write_json
from .result_file import ASV_FORMAT, ResultFile

MACHINE_FORMAT = 1
BENCHMARKS_FORMAT = 2
REMOVED = "is_removed"  # the key that marks a benchmark which the suite no longer has
OUR_NAME = re.compile(r"machine\.json|[0-9a-f]{8}(-.+\.json|\.verdicts)")


def machine_folders(results: Path) -> list[Path]:
    """List the machines' folders. Any other subfolder is the user's own."""
    folders = (path for path in results.glob("*") if path.is_dir())
    return sorted(path for path in folders if any(OUR_NAME.fullmatch(each.name) for each in path.glob("*")))


def result_paths(folder: Path, commit: str = "") -> Iterator[Path]:
    """List a machine's result files, with those that are damaged and without the user's own JSON."""
    paths = sorted(folder.glob("*.json"))
    chosen = (path for path in paths if path.name != "machine.json" and path.name.startswith(commit[:8]))
    return (path for path in chosen if OUR_NAME.fullmatch(path.name) or not _is_the_users(path))


def _is_the_users(path: Path) -> bool:
    with contextlib.suppress(Damaged, UserError, OSError):  # whoever reads the file reports these
        try:
            read_json(path, ASV_FORMAT, key="commit_hash")
        except (Foreign, IsADirectoryError):
            return True
    return False


def readable_files(paths: Iterable[Path], units: Mapping[str, str] | None = None) -> Iterator[ResultFile]:
    """Load result files, and pass over those that are damaged."""
    for path in paths:
        with contextlib.suppress(Damaged):
            yield ResultFile.load(path, units)


def read_machine(folder: Path) -> dict[str, Any]:
    """Read a machine's description, with what we had said of its device before stock asv rewrote the file."""
    machine = _read_machine_file(folder / "machine.json")
    if "device" not in machine:
        with contextlib.suppress(Damaged, FileNotFoundError):
            return _read_machine_file(backup_of(folder / "machine.json")) | machine
    return machine


def _read_machine_file(path: Path) -> dict[str, Any]:
    machine = read_json(path, MACHINE_FORMAT, key="machine")
    if not isinstance(machine["machine"], str):
        raise Damaged("it names no machine")
    return machine


def read_benchmarks(path: Path) -> dict[str, Any]:
    """Read asv's list of benchmarks. An entry that is misshapen is left out."""
    return {name: entry for name, entry in _read_list(path).items() if name == "version" or _is_entry(entry)}


def _read_list(path: Path) -> dict[str, Any]:
    listed = read_json(path, BENCHMARKS_FORMAT)
    if len(listed) > 1 and not any(map(_is_entry, listed.values())):
        raise Foreign("it is not a list of benchmarks")
    return listed


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and {"name", "params", "version"} <= entry.keys()


def _read_before_writing(path: Path, read: Callable[[Path], dict[str, Any]], is_due: bool) -> dict[str, Any]:
    """Read a file whose name the user might also have chosen. One that is absent or damaged reads as empty, and a
    damaged one is set aside once the writing `is_due`."""
    try:
        return read(path) if path.exists() else {}
    except Foreign as why:
        remedy = 'Move it, or choose another "results_dir".'
        raise UserError(f"asv needs the name of {path} for a file of its own, and {why}. {remedy}") from why
    except Damaged as why:
        if is_due:
            set_aside(path, why)
        return {}


def check_writable(results: Path, machines: Iterable[str] = ()) -> None:
    """Refuse a folder in which these machines' results could not be stored."""
    for folder in (results, *(results / machine for machine in machines)):
        files.check_folder_writable(folder)


def back_up(results: Path) -> None:
    """Give every file of ours its backup, whatever its machine, since one stock `asv rm` can rewrite them all. A
    file that cannot be read or copied is left as it is, and temporary files that a kill has left are removed."""
    remove_abandoned(results)
    for folder in machine_folders(results):
        remove_abandoned(folder)
        for path in result_paths(folder):
            with contextlib.suppress(Damaged, UserError, OSError):
                ResultFile.back_up(path)
        path = folder / "machine.json"
        with contextlib.suppress(Damaged, UserError, OSError):
            if not backup_of(path).exists() and "device" in _read_machine_file(path):
                write_atomically(backup_of(path), path.read_bytes())


def check_machine(results: Path, machine: Mapping[str, str]) -> None:
    """Refuse a name whose history was measured on another kind of device."""
    folder = results / machine["machine"]
    stored = _read_before_writing(folder / "machine.json", lambda _: read_machine(folder), is_due=False)
    if any(stored.get(key, machine[key]) != machine[key] for key in ("device", "gpu")):
        raise UserError(
            f"The machine {folder.name!r} holds results from {stored.get('gpu') or 'the CPU'}, and this run is on "
            f"{machine['gpu'] or 'the CPU'}. Give it another name with --machine or MXBENCH_MACHINE."
        )


def as_asv_described(folder: Path) -> dict[str, Any]:
    """Give the description of a machine whose history stock asv began, and nothing for any other. asv's site continues
    a line only where new results repeat it."""
    with contextlib.suppress(Damaged, FileNotFoundError):
        stored = _read_machine_file(folder / "machine.json")
        if "arch" in stored and "device" not in stored:
            return {key: value for key, value in stored.items() if key != "version"}
    return {}


def save_machine(results: Path, machine: Mapping[str, str]) -> None:
    path = results / machine["machine"] / "machine.json"
    _read_before_writing(path, _read_machine_file, is_due=True)
    is_stock = bool(as_asv_described(path.parent))  # then it stays as it is, and only the backup names the device
    ours = {**machine, "version": MACHINE_FORMAT}
    write_json(backup_of(path) if is_stock else path, ours, indent=4, with_backup=not is_stock)


def read_listed(results: Path) -> tuple[dict[str, Mapping[str, Any]], list[str]]:
    """Read what asv's list says of each benchmark, and give a sentence for what is left out. For results that asv
    stored, nothing else has their units and the names of their parameters."""
    try:
        listed = {name: entry for name, entry in _read_list(results / "benchmarks.json").items() if name != "version"}
    except FileNotFoundError:
        return {}, []
    except (Damaged, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        lost = "Units, directions and the names of parameters may be missing until the next run writes it again."
        return {}, [f"benchmarks.json is damaged, and is left out: {why}. {lost}"]
    misshapen = [name for name, entry in listed.items() if not _is_entry(entry)]
    problems = [f"benchmarks.json: its entry for {name} is misshapen, and is left out." for name in misshapen]
    return {name: entry for name, entry in listed.items() if name not in misshapen}, problems


def save_benchmarks(results: Path, benchmarks: Sequence[Benchmark], only: Sequence[str] = ()) -> None:
    """List the suite's benchmarks, or with `only` those further series of some of them.

    Benchmarks and cases that only the stored list has stay in it, since asv shows nothing that it lacks. Such a
    benchmark is marked as removed.
    """
    path = results / "benchmarks.json"
    listed = _read_before_writing(path, _read_list, is_due=True) or {"version": BENCHMARKS_FORMAT}
    if not only:
        present = {each.metric(series).name for each in benchmarks for series in (*each.series, *each.unasked_series)}
        for name, entry in ((name, entry) for name, entry in listed.items() if _is_entry(entry)):
            listed[name] = {key: value for key, value in entry.items() if key != REMOVED}
            listed[name] |= {} if name in present else {REMOVED: True}
    for benchmark in (each for each in benchmarks if not each.fault and (each.small or not each.finds_cases)):
        for entry in map(benchmark.asv_entry, only or benchmark.series):
            old: Any = listed.get(entry["name"])
            if (
                _is_entry(old)
                and old["version"] == entry["version"]
                and old.get("param_names") == entry["param_names"] == ["case"]
            ):
                entry["params"] = [list(dict.fromkeys(entry["params"][0] + old["params"][0]))]
            listed[entry["name"]] = entry
    write_json(path, listed, indent=1)
