"""`mxbench sparse`"""

import argparse
import contextlib
import glob
import math
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core import console, errors
from ..core.reason import Reason
from ..core.units import readable
from ..inputs.libsvm import Table, read_libsvm
from ..machine.device import Device, choose_device
from ..machine.identity import describe_machine
from ..machine.nvml import Card
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault, Worker
from ..subject.project import Project
from ..worker import train_sparse
from . import options
from .output import print_json, print_lines, print_table
from .output_files import OutputFile
from .results_json import machine_json
from .results_view import measured_on

PHASES = ("read", "pull", "compute", "update")
STORE_ON_THE_CPU = "The store selects and updates the weight's rows on the CPU, and not on the card."
CLUSTER_VARIABLES = ("DMLC_PS_ROOT_URI", "DMLC_PS_ROOT_PORT", "DMLC_NUM_SERVER", "DMLC_NUM_WORKER")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="LibSVM text of two classes; it may be compressed")
    add("--test", type=Path, metavar="FILE", help="take the loss on this file, not on the training file")
    add("--epochs", type=options.positive(int, 9999), default=5, help="default: 5")
    add(
        "--batch",
        type=options.positive(int, 10**9),
        default=8192,
        help="rows for each worker (default: 8192)",
    )
    add("--optimizer", choices=["sgd", "adam", "adagrad"], default="sgd", help="default: sgd")
    add(
        "--kvstore",
        choices=["none", "local", "dist_sync", "dist_async"],
        default="none",
        help="default: none",
    )
    add("--workers", type=options.positive(int, 64), help="for a dist store on this machine (default: 2)")
    add("--checkpoint", type=os.path.abspath, metavar="PREFIX", help="save after each epoch")
    add("--index-base", type=int, choices=[0, 1], help="default: 0 if the file has an index 0, else 1")
    options.add_measuring(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    variables = _cluster_variables(arguments)
    if arguments.workers not in (None, 1) and not arguments.kvstore.startswith("dist"):
        raise errors.UserError("Several workers need --kvstore dist_sync or dist_async.")
    project = Project.nearest(arguments.config)
    if arguments.checkpoint:
        _check_checkpoint(arguments.checkpoint, arguments.epochs, project.cache)
    device = choose_device(arguments.device)
    workers = arguments.workers or 2 if arguments.kvstore.startswith("dist") and not variables else 1
    if device.gpu and workers > 1 and Card(device.gpu).takes_one_process:
        raise errors.UserError(
            f"The card is in exclusive-process mode, so {workers} workers cannot share it. "
            "Pass --workers 1 or --device cpu."
        )
    # A cluster's nodes may share a folder and a card.
    launching = options.pinned_launcher(project, arguments, holds_the_device=not variables)
    try:
        if variables.get("DMLC_ROLE", "worker") != "worker":
            console.warn("Whoever can reach this node's port can run code on it. Use a trusted network only.")
            with launching as launcher, launcher.worker("mxnet", launcher.use(None), timeout=math.inf) as worker:
                worker.call(train_sparse.serve, variables=dict(variables))
            return errors.OK
        document = _train(launching, arguments, variables)
    except Fault as fault:
        if fault.reason == Reason.INPUT:
            raise errors.UserError(str(fault)) from fault
        console.complain(f"Training stopped: {fault}")
        return errors.FAILED
    if arguments.json:
        print_json(document)
    else:
        _print(document, device)
    if not all(map(math.isfinite, document["nll"])):
        console.complain("The loss is not finite. Scale the features down.")
        return errors.FAILED
    return errors.OK


def _checkpoint_files(prefix: str, epochs: Iterable[int], cache: Path) -> list[OutputFile]:
    names = [f"{prefix}-symbol.json", *(f"{prefix}-{epoch:04}.params" for epoch in epochs)]
    return [OutputFile("--checkpoint", Path(name), cache) for name in names]


def _check_checkpoint(prefix: str, epochs: int, cache: Path) -> None:
    """Refuse a prefix with weights that this run would not replace, since they would pass for its own."""
    files = _checkpoint_files(prefix, range(1, epochs + 1), cache)
    for file in files:
        file.check()
    present = Path(prefix).parent.glob(f"{glob.escape(Path(prefix).name)}-[0-9][0-9][0-9][0-9].params")
    if others := set(present) - {file.path for file in files}:
        raise errors.UserError(
            f"{max(others)} would be taken for an epoch of this run. Choose another --checkpoint, or delete it."
        )


def _cluster_variables(arguments: argparse.Namespace) -> dict[str, str]:
    """Give the variables of a cluster, if another launcher has given this process a role."""
    role = os.environ.get("DMLC_ROLE")
    if not role:
        return {}
    if role not in ("worker", "server", "scheduler"):
        raise errors.UserError(f"DMLC_ROLE must be worker, server or scheduler, not {role!r}.")
    if missing := [name for name in CLUSTER_VARIABLES if not os.environ.get(name)]:
        raise errors.UserError(f"DMLC_ROLE is set, so {', '.join(missing)} must be too.")
    if not arguments.kvstore.startswith("dist"):
        raise errors.UserError("DMLC_ROLE is set: pass --kvstore dist_sync or dist_async, or unset it.")
    return {name: value for name, value in os.environ.items() if name.startswith("DMLC_")}


def _share(table: Table, stack: contextlib.ExitStack) -> dict[str, str]:
    """Move the arrays into files that workers can map. They have no names, so a kill leaves nothing behind."""
    paths = {}
    while table.arrays:
        name, array = table.arrays.popitem()
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        np.save(file, array)
        file.flush()
        paths[name] = f"/proc/{os.getpid()}/fd/{file.fileno()}"
    return paths


def _train(
    launching: contextlib.AbstractContextManager[Launcher], arguments: argparse.Namespace, variables: Mapping[str, str]
) -> dict[str, Any]:
    started = time.perf_counter()
    train = read_libsvm(arguments.file, index_base=arguments.index_base)
    test = read_libsvm(arguments.test, like=train.layout) if arguments.test else None
    layout, rows, parsing = train.layout, train.rows, time.perf_counter() - started
    if len(layout.classes) == 1:
        console.warn(f"Every row of {arguments.file} has the label {layout.classes[0]:g}.")
    if test and test.dropped:
        console.warn(f"{arguments.test}: dropped {test.dropped:,} features past the width of {layout.features:,}.")

    with contextlib.ExitStack() as stack:
        files = _share(train, stack)
        judged_on = _share(test, stack) if test else files
        launcher = stack.enter_context(launching)
        facts = launcher.announce("mxnet")
        worker = stack.enter_context(launcher.worker("mxnet", launcher.use(None)))
        settings = {key: getattr(arguments, key) for key in ("batch", "optimizer", "kvstore", "epochs")}
        task, started = {"features": layout.features, "files": files, **settings}, time.perf_counter()
        place = worker.call(train_sparse.start, task=task, workers=arguments.workers or 2, variables=dict(variables))
        preparing = time.perf_counter() - started
        saves = arguments.checkpoint if not variables or place["rank"] == 0 else None
        epochs = _run_epochs(worker, arguments, judged_on, saves, launcher.project.cache)
        if variables:
            worker.call(train_sparse.leave)

    steady = epochs[1:] or epochs  # the first holds the cold start
    seconds = {phase: sum(epoch[phase] for epoch in steady) / len(steady) for phase in PHASES}
    return {
        "machine": machine_json(describe_machine(launcher.device)),
        "rows": rows,
        "features": layout.features,
        "index_base": layout.index_base,
        "nll": [epoch["nll"] for epoch in epochs],
        "nll_on": "test" if test else "train",
        "rows_per_second": rows / sum(seconds.values()),
        "seconds": seconds,
        "load_seconds": {"parse": parsing, "prepare": preparing},
        "dropped_test_features": test.dropped if test else 0,
        **settings,
        "workers": place["workers"],
        "note": STORE_ON_THE_CPU if launcher.card and arguments.kvstore != "none" else None,
        "facts": facts,
    }


def _run_epochs(
    worker: Worker, arguments: argparse.Namespace, files: Mapping[str, str], prefix: str | None, cache: Path
) -> list[dict[str, float]]:
    epochs = []
    with console.progress(arguments.epochs) as start:
        for number in range(1, arguments.epochs + 1):
            start(f"epoch {number}")
            seconds = worker.call(train_sparse.epoch)
            if prefix:
                worker.call(train_sparse.save, prefix=prefix, epoch=number)
                for file in _checkpoint_files(prefix, [number], cache):
                    file.remember()
            epochs.append({**seconds, "nll": worker.call(train_sparse.evaluate, files=dict(files), batch=8192)})
    return epochs


def _print(document: Mapping[str, Any], device: Device) -> None:
    total, load = sum(document["seconds"].values()), document["load_seconds"]
    settings = "batch {batch}, {optimizer}, store {kvstore}, workers {workers}".format(**document)
    print_lines(
        [
            measured_on(describe_machine(device)),
            f"{document['rows']:,} rows, {document['features']:,} features; {settings}.",
            "",
        ]
    )
    losses = [{"epoch": str(i), f"{document['nll_on']} NLL": f"{nll:.6f}"} for i, nll in enumerate(document["nll"], 1)]
    print_table(losses, left=())
    phases = [
        {"phase": phase, "an epoch": readable(seconds, "seconds"), "share": f"{seconds / total:.0%}"}
        for phase, seconds in document["seconds"].items()
    ]
    print_table(phases, left={"phase"})
    which = "from the second epoch on" if len(losses) > 1 else "with the cold start, since there was one epoch"
    print(f"{document['rows_per_second']:,.0f} rows a second, {which}.")
    loading = ", ".join(f"{readable(seconds, 'seconds')} to {job}" for job, seconds in load.items())
    print(f"Not counted: {loading}.")
    print_lines(filter(None, [document["note"]]))
