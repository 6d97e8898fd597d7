"""The LibSVM reader, against scikit-learn's."""

import bz2
import gzip
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

from mxbench.core.errors import UserError
from mxbench.inputs import text
from mxbench.inputs.libsvm import read_libsvm

CLEAN = "1 1:0.5 3:-2e-3\n0 2:1\n1\n0 1:1 2:2 4:4\n"
VARIANTS = {
    "from 0": lambda t: re.sub(r"(\d):", lambda m: f"{int(m[1]) - 1}:", t),
    "±1": lambda t: re.sub(r"(?m)^1", "+1", re.sub(r"(?m)^0", "-1", t)),
    "1 and 2": lambda t: re.sub(r"(?m)^\d", lambda m: f"{int(m[0]) + 1}.0", t),
    "unsorted": lambda t: t.replace("1:1 2:2 4:4", "4:4 1:1 2:2"),
    "tabs": lambda t: t.replace(" ", "\t"),
    "padding": lambda t: " " + t.replace("\n", "  \n "),
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "byte-order mark": lambda t: "\ufeff" + t,
    "blank lines": lambda t: "\n" + t.replace("\n", "\n\n"),
    "comments": lambda t: "# café, 1:2\n" + t.replace("\n", " # 9:9\n"),
    "qid": lambda t: re.sub(r"(?m)^\d", r"\g<0> qid:7", t),
    "no final newline": str.rstrip,
    "gzip": lambda t: gzip.compress(t.encode()),
    "bzip2": lambda t: bz2.compress(t.encode()),
    "UTF-16": lambda t: t.encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_libsvm(tmp_path / "data", **options)

    return read


def plain(table):
    return table.layout.features, {name: array.tolist() for name, array in table.arrays.items()}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(read, name):
    arrays = {"indptr": [0, 2, 3, 3, 6], "indices": [0, 2, 1, 0, 1, 3], "labels": [1, 0, 1, 0]}
    assert plain(read(VARIANTS[name](CLEAN))) == (
        4,
        {**arrays, "values": np.float32([0.5, -2e-3, 1, 1, 2, 4]).tolist()},
    )


row = st.dictionaries(st.integers(0, 10**6), st.floats(allow_nan=False, allow_infinity=False, width=32), max_size=6)


@given(st.lists(st.tuples(st.sampled_from([-1, 1]), row), min_size=1, max_size=20), st.integers(1, 200))
def test_agrees_with_scikit_learn_at_any_block_size(read, monkeypatch, rows, block):
    def written(order):
        return "".join(f"{y} " + " ".join(f"{i}:{v!r}" for i, v in order(x.items())) + "\n" for y, x in rows).encode()

    monkeypatch.setattr(text, "BLOCK", block)
    ours, (x, y) = read(written(list)).arrays, load_svmlight_file(io.BytesIO(written(sorted)), dtype=np.float32)
    for name, theirs in {"indptr": x.indptr, "indices": x.indices, "values": x.data, "labels": y > 0}.items():
        assert np.array_equal(ours[name], theirs), name


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from([*"0123:: \n\n.-+e#,\t", "1 ", " 2:1", "qid:", "nan", "é", "\0"]), max_size=14).map(
        "".join
    )
)
def test_any_text_is_read_or_explained(read, content):
    try:
        table = read(content)
    except UserError as error:
        assert re.search(r"data, line \d+: \w|line \d+: '|line \d+: [-+\d]", str(error))
    else:
        assert table.arrays["indptr"][-1] == len(table.arrays["values"]) and np.isfinite(table.arrays["values"]).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,0.5,2", "looks like CSV"),
        ("1 3:abc", "'abc' is not a number"),
        ("1 3:", "'' is not a number"),
        ("1 3:nan", "NaN"),
        ("NaN 3:1", "NaN"),
        ("1 3:1e99", "too large"),
        ("1 3:1 2:1 3:2", "index 3 is repeated"),
        ("1 -3:1", "negative"),
        ("1 1.5:1", "INDEX:VALUE"),
        ("1 2 3:1:1", "INDEX:VALUE"),
        ("3:1 4:1", "no label"),
        ("1:2.0 1:0.5", "row weights are not supported"),
        ("1\t0.5\t2", "dense table"),
        ("2 3:1", "2 is a third class"),
        ("1 100000001:1", "past the limit of 100,000,000"),
        ("1 " + "9" * 400 + ":1", "past the limit"),
    ],
)
@pytest.mark.parametrize("block", [5, 2**19])
def test_bad_lines(read, monkeypatch, line, cause, block):
    monkeypatch.setattr(text, "BLOCK", block)
    with pytest.raises(UserError, match=f"data, line 7: .*{cause}"):
        read(f"# a comment\n\n{CLEAN}{line}\n1 1:1\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), ("# only\n", "empty"), (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated")],
)
def test_bad_files(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_the_test_file_follows_the_training_file(read):
    layout = read("1 0:1 2:1\n2 1:1\n").layout
    test = read("1 1:5 3:1 9:1\n1 7:1\n1 2:6\n", like=layout)
    assert plain(test) == (3, {"indptr": [0, 1, 1, 2], "indices": [1, 2], "values": [5, 6], "labels": [0, 0, 0]})
    assert test.dropped == 3
    with pytest.raises(UserError, match="line 1: 0 is a third class"):
        read("0 1:1", like=layout)
    with pytest.raises(UserError, match=r"line 2: the index 0.*--index-base 0"):
        read("1 1:1\n0 0:1", like=read(CLEAN).layout)
