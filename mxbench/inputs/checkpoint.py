"""Finding a checkpoint's files, and the input shapes that lie beside them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import UserError

Shapes = dict[str, list[int]]
LARGEST_SHAPES_FILE = 2**20
ROLES = ("input", "index", "length", "boxes", "image_size", "label", "state", "weight")


@dataclass(frozen=True)
class Checkpoint:
    prefix: Path
    symbol: Path
    params: Path | None

    def arguments(self, shapes: Shapes, output: str | None, files: Mapping[str, str]) -> dict[str, Any]:
        """Give the arguments for bench_models.checkpoint. Shapes that are given win over those in files."""
        return {
            "symbol": str(self.symbol),
            "params": self.params and str(self.params),
            "shapes": {**({} if "" in shapes else self._stored_shapes(any_name=not (shapes or files))), **shapes},
            "files": dict(files),
            "output": output,
        }

    def other_params(self) -> list[str]:
        """List the .params files beside a symbol that has none of its own."""
        return [] if self.params else [path.name for path in _visible(self.symbol.parent, "*.params")]

    def _stored_shapes(self, any_name: bool) -> Shapes:
        folder, own = self.prefix.parent, self.prefix.name
        paths = [folder / name for name in (f"{own}-shapes.json", f"{own}-signature.json", "signature.json")]
        others = _visible(folder, "*-shapes.json") if any_name else []
        if len(others) == 1 and not Path(str(others[0]).removesuffix("-shapes.json") + "-symbol.json").exists():
            paths += others  # as SageMaker names it, whatever the model's name
        path = next(filter(Path.is_file, paths), None)
        return read_shapes(path) if path else {}


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Archives from macOS leave a hidden ._NAME beside each file."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def locate(given: Path, epoch: int | None = None, params: Path | None = None) -> Checkpoint:
    """Find a checkpoint from a prefix, either file, or a folder that holds one model. The default is the latest
    epoch."""
    given = given.expanduser().absolute()
    if given.is_dir() and not Path(f"{given}-symbol.json").exists():
        symbols = _visible(given, "*-symbol.json")
        if len(symbols) != 1:
            raise UserError(f"{given} holds {len(symbols)} files named *-symbol.json. Give the path of one.")
        given = symbols[0]
    prefix, symbol = _prefix_and_symbol(given)
    if params and (epoch is not None or given.suffix == ".params"):
        raise UserError(
            f"The weights are chosen twice, by {params} and by {'the epoch' if epoch is not None else given}."
        )
    if file := (
        params.expanduser().absolute() if params else given if given.suffix == ".params" and epoch is None else None
    ):
        if not file.is_file():
            raise UserError(f"{file} does not exist.")
        return Checkpoint(prefix, symbol, file)
    pattern = re.compile(re.escape(prefix.name) + r"-(\d+)\.params")
    epochs = {int(found[1]): path for path in prefix.parent.iterdir() if (found := pattern.fullmatch(path.name))}
    if epoch is not None and epoch not in epochs:
        raise UserError(f"{prefix}-{epoch:04}.params does not exist. Its epochs are: {sorted(epochs) or 'none'}.")
    if epochs:
        return Checkpoint(prefix, symbol, epochs[max(epochs) if epoch is None else epoch])
    unnumbered = Path(f"{prefix}.params")
    return Checkpoint(prefix, symbol, unnumbered if unnumbered.is_file() else None)


def _prefix_and_symbol(given: Path) -> tuple[Path, Path]:
    """Find the prefix and the symbol's file. A number at the end of a .params file's name is its epoch, or else a part
    of the prefix."""
    named = re.fullmatch(r"(.*?)(-symbol\.json|-shapes\.json|(-\d+)?\.params|\.json)?", given.name, re.DOTALL)
    assert named
    prefixes = [given.parent / (named[1] + number) for number in dict.fromkeys([named[3] or "", ""])]
    for prefix in prefixes:
        symbol = given if named[2] == ".json" else Path(f"{prefix}-symbol.json")
        if symbol.is_file():
            return prefix, symbol
    is_params = given.suffix == ".params"
    others = [path.name for path in _visible(given.parent, "*.json" if is_params else "*-symbol.json")]
    raise UserError(
        f"{symbol} does not exist."
        + (f" That folder has {', '.join(others[:5])}." if others else "")
        + (f" Name the symbol's file in its place, and add --params {given}." if is_params else "")
    )


def read_shapes(path: Path) -> Shapes:
    """Either [{"name", "shape"}] or a model server's {"inputs": [{"data_name", "data_shape"}]}."""
    if path.stat().st_size > LARGEST_SHAPES_FILE:
        raise UserError(f"{path} is over 1 MiB, which no list of shapes is.")
    try:
        data = json.loads(path.read_bytes())
        entries = data["inputs"] if isinstance(data, dict) else data
        named = {
            e["name" if "name" in e else "data_name"]: e["shape" if "shape" in e else "data_shape"] for e in entries
        }
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}.") from error
    except (KeyError, TypeError) as error:
        raise UserError(f'{path} must look like [{{"name": "data", "shape": [1, 3, 224, 224]}}].') from error
    return {str(name): check_shape(shape, f"{path}: {name}") for name, shape in named.items()}


def check_shape(shape: Any, where: str, marks_batch: bool = False) -> list[int]:
    """Read a shape, or refuse it. The first size may be left open, as 0, -1 or null. With `marks_batch`, a 0 may stand
    for any one."""
    if isinstance(shape, list) and shape:
        first, *rest = (int(size) if isinstance(size, float) and size.is_integer() else size for size in shape)
        sizes = [0 if first in (None, -1) else first, *rest]
        if all(type(size) is int and size >= 0 for size in sizes) and sizes.count(0) <= (marks_batch or not sizes[0]):
            return sizes
    raise UserError(f"{where}: {shape!r} is not a shape. It takes positive whole numbers, such as 1, 3, 224, 224.")


def check_role(text: Any, where: str) -> tuple[str, int]:
    """Read the role, and its limit or 0."""
    if found := re.fullmatch(rf"({'|'.join(ROLES)})|(index|length):([1-9][0-9]{{0,8}})", str(text)):
        return found[1] or found[2], int(found[3] or 0)
    raise UserError(f"{where}: {text!r} is not a role. They are {', '.join(ROLES)}, and index:N and length:N.")
