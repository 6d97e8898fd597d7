"""Planting secrets and paths, and searching what is published for them."""

import csv
import json
import string

from .subjects import Subject

PUBLISHED = ("results", "dashboard", "html", "gate.md", "gate.json")
WINDOW = 8  # so many characters in a row give a secret away


def word(rng, length):
    return "".join(rng.choices(string.ascii_letters + string.digits, k=length))


def set_up(scratch, source, **settings):
    """Leave one file of benchmarks, which makes each command quicker."""
    for path in (scratch.path / "benchmarks").glob("[a-z]*.py"):
        path.unlink()
    (scratch.path / "benchmarks/plain.py").write_text(source)
    Subject.configure(scratch, **settings)
    return scratch.commit("Add the benchmarks")


def published(scratch, names=PUBLISHED):
    """Read the name and the contents of each published file, but for the libraries that the sites come with."""
    paths = [path for name in names for path in (scratch.path / name, *(scratch.path / name).rglob("*"))]
    files = [path for path in paths if path.is_file() and ".min." not in path.name]
    named = {str(path.relative_to(scratch.path)): path.read_bytes().decode(errors="replace") for path in files}
    return {name: f"{name}\n{text}" for name, text in named.items()}


def leaks(planted, texts):
    """List each planted value of which a piece is in one of the texts, with that text's name."""
    found = []
    for value in planted:
        pieces = {line[i : i + WINDOW] for line in value.splitlines() for i in range(len(line) - WINDOW + 1)}
        assert pieces, value
        found += [(value, name) for name, text in texts.items() if any(piece in text for piece in pieces)]
    return found


def csv_rows(scratch):
    with (scratch.path / "dashboard/mxbench/results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def store_as_released(scratch, commit, variables, values, notes=None):
    """Write the file that mxbench 1.0.0 wrote for `plain.track_cost`. `values` and `notes` are by parameter."""
    name = "mxnet-1.9.1" + "".join(f"-{key}{value}" for key, value in sorted(variables.items())).replace("/", "_")
    described = {"unit": "seconds", "facts": "0"}
    cases = {p: {"params": {"p": p}, **described, "note": (notes or {}).get(p, "")} for p in values}
    data = {
        **{"version": 2, "commit_hash": commit, "env_name": name, "date": 0, "python": "3.11", "requirements": {}},
        "params": {"machine": "m", "environment": name},
        "env_vars": variables,
        "result_columns": ["result", "params", "version"],
        "results": {"plain.track_cost": [list(values.values()), [list(map(repr, values))], "1"]},
        "mxbench": {"format": 1, "facts": {"0": {"threads": "1"}}, "cases": {"plain.track_cost": cases}},
    }
    entry = {"name": "plain.track_cost", "version": "1", "unit": "seconds", "type": "track", "param_names": ["p"]}
    entry |= {"params": [list(map(repr, values))], "code": f"params = {list(values)}"}
    (scratch.path / "results/m").mkdir(parents=True, exist_ok=True)
    (scratch.path / "results/m/machine.json").write_text(json.dumps({"machine": "m", "version": 1}))
    (scratch.path / "results/benchmarks.json").write_text(json.dumps({"plain.track_cost": entry, "version": 2}))
    path = scratch.path / f"results/m/{commit[:8]}-{name}.json"
    path.write_text(json.dumps(data))
    return path
