"""Each number comes from the code that it is given for, whatever happens in the working tree or the environment."""

import json
import os
import shutil
import signal
import sys

import pytest

from mxbench.core.privacy import public_name
from scripts.scratch import git
from tests.scratch import wait_for
from tests.subjects import Subject

# The install command that the first release's `init` wrote, which users' configurations still have.
ON_THE_PATH = (
    'python -c "import pathlib, site, sys; '
    "pathlib.Path(site.getsitepackages()[0], 'subject.pth').write_text(chr(10).join(sys.argv[1:]))\" "
    "{build_dir} {build_dir}/src"
)
# An environment with nothing in it but one package, which is made in no time.
BARE = """
import pathlib, sys, venv
from asv.environment import Environment

class Bare(Environment):
    tool_name = "bare"

    def __init__(self, conf, python, requirements, variables):
        self._requirements = requirements
        super().__init__(conf, python, requirements, variables)

    @classmethod
    def matches(cls, python):
        return True

    def _setup(self):
        venv.create(self._path, symlinks=True)
        pathlib.Path(self._path, "bin/pip").symlink_to(sys.executable)
        (site,) = pathlib.Path(self._path).glob("lib/*/site-packages")
        (site / "namesake").mkdir()
        (site / "namesake/__init__.py").write_text("COST = 26")
"""
SITE = "{env_dir}/lib/" + f"python3.{sys.version_info.minor}/site-packages"
COST = "import lib\ndef track_cost():\n    return lib.COST\ntrack_cost.unit = 'seconds'\n"
# Holds up the first process that reaches it until the test lets it go on.
PAUSE = """
import os, time
def pause():
    if os.environ.get("PAUSE") and not os.path.exists(os.environ["PAUSE"]):
        os.mkdir(os.environ["PAUSE"])
        while not os.path.exists(os.environ["PAUSE"] + "/over"):
            time.sleep(0.02)
"""


class Repository(Subject):
    def __init__(self, path):
        super().__init__(path)
        self.write(".gitignore", "__pycache__\n/results\n/data\n/build\n")
        self.write("bare_plugin.py", BARE)
        self.write("lib.py", "COST = 1")
        self.write("benchmarks/__init__.py", "")
        self.write("benchmarks/b.py", COST)
        self.configure(
            version=1, project="lib", repo=".", branches=["HEAD"], plugins=[".bare_plugin"], environment_type="bare",
            env_dir=".asv/env", build_command=[], install_command=[ON_THE_PATH], uninstall_command=[],
        )  # fmt: skip

    def values(self, *arguments, **options):
        """Run quickly, and return each benchmark's values, newest commit first."""
        found = {}
        for result in self.json("run", "--quick", *arguments, **options)["results"]:
            found.setdefault(result["benchmark"].rpartition("track_")[2], []).append(result["value"])
        return found

    def verdicts(self, *arguments, status):
        return [case["verdict"] for case in self.json("gate", *arguments, status=status)["cases"]]

    def refusal(self, *arguments, **environ):
        return self.mxbench("run", "--quick", *arguments, status=2, **environ).stderr


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "my repö")


def while_paused(subject, tmp_path, arguments, action):
    """Run a command, and do `action` while one of its benchmarks pauses. Returns its status and its outputs."""
    pause = tmp_path / "pause"
    shutil.rmtree(pause, ignore_errors=True)
    process = subject.start("mxbench", *arguments, PAUSE=str(pause))
    try:
        wait_for(lambda: pause.exists() or process.poll() is not None)
        action()
        (pause / "over").touch()
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return process.returncode, out, err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_checkout_is_not_taken_for_the_earlier_commit(repository, tmp_path, ending):
    repository.write("lib.py", "import pathlib\nCOST = int((pathlib.Path(__file__).parent / 'cost').read_text())")
    repository.write("cost", "1")
    first = repository.commit("Cheap")
    repository.write("cost", "100")
    repository.commit("Dear")
    assert repository.values(f"{first}^!") == {"cost": [1]}
    hook = tmp_path / "hooks/post-checkout"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/checked-out'\nsleep 60\n")
    hook.chmod(0o755)
    hooked = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": str(hook.parent)}
    process = repository.start("mxbench", "run", **hooked)
    wait_for((tmp_path / "checked-out").exists)
    process.send_signal(ending)
    process.communicate()
    assert repository.values(f"{first}^!") == {"cost": [1]}
    assert not list(repository.path.glob(".asv/trees/*/"))

    (written_over,) = repository.path.glob(".asv/env/*/project/cost")
    written_over.write_text("7")
    assert repository.values(f"{first}^!") == {"cost": [1]}


def test_the_repositorys_module_comes_before_its_namesake_in_the_environment(repository):
    repository.write("benchmarks/b.py", """
        import subprocess, sys, namesake
        def track_here(): return namesake.COST
        def track_child(): return int(subprocess.check_output([sys.executable, "-c", "import namesake; print(namesake.COST)"]))
    """)  # fmt: skip
    repository.commit("Use the environment's")
    repository.write("namesake/__init__.py", "COST = 1")
    repository.commit("Fork it")
    shutil.rmtree(repository.path / "namesake")
    repository.write("src/namesake.py", "COST = 100")
    repository.commit("Move it")
    repository.write("lib.py", "import src.namesake")
    repository.commit("Make src a package, whose modules hide nothing")
    assert repository.values("main") == {"here": [26, 100, 1, 26], "child": [26, 100, 1, 26]}


def test_a_module_that_cannot_come_before_its_namesake_is_refused(repository):
    repository.write("colorsys.py", "ONE_THIRD = 100")
    repository.write("namesake.py", "COST = 100")
    repository.write("benchmarks/b.py", "import colorsys\ndef track_cost(): return colorsys.ONE_THIRD")
    repository.commit("Start")
    assert "hides the repository's own colorsys" in repository.refusal()
    repository.write("benchmarks/b.py", "import namesake\ndef track_cost(): return namesake.COST")
    repository.configure(install_command=f"/bin/cp namesake.py {SITE}", uninstall_command=f"/bin/rm -f {SITE}/subject.pth")  # fmt: skip
    assert "the environment had before" in repository.refusal()


def test_the_users_own_site_packages_are_not_seen(repository, tmp_path):
    site = tmp_path / f"local/lib/python3.{sys.version_info.minor}/site-packages"
    site.mkdir(parents=True)
    (site / "local.py").touch()
    # Like a conda environment, and unlike a virtualenv, it then sees the user's site-packages.
    repository.edit("bare_plugin.py", "symlinks=True", "symlinks=True, system_site_packages=True")
    sees = "__import__('importlib.util').util.find_spec('local') is not None"
    repository.write("benchmarks/b.py", f"def track_seen(): return int({sees})")
    repository.commit("Start")
    environ = {"PYTHONUSERBASE": str(tmp_path / "local")}
    assert repository.values(**environ) == {"seen": [0]}
    repository.configure(build_command=f'python -c "assert not {sees}"')
    assert repository.values(**environ) == {"seen": [0]}


def test_a_build_is_reused_only_if_it_was_made_in_the_same_way(repository):
    repository.write("build.sh", 'echo "COST = $1 + 0$CFLAGS" > "$ASV_BUILD_CACHE_DIR/lib.py"; echo >> "$ASV_CONF_DIR/build"')  # fmt: skip
    repository.configure(build_command="/bin/sh {conf_dir}/build.sh 2", install_command=f"/bin/cp {{build_cache_dir}}/lib.py {SITE}", uninstall_command=f"/bin/rm -rf {SITE}/__pycache__", build_cache_size=20)  # fmt: skip
    repository.commit("Start")
    assert repository.values() == {"cost": [2]}
    repository.configure(build_command="/bin/sh {conf_dir}/build.sh 3")
    assert repository.values() == {"cost": [3]}
    repository.edit("build.sh", "$1 +", "10 * $1 +")
    assert repository.values() == {"cost": [30]}
    assert repository.values(CFLAGS="+4") == {"cost": [34]}
    assert repository.values() == {"cost": [30]} and len((repository.path / "build").read_text()) == 4


def test_a_module_that_is_a_symbolic_link_is_measured(repository, tmp_path):
    (tmp_path / "outside.py").write_text("COST = 5")
    (repository.path / "lib.py").rename(repository.path / "real.py")
    (repository.path / "lib.py").symlink_to("real.py")
    (repository.path / "outside.py").symlink_to(tmp_path / "outside.py")
    repository.write("benchmarks/c.py", "import outside\ndef track_outside(): return outside.COST")
    repository.commit("Start")
    repository.write("real.py", "COST = 100")
    repository.commit("Change its target")
    assert repository.values("main") == {"cost": [100, 1], "outside": [5, 5]}


@pytest.mark.quick
def test_edits_and_another_branch_do_not_reach_a_run(repository, tmp_path):
    repository.commit("Start")
    git(repository.path, "branch", "older")
    repository.write("benchmarks/amount", "2")
    repository.write("benchmarks/b.py", PAUSE + """
import lib, pathlib
def track_a(): pause(); return 1
def track_code(): return 1
def track_data(): return int(pathlib.Path(__file__).with_name("amount").read_text())
def track_subject(): return lib.COST
""")  # fmt: skip
    repository.commit("Add benchmarks")

    def edit():
        repository.edit("benchmarks/b.py", "track_code(): return 1", "track_code(): return 100")
        repository.write("benchmarks/amount", "200")
        repository.write("lib.py", "COST = 300")

    def values(*arguments, action):
        status, out, err = while_paused(repository, tmp_path, ("run", "--quick", "--json", *arguments), action)
        assert status == 0, err
        git(repository.path, "checkout", "-qf", "main")
        return [result["value"] for result in json.loads(out)["results"]]

    assert values(action=edit) == [1, 1, 2, 1]
    assert values(action=lambda: git(repository.path, "checkout", "-q", "older")) == [1, 1, 2, 1]

    # The working tree is built after the benchmarks are found, and so after this pause.
    repository.write("lib.py", "COST = 3")
    repository.edit("benchmarks/b.py", "def track_a(): pause();", "pause()\ndef track_a():")
    assert values("--working-tree", action=edit) == [1, 1, 2, 3]


def test_an_edit_to_code_that_runs_from_the_working_tree_stops_the_run(repository, tmp_path, monkeypatch):
    repository.write("benchmarks/a.py", PAUSE + "def track_a(): pause(); return 1")
    repository.commit("Start")
    monkeypatch.setenv("PYTHONPATH", str(repository.path))
    arguments = "run", "--quick", "--python", "same"
    status, _, err = while_paused(repository, tmp_path, arguments, lambda: repository.write("lib.py", "COST = 100"))
    assert status == 2 and "lib.py has changed since" in err


def test_an_edit_to_a_built_in_workload_does_not_reach_a_run(scratch, tmp_path):
    scratch.edit("bench_models/toy.py", "def build(", f"{PAUSE}\npause()\ndef build(")
    arguments = "run", "--quick", "--working-tree", "-b", r"^toy\.forward$", "--json"
    _, out, _ = while_paused(scratch, tmp_path, arguments, (scratch.path / "bench_models/toy.py").unlink)
    assert [result["status"] for result in json.loads(out)["results"]] == ["ok", "ok"]


BY_PATH = """
import os, pathlib, runpy, subprocess, sys
ROOT = pathlib.Path(__file__).resolve().parent.parent
def said(*command, **options): return int(subprocess.check_output(*command, **options))
def track_script(): return said([sys.executable, ROOT / "train.py"])
def track_module(): return said([sys.executable, "-m", "tools.train"], cwd=ROOT)
def track_shell(): return said("./train.sh", cwd=ROOT, shell=True)
def track_link(): return said([sys.executable, ROOT / "benchmarks/linked"])
def track_run_path(): return runpy.run_path(str(ROOT / "lib.py"))["COST"]
def track_conf_dir(): return said([sys.executable, os.environ["ASV_CONF_DIR"] + "/train.py"])
def track_tracked_data(): return int((ROOT / "tools/cost").read_text())
def track_built(): return int((ROOT / "build/made").read_text())
def track_other_data(): return sum(int((ROOT / name).read_text()) for name in ("data/set/a", "tools/new", "../beside"))
"""


def test_a_path_from_a_benchmark_leads_to_each_commits_own_file(repository, tmp_path):
    repository.write("benchmarks/b.py", BY_PATH)
    (repository.path / "benchmarks/linked").symlink_to("../train.py")
    repository.write("train.sh", "#!/bin/sh\ncat tools/cost")
    (repository.path / "train.sh").chmod(0o755)
    repository.configure(build_command=["/bin/mkdir build", "/bin/cp tools/cost build/made"])
    for cost in (1, 100):
        for name in ("train.py", "tools/train.py"):
            repository.write(name, f"print({cost})")
        repository.write("lib.py", f"COST = {cost}")
        repository.write("tools/cost", str(cost))
        repository.commit(f"Cost {cost}")
    for name in ("data/set/a", "tools/new", "../beside", "build/made"):
        repository.write(name, "2")
    before = git(repository.path, "status", "--porcelain")
    values = repository.values("main")
    assert values.pop("other_data") == [6, 6] and list(values.values()) == [[100, 1]] * 8
    assert git(repository.path, "status", "--porcelain") == before

    repository.configure(repo=(repository.path / ".git").as_uri(), dvcs="git", project="mirror")
    assert repository.values("main", "-b", "script") == {"script": [100, 1]}


def test_a_path_into_the_working_tree_is_refused_where_it_is_not_the_commits(repository):
    repository.write("benchmarks/b.py", f"""
        import os, pathlib, shlex, subprocess, sys
        ROOT = pathlib.Path({str(repository.path)!r})
        def track_script(): return subprocess.call([sys.executable, ROOT / "train.py"])
        def track_module(): return subprocess.call([sys.executable, "-m", "train"], cwd=ROOT)
        def track_shell(): return os.system(f"python {{shlex.quote(str(ROOT / 'train.py'))}}")
        def track_data(): return int((ROOT / "cost").read_text())
        def track_constant(): return int((ROOT / "constant").read_text())
        def track_program(): return subprocess.call([ROOT / "build/program"])
        def track_beside(): return subprocess.call([pathlib.Path(__file__).parent.parent / "build/program"])
    """)  # fmt: skip
    for name in ("train.py", "cost", "constant"):
        repository.write(name, "1")
    first = f"{repository.commit('Start')}^!"
    repository.write("lib.py", "COST = 100")
    repository.write("cost", "100")
    repository.commit("Change what the script could import")
    repository.write("build/program", "#!/bin/sh")
    (repository.path / "build/program").chmod(0o755)
    for name in ("script", "module", "shell", "data"):
        assert "is not that commit's" in repository.refusal(first, "-b", name)
    assert repository.values(first, "-b", "constant") == {"constant": [1]}
    assert repository.values("-b", "script|data") == {"script": [0], "data": [100]}
    assert "git does not track" in repository.refusal("-b", "program")
    assert "git does not track" in repository.json("run", "--quick", "-b", "beside", status=1)["results"][0]["note"]


def test_a_built_in_benchmark_starts_each_commits_own_script(scratch):
    Subject.write(scratch, "benchmarks/b.py", BY_PATH)
    for cost in (1, 100):
        Subject.write(scratch, "train.py", f"print({cost})")
        scratch.commit(f"Cost {cost}")
    results = scratch.json("run", "HEAD~2..HEAD", "--quick", "-b", "track_script")["results"]
    assert [result["value"] for result in results] == [100, 1]


def test_data_beside_the_benchmarks_is_not_copied_and_names_its_cases_as_ever(repository):
    repository.write(".gitignore", "__pycache__\n/benchmarks/kept\n")
    repository.write("benchmarks/kept/small", "")
    repository.write("benchmarks/b.py", """
        import pathlib
        HERE = pathlib.Path(__file__).parent
        def track_copied(path):
            (HERE / "kept/written").touch()
            return int(not path.samefile(__import__("os").environ["LARGE"]))
        track_copied.params = [HERE / "large"]
    """)  # fmt: skip
    repository.commit("Start")
    large = repository.path / "benchmarks/large"
    large.touch()
    os.truncate(large, 2**32)
    (result,) = repository.json("run", "--quick", LARGE=str(large))["results"]
    assert (result["value"], result["params"]) == (0, {"param1": public_name(repr(large))})
    assert (repository.path / "benchmarks/kept/written").exists()


@pytest.mark.parametrize(
    "hiding",
    ["update-index --assume-unchanged lib.py", "update-index --skip-worktree lib.py", "config core.fsmonitor .git/quiet"],
)  # fmt: skip
def test_an_edit_that_git_was_told_to_overlook_is_measured(repository, hiding):
    repository.write(".git/quiet", "#!/bin/sh\nprintf 'token\\0'")
    (repository.path / ".git/quiet").chmod(0o755)
    os.utime(repository.path / "lib.py", (1e9, 1e9))
    repository.write("absent.py", "")
    repository.write("benchmarks/c.py", "import absent")
    repository.commit("Start")
    git(repository.path, "update-index", "--skip-worktree", "absent.py")  # as a sparse checkout has it
    (repository.path / "absent.py").unlink()
    git(repository.path, *hiding.split())
    git(repository.path, "status")
    git(repository.path, "status")
    repository.write("lib.py", "COST = 100")
    index = (repository.path / ".git/index").read_bytes()
    assert repository.values("--working-tree") == {"cost": [100]}
    assert (repository.path / ".git/index").read_bytes() == index


def test_a_new_file_that_git_status_does_not_show_is_measured(repository):
    repository.write("lib.py", "try:\n    from new import COST\nexcept ImportError:\n    COST = 1")
    repository.commit("Start")
    git(repository.path, "config", "status.showUntrackedFiles", "no")
    repository.write("new.py", "COST = 100")
    assert repository.verdicts("HEAD", status=1) == ["regressed"]


def test_an_edit_in_a_submodule_that_git_was_told_to_overlook_is_refused(repository):
    repository.commit("Start")
    git(repository.path, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(repository.path), "sub")
    git(repository.path, "config", "-f", ".gitmodules", "submodule.sub.ignore", "all")
    repository.commit("Add a submodule")
    git(repository.path / "sub", "update-index", "--assume-unchanged", "lib.py")
    repository.write("sub/lib.py", "COST = 100")
    assert "submodule sub has uncommitted changes" in repository.refusal("--working-tree")


def test_packages_that_are_named_like_our_folders_are_the_subjects(repository):
    names = "dashboard", "results", "env"
    repository.write(".gitignore", "__pycache__\n")
    repository.configure(env_dir="env")
    repository.write("benchmarks/b.py", "".join(f"def track_{n}(): return __import__('{n}').COST\n" for n in names))
    for name in names:
        repository.write(f"{name}/__init__.py", "COST = 1")
    repository.commit("Start")
    assert repository.json("report")["page"] == str(repository.path / "mxbench-dashboard/index.html")
    assert "git tracks" in repository.mxbench("report", "--out", "dashboard", status=2).stderr
    assert os.listdir(repository.path / "dashboard") == ["__init__.py"]  # noqa: PTH208
    for name in names:
        repository.write(f"{name}/__init__.py", "COST = 100")
    assert repository.values("--working-tree") == {name: [100] for name in names}


def test_a_dashboard_that_an_earlier_release_wrote_into_a_package_hides_no_edit(repository):
    repository.write("dashboard/__init__.py", "COST = 1")
    repository.write("lib.py", "from dashboard import COST")
    repository.commit("Start")
    repository.write("dashboard/mxbench/data.js", "")
    repository.write("dashboard/__init__.py", "COST = 100")
    assert repository.values("--working-tree") == {"cost": [100]}


def test_a_steps_benchmark_finds_each_commits_files_by_relative_paths_and_parameters(repository):
    repository.configure(environment_type="mxbench", plugins=[])
    repository.write("benchmarks/b.py", """
        import pathlib, lib
        from mxbench.suite import Steps

        class Reader(Steps):
            params, param_names, trains = [str(pathlib.Path(__file__).parent.parent / "cost")], ["path"], False

            def build(self, path):
                raise NotImplementedError(f"{lib.COST} {pathlib.Path('cost').read_text()} {pathlib.Path(path).read_text()}")
    """)  # fmt: skip
    repository.write("cost", "1")
    repository.commit("Start")
    repository.write("cost", "100")
    (result,) = repository.json("run", "--quick", "-b", r"forward\(", status=None)["results"]
    assert result["note"] == "1 1 1" and result["params"]["path"].endswith("/cost")


@pytest.mark.parametrize("layout", ["linked", "apart"])
def test_benchmarks_in_an_unusual_place_reach_each_commits_script(repository, tmp_path, layout):
    (repository.path / "benchmarks/b.py").unlink()
    folder = repository.path / "tools/suite" if layout == "linked" else tmp_path / "suite"
    folder.parent.mkdir(exist_ok=True)
    (repository.path / "benchmarks").rename(folder)
    if layout == "linked":
        (repository.path / "benchmarks").symlink_to("tools/suite")
    else:
        repository.configure(benchmark_dir="../suite")
    script = os.path.relpath(repository.path / "lib.py", folder)
    (folder / "b.py").write_text(
        f"import pathlib, runpy\nSCRIPT = pathlib.Path(__file__).resolve().parent / {script!r}\n"
        "def track_cost(): return runpy.run_path(str(SCRIPT))['COST']"
    )
    first = repository.commit("Start")
    repository.write("lib.py", "COST = 100")
    assert repository.values(f"{first}^!") == {"cost": [1]}


def test_an_environment_inside_the_benchmark_folder_is_checked_too(repository):
    once = (
        'python -c "import os, shutil, sys; os.path.exists(sys.argv[2]) or shutil.copy(*sys.argv[1:])" '
        f'"{{build_dir}}/lib.py" "{SITE}/lib.py"'
    )
    repository.write(".gitignore", "__pycache__\n/results\nenv\n")
    repository.configure(env_dir="benchmarks/env", install_command=[once])
    repository.commit("Cheap")
    assert repository.values() == {"cost": [1]}
    repository.write("lib.py", "COST = 100")
    repository.commit("Dear")
    assert "another commit's version" in repository.refusal()
