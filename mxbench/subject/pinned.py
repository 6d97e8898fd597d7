"""The interpreters that hold the frameworks: pinned ones that uv builds, or the user's own."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from ..core import console
from ..core.errors import UserError
from ..machine.device import Device, Gpu
from ..machine.locks import hold
from ..worker import process_tree

_WITH_MXNET = (
    "numpy==1.23.5",  # MXNet 1.9.1 does not import with 1.24
    "graphviz==0.8.4",
    "requests==2.34.2",
)
_CUDA_11 = (
    "nvidia-cuda-runtime-cu11==11.8.89",
    "nvidia-cuda-nvrtc-cu11==11.8.89",
    "nvidia-cuda-cupti-cu11==11.8.87",
    "nvidia-cublas-cu11==11.11.3.6",
    "nvidia-cudnn-cu11==8.9.6.50",  # the wheel links against cuDNN 8
    "nvidia-cufft-cu11==10.9.0.58",
    "nvidia-curand-cu11==10.3.0.86",
    "nvidia-cusolver-cu11==11.4.1.48",
    "nvidia-nccl-cu11==2.21.5",
    "nvidia-nvtx-cu11==11.8.86",
    "nvidia-ml-py==13.620.70",
)


MXNET_WHEEL = re.compile(r"mxnet(-cu\d+)?(-?mkl|-native)?")  # the names under which it has been released
PYTHONS = ("3.11", "3.10")  # NumPy 1.23 has no wheel for a later one


@dataclass(frozen=True)
class Managed:
    name: str  # in the names of result files, so it must never change
    requirements: Sequence[str]
    download: str
    pythons: Sequence[str] = PYTHONS  # the first that can be had
    users_own: Sequence[str] = ()  # those of the requirements that the user has asked for

    def with_requirements(self, matrix: Mapping[str, str]) -> "Managed":
        """Add the packages of asv's matrix, which replace pinned ones of the same name."""
        asked = [_as_a_requirement(key, value) for key, value in matrix.items()]
        kept = [pin for pin in self.requirements if package_in(pin) not in map(package_in, asked)]
        users_own = [line for line in asked if line not in _WITH_ONNX_RUNTIME]
        return replace(self, requirements=(*kept, *asked), users_own=users_own)

    def is_built(self, parent: Path) -> bool:
        stamp = parent / self.name / "requirements.txt"  # written last, so a killed installation starts again
        built = stamp.is_file() and stamp.read_text().splitlines() == list(self.requirements)
        return built and (parent / self.name / "bin" / "python").exists()

    def python(self, parent: Path) -> Path:
        folder = parent / self.name
        if self.is_built(parent):  # with no lock, which a cluster's shared disk may not offer
            return folder / "bin" / "python"
        link = folder / "bin" / "python"
        if "SLURM_JOB_ID" in os.environ and link.is_symlink() and not link.exists():  # other nodes are using it
            raise UserError(
                f"This node lacks {os.path.realpath(link)}, the Python of {folder}. Install a Python where every node "
                "sees it, and delete that folder to have it built again."
            )
        with hold(parent / f"{self.name}.lock", f"the installation of {self.name}"):
            if not self.is_built(parent):
                again = f" again, since {self._why_again(folder)}" if folder.exists() else ""
                console.say(f"Installing {self.name} into {folder} ({self.download} unless cached){again}.")
                shutil.rmtree(folder, ignore_errors=True)
                self.install(folder)
                (folder / "requirements.txt").write_text("\n".join(self.requirements))
        return folder / "bin" / "python"

    def _why_again(self, folder: Path) -> str:
        if not (stamp := folder / "requirements.txt").is_file():
            return "its installation was interrupted"
        changed = set(stamp.read_text().splitlines()) ^ set(self.requirements)
        names = ", ".join(sorted(set(map(package_in, changed))))
        return f"what is asked of {names} has changed" if changed else "its Python is gone"

    def install(self, folder: Path) -> None:
        """Make the environment. The project's uv settings apply to the user's own packages, whose index they may
        name, and never to our pins."""
        for python in self.pythons:
            if not (made := _run_guarded(*_our_uv(), "venv", "--no-project", "--python", python, folder)).returncode:
                break
        else:
            raise UserError(
                f"{self.name} needs Python {' or '.join(self.pythons)}, and uv could neither find nor download it. "
                f"Install it, name a mirror in UV_PYTHON_INSTALL_MIRROR, or pass --python.\n{made.stderr.strip()}"
            )
        ours = [line for line in self.requirements if line not in self.users_own]
        self.add(folder, ours)
        if self.users_own:
            self._add_with([projects_uv(), "--quiet"], folder, self.requirements)
            self.add(folder, ["--no-deps", *ours])  # in case the project's overrides have replaced one

    def add(self, folder: Path, arguments: Sequence[str]) -> None:
        """Install packages that we have chosen."""
        self._add_with(_our_uv(), folder, arguments)

    def _add_with(self, uv: Sequence[str], folder: Path, arguments: Sequence[str]) -> None:
        installed = _run_guarded(*uv, "pip", "install", "--compile-bytecode", "--python", folder, *arguments)
        if installed.returncode:
            raise UserError(
                f"Could not install {self.name}. Check the network and the free disk space; "
                f"UV_DEFAULT_INDEX names a mirror.\n{installed.stderr.strip()}"
            )


def _our_uv() -> list[str]:
    """Return the command for a uv that reads the settings of the user and of the system, and those of no project."""
    return [find_uv_bin(), "--quiet", "--project", "/"]


def projects_uv() -> str:
    """Prefer the user's own uv, since a project may require its version."""
    return shutil.which("uv") or find_uv_bin()


def package_in(requirement: str) -> str:
    """Return the normalised name with which a requirement, or a key of the matrix, begins."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.removeprefix("pip+"))[0])


def _as_a_requirement(key: str, value: str) -> str:
    """Spell an entry of the matrix as pip does. Its value is a version, bounds, a URL or a path. asv's own parser
    would drop extras, the end of a version such as 1.7.0.post2, and most of any URL but git+https."""
    name, value = key.removeprefix("pip+"), value.strip()
    if any(word.startswith("-") for word in f"{name} {value}".split()):
        raise UserError(f'With "environment_type": "mxbench", "matrix" takes none of pip\'s options, as "{key}" has.')
    if not value or value[0] in "<>=!~@[;":
        return f"{name} {value}".strip()
    return f"{name} @ {value}" if "/" in value else f"{name}=={value}"


def _run_guarded(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Run a command that ends with this process. A command that outlived this process would go on writing into what the
    next run builds."""
    guarded = [sys.executable, "-I", "-S", process_tree.__file__, str(os.getpid()), *command]
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(guarded, errors="replace", start_new_session=True, **pipes) as process:
        try:
            out, err = process.communicate()
        finally:
            process.terminate()
    return subprocess.CompletedProcess(command, process.returncode, out, err)


# By release, the last wheel on PyPI. Older releases do not report their features, and so cannot be described.
WHEELS = {
    "1.6.0": "1.6.0",
    "1.7.0": "1.7.0.post2",
    "1.8.0": "1.8.0.post0",
    "1.9.0": "1.9.0",
    "1.9.1": "1.9.1",
    "2.0.0b1": "2.0.0b1",
}
WITHOUT_CUDA_11 = ("1.6.0", "1.7.0")
NEWEST_CAPABILITY = 8  # the major one that the CUDA wheels have code for


@dataclass(frozen=True)
class Release:
    """A released MXNet."""

    version: str = "1.9.1"

    def __str__(self) -> str:
        return f"MXNet {self.version}"

    def environment(self, kind: str) -> Managed:
        """Describe its environment for the "cpu" or the "gpu"."""
        version, wheel = self.version, WHEELS[self.version]
        if kind == "cpu":
            return Managed(f"mxnet-{version}", (f"mxnet=={wheel}", *_WITH_MXNET), "70 MB")
        if version in WITHOUT_CUDA_11:
            raise UserError(f"{self} has no wheel for CUDA 11. Pass --device cpu, or --python with a build of it.")
        return Managed(f"mxnet-cu112-{version}", (f"mxnet-cu112=={wheel}", *_WITH_MXNET, *_CUDA_11), "2 GB")


# Which MXNet the user chose: an interpreter of their own, a release, or with None the pinned one.
Choice = Path | Release | None


def mxnet_for(choice: Choice, device: Device) -> Managed:
    return (choice if isinstance(choice, Release) else Release()).environment(device.kind)


def find_release(given: str) -> Release:
    for version, wheel in WHEELS.items():
        if given in (version, wheel):
            return Release(version)
    raise UserError(f"mxbench builds MXNet {', '.join(WHEELS)}, and not {given!r}. For another, use --python.")


ONNX = {"onnx": "1.16.2"}  # MXNet's exporter needs 1.18 or older
_WITH_ONNX_RUNTIME = (f"onnx=={ONNX['onnx']}", "numpy==1.26.4")
_CUDA_12 = (
    "nvidia-cuda-runtime-cu12==12.8.90",
    "nvidia-cuda-nvrtc-cu12==12.8.93",
    "nvidia-cuda-cupti-cu12==12.8.90",
    "nvidia-cublas-cu12==12.8.4.1",
    "nvidia-cudnn-cu12==9.10.2.21",
    "nvidia-cufft-cu12==11.3.3.83",
    "nvidia-curand-cu12==10.3.9.90",
)
ONNX_RUNTIME = {
    "cpu": Managed("onnxruntime-1.23.2", ("onnxruntime==1.23.2", *_WITH_ONNX_RUNTIME), "60 MB"),
    "gpu": Managed("onnxruntime-gpu-1.23.2", ("onnxruntime-gpu==1.23.2", *_WITH_ONNX_RUNTIME, *_CUDA_12), "2 GB"),
}


def onnx_runtime_for(gpu: Gpu | None) -> Managed:
    if gpu and int(gpu.cuda.split(".")[0]) < 12:
        raise UserError(
            f"ONNX Runtime needs a driver for CUDA 12 (525 or later), and this one is for {gpu.cuda}. "
            "Upgrade it, or pass --device cpu."
        )
    return ONNX_RUNTIME["gpu" if gpu else "cpu"]


@dataclass(frozen=True)
class TorchBuild:
    """PyPI's wheel of a release, by its requirements and PyTorch's RELEASE.md. None of them holds PTX."""

    version: str
    cuda: int  # it runs on any driver for this major version or a later one
    capabilities: Sequence[str]  # code for one runs on later cards of the same major capability
    download: str

    def suits(self, gpu: Gpu) -> bool:
        major, minor = gpu.capability.split(".")
        has_code = any(built.split(".")[0] == major and built.split(".")[1] <= minor for built in self.capabilities)
        return has_code and int(gpu.cuda.split(".")[0]) >= self.cuda

    @property
    def environment(self) -> Managed:
        """Describe an environment of its own, since PyTorch's CUDA wheels install the same files as the CUDA 11 ones
        above."""
        return Managed(f"torch-{self.version}", (f"torch=={self.version}", "numpy==1.26.4"), self.download)


TORCH_BUILDS = (
    TorchBuild("2.13.0", 13, ("7.5", "8.0", "9.0", "10.0", "12.0"), "3 GB"),
    TorchBuild("2.10.0", 12, ("7.0", "8.0", "9.0", "10.0", "12.0"), "4 GB"),
    TorchBuild("2.7.1", 12, ("5.0", "6.0", "7.0", "8.0", "9.0"), "3 GB"),
)


def torch_for(gpu: Gpu) -> Managed | None:
    """Choose the newest PyTorch that suits the driver and the card."""
    return next((build.environment for build in TORCH_BUILDS if build.suits(gpu)), None)


def has_torch_extra() -> bool:
    return importlib.util.find_spec("torch") is not None


def why_no_torch(gpu: Gpu | None, parent: Path, alone: bool) -> str | None:
    """Say why PyTorch cannot run, with the remedy. `alone` is whether nothing else was asked for."""
    managed = torch_for(gpu) if gpu else None
    if gpu and not managed:
        return (
            f"no pinned PyTorch suits a driver for CUDA {gpu.cuda} and a card of capability {gpu.capability}; "
            "they need driver 525 and capability 5.0 at least. Upgrade, or pass --python with a PyTorch that does"
        )
    if not gpu and not has_torch_extra():
        return 'install the extra with `make torch`, or `pip install ".[torch]"`'
    if managed and not alone and not managed.is_built(parent):
        return f"run `mxbench run -b torch` once, to install {managed.name} for this card ({managed.download})"
    return None


def find_python(given: str) -> Path:
    """Find an interpreter from its path, its name on PATH, its environment's folder, or "same"."""
    path = Path(sys.executable if given == "same" else given).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    if not found:
        raise UserError(f"{given!r} is not a Python interpreter. Give the path of one, such as env/bin/python.")
    return Path(found).absolute()  # not resolved: a virtual environment's python is a link


def name_of_own(python: Path) -> str:
    """Give the name under which an interpreter's results are stored. A hash stands for the path, which may be
    private."""
    path = bytes(python.parent.resolve()) + python.resolve().name.encode()
    return f"existing-{hashlib.sha256(path).hexdigest()[:8]}"
