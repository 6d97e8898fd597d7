"""With the example that `init` writes, a head that is faster and wrong fails the gate."""

import pytest

from tests.subjects import Subject

MODEL = """
from mxnet.gluon import nn

def make():
    net = nn.Sequential()
    net.add(*(nn.Dense(256, activation="tanh") for _ in range(6)))
    return net
"""


def test_a_model_that_has_lost_layers(tmp_path):
    subject = Subject(tmp_path / "net")
    subject.write("model.py", MODEL)
    subject.commit("Start")
    subject.mxbench("init")
    subject.edit("benchmarks/example.py", "mx.gluon.nn.Dense(512)", "__import__('model').make()")
    arguments = "gate", "HEAD", "-b", r"forward\('batch=64", "--threshold", 500
    assert subject.json(*arguments, status=None)["cases"][0]["outputs"] == "match"
    subject.edit("model.py", "range(6)", "range(1)")
    (case,) = subject.json(*arguments, status=1)["cases"]
    assert case["outputs"] == "mismatch"


@pytest.mark.quick
def test_a_function_that_no_longer_sorts(tmp_path):
    subject = Subject(tmp_path / "sorter")
    subject.write("sorter.py", "order = sorted")
    subject.commit("Start")
    subject.mxbench("init")
    subject.configure(environment_type="uv")
    subject.edit("benchmarks/example.py", "sorted(", "__import__('sorter').order(")
    subject.write("sorter.py", "order = list")
    (case,) = subject.json("gate", "HEAD", "-b", r"\(1000\)", status=1)["cases"]
    assert case["verdict"] == "failed" and "the result is wrong" in case["note"]
