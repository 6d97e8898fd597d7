"""Reading the dependencies that a commit declares, and the sources that it names for them."""

import itertools
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.subject.declared import find_declared
from mxbench.subject.package_sources import unknown_sources, unread_file_with_a_source
from mxbench.subject.project import Project
from tests.packages import (
    LightSubject,
)


@pytest.fixture
def subject(tmp_path):
    return LightSubject(tmp_path / "my repo")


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
