"""Configurations that asv takes work as they are, or the message says what is missing."""

import pytest

from tests.packages import LightSubject, use_a_local_index, write_package, write_stand_ins_for_our_pins, write_wheel


@pytest.fixture
def index(tmp_path, monkeypatch):
    return use_a_local_index(tmp_path, monkeypatch)


@pytest.fixture
def subject(tmp_path):
    return LightSubject(tmp_path / "my repo")


def test_a_key_that_asv_ignores_is_named_once_and_stops_nothing(scratch):
    LightSubject.configure(scratch, regression_thresholds={}, colour="blue", **{"//": "a comment"})
    done = scratch.mxbench("list", "-b", "toy")
    assert "toy.forward" in done.stdout and done.stderr.count("means nothing") == 2
    assert '"colour"' in done.stderr and 'Did you mean "regressions_thresholds"?' in done.stderr


@pytest.mark.parametrize(
    ("kind", "remedy"), [("rattler", "pip install py-rattler"), ("mamba", '"rattler" and "conda"')]
)
def test_a_kind_of_environment_that_asv_cannot_load_gets_its_remedy(subject, kind, remedy):
    subject.set_up("lib", is_light=False)
    subject.configure(environment_type=kind, conda_channels=["conda-forge"])
    assert remedy in subject.mxbench("list", status=2).stderr


def test_the_matrix_beside_the_pinned_mxnet_takes_bounds_extras_and_urls(subject, index, tmp_path):
    write_stand_ins_for_our_pins(index)
    for version in (1, 2, 3):
        write_wheel(index, "bounded", version, version, ['booster; extra == "fast"'])
    write_wheel(index, "booster", 1, 1)
    write_wheel(index, "ourlib", 9, 666)
    write_package(ourlib := LightSubject(tmp_path / "ourlib"), "ourlib", 7)
    ourlib.commit("Start")
    subject.write("model.py", "import mxnet\n")
    subject.set_up("bounded", "booster", "ourlib", is_light=False)
    subject.configure(matrix={"req": {"bounded[fast]": [">=1,<3"], "pip+ourlib": [f"git+{ourlib.path.as_uri()}"]}})
    assert subject.values() == {"bounded": [2], "booster": [1], "ourlib": [7]}
    subject.configure(matrix={"req": {"bounded": ["--pre"]}})
    assert "none of pip's options" in subject.mxbench("list", status=2).stderr


def test_the_projects_uv_settings_find_its_own_packages_and_leave_our_pins(subject, index, tmp_path, monkeypatch):
    write_stand_ins_for_our_pins(index)
    write_wheel(index, "numpy", "2.0", 20, module="the_numpy")
    subject.write("model.py", "import mxnet\n")
    subject.write("pyproject.toml", '[tool.uv]\nrequired-version = "==0.0.1"\n')
    subject.set_up("the_numpy", "ourlib", is_light=False)
    assert subject.values() == {"the_numpy": [1235], "ourlib": [0]}

    wheel = write_wheel(tmp_path / "private/ourlib", "ourlib", 1, 7)
    (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    settings = f'override-dependencies = ["numpy==2.0"]\nindex = [{{url = "{wheel.parent.parent.as_uri()}"}}]'
    subject.write("pyproject.toml", f"[tool.uv]\n{settings}\n")
    subject.configure(matrix={"req": {"ourlib": []}})
    assert subject.values() == {"the_numpy": [1235], "ourlib": [7]}
