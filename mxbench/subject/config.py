"""asv.conf.json, read by asv. A setting that we cannot honour is refused, and one that asv ignores gets a warning."""

import contextlib
import difflib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import json5
import msgspec
from asv import util
from asv.config import Config
from asv.environment import Environment, EnvironmentUnavailable
from asv.repo import NoSuchNameError

from ..core import console
from ..core.errors import UserError

FILE_NAMES = ("asv.conf.json", "asv.conf.jsonc")
ANY_NAME = ("asv*.json", "asv*.jsonc")  # what projects call their further configurations
PINNED_TYPE = "mxbench"  # the environment_type that holds the pinned MXNet for the device
PLUGIN = "mxbench.asv_plugin"
DEFAULTS = vars(Config())
REQUIREMENT_FILES = "requirement_files"  # the one key that is ours, and not asv's
KEYS = {*DEFAULTS, "version", "build_cache_size", "wheel_cache_size", REQUIREMENT_FILES}
TYPES: dict[str, type | tuple[type, ...]] = {
    **{key: str for key in KEYS if key.endswith("_dir")},
    **dict.fromkeys(("project", "repo", "repo_subdir", "environment_type"), str),
    **dict.fromkeys(("branches", "pythons", "include", "exclude", "plugins", REQUIREMENT_FILES), list),
    **dict.fromkeys(("install_timeout", "default_benchmark_timeout"), (int, float)),
    **dict.fromkeys(("build_command", "install_command", "uninstall_command"), (str, list)),
    **dict.fromkeys(("matrix", "regressions_thresholds", "regressions_first_commits"), dict),
    "build_cache_size": int,
}
CHOICES = {"dvcs": ("git",), "launch_method": ("auto", "spawn", "forkserver")}


def without_a_file() -> Config:
    """Give the configuration of a folder that has none: the built-in benchmarks, as they were installed."""
    return Config.from_json({"project": "mxbench", "repo": ".", "environment_type": PINNED_TYPE, "env_dir": ".asv/env"})


def files_in(folder: Path, below: str = "") -> list[Path]:
    """List the files that are named like a configuration. `below` is a pattern for subfolders, such as "*/"."""
    return sorted(path for pattern in ANY_NAME for path in folder.glob(below + pattern))


def read_config(folder: Path, name: str | None = None) -> Config:
    """Read the file of that name, or else the one that asv would choose."""
    file = folder / (name or FILE_NAMES[0])
    with as_asv_runs(folder):
        try:
            return Config.load(name)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{file} is not JSON in UTF-8: {error}.") from error
        except (TypeError, AttributeError) as error:
            raise UserError(f'{file} must be one table, with a "version" that is a number: {error}.') from error


def check_config(config: Config, file: str) -> None:
    settings = {key: value for key, value in vars(config).items() if value != DEFAULTS.get(key, KEYS)}
    for key, value in settings.items():
        if key in TYPES and not isinstance(value, TYPES[key]):
            raise UserError(f'In {file}, "{key}" cannot be {value!r}.')
        if key in CHOICES and value not in CHOICES[key]:
            raise UserError(f'mxbench cannot honour "{key}": {value!r}. It takes {" or ".join(CHOICES[key])}.')
    for key, values in config.matrix.items():
        for name, versions in values.items() if isinstance(values, dict) else [(key, values)]:
            if not all(
                v is None or isinstance(v, str) for v in (versions if isinstance(versions, list) else [versions])
            ):
                raise UserError(f'In {file}, the values of "{name}" in "matrix" need quotes.')
    if not all(isinstance(python, str) for python in config.pythons):
        raise UserError(f'In {file}, the values of "pythons" need quotes.')
    if not all(isinstance(name, str) for name in requirement_files(config) or ()):
        raise UserError(f'In {file}, the values of "{REQUIREMENT_FILES}" must be paths in quotes.')
    _check_regressions(config, file)
    if not config.environment_type:
        raise UserError(f'{file} needs "environment_type", such as "virtualenv".')
    for key in sorted(settings.keys() - KEYS):
        close = "".join(f' Did you mean "{known}"?' for known in difflib.get_close_matches(key, KEYS, 1))
        if key[:1].isalpha() and (close or not other_plugins(config)):  # "//" is a comment, and a plugin may have keys
            console.warn_once(f'The key "{key}" in {file} means nothing to mxbench, nor to asv 0.6.6.{close}')
    for key in settings.keys() & {"conda_channels", "conda_environment_file"}:
        if config.environment_type == PINNED_TYPE:
            raise UserError(f'mxbench cannot honour "{key}" with "environment_type": "{PINNED_TYPE}". Use "conda".')


def _check_regressions(config: Config, file: str) -> None:
    for pattern in (*config.regressions_thresholds, *config.regressions_first_commits):
        try:
            re.compile(pattern)
        except re.error as error:
            raise UserError(f"In {file}, {pattern!r} is no regular expression: {error}.") from error
    for share in config.regressions_thresholds.values():
        try:
            msgspec.convert(share, Annotated[float, msgspec.Meta(ge=0)], strict=False)
        except msgspec.ValidationError as error:
            raise UserError(f'In {file}, "regressions_thresholds" takes shares such as 0.05, not {share!r}.') from error
    if not all(commit is None or isinstance(commit, str) for commit in config.regressions_first_commits.values()):
        raise UserError(f'In {file}, the values of "regressions_first_commits" must be commits in quotes, or null.')


def keys_in(content: bytes | None) -> dict[str, Any]:
    """Read what a version of the configuration says itself, without asv's defaults. A damaged one says nothing."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        return dict(json5.loads((content or b"{}").decode("utf-8-sig")))
    return {}


def thresholds_in(content: bytes | None) -> dict[str, float]:
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert(keys_in(content).get("regressions_thresholds", {}), dict[str, float], strict=False)
    return {}


def what_to_install(kinds: Iterable[str]) -> str:
    """Say what is missing for those kinds of environment that asv could not load. It passes over them in silence."""
    loaded = {kind.tool_name for kind in util.iter_subclasses(Environment)}
    missing = sorted({kind.partition(":")[0] for kind in kinds} - loaded)
    remedies = {
        "rattler": f"needs py-rattler and PyYAML beside mxbench: `{sys.executable} -m pip install py-rattler pyyaml`",
        "mamba": 'is gone from asv 0.6.6, which has "rattler" and "conda" in its place',
    }
    return " ".join(f'The environment type "{kind}" {remedies[kind]}.' for kind in missing if kind in remedies)


def requirement_files(config: Config) -> list[str] | None:
    return getattr(config, REQUIREMENT_FILES, None)


def installs_dependencies(config: Config) -> bool:
    """Tell whether we install each commit's dependencies. Otherwise that is left to the user's own commands."""
    return requirement_files(config) is not None or (config.build_command, config.install_command) == (None, None)


def other_plugins(config: Config) -> list[str]:
    return [name for name in config.plugins if PLUGIN not in name]


def import_plugins(config: Config) -> None:
    """Load asv's kinds of environment, and the project's own. Call it in the configuration's folder."""
    from asv.plugin_manager import plugin_manager

    for plugin in other_plugins(config):
        plugin_manager.import_plugin(plugin)


@contextlib.contextmanager
def as_asv_runs(folder: Path) -> Iterator[None]:
    """Run asv's code in the configuration's folder, from which it reads its paths, and turn its errors into ours."""
    previous = Path.cwd()
    os.chdir(folder)
    try:
        yield
    except NoSuchNameError as error:
        raise UserError(f"git knows no commit {error}. A shallow clone needs `git fetch --unshallow`.") from error
    except util.ProcessError as error:
        raise UserError(f"{error}: {error.stderr.strip()}") from error
    except (util.UserError, EnvironmentUnavailable) as error:
        raise UserError(str(error)) from error
    finally:
        os.chdir(previous)
