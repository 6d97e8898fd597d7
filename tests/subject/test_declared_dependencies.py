"""Each commit runs with the dependencies that its own files declare, and never with a stranger's namesake."""

import itertools
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.subject.declared import find_declared
from mxbench.subject.package_sources import unknown_sources, unread_file_with_a_source
from mxbench.subject.project import Project
from scripts.scratch import git
from tests.packages import (
    LightSubject,
    write_package,
    write_wheel,
)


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


@pytest.mark.slow
def test_each_commit_gets_what_its_requirement_files_say(subject, ourlib):
    def declare(*lines):  # as PowerShell writes them
        (subject.path / "requirements.txt").write_text("-r base.txt\r\n", "utf-16")
        (subject.path / "base.txt").write_text("\r\n".join(lines), "utf-16")

    declare(f"ourlib @ git+{ourlib}@v7", "bounded[fast]<2  # a comment")
    subject.set_up("ourlib", "bounded", "booster")
    declare(f"ourlib @ git+{ourlib}@v8", "bounded")
    subject.commit("Take another revision, and drop the bound and the extra")
    assert subject.values("HEAD~2..HEAD") == {"ourlib": [8, 7], "bounded": [3, 1], "booster": [0, 1]}


@pytest.mark.slow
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


def test_a_change_of_any_included_file_changes_the_declaration(subject):
    subject.write("requirements.txt", "")
    subject.set_up()
    names = ["first.txt", "naïve name.in", "third"]
    for name in names:
        subject.write(f"deps/{name}", "")
    commit, project = subject.commit("Add the files"), Project(subject.path)

    @given(
        st.permutations(names[:2]),
        st.sampled_from(["-r ", "-r", "--requirement=", "-c "]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    )
    def check(order, flag, encoding):
        chain = [subject.path / "requirements.txt", *(subject.path / "deps" / name for name in [*order, names[2]])]
        for file, included in itertools.pairwise(chain):
            file.write_text(f"{flag}{included.relative_to(file.parent)}", encoding)
        digests = set()
        for text, prose in (("one", "a"), ("one", "b"), ("two", "b")):
            chain[-1].write_text(text, encoding)
            subject.write("light_plugin.py", prose)
            digests.add(find_declared(project, commit, subject.path, None).digest())
        assert len(digests) == 2

    check()


def test_a_private_source_in_the_users_own_settings_for_uv_is_used(subject, monkeypatch, tmp_path):
    write_wheel(tmp_path / "private", "ourlib", 1, 7)
    (tmp_path / "settings/uv").mkdir(parents=True)
    (tmp_path / "settings/uv/uv.toml").write_text(f'find-links = ["{tmp_path / "private"}"]\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.delenv("UV_FIND_LINKS")
    subject.write("requirements.txt", "ourlib\n")
    subject.set_up("ourlib")
    assert subject.values() == {"ourlib": [7]}


@pytest.mark.parametrize(
    ("name", "text", "gives_a_source"),
    [
        ("Pipfile", '[packages]\nOur_Lib = {file = "https://example.invalid/ourlib.whl"}\n', True),
        ("Pipfile", '[packages]\nour-lib = {version = "*", index = "ours"}\n', True),
        ("Pipfile", '[packages]\nour-lib = {version = "*", index = "pypi"}\nother = {git = "x"}\n', False),
        ("requirements/base.txt", "our-lib[fast] @ git+https://example.invalid/ourlib\n", True),
        ("requirements/base.txt", "our-lib>=1\n", False),
        ("environment.yml", "dependencies:\n  - pip:\n    - git+https://example.invalid/x#egg=our-lib\n", True),
    ],
)
def test_a_dependencys_source_in_a_file_that_no_installer_reads_is_noticed(subject, name, text, gives_a_source):
    subject.write(name, text)
    assert unread_file_with_a_source(subject.path, ["our.lib>=1"]) == (name if gives_a_source else "")


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("setup.py", "setup(dependency_links=[], name='x')", ""),
        ("setup.py", "# dependency_links=['x'] is gone\nsetup()", ""),
        ("setup.py", "setup(dependency_links=[\n    'https://example.invalid',\n])", "dependency_links"),
        ("setup.cfg", "[options]\ndependency_links =\nzip_safe = false\n", ""),
        ("setup.cfg", "[options]\ndependency_links =\n    https://example.invalid\n", "dependency_links"),
        ("pyproject.toml", '[[tool.poetry.source]]\nname = "PyPI"\n', ""),
        ("pyproject.toml", '[project]\ndependencies = ["a"]\n[tool.poetry.dependencies]\na = {python = "3"}', ""),
    ],
)
def test_only_a_setting_that_names_a_source_keeps_the_index_out(subject, name, text, found):
    subject.write(name, text)
    assert unknown_sources(subject.path) == found


def test_an_environment_of_the_projects_own_plugin_reaches_another_process(subject):
    subject.set_up("bounded")
    send = "import pickle, sys; from pathlib import Path; from mxbench.subject.project import Project; "
    send += "from mxbench.subject.matrix import choose_environments; from mxbench.machine.device import Device; "
    send += "sys.stdout.buffer.write(pickle.dumps(choose_environments(Project(Path.cwd()), Device(None), None)))"
    sent = subprocess.check_output([sys.executable, "-c", send], cwd=subject.path)
    receive = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[0].environ()['ASV_ENV_TYPE'])"
    assert subprocess.check_output([sys.executable, "-c", receive], input=sent, cwd="/") == b"light\n"
