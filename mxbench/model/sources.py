"""The three things that the command can be given, each as variants to run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core import console
from ..core.errors import UserError
from ..inputs.checkpoint import Checkpoint, Shapes
from ..sampling.launcher import Launcher
from ..worker import inspect_model
from .variant import Variant

CHECKPOINT, BLOCK, ONNX_FILE = "a checkpoint", "a Gluon block", "an ONNX file"


@dataclass(frozen=True)
class Inputs:
    """What the user said of the model's variables."""

    shapes: Shapes
    files: Mapping[str, str]
    roles: Mapping[str, tuple[str, int]]


def kind_of(given: str) -> str:
    """Tell what kind of model the user has named. A file or a prefix that exists wins over a name that looks like
    MODULE:FUNCTION or FILE.onnx."""
    if Path(f"{given}-symbol.json").expanduser().exists() or Path(given).expanduser().is_dir():
        return CHECKPOINT
    if re.search(r"\.py(:\w+)?$", given):
        raise UserError(f"No file is executed. Name {given} as MODULE:FUNCTION, as you would import it from here.")
    if re.fullmatch(r"\w+(\.\w+)*:\w+", given):
        return BLOCK
    return ONNX_FILE if given.lower().endswith(".onnx") else CHECKPOINT


def of_checkpoint(
    launcher: Launcher, checkpoint: Checkpoint, inputs: Inputs, output: str | None, how: Mapping[str, Any]
) -> list[Variant]:
    console.say(f"Model: {checkpoint.symbol}, with {checkpoint.params or 'seeded weights'}.")
    if others := checkpoint.other_params():
        console.warn(f"No .params file has this model's name. Beside it lie {', '.join(others[:5])}: see --params.")
    arguments = {**checkpoint.arguments(inputs.shapes, output, inputs.files), "roles": inputs.roles, **how}
    return [Variant(str(checkpoint.symbol), launcher, "checkpoint", arguments)]


def of_onnx_file(launcher: Launcher, file: Path, inputs: Inputs) -> list[Variant]:
    console.say(f"Model: {file}.")
    return [Variant(str(file), launcher, "onnx_model", {"file": str(file), **vars(inputs)})]


def of_block(
    launcher: Launcher, function: str, params: Path | None, inputs: Inputs, how: Mapping[str, Any], folder: Path
) -> list[Variant]:
    """Make a Gluon block's two variants: not hybridised, and hybridised."""
    if not (inputs.shapes or inputs.files):
        raise UserError(f"{function} needs the shape of each input, in the order of its arguments: pass --shape.")
    console.say(f"Model: the block that {function} returns.")
    source = {"function": function, "search_in": str(Path.cwd())}
    variant = Variant(function, launcher, "gluon_block", {**source, **vars(inputs), **how})
    weights = params and str(params.expanduser().absolute())
    with variant.blamed(), variant.idle() as worker:
        traced = worker.call(
            inspect_model.trace_block, {**source, **vars(inputs), "folder": str(folder), "params": weights}
        )
    arguments = {**variant.arguments, **traced}
    return [Variant(function, launcher, "gluon_block", arguments, {"hybridized": on}) for on in (False, True)]


def exported(block: Variant) -> list[Variant]:
    """Give the block as the checkpoint that its export() writes."""
    if not block.arguments["params"]:
        raise UserError(f"{block.name} is no HybridBlock, so it has no graph to export.")
    arguments = {name: block.arguments[name] for name in ("symbol", "params", "shapes", "files", "roles")}
    return [Variant(block.name, block.launcher, "checkpoint", arguments)]
