"""models.toml, which makes a checkpoint a benchmark like the built-in ones."""

import contextlib
import difflib
import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import tomli

from ..core.benchmark import ModuleBenchmark
from ..core.errors import UserError
from .checkpoint import Checkpoint, Shapes, check_role, check_shape, locate

FILE_NAME = "models.toml"
KEYS: dict[str, Any] = {
    "prefix": str,
    "params": str,
    "epoch": int,
    "batch": int | list,
    "shapes": dict,
    "roles": dict,
    "output": str,
    "train": bool,
}
# Where a graph has one of these, a batch axis, an index or a length may be read from it. Only then are the roles a part
# of a model's version, so the stored series of all other models go on.
DECIDES_ROLES = re.compile(
    r'"op": "\w*(RNN|Sequence|SliceChannel|Embedding|one_hot|take|pick|ROI|Proposal|CTCLoss)|"use_length": "[Tt1]'
)


def registered_models(root: Path) -> list[ModuleBenchmark]:
    path = root / FILE_NAME
    if not path.is_file():
        return []
    content = path.read_bytes()
    try:
        settings = tomli.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error
    models = settings.pop("models", {})
    if settings or not isinstance(models, dict) or not all(isinstance(entry, dict) for entry in models.values()):
        raise UserError(f'{path} may hold only tables like [models.NAME], each with prefix = "PATH".')
    return [_benchmark(path, name, entry) for name, entry in models.items()]


def _benchmark(path: Path, name: str, entry: dict[str, Any]) -> ModuleBenchmark:
    where = f"{path}: [models.{name}]"
    for key, value in entry.items():
        if key not in KEYS:
            close = difflib.get_close_matches(key, KEYS) or KEYS
            raise UserError(f"{where} has the unknown key {key!r}. Did you mean {' or '.join(close)}?")
        if not isinstance(value, KEYS[key]) or isinstance(value, bool) != (KEYS[key] is bool):
            raise UserError(f"{where}: {key} cannot be {value!r}. See docs/your-model.md.")
    if "prefix" not in entry:
        raise UserError(f'{where} needs prefix = "PATH".')
    batches = entry.get("batch", 1)
    batches = batches if isinstance(batches, list) else [batches]
    if not batches or not all(type(batch) is int and batch > 0 for batch in batches):
        raise UserError(f"{where}: batch takes positive whole numbers, not {batches!r}.")
    shapes = {key: check_shape(shape, f"{where}: {key}", True) for key, shape in entry.get("shapes", {}).items()}
    roles = {key: check_role(role, f"{where}: {key}") for key, role in entry.get("roles", {}).items()}

    benchmark = functools.partial(
        ModuleBenchmark,
        "model_" + re.sub(r"\W+", "_", name).strip("_"),
        small=[{"batch": batch} for batch in batches],
        workload="checkpoint",
        trains=entry.get("train", False),
        audit="warn",
        tries_remedies=True,
    )
    try:
        params = path.parent / Path(entry["params"]).expanduser() if "params" in entry else None
        checkpoint = locate(path.parent / Path(entry["prefix"]).expanduser(), entry.get("epoch"), params)
        arguments = checkpoint.arguments(shapes, entry.get("output"), {})
        arguments |= {"roles": roles, "train": entry.get("train", False)}
        return benchmark(version=_version(checkpoint, arguments, shapes), arguments=arguments)
    except (UserError, OSError) as error:  # this machine may lack the files, and still run everything else
        return benchmark(version=0, fault=f"{where}: {error}")


def _version(checkpoint: Checkpoint, arguments: dict[str, Any], given_shapes: Shapes) -> str:
    """Hash what is computed, and not where the files lie or how the JSON is laid out."""
    has_another_batch_axis = any(0 in shape[1:] for shape in given_shapes.values())
    has_roles = arguments["roles"] or has_another_batch_axis or _decides_roles(checkpoint.symbol)
    meaning = [
        _digest(checkpoint.symbol),
        checkpoint.params and _digest(checkpoint.params),
        {key: shape if has_roles else shape[1:] for key, shape in arguments["shapes"].items()},
        arguments["output"],
    ]
    if has_roles:
        meaning.append(["roles", arguments["roles"]])
    if arguments["train"]:
        meaning.append(["train", True])
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:12]


def _decides_roles(symbol: Path) -> bool:
    with contextlib.suppress(ValueError, RecursionError):  # the workload reports that
        return bool(DECIDES_ROLES.search(json.dumps(json.loads(symbol.read_bytes()))))
    return False


def _digest(path: Path) -> str:
    status = path.stat()
    return _hash(path, status.st_size, status.st_mtime_ns)


@functools.cache
def _hash(path: Path, size: int, modified: int) -> str:
    digest = hashlib.sha256()
    if path.suffix == ".json":
        with contextlib.suppress(ValueError, RecursionError):  # the workload reports that
            digest.update(json.dumps(json.loads(path.read_bytes()), sort_keys=True).encode())
            return digest.hexdigest()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
