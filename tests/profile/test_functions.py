"""Which Python function gets which time."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from mxbench.profile.functions import labels
from mxbench.subject.code import Code
from mxbench.subject.own_files import own_name
from mxbench.subject.project import PACKAGE, Project
from mxbench.worker import python_profile
from mxbench.worker.python_profile import Function

LIBRARY = """
class Module:
    def __call__(self):
        return self.forward()
class Layer(Module):
    def forward(self):
        wait(20)
def load(collate):
    while True:
        wait(3)
        yield collate()
"""
OWN = """
class Net(Module):
    @staticmethod
    def forward():
        wait(1)
        return [Layer()() for _ in range(3)]
def collate():
    wait(7)
def countdown(n):
    wait(2)
    yield from countdown(n - 1) if n else [1 / 0]
def step():
    next(load(collate)), Net()(), Layer()()
    try:
        next(countdown(2))
    except ZeroDivisionError:
        wait(100)
"""


def test_a_function_has_its_libraries_time_and_not_that_of_what_they_call_back(tmp_path, monkeypatch):
    waited, own = [], tmp_path / "own.py"
    monkeypatch.setattr(python_profile, "time", SimpleNamespace(perf_counter=lambda: sum(waited)))
    own.write_text(OWN)
    exec(compile(LIBRARY, "library.py", "exec"), names := {"wait": waited.append})
    exec(compile(OWN, str(own), "exec"), names)
    times, others = python_profile.own_times(names["step"], {str(own): "a.py"})
    assert times == {
        ("a.py", 3, "Net.forward"): (1, 61),
        ("a.py", 7, "collate"): (1, 7),
        ("a.py", 9, "countdown"): (3, 6),
        ("a.py", 12, "step"): (1, 123),
    }
    assert "library.py" in others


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
