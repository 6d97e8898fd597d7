"""Having asv build a commit and install it into one of its environments."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv import environment, util
from asv.console import log
from uv import find_uv_bin

from ..core.errors import UserError
from ..core.privacy import redact
from ..worker import process_tree
from .config import requirement_files
from .pinned import MXNET_WHEEL, Managed, find_release, package_in
from .project import Project

LOG_LINES = 20
NO_USER_SITE = {"PYTHONNOUSERSITE": "True"}  # a conda environment would otherwise import from ~/.local
BUILD_TOOLS = ("pip", "build", "setuptools", "wheel")  # what asv's default commands call


class BuildFailed(UserError):
    """One commit does not build or install. Others may."""


class WithPinnedMXNet(environment.Environment):
    """An asv environment that starts from the pinned MXNet for the device."""

    def __init__(
        self, conf: Any, pinned: Managed, python: str, requirements: dict, variables: dict, is_chosen: bool = False
    ) -> None:
        """`is_chosen` is whether the user has named the release. If not, the subject's requirement files may, and
        then the environment's name has none."""
        self._requirements = requirements
        is_ours = conf.project.lower() != "mxnet" and not any(map(MXNET_WHEEL.fullmatch, map(package_in, requirements)))
        self.wheel = pinned.requirements[0] if is_ours else ""
        self._is_fixed = is_chosen or requirement_files(conf) is None
        self.tool_name = pinned.name if self._is_fixed else package_in(pinned.requirements[0])
        if conf.project.lower() == "mxnet":  # the subject takes the wheel's place
            pinned = replace(pinned, requirements=[pin for pin in pinned.requirements if not pin.startswith("mxnet")])
        pinned = replace(pinned, pythons=[python], requirements=[*pinned.requirements, *BUILD_TOOLS])
        self._pinned = pinned.with_requirements(requirements)
        super().__init__(conf, python, requirements, variables)

    def _setup(self) -> None:
        self._pinned.install(Path(self._path))

    def choose_wheel(self, declared: Sequence[str], is_own_build: bool) -> str:
        """Choose the MXNet to run on, from the wheels that the subject's dependencies have brought in. One that is
        for the other kind of device gives way to this device's wheel of the same release."""
        if self._is_fixed or not declared:
            return self.wheel
        for_a_card = self.wheel.startswith("mxnet-cu")
        if len(declared) == 1 and (is_own_build or declared[0].startswith("mxnet-cu") == for_a_card):
            return declared[0]
        releases = {wheel.partition("==")[2].partition(".post")[0] for wheel in declared}
        if is_own_build or len(releases) > 1:
            raise UserError(f"The subject asks for {' and '.join(declared)}, which overwrite each other's files.")
        return find_release(releases.pop()).environment("gpu" if for_a_card else "cpu").requirements[0]

    def add_wheel(self, wheel: str) -> None:
        self._pinned.add(Path(self._path), ["--no-deps", wheel])


def in_a_child(project: Project, work: Callable[[], None], log_file: Path) -> str | None:
    """Run asv's `work`, and if it fails, return the end of its log. In a process of its own, asv can print and change
    folder as it likes, and no compiler outlives a kill."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    parent = os.getpid()
    sys.stdout.flush()
    with log_file.open("w") as file:
        child = os.fork()
        if child == 0:
            _be_the_child(project, work, file.fileno(), parent)
    try:
        status = os.waitpid(child, 0)[1]
    except KeyboardInterrupt:
        os.kill(child, signal.SIGTERM)
        os.waitpid(child, 0)
        raise
    if not status:
        return None
    lines = [line for line in log_file.read_text(errors="replace").splitlines() if line.strip()]
    return redact("\n".join([f"The end of {log_file}:", *(f"    {line}" for line in lines[-LOG_LINES:])]), os.environ)


def _be_the_child(project: Project, work: Callable[[], None], output: int, parent: int) -> None:
    status = 1
    try:
        os.setsid()
        process_tree.guard_descendants(parent)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1, errors="replace")
        os.chdir(project.root)
        os.environ.update(NO_USER_SITE)
        os.environ["PATH"] += os.pathsep + str(Path(find_uv_bin()).parent)
        log.enable()
        work()
        status = 0
    except util.ProcessError:
        log.flush()  # asv has logged the command and its output
    except (UserError, util.UserError, OSError) as error:
        print(f"\n{error}")
    except BaseException:
        traceback.print_exc()
    finally:
        process_tree.leave(status)
