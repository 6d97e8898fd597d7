"""--config, and a folder whose own benchmarks are never replaced by the built-in ones."""

import json

import pytest

from mxbench.commands import main
from mxbench.commands.dispatch import COMMANDS
from tests.subjects import Subject

CONFIG = {"version": 1, "project": "toy", "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
ARGUMENTS = {
    "accept": ["HEAD", "-b", "x", "--reason", "x"],
    "gate": ["HEAD"],
    "bisect": ["HEAD", "HEAD"],
    "profile": ["-b", "sum"],
    "model": ["model"],
    "sparse": ["data"],
}


@pytest.fixture
def subject(tmp_path):
    subject = Subject(tmp_path / "my repo")
    subject.write("benchmarks/__init__.py", "")
    subject.write("benchmarks/sums.py", "def track_sum():\n    return 3\n")
    subject.commit("Start")
    return subject


def test_the_built_in_suite_does_not_stand_in_for_a_folders_own(subject, monkeypatch, capsys):
    def refusal(folder, command="list"):
        monkeypatch.chdir(subject.path / folder)
        assert main([command, *ARGUMENTS.get(command, [])]) == 2
        return capsys.readouterr().err

    assert "mxbench init" in refusal(".") and "mxbench init" in refusal("benchmarks")
    subject.write("benchmarks/asv.conf.json", json.dumps(CONFIG))
    assert "--config FILE: benchmarks/asv.conf.json" in refusal(".")
    (subject.path / "benchmarks").rename(subject.path / "perf")
    subject.write("asv.gpu.json", json.dumps(CONFIG))
    for command in ("list", "run", "gate", "confirm", "bisect", "verify", "profile", "report"):
        assert "--config FILE: asv.gpu.json, perf/asv.conf.json" in refusal(".", command)


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"init", "time"}))
def test_every_command_reads_the_file_that_is_named(subject, monkeypatch, capsys, command):
    monkeypatch.chdir(subject.path)
    subject.write("data", "1 1:1\n")
    assert main([command, *ARGUMENTS.get(command, []), "--config", "absent.json"]) == 2
    assert "--config names absent.json" in capsys.readouterr().err


def test_a_fault_is_blamed_on_the_file_that_has_it(subject):
    subject.write("gpu.json", json.dumps({**CONFIG, "pythons": "3"}))
    assert 'In gpu.json, "pythons"' in subject.mxbench("list", "--config", "gpu.json", status=2).stderr


def test_paths_in_a_configuration_are_relative_to_it(subject):
    settings = {"repo": "..", "benchmark_dir": "../benchmarks", "plugins": [".mxbench.asv_plugin"]}
    subject.write("ci/asv.gpu.json", json.dumps(CONFIG | settings))
    subject.write("ci/asv.conf.json", "not this one")
    choice = "--config", "ci/asv.gpu.json"
    assert subject.mxbench(*choice, "list").stdout.split() == ["sums.track_sum"]
    assert [result["value"] for result in subject.json("run", "--quick", *choice)["results"]] == [3]
    subject.asv("run", *choice, "--set-commit-hash", "HEAD")
    assert len(list(subject.path.glob("ci/results/*/*-existing-*.json"))) == 1
    assert subject.json("report", *choice)["page"] == str(subject.path / "ci/dashboard/index.html")


def test_init_writes_the_file_that_is_named(subject):
    assert "`mxbench run --config asv.gpu.json` works" in subject.mxbench("init", "--config", "asv.gpu.json").stdout
    assert [path.name for path in subject.path.glob("*.json")] == ["asv.gpu.json"]
    assert "--config" in subject.mxbench("init", "--github", "--config", "other.json", status=2).stderr
