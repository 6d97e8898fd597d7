"""`mxbench doctor`"""

import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..core import errors
from ..core.benchmark import ANY_FRAMEWORK
from ..core.privacy import redact
from ..executors.choosing import machine_of
from ..executors.inline import Inline
from ..machine.device import asks_for_several
from ..machine.nvml import Card
from ..sampling.failures import held_back
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault
from ..subject.code import Code
from ..subject.config import PINNED_TYPE
from ..subject.environments import Environment
from ..subject.matrix_cards import card_settings, devices_of
from ..subject.project import Project
from ..worker import checkup
from . import options
from .output import print_json, print_lines

Finding = tuple[str, str, str]  # ok, warning or fault; the subject; what was found, with any remedy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_measuring(parser, several=True)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.nearest(arguments.config)
    findings = list(_host(project))  # before our own processes add to the load
    try:
        for device in devices_of(project, arguments.device, card_settings(project)[0]):
            executor = Inline(
                project.cache, device, machine_of(project, device, None, asks_for_several(arguments.device))
            )
            for finding in _measuring(
                executor, options.environments(project, arguments, executor)[0], arguments.timeout
            ):
                findings.append(finding)  # one at a time, so that a fault keeps those before it
    except errors.UserError as error:
        findings.append(("fault", "measuring", redact(str(error))))
    usable = all(level != "fault" for level, _, _ in findings)
    if arguments.json:
        checks = [dict(zip(("status", "subject", "message"), finding, strict=True)) for finding in findings]
        print_json({"usable": usable, "checks": checks})
    else:
        print_lines(f"{level:8}{subject:11}{message}" for level, subject, message in findings)
        print(f"This machine {'can' if usable else 'cannot'} measure.")
    return errors.OK if usable else errors.UNUSABLE


def _host(project: Project) -> Iterator[Finding]:
    load, cores = os.getloadavg()[0], len(os.sched_getaffinity(0))
    if load > cores / 2:
        yield (
            "warning",
            "load",
            f"The load is {load:.1f} on {cores} cores: stop other work, or use `mxbench gate`.",
        )
    governor = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
    if governor.exists() and (name := governor.read_text().strip()) != "performance":
        yield (
            "warning",
            "clock",
            f"The CPU's governor is {name}: run `cpupower frequency-set -g performance`.",
        )
    if (free := shutil.disk_usage(project.root).free / 2**30) < 5:
        yield "warning", "disk", f"{free:.1f} GiB are free, and the CUDA environment takes 3.6: free some."
    if changed := project.uncommitted():
        yield "warning", "git", f"A run leaves out uncommitted changes: commit {', '.join(changed[:5])}."


def _measuring(executor: Inline, environment: Environment, timeout: float | None) -> Iterator[Finding]:
    yield "warning" if executor.device.why_cpu else "ok", "device", f"Runs measure {executor.device}."
    yield "ok", "machine", f"Results are stored under {executor.machine['machine']}."
    with executor:
        launcher = executor.launcher(environment, timeout=timeout)
        if launcher.card:
            yield from _card(launcher.card, launcher.standing_warnings)
        project = launcher.project
        has_mxnet = project.is_mxnet or project.config.environment_type == PINNED_TYPE
        framework = "mxnet" if has_mxnet else ANY_FRAMEWORK
        code = launcher.use(project.revision() if launcher.environment.installs else None)
        facts, adjustments = launcher.facts(framework), launcher.adjustments(framework)
        tried = [*_convolution(launcher, framework, code), *_tracing(launcher, framework, code)]
    if has_mxnet:
        build = f" (build {facts['build']})" if "build" in facts else ""
        yield "ok", "MXNet", f"{facts['framework']}{build}, NumPy {facts['numpy']}, Python {facts['python']}."
    else:
        yield "ok", "Python", f"{facts['python']}, in {launcher.environment.name}."
    yield from tried
    for reason in adjustments:
        yield "warning", "MXNet", reason
    yield "ok", "threads", f"{facts['threads']} on the CPU; OMP_NUM_THREADS sets that."
    if "tf32" in facts:
        yield "ok", "TF32", f"It is {facts['tf32']}; NVIDIA_TF32_OVERRIDE=0 turns it off."
    for name, harmful in (("MXNET_ENGINE_TYPE", "NaiveEngine"), ("CUDA_LAUNCH_BLOCKING", "1")):
        if facts.get(name) == harmful:
            yield "warning", "settings", f"{name}={harmful} is for debugging and slows every step: unset it."
    if project.is_built_in:
        hint = launcher.environment.why_skip("torch", alone=False)
        yield "ok", "PyTorch", f"Its benchmarks are skipped: {hint}." if hint else "It is installed."


def _convolution(launcher: Launcher, framework: str, code: Code) -> Iterator[Finding]:
    if not launcher.card:
        return
    try:
        with launcher.worker(framework, code, work="A convolution") as worker:
            if name := worker.call(checkup.convolve):
                yield "ok", "cuDNN", f"A convolution runs in {name}."
    except Fault as fault:
        level = "warning" if framework == ANY_FRAMEWORK else "fault"  # a user's benchmarks may not need it
        yield level, "cuDNN", f"A convolution does not run: {str(fault).rstrip('.')}."


def _tracing(launcher: Launcher, framework: str, code: Code) -> Iterator[Finding]:
    if not launcher.card:
        return
    try:
        with held_back(), launcher.worker(framework, code, work="CUPTI") as worker:
            worker.call(checkup.trace)
        yield "ok", "CUPTI", "It starts, so GPU time can be measured."
    except Fault as fault:
        yield "warning", "CUPTI", f"GPU time is n/a: {fault}."


def _clock(card: Card) -> Iterator[Finding]:
    if not (clocks := card.clocks()):
        return
    if clocks.is_locked:
        yield "ok", "clock", f"The SM clock is locked, and is at {clocks.sm} MHz."
        return
    lock = f"sudo nvidia-smi -i {card.index()} --lock-gpu-clocks=tdp,tdp"
    yield (
        "ok",
        "clock",
        f"No lock of the SM clock is seen. For steady times, run `{lock}`; --reset-gpu-clocks undoes that.",
    )


def _card(card: Card, standing: set[str]) -> Iterator[Finding]:
    if card.fault:
        yield (
            "warning",
            "NVML",
            f"{card.fault}, so memory and energy are n/a: repair the driver until nvidia-smi works.",
        )
        return
    yield (
        "ok",
        "card",
        ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in card.facts().items()) + ".",
    )
    if card.takes_one_process:
        yield "ok", "card", "It is in exclusive-process mode, so the gate alternates whole processes."
    if card.used_bytes() is None and card.processes() is None:
        yield (
            "warning",
            "NVML",
            "It refuses memory queries, so memory is n/a: run with more rights, or off MIG.",
        )
    yield from _clock(card)
    for warning in (*card.notices(), *sorted(standing | card.warnings(ours=0))):
        yield "warning", "card", warning
