"""Which Python function gets which time."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from mxbench.profile.functions import labels, own_times
from mxbench.subject.code import Code
from mxbench.subject.own_files import own_name
from mxbench.subject.project import PACKAGE, Project
from mxbench.worker.python_profile import Calls, Function

STEP, COLLATE, LISTING = Function("/r/a.py", 1, "step"), Function("/r/a.py", 9, "f.<locals>.collate"), Function("/r/a.py", 10, "collate.<locals>.<listcomp>")  # fmt: skip
LOADER, FETCH, COPY = (Function("/lib/x.py", line, "g") for line in (1, 2, 3))


def name_of(file):
    return file.removeprefix("/r/") if file.startswith("/r/") else None


def test_a_function_has_its_libraries_time_and_not_that_of_what_they_call_back():
    graph = {
        STEP: Calls(1, 1, 20, {LOADER: 19}),
        LOADER: Calls(1, 2, 19, {FETCH: 17}),
        FETCH: Calls(1, 3, 17, {COLLATE: 14}),
        COLLATE: Calls(2, 4, 14, {LISTING: 3, COPY: 7}),
        LISTING: Calls(2, 3, 3, {}),
        COPY: Calls(50, 7, 7, {COPY: 6}),
    }
    found = {function.name: tuple(own) for function, own in own_times(graph, name_of).items()}
    assert found == {"step": (1, pytest.approx(6)), "f.collate": (2, pytest.approx(14))}


def test_a_function_whose_line_has_moved_is_the_same_and_namesakes_are_not():
    base, head = ([Function("a.py", line, "forward") for line in lines] for lines in ((3, 20), (25, 5)))
    before, after = labels(base, head)
    assert list(before.values()) == list(after.values()) == ["forward (a.py:5)", "forward (a.py:25)"]


@pytest.mark.parametrize(
    ("file", "name"),
    [("/env/lib/python3.11/site-packages/net/data.py", "src/net/data.py"), ("/env/lib/python3.11/site-packages/torch/utils.py", None),
     ("/env/lib/python3.11/copy.py", None), ("<string>", None), (str(PACKAGE / "worker/timing.py"), None), ("/env/project/utils.py", "utils.py"),
     ("/tree/repo/src/net/data.py", "src/net/data.py"), ("/tree/repo/asv/b/c.py", "asv/b/c.py"), ("/models/1f/mlp.py", "bench_models/mlp.py"),
     ("/home/someone/private/script.py", "script.py")],
)  # fmt: skip
def test_whose_a_file_is_and_its_name_has_no_folder_of_this_machine(tmp_path, file, name):
    code = Code(Path("/models/1f"), SimpleNamespace(files={"src/net/data.py", "utils.py"}), "", Path("/tree/repo/asv"))
    assert own_name(Project(tmp_path), code, file) == name
