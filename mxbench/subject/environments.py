"""Where a version of the subject runs, and how it gets there. There is a class for each way."""

import abc
import copy
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv import environment as asv_environment
from asv import util

from ..core import console
from ..core.errors import UserError
from ..machine.device import Device
from . import config, pinned
from .building import NO_USER_SITE, BuildFailed, in_a_child
from .code import Code, Committed, InPlace
from .git import Revision
from .installing import Installation
from .project import INSTALLED_MODELS, Project
from .public_names import Description, as_published, shown_environment
from .stock_names import name_in_asv
from .trees import snapshot_of

FOR_TURNS = ", since commits that take turns need one each"


class Environment(abc.ABC):
    public: Description  # as results describe it
    own: Path | None = None  # the interpreter, where the user named it
    has_commits = True  # False where what is installed is not ours to know
    installs = False  # whether `prepare` changes what the interpreter imports

    def __init__(self, project: Project, requirements: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self.project, self.requirements, self.variables = project, dict(requirements), dict(variables)

    @property
    def name(self) -> str:
        """Give the name in result files, which holds nothing private."""
        return self.public.name

    def _published(self, name: str) -> Description:
        return as_published(Description(name, self.requirements, self.variables), self.project.config)

    @abc.abstractmethod
    def python(self, framework: str) -> Path: ...

    @abc.abstractmethod
    def prepare(self, revision: Revision | None) -> Code:
        """Make a commit ready to run, or with None the working tree."""

    def why_skip(self, framework: str, alone: bool) -> str | None:
        """Say why a framework is to be skipped, with the remedy. `alone` is whether nothing else was asked for."""
        return None

    def environ(self) -> dict[str, str]:
        return {**os.environ, **self.variables}

    def asv_params(self) -> dict[str, str]:
        """asv's site draws a line for each value of these, so a driver or kernel must not be among them."""
        return {"environment": self.name}

    def conditions(self, facts: Mapping[str, str]) -> dict[str, str]:
        """Keep what a framework says of itself, without what merely describes the subject. The fingerprint of an MXNet
        that the user can edit also covers its Python files."""
        kept = {name: value for name, value in facts.items() if name != "python_files"}
        if self.installs and self.project.is_mxnet:
            kept.pop("build", None)
        elif self.own and "python_files" in facts:
            kept["build"] = hashlib.sha256((facts["build"] + facts["python_files"]).encode()).hexdigest()[:12]
        return kept

    def further(self, number: int) -> "Environment":
        """Give one that can hold another commit at the same time. `number` counts from 1."""
        return self

    def for_run(self, run_number: int) -> "Environment":
        """Give one into which no other run in this folder installs. See `locks.share_checkout`."""
        return self

    def on(self, device: Device) -> "Environment":
        """Give the equal one for another device of the same kind."""
        return self

    def said_to_hold(self, revision: Revision | None) -> "Environment":
        """Give one whose results will be stored under this commit, on the user's word."""
        return self


class Pinned(Environment):
    """The pinned MXNet for the device, another release or the user's own, under a commit's bench_models."""

    def __init__(
        self,
        project: Project,
        device: Device,
        choice: pinned.Choice = None,
        python: str | None = None,
        requirements: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(project, requirements or {}, variables or {})
        self.own = own = choice if isinstance(choice, Path) else None
        self._gpu = device.gpu
        self._parent = project.environments if project.is_built_in else project.cache / "env"
        base = pinned.mxnet_for(choice, device)
        packages = _suffix({"py": python} if python else {}) + _suffix(self.requirements)
        if own and packages:
            raise UserError('mxbench cannot honour "pythons" or packages in "matrix" in an interpreter of your own.')
        folder = self._published(base.name + packages).name
        self._mxnet = replace(base, name=folder, pythons=[python] if python else base.pythons)
        self._mxnet = self._mxnet.with_requirements(self.requirements)
        name = pinned.name_of_own(own) if own else base.name + packages
        self.public = self._published(name + _suffix(self.variables))

    def python(self, framework: str) -> Path:
        """Give the interpreter that has a framework, and install it if need be."""
        if self.own:
            return self.own
        if framework == "onnxruntime":
            return pinned.onnx_runtime_for(self._gpu).python(self._parent)
        if framework != "torch":
            return self._mxnet.python(self._parent)
        managed = pinned.torch_for(self._gpu) if self._gpu else None
        return managed.python(self._parent) if managed else Path(sys.executable)

    def why_skip(self, framework: str, alone: bool) -> str | None:
        if framework != "torch":
            return None
        if self.own:
            return None if alone else "with your own interpreter, run them by themselves with -b torch"
        return pinned.why_no_torch(self._gpu, self._parent, alone)

    def on(self, device: Device) -> "Pinned":
        moved = copy.copy(self)
        moved._gpu = device.gpu
        return moved

    def prepare(self, revision: Revision | None) -> Code:
        project = self.project
        if not (project.has_config and project.is_built_in):  # the workloads are those installed with mxbench
            return Code(project.working_models)
        if revision is None or not project.repository:
            return _in_place(project)
        folder = str(Path(project.config.repo_subdir, "bench_models"))
        models = project.repository.export(revision.commit, folder, project.cache / "models")
        tree = snapshot_of(project).of_a_commit(revision)
        return Code(models, Committed(project, tree, revision, None), "", tree.benchmarks, tree.places(moves_in=False))


class Built(Environment):
    """One of asv's, into which asv builds and installs each commit."""

    installs = True
    _is_further = False

    def __init__(self, project: Project, asv: Any, run_number: int = 0) -> None:
        super().__init__(project, asv.requirements, asv.env_vars)
        self._asv, self.public, self._folder, self._run_number = (
            asv,
            self._published(asv.name),
            Path(asv._path),
            run_number,
        )
        self._failures: dict[str, BuildFailed] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle asv's object apart. Its class may be a plugin's, which the receiving process must import first."""
        return {**vars(self), "_asv": pickle.dumps(self._asv)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with config.as_asv_runs(self.project.root):
            config.import_plugins(self.project.config)
        self._asv = pickle.loads(state["_asv"])

    def python(self, framework: str) -> Path:
        return self._folder / "bin" / "python"

    def environ(self) -> dict[str, str]:
        """Give the variables with which asv runs a benchmark. PYTHONPATH could bring in another version of the subject,
        so it is dropped."""
        environ = {**super().environ(), **self._asv._global_env_vars, **NO_USER_SITE}
        environ.pop("PYTHONPATH", None)
        if "ASV_PYTHONPATH" in environ:
            environ["PYTHONPATH"] = environ.pop("ASV_PYTHONPATH")
        return {**environ, "PATH": os.pathsep.join([str(self._folder / "bin"), environ.get("PATH", os.defpath)])}

    def asv_params(self) -> dict[str, str]:
        return {"python": self._asv.python, **self.public.requirements}

    def create(self) -> None:
        if not self._asv._is_setup and not self._asv.check_presence():
            again = " again, since asv finds the earlier one incomplete or changed" if self._folder.exists() else ""
            place = f" in {os.path.relpath(self._folder.parent)}" + FOR_TURNS * self._is_further
            console.say(f"Creating the environment {self.name}{again or place}.")
            if log := in_a_child(self.project, self._asv.create, self.project.cache / "logs" / "environment.log"):
                raise UserError(f"The environment {self.name} could not be created. {log}")
        self._asv._is_setup = True

    def prepare(self, revision: Revision | None) -> Code:
        project, revision = self.project, revision or self.project.working_tree
        project.versioned()  # which mirrors a remote repository
        snapshot, installation = snapshot_of(project), Installation(project, self._asv)
        self.create()
        if is_new := not installation.holds(revision.commit):
            self._install(revision, installation)
        self._asv._set_commit_hash(revision.commit)
        tree = snapshot.of_a_build(revision, installation.checkout, is_new)
        origin = Committed(project, tree, revision, installation)
        return Code(self._models(revision), origin, origin.digest(), tree.benchmarks, tree.places(moves_in=True))

    def _models(self, revision: Revision) -> Path:
        """bench_models is the working tree's, unless it is a part of the subject."""
        project, repository = self.project, self.project.versioned()
        models = project.working_models.resolve()
        is_in_the_subject = models.parent == project.root.resolve() and repository.path in models.parents
        if project.is_mxnet or not is_in_the_subject:
            return snapshot_of(project).models
        folder = str(models.relative_to(repository.path))
        exported = repository.export(revision.commit, folder, project.cache / "models")
        return exported if exported.is_dir() else INSTALLED_MODELS

    def _install(self, revision: Revision, installation: Installation) -> None:
        project, commit = self.project, revision.commit
        if commit not in self._failures:
            project.versioned().fetch_files(commit)
            console.say(f"Building {revision}")
            repo, log_file = project.asv_repo, project.cache / "logs" / f"{commit[:8]}.log"
            log = in_a_child(project, lambda: installation.install(repo, commit), log_file)
            if why := installation.why_made_again():
                console.say(f"The environment {self.name} was made again, since {why}.")
            if log is None:
                if note := installation.note():
                    console.warn_once(note)
                return
            self._failures[commit] = BuildFailed(f"{revision.short_name} does not build in {self.name}. {log}")
        raise self._failures[commit]

    def further(self, number: int) -> "Built":
        moved = self._moved(self._run_number, {1: "second", 2: "third", 3: "fourth"}.get(number, f"place-{number + 1}"))
        moved._asv._cache = self._asv._cache  # one build serves all
        moved._is_further = True
        return moved

    def for_run(self, run_number: int) -> "Built":
        return self if run_number == self._run_number else self._moved(run_number, "")

    def _moved(self, run_number: int, place: str) -> "Built":
        asv = copy.copy(self._asv)
        conf = copy.copy(self.project.config)
        conf.env_dir = str(self.project.environments / (f"run-{run_number}" if run_number else "") / place)
        with config.as_asv_runs(self.project.root):
            asv_environment.Environment.__init__(asv, conf, asv.python, dict(asv.requirements), asv._tagged_env_vars)
        asv._base_requirements = self._asv._base_requirements
        return Built(self.project, asv, run_number)


class Existing(Environment):
    """An interpreter that has the subject already, in a version that only the user knows."""

    has_commits = False
    _claimed: Revision | None = None

    def __init__(self, project: Project, own: Path) -> None:
        super().__init__(project, {}, {})
        self.own, self._python = own, own
        found = name_in_asv(own, project.results)  # which goes on under the name and the path that it is shown by
        self.public = self._published(shown_environment(found[0]) if found else pinned.name_of_own(own))
        self._params = {"python": str(found[1])} if found else super().asv_params()

    def asv_params(self) -> dict[str, str]:
        return self._params

    def python(self, framework: str) -> Path:
        return self._python

    def prepare(self, revision: Revision | None) -> Code:
        if revision:
            raise UserError(
                f"No commit is installed into an existing interpreter such as {self.own}. To have commits built, set "
                '"environment_type" to "virtualenv" or another type, and leave out --python.'
            )
        return _in_place(self.project, self._claimed)

    def said_to_hold(self, revision: Revision | None) -> "Existing":
        claiming = copy.copy(self)
        claiming._claimed = revision
        return claiming


@functools.cache
def _in_place(project: Project, claimed: Revision | None = None) -> Code:
    """Prepare a side that has no commit. Its benchmarks and workloads stay as they are when this is first called."""
    snapshot = snapshot_of(project)
    tree = snapshot.of_the_working_tree()
    return Code(snapshot.models, InPlace(project, tree, claimed), "", tree.benchmarks, tree.places(moves_in=False))


def _suffix(settings: Mapping[str, str]) -> str:
    """Spell settings as asv spells a matrix's entry in a name."""
    return util.sanitize_filename("".join(f"-{name}{value}" for name, value in sorted(settings.items())))
