"""`mxbench model`"""

import argparse
import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..compare.outputs import MATCH
from ..core import console, errors
from ..inputs.checkpoint import locate
from ..machine.device import Device, choose_device
from ..machine.identity import describe_machine
from ..model import measuring, remedies, sources, view
from ..model.differences import drift
from ..model.largest_batch import find_largest
from ..model.onnx_runtime import Export, check_stays_on_the_card
from ..model.variant import Variant
from ..profile.recording import record
from ..profile.shares import of_one
from ..sampling.launcher import Launcher
from ..sampling.sampler import Measured
from ..sampling.workers import Fault
from ..subject import pinned
from ..subject.environments import Pinned
from ..subject.project import Project
from ..worker import inspect_model
from ..worker.inspect_model import Seen
from . import options
from .model_arguments import MAX, add_arguments, check_together, input_files, inputs_of
from .output import print_json, print_lines, print_table
from .output_files import OutputFile, output_file
from .profile_view import CAVEAT, print_profile
from .results_json import as_json
from .results_view import exit_status, print_results

__all__ = ["add_arguments", "main"]

Runs = list[tuple[Variant, int]]  # each with a batch


def main(arguments: argparse.Namespace) -> int:
    kind = sources.kind_of(arguments.model)
    check_together(arguments, kind)
    project = Project.nearest(arguments.config)
    others = [*input_files(arguments), *filter(None, [arguments.save_onnx])]
    save_output = output_file("--save-output", arguments.save_output, project.cache, others)
    save_onnx = output_file("--save-onnx", arguments.save_onnx, project.cache)
    if MAX in arguments.batch and not choose_device(arguments.device).gpu:
        raise errors.UserError("--batch max needs a card. On the CPU it would run the machine out of memory.")

    with contextlib.ExitStack() as stack:
        launcher = stack.enter_context(options.pinned_launcher(project, arguments))
        machine = describe_machine(launcher.device)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mxbench-")))
        able = launcher if kind == sources.ONNX_FILE else _able_to_run_mxnet(launcher, arguments, stack)
        variants = _variants(arguments, kind, able, folder)
        listed = [batch for batch in dict.fromkeys(arguments.batch) if batch != MAX]
        variants = remedies.apply(variants, sorted(listed) or [None])
        main_variant = variants[-1]
        # Bad input ends the command here, before any time is spent on measuring.
        seen = main_variant.first_to_run(
            [1, *sorted(listed), None] if MAX in arguments.batch else sorted(listed) or [None]
        )
        if not arguments.json:
            print_table(view.variable_rows(seen.variables), left={"variable", "role", "shape", "dtype", "values"})
        if kind == sources.ONNX_FILE:
            check_stays_on_the_card(main_variant, seen.batch)
        if arguments.against and seen.not_finite:
            raise errors.UserError(f"MXNet's own outputs cannot be compared. {_not_finite(seen)}")
        if save_output:
            _save_output(main_variant, seen, arguments, save_output)
        document: dict[str, Any] = {
            "checkpoint": _files(main_variant) if kind == sources.CHECKPOINT else None,
            "variables": seen.variables,
            "drift": drift(main_variant, seen.batch, folder) if arguments.dtype else None,
            "agreement": None,
        }

        limits = [(each, find_largest(each, seen.batch)) for each in variants if MAX in arguments.batch]
        runs = [(each, batch) for batch in listed or [seen.batch] for each in variants]
        if limits:
            runs = [(each, batch) for each, limit in limits for batch in sorted({*listed, *limit.ladder})]
        if arguments.against:
            export = _export(main_variant, launcher, folder, stack)
            document["agreement"] = asdict(export.check(list(dict.fromkeys([seen.batch, *listed]))))
            runs = _side_by_side(main_variant, export, listed or [seen.batch], launcher, document, save_onnx)
        samplers = measuring.measure(runs) if runs else []
        measured = measuring.results(samplers, _warnings(seen))
        document["speedups"] = measuring.speedups(samplers)
        document["batches"] = [measuring.batch_limits(each, limit, measured) for each, limit in limits]
        profile = _profile(main_variant, seen.batch) if arguments.profile else None

    if arguments.json:
        shares: dict[str, Any] = {key: profile[key] if profile else [] for key in ("operators", "layers")}
        print_json({**as_json(machine, measured), **document, **shares})
    else:
        _print(machine, measured, document, _warnings(seen))
        if profile:
            print()
            print_profile(str(main_variant.case(seen.batch)), profile)
            print(CAVEAT)
    return exit_status(measured) if measured else errors.FAILED


def _beside(launcher: Launcher, device: Device, stack: contextlib.ExitStack, **environment: Any) -> Launcher:
    """Make another launcher, under the locks that are held for this one."""
    pinned_one = Pinned(launcher.project, device, **environment)
    other = Launcher(launcher.project, device, pinned_one, timeout=launcher.timeout)
    other.standing_warnings = launcher.standing_warnings if device.gpu else set()
    return stack.enter_context(other)


def _able_to_run_mxnet(launcher: Launcher, arguments: argparse.Namespace, stack: contextlib.ExitStack) -> Launcher:
    gpu = launcher.device.gpu
    if not gpu or arguments.python or int(gpu.capability.split(".")[0]) <= pinned.NEWEST_CAPABILITY:
        return launcher
    if not arguments.against:
        raise errors.UserError(
            f"The MXNet wheels have no code for this card, of compute capability {gpu.capability}. Time the model's "
            "inference on it with --against onnxruntime, name your own build with --python, or pass --device cpu."
        )
    console.say(
        "No MXNet wheel runs on this card, so MXNet gives its values on the CPU, and only ONNX Runtime is timed."
    )
    return _beside(launcher, Device(None), stack, choice=options.chosen_mxnet(arguments))


def _variants(arguments: argparse.Namespace, kind: str, launcher: Launcher, folder: Path) -> list[Variant]:
    inputs, how = inputs_of(arguments), {"train": arguments.train, "dtype": arguments.dtype}
    if kind == sources.ONNX_FILE:
        variants = sources.of_onnx_file(launcher, Path(arguments.model).expanduser().absolute(), inputs)
    elif kind == sources.CHECKPOINT:
        checkpoint = locate(Path(arguments.model), arguments.epoch, arguments.params)
        variants = sources.of_checkpoint(launcher, checkpoint, inputs, arguments.output, how)
    else:
        variants = sources.of_block(launcher, arguments.model, arguments.params, inputs, how, folder)
        if arguments.against:
            variants = sources.exported(variants[-1])
    launcher.announce(variants[0].framework)
    return variants


def _files(variant: Variant) -> dict[str, str | None]:
    return {name: variant.arguments[name] for name in ("symbol", "params")}


def _save_output(variant: Variant, seen: Seen, arguments: argparse.Namespace, file: OutputFile) -> None:
    if arguments.input and seen.has_seeded_weights:
        raise errors.UserError(
            f"{variant.name} has no weights of its own, so its output for --input would be noise. Pass --params FILE."
        )
    with variant.blamed(), variant.built(None if arguments.input else seen.batch) as worker:
        content = worker.call(inspect_model.outputs, archive=file.path.suffix == ".npz")
    file.write(content)


def _export(reference: Variant, launcher: Launcher, folder: Path, stack: contextlib.ExitStack) -> Export:
    """Prepare the export to ONNX. The exporter and ONNX Runtime are the pinned ones, whichever MXNet is measured."""
    runtime = _beside(launcher, launcher.device, stack)
    runtime.announce("onnxruntime")
    return Export(reference, _beside(launcher, Device(None), stack, requirements=pinned.ONNX), runtime, folder)


def _side_by_side(
    mxnet: Variant,
    export: Export,
    batches: Sequence[int],
    launcher: Launcher,
    document: Mapping[str, Any],
    keep: OutputFile | None,
) -> Runs:
    """List what is to be timed, which is nothing unless the outputs agree."""
    if document["agreement"]["status"] != MATCH:
        return []
    if keep:
        keep.write(export.file.read_bytes())
    first = next(iter(export.variants))
    check_stays_on_the_card(export.variants[first], first)
    timed = [replace(mxnet, params={"runtime": "mxnet"})] if mxnet.launcher.device == launcher.device else []
    return [(each, batch) for batch in batches for each in (*timed, export.variants.get(batch)) if each]


def _warnings(seen: Seen) -> list[str]:
    if not seen.not_finite:
        return seen.cautions
    return [*seen.cautions, _not_finite(seen)]


def _not_finite(seen: Seen) -> str:
    arrays = ", ".join(seen.not_finite[:3])
    return f"Some values are not finite, in {arrays}. Check the variables' roles, or give real values with --input."


def _print(
    machine: Mapping[str, str], measured: Measured, document: Mapping[str, Any], warnings: Sequence[str]
) -> None:
    if measured:
        print_results(machine, measured)
    print_lines([*([] if measured else warnings), *view.findings(document)])


def _profile(variant: Variant, batch: int) -> dict[str, Any] | None:
    try:
        return of_one(record([variant.target], variant.case(batch), variant.step)[0])
    except Fault as fault:  # the timings are still good
        console.warn(f"There is no profile. Under the profiler, the model does not run: {fault}.")
        return None
