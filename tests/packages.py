"""Small packages, and a repository whose environment is made in no time and installs from no index."""

import json
import os
import zipfile
from importlib import metadata

from .subjects import Subject

# As asv's virtualenv, but it borrows pip and build from the tests' own interpreter.
LIGHT = """
import importlib.util, pathlib, sys, venv
from asv.environment import Environment

class Light(Environment):
    tool_name = "light"

    def __init__(self, conf, python, requirements, variables):
        self._requirements = requirements
        super().__init__(conf, python, requirements, variables)

    @classmethod
    def matches(cls, python):
        return True

    def run(self, arguments, **options):
        return self.run_executable("python", arguments, **options)

    def _setup(self):
        venv.create(self._path, symlinks=True)
        pathlib.Path(self._path, "bin/pip").symlink_to(sys.executable)
        (site,) = pathlib.Path(self._path).glob("lib/*/site-packages")
        for name in ("pip", "build", "packaging", "pyproject_hooks", "tomli", "asv_runner"):
            (site / name).symlink_to(pathlib.Path(importlib.util.find_spec(name).origin).parent)
        (described,) = (site / "pip").resolve().parent.glob("pip-*.dist-info")
        (site / described.name).symlink_to(described)
        for name, version in self._requirements.items():
            self.run_executable("python", ["-m", "pip", "install", f"{name}=={version}" if version else name])
"""
# A build backend that needs nothing installed. It packs the modules beside it.
BACKEND = """
import glob, json, tarfile, zipfile
NAME, NEEDS = json.load(open("package.json"))
METADATA = f"Metadata-Version: 2.1\\nName: {NAME}\\nVersion: 1\\n" + "".join(f"Requires-Dist: {n}\\n" for n in NEEDS)

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/{NAME}-1-py3-none-any.whl", "w") as wheel:
        wheel.write(f"{NAME}.py")
        wheel.writestr(f"{NAME}-1.dist-info/METADATA", METADATA)
        wheel.writestr(f"{NAME}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{NAME}-1.dist-info/RECORD", "".join(f"{name},,\\n" for name in [*wheel.namelist(), f"{NAME}-1.dist-info/RECORD"]))
    return f"{NAME}-1-py3-none-any.whl"

def build_sdist(folder, config_settings=None):
    open("PKG-INFO", "w").write(METADATA)
    with tarfile.open(f"{folder}/{NAME}-1.tar.gz", "w:gz") as archive:
        for name in [*glob.glob("*.py"), "package.json", "pyproject.toml", "PKG-INFO"]:
            archive.add(name, f"{NAME}-1/{name}")
    return f"{NAME}-1.tar.gz"
"""
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# A benchmark for each module. It gives the module's VALUE, or 0 where that is not installed.
TRACK = """
def track_{0}():
    try:
        return __import__("{0}").VALUE
    except ImportError:
        return 0
"""


def write_wheel(folder, name, version, value, needs=(), module=None):
    """Write a wheel whose one module has this VALUE."""
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: fast"]
    files = {
        f"{module or name}.py": f"VALUE = {value}\n",
        f"{stem}.dist-info/METADATA": "\n".join([*lines, *(f"Requires-Dist: {need}" for need in needs), ""]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{stem}.dist-info/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return path


def write_package(repository, name, value, needs=(), folder="."):
    repository.write(f"{folder}/backend.py", BACKEND)
    repository.write(f"{folder}/pyproject.toml", BUILD_SYSTEM)
    repository.write(f"{folder}/package.json", json.dumps([name, list(needs)]))
    repository.write(f"{folder}/{name}.py", f"VALUE = {value}\n")


def use_a_local_index(folder, monkeypatch):
    """Have pip and uv take packages from a new folder below this one, and from nowhere else."""
    (index := folder / "index").mkdir()
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_")) and name != "UV_PYTHON_INSTALL_DIR"]:
        monkeypatch.delenv(name)
    pip = {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": index, "CACHE_DIR": folder / "pip"}
    uv = {"OFFLINE": "1", "FIND_LINKS": index, "CACHE_DIR": folder / "uv"}
    for prefix, settings in (("PIP", pip), ("UV", uv)):
        for name, value in settings.items():
            monkeypatch.setenv(f"{prefix}_{name}", str(value))
    return index


def write_stand_ins_for_our_pins(index):
    """Fill an index with all that the environment_type "mxbench" installs. Of those, only pip is the real one."""
    (pip,) = (file for file in metadata.files("virtualenv") if file.match("embed/pip-*.whl"))
    (index / pip.name).write_bytes(pip.read_binary())
    pins = {"mxnet": "1.9.1", "numpy": "1.23.5", "graphviz": "0.8.4", "requests": "2.34.2"}
    for name, version in {**pins, "build": "1", "setuptools": "1", "wheel": "1"}.items():
        write_wheel(index, name, version, version.replace(".", ""), module=f"the_{name}")


class LightSubject(Subject):
    def set_up(self, *modules, is_light=True):
        """Commit, and run `mxbench init`. The benchmarks then give each module's VALUE."""
        self.commit("Start")
        self.mxbench("init")
        if is_light:
            self.use_a_light_environment()
        self.write("benchmarks/example.py", "".join(map(TRACK.format, modules)))
        return self.commit("Add benchmarks")

    def use_a_light_environment(self):
        self.write("light_plugin.py", LIGHT)
        self.configure(environment_type="light", plugins=[".mxbench.asv_plugin", ".light_plugin"])

    def values(self, *arguments, **options):
        """Run quickly, and return each benchmark's values, newest commit first."""
        found = {}
        for result in self.json("run", "--quick", *arguments, **options)["results"]:
            found.setdefault(result["benchmark"].rpartition("track_")[2], []).append(result["value"])
        return found
