"""models.toml, which makes a checkpoint a benchmark like the built-in ones."""

import contextlib
import difflib
import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli

from ..core.benchmark import ModuleBenchmark
from ..core.errors import UserError
from .checkpoint import Checkpoint, Shapes, check_role, check_shape, locate

FILE_NAME = "models.toml"
Batch = Annotated[int, msgspec.Meta(gt=0)]


class Entry(msgspec.Struct):
    """A table [models.NAME]. docs/models.md describes its keys."""

    prefix: str
    params: str | None = None
    epoch: int | None = None
    batch: Batch | Annotated[list[Batch], msgspec.Meta(min_length=1)] = 1
    shapes: dict[str, Any] = msgspec.field(default_factory=dict)
    roles: dict[str, Any] = msgspec.field(default_factory=dict)
    output: str | None = None
    train: bool = False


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


def _entry(table: dict[str, Any], where: str) -> Entry:
    keys = Entry.__struct_fields__
    for key in (key for key in table if key not in keys):
        close = difflib.get_close_matches(key, keys) or keys
        raise UserError(f"{where} has the unknown key {key!r}. Did you mean {' or '.join(close)}?")
    try:
        return msgspec.convert(table, Entry)
    except msgspec.ValidationError as error:
        raise UserError(f"{where}: {error}. See docs/models.md.") from error


def _benchmark(path: Path, name: str, table: dict[str, Any]) -> ModuleBenchmark:
    where = f"{path}: [models.{name}]"
    entry = _entry(table, where)
    batches = entry.batch if isinstance(entry.batch, list) else [entry.batch]
    shapes = {key: check_shape(shape, f"{where}: {key}", True) for key, shape in entry.shapes.items()}
    roles = {key: check_role(role, f"{where}: {key}") for key, role in entry.roles.items()}

    benchmark = functools.partial(
        ModuleBenchmark,
        "model_" + re.sub(r"\W+", "_", name).strip("_"),
        small=[{"batch": batch} for batch in batches],
        workload="checkpoint",
        trains=entry.train,
        audit="warn",
        tries_remedies=True,
    )
    try:
        params = path.parent / Path(entry.params).expanduser() if entry.params is not None else None
        checkpoint = locate(path.parent / Path(entry.prefix).expanduser(), entry.epoch, params)
        arguments = checkpoint.arguments(shapes, entry.output, {})
        arguments |= {"roles": roles, "train": entry.train}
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
