"""A configuration and an example for a repository that has neither."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ..core import console
from ..core.errors import UserError
from . import config
from .declared import USUAL_FILE
from .git import Repository
from .installing import BUILD_WHEEL, INSTALL_WHEEL
from .package_sources import unread_files
from .packaging import is_a_package, read_pyproject, takes_any_folder_for_a_package
from .project import DASHBOARDS

# For a repository that is no package: its checkout goes on the path, as if a script were run from it.
ON_THE_PATH = (
    'python -c "import pathlib, site, sys; '
    "pathlib.Path(site.getsitepackages()[0], 'subject.pth').write_text(chr(10).join(sys.argv[1:]))\" "
    "{build_dir} {build_dir}/src"
)

STEPS_EXAMPLE = '''\
"""Put your own model in place of the Dense layer. Then try it with `mxbench run --working-tree`."""

from mxbench.suite import Steps


class Model(Steps):
    params = [64, 256]
    param_names = ["batch"]

    def build(self, batch):
        import mxnet as mx
        import numpy as np
        from bench_models.workload import Workload

        mx.random.seed(0)  # so that every commit gets the same input and weights
        np.random.seed(0)
        device = mx.gpu() if self.device == "gpu" else mx.cpu()
        x = mx.nd.random.normal(shape=(batch, 512), ctx=device)  # your input
        net = mx.gluon.nn.Dense(512)  # and your model: import it here, from your repository
        net.initialize(ctx=device)

        def forward():
            return {"y": net(x)}

        def forward_backward():
            with mx.autograd.record():
                y = net(x)
            y.backward()
            weights = [weight for weight in net.collect_params().values() if weight.grad_req != "null"]
            return {"y": y, **{f"d_{weight.name}": weight.grad() for weight in weights}}

        # With `inputs`, the gate fails a commit that turns them into other outputs or gradients.
        return Workload(forward, forward_backward, inputs={"x": x.asnumpy()}, items=batch)
'''
ORDINARY_EXAMPLE = '''\
"""Put a call of your own code in place of `sorted`. Then try it with `mxbench run --working-tree`."""

import random


def work(values):
    return sorted(values)


class Example:
    params = [1_000, 100_000]
    param_names = ["size"]

    def setup(self, size):
        self.values = random.Random(0).sample(range(size), size)
        # This is not timed. It makes the gate fail a commit that is faster and wrong.
        assert work(self.values) == list(range(size)), "the result is wrong"

    def time_call(self, size):
        work(self.values)
'''


def write_files(folder: Path, config_name: str = config.FILE_NAMES[0]) -> list[Path]:
    """Write the files, under no name that is in use, and return what was written."""
    repository = Repository.around(folder.resolve()) if folder.is_dir() else None
    if not repository:
        raise UserError(
            f"git tracks nothing in {folder}. mxbench measures commits, so run `git init` and commit first."
        )
    repository.revision("HEAD")
    for name in config.FILE_NAMES if config_name in config.FILE_NAMES else [config_name]:
        if os.path.lexists(folder / name):
            raise UserError(f"{folder / name} exists already, and nothing was written. `mxbench run` works with it.")
    uses_mxnet = repository.mentions(r"(import|from) +mxnet")
    settings = _settings(folder, repository, uses_mxnet)
    benchmarks = folder / settings["benchmark_dir"]
    files = {
        benchmarks / "__init__.py": "",
        benchmarks / "example.py": STEPS_EXAMPLE if uses_mxnet else ORDINARY_EXAMPLE,
        folder / config_name: json.dumps(settings, indent=4) + "\n",
    }
    benchmarks.mkdir()
    for path, text in files.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    unread = [str(path.relative_to(folder)) for path in unread_files(folder)]
    if not is_a_package(folder) and "dependencies" in read_pyproject(folder).get("tool", {}).get("poetry", {}):
        unread.append("[tool.poetry.dependencies]")
    if unread and not (folder / USUAL_FILE).is_file():
        console.warn(
            f"Nothing is installed from {', '.join(unread)}. To use one, list it, or its export as a requirement file, "
            f'under "{config.REQUIREMENT_FILES}" in {config_name}.'
        )
    return list(files)


def ignore_our_files(folder: Path) -> list[str]:
    """Add to .gitignore what mxbench generates, and return the new lines. The results are the user's to keep."""
    path = folder / ".gitignore"
    # Only a dashboard's own files are named, since the user may come to have a package of that name.
    dashboards = [f"/{name}/{file}" for name in DASHBOARDS for file in ("index.html", "mxbench/")]
    if path.is_symlink():
        console.warn(f"git does not read {path}, which is a link. Have it ignore .asv and the dashboard.")
        return []
    old = path.read_bytes() if path.exists() else b""
    lines = [line for line in ("/.asv", *dashboards, "__pycache__/") if line.encode() not in old.splitlines()]
    if lines:
        with path.open("ab") as file:
            file.write((b"\n" if old else b"") + "\n".join(["# mxbench", *lines, ""]).encode())
    return lines


def _settings(folder: Path, repository: Repository, uses_mxnet: bool) -> dict[str, Any]:
    pyproject = read_pyproject(folder)
    subdir = folder.resolve().relative_to(repository.path)
    could_be_packages = takes_any_folder_for_a_package(folder)
    settings: dict[str, Any] = {
        "version": 1,
        "project": _name(folder, pyproject),
        "repo": os.path.relpath(repository.path, folder.resolve()),
        "repo_subdir": str(subdir) if subdir.parts else "",
        "branches": ["HEAD"],
        "plugins": [f".{config.PLUGIN}"],
        "environment_type": config.PINNED_TYPE if uses_mxnet else "virtualenv",
        config.REQUIREMENT_FILES: [USUAL_FILE],
        "matrix": {"req": {}},
        "benchmark_dir": _free_name(folder, "benchmarks", "_" if could_be_packages else "asv_"),
        "results_dir": _free_name(folder, "asv-results" if could_be_packages else "results", "asv_"),
        "env_dir": ".asv/env",
        "html_dir": ".asv/html",
    }
    if is_a_package(folder):
        return {**settings, "build_command": [BUILD_WHEEL], "install_command": [INSTALL_WHEEL]}
    return {**settings, "build_command": [], "install_command": [ON_THE_PATH], "uninstall_command": []}


def _name(folder: Path, pyproject: dict[str, Any]) -> str:
    """Choose the project's name. A project named mxnet is taken for MXNet itself."""
    of_folder = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).strip("-._") or "project"
    return pyproject.get("project", {}).get("name") or ("mxnet-models" if of_folder.lower() == "mxnet" else of_folder)


def _free_name(folder: Path, name: str, prefix: str) -> str:
    while os.path.lexists(folder / name):
        name = prefix + name
    return name
