"""Each commit runs with the dependencies that its own files declare, and never with a stranger's namesake."""

import hashlib
import json

import pytest

from scripts.scratch import git
from tests.packages import (
    BUILD_SYSTEM,
    LightSubject,
    use_a_local_index,
    write_package,
    write_stand_ins_for_our_pins,
    write_wheel,
)

STRANGERS = 666


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    index = use_a_local_index(tmp_path, monkeypatch)
    for version in (1, 2, 3):
        write_wheel(index, "bounded", version, version, ['booster; extra == "fast"'])
    write_wheel(index, "booster", 1, 1)
    write_wheel(index, "ourlib", 9, STRANGERS)
    return index


@pytest.fixture
def subject(tmp_path):
    return LightSubject(tmp_path / "my repo")


@pytest.fixture
def ourlib(tmp_path):
    """Give the URL of a repository whose tags v7 and v8 have those values, under one version."""
    repository = LightSubject(tmp_path / "ourlib")
    for value in (7, 8):
        write_package(repository, "ourlib", value)
        git(repository.path, "tag", f"v{value}", repository.commit(f"Value {value}"))
    return repository.path.as_uri()


@pytest.mark.quick
def test_each_commit_gets_what_its_requirement_files_say(subject, ourlib):
    def declare(*lines):  # as PowerShell writes them
        (subject.path / "requirements.txt").write_text("-r base.txt\r\n", "utf-16")
        (subject.path / "base.txt").write_text("\r\n".join(lines), "utf-16")

    declare(f"ourlib @ git+{ourlib}@v7", "bounded[fast]<2  # a comment")
    subject.set_up("ourlib", "bounded", "booster")
    declare(f"ourlib @ git+{ourlib}@v8", "bounded")
    subject.commit("Take another revision, and drop the bound and the extra")
    assert subject.values("HEAD~2..HEAD") == {"ourlib": [8, 7], "bounded": [3, 1], "booster": [0, 1]}


def test_a_packages_url_holds_for_the_bare_name_in_its_requirement_file(subject, ourlib):
    write_package(subject, "toy", 1, [f"ourlib @ git+{ourlib}@v7", "bounded<3"])
    subject.write("requirements.txt", "ourlib\n")
    subject.set_up("toy", "ourlib", "bounded")
    assert subject.values() == {"toy": [1], "ourlib": [7], "bounded": [2]}


def test_uvs_sources_are_followed_to_each_commits_own_code(subject, ourlib):
    write_package(subject, "inner", 1, folder="libs/inner")
    subject.write("pyproject.toml", f"""
        [project]
        name = "app"
        version = "1"
        dependencies = ["ourlib", "inner", "bounded<3"]
        [tool.uv.sources]
        ourlib = {{git = "{ourlib}", tag = "v7"}}
        inner = {{path = "libs/inner"}}
    """)  # fmt: skip
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("UV_OFFLINE")  # which forbids even a local git repository
        patch.setenv("UV_DEFAULT_INDEX", (subject.path.parent / "index").as_uri())
        subject.set_up("ourlib", "inner", "bounded")
        subject.write("libs/inner/inner.py", "VALUE = 2\n")
        subject.commit("Change the inner package")
        assert subject.values("HEAD~2..HEAD") == {"ourlib": [7, 7], "inner": [2, 1], "bounded": [2, 2]}


def test_a_private_source_in_the_users_own_settings_for_uv_is_used(subject, monkeypatch, tmp_path):
    write_wheel(tmp_path / "private", "ourlib", 1, 7)
    (tmp_path / "settings/uv").mkdir(parents=True)
    (tmp_path / "settings/uv/uv.toml").write_text(f'find-links = ["{tmp_path / "private"}"]\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.delenv("UV_FIND_LINKS")
    subject.write("requirements.txt", "ourlib\n")
    subject.set_up("ourlib")
    assert subject.values() == {"ourlib": [7]}


def test_hashes_are_checked_and_a_later_file_is_noticed(subject, index):
    subject.set_up("bounded")
    assert subject.values() == {"bounded": [0]}
    digest = hashlib.sha256(next(index.glob("bounded-2-*")).read_bytes()).hexdigest()
    subject.write("requirements.txt", f"bounded==2 \\\n    --hash=sha256:{digest}\n")
    assert subject.values("--working-tree") == {"bounded": [2]}
    subject.edit("requirements.txt", "==2", "==1")
    subject.commit("Change the version, and not the hash")
    assert "DO NOT MATCH THE HASHES" in subject.mxbench("run", "--quick", status=2).stderr


def test_a_source_that_no_installer_reads_is_not_replaced_by_the_index(subject, monkeypatch, tmp_path):
    wheel = write_wheel(tmp_path / "public/ourlib", "ourlib", 9, STRANGERS)
    (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    monkeypatch.setenv("PIP_INDEX_URL", wheel.parent.parent.as_uri())
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    write_package(subject, "toy", 1, ["ourlib"])
    source = '[project]\nname = "toy"\ndependencies = ["ourlib"]\n[[tool.poetry.source]]\nurl = "file:///ours"\n'
    subject.write("pyproject.toml", BUILD_SYSTEM + source)
    subject.set_up("ourlib")
    assert "reads [[tool.poetry.source]]" in subject.mxbench("run", "--quick", status=2).stderr
    assert not list(subject.path.glob(".asv/env/*/lib/*/site-packages/ourlib*"))


def test_asvs_default_build_takes_dependencies_and_keeps_the_matrix(subject):
    write_package(subject, "toy", 1, ["bounded", "booster"])
    subject.set_up("toy", "bounded", "booster")
    subject.write("benchmarks/imports.py", "import booster\n")
    settings = json.loads((subject.path / "asv.conf.json").read_text())
    kept = {key: value for key, value in settings.items() if not key.endswith(("_command", "_files"))}
    subject.write("asv.conf.json", json.dumps({**kept, "project": "toy", "matrix": {"req": {"bounded": ["1"]}}}))
    subject.asv("check")
    assert subject.values() == {"toy": [1], "bounded": [1], "booster": [1]}


def test_a_version_in_the_matrix_is_not_replaced_under_its_name(subject):
    subject.write("requirements.txt", "bounded==2\n")
    subject.set_up("bounded")
    subject.configure(matrix={"req": {"bounded": ["1"]}})
    assert "must allow bounded==1" in subject.mxbench("run", "--quick", status=2).stderr


def test_a_requirement_file_that_no_commit_has_is_refused(subject):
    subject.set_up("bounded")
    subject.configure(requirement_files=["requirments.txt"])
    assert "requirments.txt, which is not committed" in subject.mxbench("list", status=2).stderr


def test_the_declared_mxnet_runs_with_a_numpy_that_it_can_import(subject, index):
    write_stand_ins_for_our_pins(index)
    write_wheel(index, "numpy", "2.0", 20, module="the_numpy")
    write_wheel(index, "science", 1, 1, ["numpy"])
    write_wheel(index, "science", 2, 2, ["numpy>=2"])
    for name, version, value in (("mxnet", "1.6.0", 160), ("mxnet", "1.9.0", 190), ("mxnet-cu112", "1.9.0", 112)):
        write_wheel(index, name, version, value, module="the_mxnet")
    subject.write("model.py", "import mxnet\n")
    subject.write("requirements.txt", "mxnet==1.6.0\nscience\n")
    subject.set_up("the_mxnet", "the_numpy", "science", is_light=False)
    assert subject.values() == {"the_mxnet": [160], "the_numpy": [1235], "science": [1]}

    subject.write("requirements.txt", "mxnet-cu112==1.9.0\n")
    subject.commit("Ask for a card's wheel")
    done = subject.mxbench("run", "--quick", "--json", "-b", "the_mxnet")
    (result,) = json.loads(done.stdout)["results"]
    assert result["value"] == 190 and "1.9.1" not in result["environment"] and "mxnet==1.9.0 instead" in done.stderr
    assert subject.values("--mxnet", "1.9.1", "-b", "the_mxnet") == {"the_mxnet": [191]}


def test_a_configuration_that_the_first_release_wrote_keeps_its_packages_and_its_name(subject):
    subject.write("requirements.txt", "bounded==3\nbooster\n")
    subject.set_up("bounded", "booster")
    settings = json.loads((subject.path / "asv.conf.json").read_text())
    settings.pop("requirement_files", None)
    subject.write("asv.conf.json", json.dumps({**settings, "matrix": {"req": {"bounded": ["2"]}}}))
    results = subject.json("run", "--quick")["results"]
    assert [result["value"] for result in results] == [2, 0] and results[0]["environment"].endswith("-bounded2")


def test_git_ignores_what_is_generated_and_keeps_the_users_own_lines(subject):
    (subject.path / ".gitignore").write_bytes(b"# caf\xe9\r\n/data")
    subject.write("data/big", "")
    subject.write("Pipfile", "")
    subject.commit("Start")
    assert "Nothing is installed from Pipfile" in subject.mxbench("init").stderr
    assert (subject.path / ".gitignore").read_bytes().startswith(b"# caf\xe9\r\n/data\n")
    subject.use_a_light_environment()
    git(subject.path, "add", "light_plugin.py")
    git(subject.path, "commit", "--no-gpg-sign", "-qm", "Add the plugin")
    assert "Uncommitted" not in subject.mxbench("run", "-b", r"\(1000\)").stderr
    subject.mxbench("report")
    new = {path.split("/")[0] for path in git(subject.path, "ls-files", "--others", "--exclude-standard").split("\n")}
    assert new == {"asv.conf.json", "benchmarks", "results"}


def test_a_package_that_setuptools_finds_by_itself_is_still_the_only_one(subject):
    from setuptools.discovery import FlatLayoutPackageFinder

    subject.write("pyproject.toml", '[project]\nname = "pkg"\nversion = "1"\n')
    subject.write("pkg/__init__.py", "")
    subject.write("benchmarks/theirs.py", "")
    subject.commit("Start")
    subject.mxbench("init")
    subject.asv("run", "-E", "existing", "--set-commit-hash", "HEAD", "-b", r"time_call\(size=1000\)")
    subject.mxbench("report")
    assert FlatLayoutPackageFinder.find(str(subject.path)) == ["pkg"]


def test_an_application_of_poetrys_is_not_built_as_a_package(subject):
    settings = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nbounded = "*"\n'
    subject.write("pyproject.toml", BUILD_SYSTEM + settings)
    subject.commit("Start")
    assert "Nothing is installed from [tool.poetry.dependencies]" in subject.mxbench("init").stderr
    assert json.loads((subject.path / "asv.conf.json").read_text())["build_command"] == []
