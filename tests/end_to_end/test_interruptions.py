"""Kills, Ctrl-C, closed pipes and tight limits lose nothing, leave nothing running and show no traceback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from mxbench.machine.host_memory import allowance
from scripts.scratch import BIN, ROOT
from tests.scratch import ONE, is_gone, wait_for

CHILDREN = """    import subprocess
    if n == 2:
        subprocess.Popen(["sleep", "601"])
        subprocess.Popen(["sh", "-c", "sleep 602 &"], start_new_session=True).wait()
        if not os.fork():
            time.sleep(603)
    fault = os"""


def marked(mark):
    """The live processes that have this mark in their environment."""
    found = psutil.process_iter(["environ", "cmdline"])
    return [p for p in found if (p.info["environ"] or {}).get("MARK") == str(mark) and not is_gone(p)]


@pytest.fixture
def mark(tmp_path):
    yield str(tmp_path)
    for process in marked(tmp_path):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_ends_a_workloads_children(scratch, mark, how):
    scratch.edit("bench_models/toy.py", "    fault = os", CHILDREN)
    process = scratch.start("mxbench", "run", "--working-tree", "-b", r"toy\.forward.*n=2", TOY_2="hang", MARK=mark)
    wait_for(lambda: any(p.info["cmdline"] == ["sleep", "602"] for p in marked(mark)))
    process.send_signal(how)
    process.wait()
    wait_for(lambda: not marked(mark), seconds=10)


def test_a_crash_is_no_hang_although_a_child_lives_on(scratch, mark):
    scratch.edit("bench_models/toy.py", "    fault = os", CHILDREN)
    flags = "--working-tree", "--quick", "--timeout", 20, "-b", r"toy\.forward.*n=2"
    assert "Segmentation fault" in scratch.mxbench("run", *flags, status=1, TOY_2="crash", MARK=mark).stdout
    assert not marked(mark)


def test_a_kill_during_installation(scratch, mark):
    (scratch.path / ".asv/env").unlink()
    with socket.create_server(("127.0.0.1", 0)) as index:  # it never answers
        index.settimeout(60)
        address = f"http://127.0.0.1:{index.getsockname()[1]}/simple"
        process = scratch.start("mxbench", "run", "-b", ONE, UV_DEFAULT_INDEX=address, NO_PROXY="127.0.0.1", MARK=mark)
        with index.accept()[0]:
            process.kill()
            process.wait()
            wait_for(lambda: not marked(mark), seconds=10)
    scratch.mxbench("run", "-b", ONE, "--quick")


@pytest.mark.parametrize("module", ["rich.console", "numpy", "mxbench.sampling.launcher"])
def test_ctrl_c_while_starting(scratch, tmp_path, module):
    hook = f"import os, sys\nsys.addaudithook(lambda e, a: e == 'import' and a[0] == {module!r} and os.kill(os.getpid(), 2))"
    (tmp_path / "sitecustomize.py").write_text(hook)
    assert scratch.mxbench("gate", "HEAD", status=130, PYTHONPATH=str(tmp_path)).stderr == "Interrupted.\n"


def into_a_closed_pipe(scratch, program, *arguments):
    reader, writer = os.pipe()
    os.close(reader)
    try:
        return subprocess.call([BIN / program, *arguments], cwd=scratch.path, stdout=writer, stderr=writer)
    finally:
        os.close(writer)


@pytest.mark.parametrize("program", ["mxbench", "asv"])
def test_a_closed_pipe_is_no_failed_case(scratch, program):
    assert into_a_closed_pipe(scratch, program, "run", "-b", ONE) == 0 and scratch.stored()


@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_stream_that_was_never_open(scratch, descriptor):
    scratch.wrapper = "bash", "-c", f'exec "$@" {descriptor}>&-', "-"
    scratch.mxbench("run", "-b", ONE, "--quick")


def test_a_closed_pipe_keeps_the_verdict_and_the_markdown(scratch):
    scratch.edit("bench_models/toy.py", "0.002", "0.040")
    assert into_a_closed_pipe(scratch, "mxbench", "gate", "HEAD", "-b", ONE, "--markdown", "out.md") == 1
    assert "**regressed**" in (scratch.path / "out.md").read_text()


def test_a_libsvm_file_past_a_ulimit(scratch):
    (scratch.path / "rows").write_text(("1" + "".join(f" {i}:1" for i in range(1, 10)) + "\n") * 600_000)
    measure = (
        "import mxbench.commands.dispatch, mxbench.commands.sparse, psutil; print(psutil.Process().memory_info().vms)"
    )
    kilobytes = int(subprocess.check_output([sys.executable, "-c", measure])) // 1024 + 100_000
    scratch.wrapper = "bash", "-c", f'ulimit -v {kilobytes}; exec "$@"', "-"
    assert "a quarter of the memory that `ulimit -v` leaves" in scratch.mxbench("sparse", "rows", status=2).stderr


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"), ("0::/", "memory.max")],
)  # fmt: skip
def test_a_cgroups_limit_is_found(tmp_path, membership, file):
    files = {"proc/self/cgroup": f"1:cpu:/\n{membership}\n", f"sys/fs/cgroup/{file}": "1000\n"}
    for name, text in {"sys/fs/cgroup/job/step/memory.max": "max\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert allowance(tmp_path) == (1000, "the memory that this job or container may use")


def test_the_c_locale_in_a_path_with_an_accent(scratch):
    shutil.copy(ROOT / "Makefile", scratch.path)
    for name in ("mxbench", "requirements", "scripts"):
        shutil.copytree(ROOT / name, scratch.path / name)
    (scratch.path / ".asv/bootstrap").mkdir()
    (scratch.path / ".asv/bootstrap/uv").symlink_to(BIN / "uv")
    subprocess.run(["make", "install"], cwd=scratch.path, check=True, capture_output=True)
    scratch.commit("Accentué")
    scratch.programs = scratch.path / ".venv/bin"
    for command in (
        ("asv", "run", "-b", ONE),
        ("asv", "publish"),
        ("mxbench", "run", "-b", ONE),
        ("mxbench", "report"),
    ):
        scratch.run(*command, LC_ALL="C")
    assert "Accentué" in (scratch.path / "dashboard/mxbench/results.csv").read_text("utf-8")
