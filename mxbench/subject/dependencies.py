"""Having pip or uv install what a commit declares, beside the matrix's packages and the pinned MXNet."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from asv import util
from packaging.utils import canonicalize_name

from ..core.errors import UserError
from .building import WithPinnedMXNet
from .declared import find_declared
from .pinned import MXNET_WHEEL, package_in, projects_uv
from .project import Project

STATE = "mxbench-dependencies.json"  # in an environment into which dependencies have been installed
NUMPY_FOR_MXNET = "numpy<1.24"


class Dependencies:
    """Those of the commit that asv has just installed. This is for a child process: see `building.in_a_child`."""

    def __init__(self, project: Project, asv: Any, commit: str) -> None:
        self._asv, self._folder = asv, Path(asv._path)
        built = (each for each in self._installed().values() if f"/{commit}-" in _origin(each).get("url", ""))
        wheel = next(built, None)  # which has come from the commit's folder in the build cache
        needs = (wheel.requires or []) if wheel else None
        self._declared = find_declared(project, commit, Path(asv._build_root), needs)
        self._limits = [f"{wheel.name}=={wheel.version}"] if wheel else []  # so that no index's version replaces it
        self._pinned = asv if isinstance(asv, WithPinnedMXNet) else None
        self._environ = {**os.environ, **asv.build_env_vars}

    def need_a_new_environment(self) -> bool:
        """Tell whether the environment must be made anew. An installer keeps what is no longer asked for, and what came
        from an earlier URL under the same version."""
        state = _read_state(self._folder)
        return bool(state) and state["digest"] != self._declared.digest()

    def install(self) -> None:
        declared, state = self._declared, _read_state(self._folder)
        if not (declared.files or declared.needs) or (state and not state["from_folders"]):
            return
        before = self._describe_installed()
        self._write_state(digest="", from_folders=[], note="")  # which an interruption leaves
        pinned = self._pinned if self._pinned and self._pinned.wheel else None
        if pinned:
            self._remove_mxnet()  # its wheels have many names, and overwrite each other's files
        try:
            if declared.uv_settings and not declared.unknown_sources:
                self._with_uv(state.get("from_folders", ()))
            else:
                self._with_pip()
        except util.ProcessError as error:
            raise UserError(self._explain_failure()) from error
        note = self._restore_mxnet(pinned) if pinned else ""
        from_folders = [name for name, each in self._installed().items() if self._is_from_the_checkout(each)]
        if state or note or self._describe_installed() != before:
            self._write_state(digest=declared.digest(), from_folders=from_folders, note=note)
        else:
            (self._folder / STATE).unlink()

    def _with_uv(self, from_folders: Sequence[str]) -> None:
        """uv would reuse its build of a package in the repository, whatever has changed in that package's code."""
        declared = self._declared
        files = [*declared.files, *(["pyproject.toml"] if declared.has_project_table else [])]
        arguments = [
            *(f"--requirement={name}" for name in files),
            *([] if declared.has_project_table else declared.needs),
        ]
        arguments += [f"--reinstall-package={name}" for name in from_folders]
        uv = projects_uv(), "pip", "install", "--compile-bytecode", f"--python={self._folder}"
        self._run_installer(uv, arguments, self._constraints())

    def _with_pip(self) -> None:
        """Install the files, and then the package's dependencies. Those get the files' options too, such as an
        index, unless a hash in the files would make pip ask for a hash of everything."""
        declared, pip = self._declared, (*self._pip, "install")
        files, needs = [f"--requirement={name}" for name in declared.files], declared.parse_needs()
        if files:
            # Where only the package gives a dependency's URL, its bare name in a file is not to mean the index's.
            urls = [
                f"{need.name} @ {need.url}" + (f" ; {need.marker}" if need.marker else "")
                for need in needs
                if need.url and not declared.mentions(re.sub(r"(@[^/@]*)?(#.*)?$", "", need.url))
            ]
            self._run_installer(pip, files, self._constraints() + urls)
        installed = self._installed()
        for need in needs:
            if (found := installed.get(canonicalize_name(need.name))) and _origin(found):
                need.url = None  # a file has said which revision it is to be
        if needs:
            flags = ["--no-index"] if declared.unknown_sources else [] if declared.mentions("--hash") else files
            self._run_installer(pip, [*flags, *map(str, needs)], self._constraints())

    def _constraints(self) -> list[str]:
        """List what is to stay as it is. An environment's name gives the versions in the matrix."""
        in_the_matrix = {package_in(key): value for key, value in self._asv.requirements.items()}
        kept = [f"{name}=={each.version}" for name, each in self._installed().items() if in_the_matrix.get(name)]
        is_numpy_ours = self._pinned and not in_the_matrix.get("numpy")
        return [*self._limits, *kept, *([NUMPY_FOR_MXNET] if is_numpy_ours else [])]

    def _explain_failure(self) -> str:
        declared = self._declared
        message = (
            f"Could not install {' and '.join([*declared.files, *(['its dependencies'] if declared.needs else [])])}."
        )
        if constraints := self._constraints():
            message += f' They must allow {", ".join(constraints)}, for the subject, its "matrix" or MXNet.'
        if declared.unknown_sources:
            message += (
                f" Neither pip nor uv reads {declared.unknown_sources}, so no index is asked for the package's "
                "dependencies. Commit them, with their sources, as requirements.txt, and list that in "
                '"requirement_files".'
            )
        return message

    def _remove_mxnet(self) -> None:
        if names := [name for name in self._installed() if MXNET_WHEEL.fullmatch(name)]:
            self._run([*self._pip, "uninstall", "--yes", *names])

    def _restore_mxnet(self, pinned: WithPinnedMXNet) -> str:
        """Leave one MXNet, which suits the device. Returns what the user is to be told of that."""
        found = {name: each for name, each in self._installed().items() if MXNET_WHEEL.fullmatch(name)}
        declared = [f"{name}=={each.version}" for name, each in found.items()]
        wheel = pinned.choose_wheel(declared, is_own_build=any(map(_origin, found.values())))
        if declared == [wheel]:
            return ""
        self._remove_mxnet()
        pinned.add_wheel(wheel)
        return f"The subject asks for {' and '.join(declared)}. {pinned.name} has {wheel} instead." if declared else ""

    @property
    def _pip(self) -> list[str]:
        """Give pip's command. With -I, no module of the subject can take the place of one that pip imports."""
        return [str(self._folder / "bin/python"), "-I", "-m", "pip"]

    def _run_installer(self, installer: Sequence[str], arguments: Sequence[str], constraints: Sequence[str]) -> None:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".txt") as file:
            file.write("\n".join(constraints))
            file.flush()
            self._run([*installer, *([f"--constraint={file.name}"] if constraints else []), *arguments])

    def _run(self, command: Sequence[str]) -> None:
        """Run it as asv runs an install command, in the subject's folder and with the matrix's variables."""
        path = os.pathsep.join([str(self._folder / "bin"), self._environ["PATH"]])
        environ = {**self._environ, **self._asv._global_env_vars, "PATH": path, "PIP_USER": "false"}
        environ.pop("PYTHONPATH", None)
        print(util.check_output(command, timeout=self._asv._install_timeout, env=environ, cwd=self._declared.folder))

    def _installed(self) -> dict[str, Distribution]:
        found = map(Distribution.at, self._folder.glob("lib/*/site-packages/*.dist-info"))
        return {canonicalize_name(each.name): each for each in found if each.read_text("METADATA")}

    def _is_from_the_checkout(self, package: Distribution) -> bool:
        origin, checkout = _origin(package), Path(self._asv._build_root).resolve()
        return "dir_info" in origin and Path(unquote(urlparse(origin["url"]).path)).resolve().is_relative_to(checkout)

    def _describe_installed(self) -> dict[str, object]:
        return {name: (each.version, _origin(each)) for name, each in self._installed().items()}

    def _write_state(self, **state: object) -> None:
        (partial := self._folder / f"{STATE}.partial").write_text(json.dumps(state))
        partial.replace(self._folder / STATE)


def note_on(environment: Path) -> str:
    """Return what the user is to be told of the dependencies in an environment."""
    return _read_state(environment).get("note", "")


def _read_state(environment: Path) -> dict[str, Any]:
    return json.loads((environment / STATE).read_text()) if (environment / STATE).is_file() else {}


def _origin(package: Distribution) -> dict[str, Any]:
    """Return the URL or folder from which a package was installed, as in PEP 610. One from an index has none."""
    return json.loads(package.read_text("direct_url.json") or "{}")
