"""Files are replaced whole whoever else writes them, and a folder that takes none is refused at once."""

import concurrent.futures
import os
import stat
import time

import pytest

from mxbench.store.files import write_atomically
from tests.stored import OBEYING_PERMISSIONS, Shared


@pytest.fixture
def shared(tmp_path):
    shared = Shared(tmp_path / "subject")
    shared.write("benchmarks/b.py", f"def track_size():\n    open({str(tmp_path / 'ran')!r}, 'w').close()\n    return 1\n")  # fmt: skip
    shared.commit("One")
    shared.commit("Two")
    return shared


def test_writers_of_one_file_do_not_get_in_each_others_way(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: time.sleep(0.02))  # as on a cluster's disk
    path, own = tmp_path / "file", tmp_path / "file.partial"
    own.write_text("mine")
    contents = [bytes([number]) * 1000 * number for number in range(1, 9)]
    with concurrent.futures.ThreadPoolExecutor(len(contents)) as pool:
        list(pool.map(lambda content: write_atomically(path, content), contents))
    assert path.read_bytes() in contents and sorted(tmp_path.iterdir()) == [path, own] and own.read_text() == "mine"


def test_files_get_ordinary_permissions_and_keep_their_own_and_no_leftover_stays(shared):
    shared.measure()
    (path,), ordinary = shared.paths(), stat.S_IMODE((shared.path / "lib.py").stat().st_mode)
    assert {stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()} == {ordinary}
    path.chmod(0o660)
    killed, busy = (path.with_name(f".mxbench-{name}.partial") for name in ("00", "11"))
    for each in (killed, busy):
        each.touch()
    os.utime(killed, (0, 0))
    shared.measure(OMP_NUM_THREADS="2")
    assert stat.S_IMODE(path.stat().st_mode) == 0o660 and busy.exists() and not killed.exists()


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("results", "mxbench run --machine box"),
        ("results/box", "mxbench run --machine box"),
        ("results/box", "mxbench gate HEAD~1 HEAD --store --machine box"),
        ("results/box", "mxbench confirm --machine box"),
        ("results/box", "asv run -m box"),
        ("results/box", "asv find HEAD track_size -m box"),
        ("results/box", "asv continuous HEAD~1 HEAD -m box"),
    ],
)
def test_a_read_only_folder_is_refused_before_any_measuring(shared, tmp_path, folder, command):
    (shared.path / folder).mkdir(parents=True)
    (shared.path / folder).chmod(0o555)
    shared.wrapper = OBEYING_PERMISSIONS
    program, *arguments = command.split()
    done = (shared.mxbench if program == "mxbench" else shared.with_plugin)(*arguments, status=2)
    assert f"Cannot store results in {shared.path / folder}," in done.stderr and not (tmp_path / "ran").exists()


def test_a_run_that_stores_nothing_needs_no_writable_folder(shared, tmp_path):
    shared.results.mkdir(0o555)
    shared.wrapper = OBEYING_PERMISSIONS
    shared.measure("--quick")
    assert (tmp_path / "ran").exists()
