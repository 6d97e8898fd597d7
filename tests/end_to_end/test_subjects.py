"""Any repository as the subject: its configuration, its builds, and no number under the wrong commit."""

import json
import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from mxbench.commands import main
from mxbench.core.errors import UserError
from mxbench.store.result_file import ResultFile
from mxbench.subject.code import PROSE
from mxbench.subject.config import read_config
from scripts.scratch import commit, git
from tests.scratch import ONE
from tests.subjects import BENCHMARK, PACKAGE, PYPROJECT, Subject

COSTS = "higher_is_better = False\n"


@pytest.fixture
def subject(tmp_path):
    return Subject(tmp_path / "my repo")


def factors(document):
    return {r["commit"]: r["value"] for r in document["results"] if r["benchmark"] == "bench.track_factor"}


def test_an_ordinary_configuration_with_a_package_in_a_subfolder(subject):
    subject.write("lib/pyproject.toml", PYPROJECT)
    commits = []
    for factor in (1, None, 2.5):
        subject.write("lib/pyproject.toml", PYPROJECT if factor else "[project")
        subject.write("lib/sleeper/__init__.py", PACKAGE.format(factor))
        commits.append(subject.commit(f"Factor {factor}"))
    subject.write("perf/__init__.py", "")
    subject.write(
        "perf/bench.py", COSTS + BENCHMARK + "def track_mode():\n    return int(__import__('os').environ['MODE'])\n"
    )
    subject.configure(
        version=1, project="sleeper", repo=".", repo_subdir="lib", branches=["main"], environment_type="virtualenv",
        benchmark_dir="perf", results_dir="out/results", env_dir=".asv/env", matrix={"req": {"hatchling": []}, "env_nobuild": {"MODE": ["7"]}},
        build_command="python -m pip wheel --no-deps --no-build-isolation -w {build_cache_dir} {build_dir}",
    )  # fmt: skip
    done = subject.mxbench("run", "main", "--json", status=1, PYTHONPATH=str(subject.path / "lib"))
    document = json.loads(done.stdout)
    assert factors(document) == dict(zip(commits, (1, None, 2.5), strict=True))
    assert f"{commits[1][:8]} does not build" in done.stderr and "TOMLDecodeError" in done.stderr
    assert {r["value"] for r in document["results"] if "mode" in r["benchmark"]} == {7, None}
    assert len(list(subject.path.glob("out/results/*/*-virtualenv-py3*-hatchling-MODE7.json"))) == 3
    again = subject.mxbench("run", "main", "--skip-existing", status=1).stderr
    assert re.findall(r"Building (\w+)", again) == [commits[1][:8]]

    subject.write("lib/sleeper/__init__.py", PACKAGE.format(1))
    before = git(subject.path, "status", "--porcelain")
    verdicts = [case["verdict"] for case in subject.json("gate", "HEAD")["cases"]]
    assert verdicts == ["improved", "improved", "unchanged"] and git(subject.path, "status", "--porcelain") == before

    subject.configure(plugins=[".mxbench.asv_plugin"])
    subject.asv("run", "-b", "factor")
    assert re.search(r"1\.0 +\| 2\.5 .*track_factor", subject.asv("compare", "main~2", "main").stdout)

    subject.configure(uninstall_command=[], install_command="in-dir={env_dir} python -m pip install {wheel_file}")
    assert "another commit's version" in subject.mxbench("run", "main~2", status=2).stderr


def test_init_then_a_range_and_a_bisection_that_skips_and_goes_on(subject):
    subject.write("results/theirs.txt", "")
    factors_ = [1, 1, 1, "broken", 1, 2.5, 2.5, 2.5]
    commits = [subject.commit_factor(factor, f"Commit {i}") for i, factor in enumerate(factors_)]
    assert len(subject.json("init")["files"]) == 3 and "exists already" in subject.mxbench("init", status=2).stderr
    assert len(subject.json("run", "--quick")["results"]) == 2
    subject.write("benchmarks/bench.py", COSTS + BENCHMARK)
    subject.configure(build_command="python {build_dir}/sleeper/__init__.py")
    assert list(factors(subject.json("run", "main~3..main", "-b", "factor")).values()) == [2.5] * 3
    assert list((subject.path / "results").iterdir()) == [subject.path / "results/theirs.txt"]

    arguments = "bisect", commits[0], "main", "-b", "time_work", "--threshold", 30
    first = subject.start("mxbench", *arguments)
    assert any(line.startswith(("good:", "skipped:")) for line in first.stderr)
    first.kill()
    first.communicate()
    done = subject.mxbench(*arguments, "--json")
    assert json.loads(done.stdout)["commit"] == commits[5] and f"Trying {commits[-1][:8]}" not in done.stderr

    git(subject.path, "checkout", "-q", commits[3])
    slower = subject.commit_factor(2.5, "Mend it, slowly")
    undecided = subject.json("bisect", commits[2], slower, "-b", "factor", status=3)
    assert (undecided["commit"], undecided["candidates"]) == (None, [commits[3], slower])
    assert "nothing to find" in subject.mxbench("bisect", commits[0], commits[2], "-b", "factor", status=3).stdout
    assert "must be an ancestor" in subject.mxbench("bisect", commits[2], commits[0], status=2).stderr


def test_a_subject_from_anywhere_else_stops_the_run(subject, tmp_path):
    subject.write("model.py", "")
    subject.commit_factor(1, "Start")
    subject.initialise()
    subject.write(
        "benchmarks/raw.py", "def timeraw_it():\n    return 'import model'\ndef time_it():\n    import model\n"
    )
    clone = shutil.copytree(subject.path, tmp_path / "clone", ignore=shutil.ignore_patterns(".asv"))
    for pattern in ("factor", "timeraw_it", "time_it"):
        for folder, why in ((subject.path, "in the working tree"), (clone, "outside that commit's build")):
            assert why in subject.mxbench("run", "-b", pattern, status=2, ASV_PYTHONPATH=str(folder)).stderr
    assert not subject.paths()


def test_folders_and_files_that_share_a_name_with_ours(subject, tmp_path):
    folders = ("bench_models", "dashboard", "changepoint")
    for folder in folders:
        subject.write(f"{folder}/__init__.py", "V = 1")
    subject.write("models.toml", "[resnet]")
    subject.commit("Start")
    subject.mxbench("init")
    subject.write("benchmarks/helper.py", "")
    tracks = "".join(f"def track_{folder}():\n    return __import__('{folder}').V\n" for folder in folders)
    subject.write(
        "benchmarks/example.py",
        f"import os, sys\nsys.path.append(os.path.dirname(__file__))\nimport helper\n{COSTS}{tracks}",
    )
    first = subject.commit("Add benchmarks")
    for folder in folders:
        subject.write(f"{folder}/__init__.py", "V = 33")
    assert [case["ratio"] for case in subject.json("gate", "HEAD", status=1)["cases"]] == [pytest.approx(33)] * 3
    assert "can measure" in subject.mxbench("doctor").stdout

    described = {"machine": "box", "arch": "x86_64", "cpu": "Theirs"}  # as stock asv leaves it
    subject.write("results/box/machine.json", json.dumps({**described, "version": 1}))
    assert "To continue box" in subject.mxbench("run", "-b", "dashboard", "--machine", "new").stderr
    subject.mxbench("run", "-b", "dashboard", "--machine", "box")
    for path in subject.path.glob("results/box/*.json"):
        stored = json.loads(path.read_text())
        assert stored.get("params", stored).items() >= described.items()

    git(subject.path, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(subject.path), "sub")
    subject.commit("Add a submodule")
    subject.write("sub/dashboard/__init__.py", "V = 2")
    assert "submodule sub has uncommitted changes" in subject.mxbench("gate", first, status=2).stderr


def test_only_prose_is_left_out_of_a_subjects_digest():
    paths = "README.md", "docs/conf.py", "LICENSE", "changepoint/core.py", "licenseplate/model.py", "pkg/docs/load.py"
    assert [bool(PROSE.search(path)) for path in paths] == [True] * 3 + [False] * 3


def test_a_gluon_repository(subject):
    subject.write("model.py", "from mxnet.gluon import nn\ndef make():\n    return nn.Dense(64)\n")
    subject.commit("Start")
    subject.mxbench("init")
    assert [result["status"] for result in subject.json("run", "--quick", "-b", "forward")["results"]] == ["ok"] * 4
    subject.edit("benchmarks/example.py", "mx.gluon.nn.Dense(512)", "__import__('model').make()")
    slower = "net = nn.Dense(64); net.register_forward_hook(lambda *_: __import__('time').sleep(0.02)); return net"
    subject.edit("model.py", "return nn.Dense(64)", slower)
    (case,) = subject.json("gate", "HEAD", "-b", r"forward\('batch=64", status=1)["cases"]
    assert (case["verdict"], case["outputs"]) == ("regressed", "match")
    assert "has no reference" in subject.mxbench("verify", status=2).stderr


def with_mxnets_python(subject):
    """MXNet's Python files, over the wheel's libraries."""
    wheel = Path(sysconfig.get_path("purelib"), "mxnet")
    shutil.copytree(
        wheel, subject.path / "python/mxnet", ignore=shutil.ignore_patterns("*.so*", "__pycache__", "include")
    )
    return wheel


SLOWER_EXECUTOR = "        if len(kwargs) != 0:", "        __import__('time').sleep(0.03)\n        if len(kwargs) != 0:"
MLP = r"^mlp\.forward\('batch=256"


def test_mxnet_as_the_subject(subject):
    wheel = with_mxnets_python(subject)
    first = subject.commit("Start")
    subject.edit("python/mxnet/executor.py", *SLOWER_EXECUTOR)
    second = subject.commit("Slow the executor")
    subject.write("build.sh", f'ln -s "{wheel}"/*.so* mxnet/')
    subject.configure(
        version=1, project="mxnet", repo=".", repo_subdir="python", environment_type="mxbench", env_dir=".asv/env",
        build_command="/bin/sh {conf_dir}/build.sh", uninstall_command="/bin/rm -rf {env_dir}/lib/python3.11/site-packages/mxnet",
        install_command="/bin/cp -a mxnet {env_dir}/lib/python3.11/site-packages/",
    )  # fmt: skip
    subject.mxbench("run", "main", "-b", MLP)
    before, after = (next(iter(subject.stored(commit_).values())) for commit_ in (first, second))
    assert after.value > 0.03 > before.value and before.facts == after.facts and before.source != after.source


@pytest.mark.toy_on_mxnet
def test_a_patched_python_file_does_not_overwrite_the_baseline(scratch, subject):
    wheel = with_mxnets_python(subject)
    for library in wheel.glob("*.so*"):
        (subject.path / "python/mxnet" / library.name).symlink_to(library)
    arguments, environ = ("run", "-b", ONE, "--python", "same"), {"PYTHONPATH": str(subject.path / "python")}
    scratch.mxbench(*arguments, **environ)
    subject.edit("python/mxnet/executor.py", *SLOWER_EXECUTOR)
    assert "had results with other conditions (build:" in scratch.mxbench(*arguments, **environ).stderr


def test_a_matrix_of_variables_gives_an_environment_each(scratch):
    matrix = {"env_nobuild": {"MXNET_ENGINE_TYPE": ["NaiveEngine", "ThreadedEnginePerDevice"]}}
    Subject.configure(scratch, matrix=matrix)
    scratch.asv("run", "-b", ONE)
    assert [path.stem[9:] for path in scratch.paths()] == [f"mxnet-1.9.1-MXNET_ENGINE_TYPE{v}" for v in matrix["env_nobuild"]["MXNET_ENGINE_TYPE"]]  # fmt: skip
    measured = [each for path in scratch.paths() for each in ResultFile.load(path).measurements.values()]
    assert [each.facts["MXNET_ENGINE_TYPE"] for each in measured] == matrix["env_nobuild"]["MXNET_ENGINE_TYPE"]
    assert (
        len({case["environment"] for case in scratch.json("gate", "HEAD", "-b", ONE, "--threshold", 1000)["cases"]})
        == 2
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"dvcs": "hg"}, '"dvcs"'), ({"conda_channels": ["x"]}, '"conda_channels"'),
     ({"launch_method": "thread"}, '"launch_method"'), ({"pythons": "3.11"}, '"pythons" cannot be'), ({"matrix": {"env": {"N": [1]}}}, "need quotes"),
     ({"environment_type": "docker"}, "'docker'"), ({"environment_type": "virtualenv", "pythons": ["2.1"]}, "for Python 2.1"),
     ({"benchmark_dir": "nowhere"}, "No __init__.py"), ({"version": 9}, "asv.conf.json")],
)  # fmt: skip
def test_a_key_that_cannot_be_honoured_is_named(scratch, monkeypatch, capsys, settings, message):
    Subject.configure(scratch, **settings)
    monkeypatch.chdir(scratch.path)
    assert main(["list"]) == 2 and message in capsys.readouterr().err


def test_the_working_trees_module_through_pythonpath_stops_a_built_in_run(scratch):
    (scratch.path / "mine.py").write_text("")
    scratch.edit("bench_models/toy.py", "import os,", "import mine, os,")
    scratch.commit("Import mine")
    assert (
        "in the working tree"
        in scratch.mxbench("gate", "HEAD", "-b", ONE, status=2, PYTHONPATH=str(scratch.path)).stderr
    )


def test_a_project_in_a_subfolder_of_a_repository(scratch, tmp_path):
    shutil.rmtree(scratch.path / ".git")
    assert "no commits to choose from" in scratch.mxbench("gate", "HEAD", "-b", ONE, status=2).stderr
    git(tmp_path, "init", "-q")
    commit(tmp_path, "Start")
    scratch.edit("bench_models/toy.py", "0.002", "0.040")
    assert scratch.json("gate", "HEAD", "-b", ONE, status=1)["cases"][0]["verdict"] == "regressed"


def test_a_committed_link_gives_that_commits_file(scratch):
    (scratch.path / "bench_models/toy.py").rename(scratch.path / "elsewhere.py")
    (scratch.path / "bench_models/toy.py").symlink_to("../elsewhere.py")
    scratch.commit("Link it")
    scratch.edit("elsewhere.py", "0.002", "0.040")
    scratch.commit("Slow its target down")
    assert scratch.json("gate", "HEAD~1", "HEAD", "-b", ONE, status=1)["cases"][0]["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b'{"version": 1 "repo": "."}', "not JSON"),
        (b'"\xe9"', "UTF-8"),
        (b'{"version": "1"}', "a number"),
    ],
)
def test_a_configuration_that_cannot_be_read(tmp_path, content, cause):
    (tmp_path / "asv.conf.json").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_config(tmp_path)
