"""The flags of `mxbench model`, and which of them go together."""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..core.errors import UserError
from ..inputs.checkpoint import check_role, check_shape
from ..model.sources import BLOCK, CHECKPOINT, ONNX_FILE, Inputs
from . import options

MAX = "max"
NOT_FOR = {
    CHECKPOINT: (),
    BLOCK: ("epoch", "output"),
    ONNX_FILE: ("epoch", "params", "output", "train", "dtype", "against", "profile", "mxnet"),
}

T = TypeVar("T")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_list(flag: str, metavar: str, text: str) -> None:
        add(flag, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")

    add = parser.add_argument
    add("model", metavar="MODEL", help="a checkpoint's prefix or either file, MODULE:FUNCTION for Gluon, or FILE.onnx")
    add("--params", type=Path, metavar="FILE", help="the weights, whatever their name")
    add("--epoch", type=int, help="default: the latest")
    add("--output", metavar="LAYER", help="cut the model at this layer")
    add_list("--shape", "[NAME=]1,3,32,32", "an input's shape, in which a 0 marks the batch axis")
    add_list("--input", "[NAME=]FILE.npy", "an input's values (default: seeded)")
    add_list("--role", "NAME=ROLE", "what a variable is for, where the graph misleads")
    add("--batch", type=_batches, action="extend", default=[], metavar="1,8,max", help="default: that of the shape")
    add("--train", action="store_true", help="time the forward and backward pass")
    add("--dtype", choices=["float16", "float32", "float64"], help="convert the model; float16 is mixed precision")
    add("--against", choices=["onnxruntime"], help="export the model, compare the outputs, and measure both")
    add("--save-onnx", type=Path, metavar="FILE", help="keep the export, if it agrees")
    add("--save-output", type=Path, metavar="FILE.npy", help="the output for --input; .npz holds several")
    add("--profile", action="store_true", help="also show the slowest operators and layers")
    options.add_measuring(parser)
    options.add_cache(parser)
    options.add_json(parser)


def _batches(text: str) -> list[int | str]:
    return [MAX if part.strip() == MAX else options.positive(int)(part) for part in text.split(",")]


def check_together(arguments: argparse.Namespace, kind: str) -> None:
    for name in NOT_FOR[kind]:
        if getattr(arguments, name) is not None and getattr(arguments, name) is not False:
            raise UserError(f"--{name} does not apply to {kind}.")
    if arguments.save_onnx and not arguments.against:
        raise UserError("--save-onnx keeps the model that --against onnxruntime exports and checks. Pass that too.")
    if arguments.against and (arguments.train or arguments.dtype):
        raise UserError("--against compares inference with the model as it is stored. Leave out --train and --dtype.")
    if arguments.against and MAX in arguments.batch:
        raise UserError(
            "--against compares at given batches. Keep the export with --batch 1,2 --save-onnx FILE, and then run "
            "`mxbench model FILE --batch max`."
        )


def inputs_of(arguments: argparse.Namespace) -> Inputs:
    return Inputs(
        _once_each(map(_shape, arguments.shape), "--shape"),
        _once_each(map(_input, arguments.input), "--input"),
        _once_each(map(_role, arguments.role), "--role"),
    )


def input_files(arguments: argparse.Namespace) -> list[str]:
    return [file for _, file in map(_input, arguments.input)]


def _once_each(pairs: Iterable[tuple[str, T]], flag: str) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise UserError(
                f"{flag} is given twice for {name or 'an input without a name'}. Use NAME=... once for each."
            )
    return found


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    parts = re.split(r"\s*[,x×]\s*|\s+", sizes.strip("()[], "))
    numbers = [int(part) if re.fullmatch(r"-?[0-9]{1,30}", part) else part for part in parts]
    return name, check_shape(numbers, f"--shape {text}", marks_batch=True)


def _input(text: str) -> tuple[str, str]:
    name, _, file = ("", "", text) if "=" not in text or Path(text).exists() else text.partition("=")
    return name, str(Path(file).expanduser().absolute())


def _role(text: str) -> tuple[str, tuple[str, int]]:
    name, _, role = text.rpartition("=")
    if not name:
        raise UserError(f"--role {text} is not of the form NAME=ROLE.")
    return name, check_role(role, f"--role {text}")
