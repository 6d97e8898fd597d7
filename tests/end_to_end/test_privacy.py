"""Secrets and control bytes stay out of what gets published."""

import json
import re

from tests.scratch import ONE

SECRET = "s3cr3t-value"


def published(scratch):
    files = [path for folder in ("results", "dashboard") for path in (scratch.path / folder).rglob("*")]
    return b"".join(path.read_bytes() for path in files if path.is_file()).decode(errors="replace")


def test_no_secret_reaches_the_results_or_the_dashboard(scratch):
    scratch.edit("bench_models/toy.py", '"the toy broke"', '"refused: " + os.environ["MXNET_API_TOKEN"]')
    scratch.commit("Tell the token")
    environ = {"MXNET_API_TOKEN": SECRET, "MXNET_LICENCE": SECRET[::-1], "MXNET_ENGINE_TYPE": "ThreadedEngine"}
    scratch.mxbench("run", "-b", r"toy\.forward", status=1, TOY_2="raise", **environ)
    scratch.mxbench("report")
    text = published(scratch)
    assert SECRET not in text and SECRET[::-1] not in text and "ThreadedEngine" in text and "refused: (hidden)" in text


def test_a_secret_that_is_already_stored_stays_out_of_the_dashboard(scratch):
    scratch.mxbench("run", "-b", ONE)
    (path,) = scratch.paths()
    path.write_text(path.read_text().replace('"threads":', f'"MXNET_API_TOKEN": "{SECRET}", "threads":'))
    scratch.mxbench("report")
    assert published(scratch).count(SECRET) == 1


def test_the_gates_markdown_and_the_csv_hold_no_secret_and_no_control_byte(scratch):
    scratch.commit("Red \x1b[31m bell \x07 back \x08 reversed \u202e end")
    flags = "--head-env", f"MY_TOKEN={SECRET}", "--head-env", "TOY_SECONDS=0.04", "--markdown", "out.md"
    document = scratch.json("gate", "HEAD", "-b", ONE, *flags, status=1)
    markdown = (scratch.path / "out.md").read_text()
    assert SECRET not in markdown + json.dumps(document) and "MY_TOKEN=(hidden), TOY_SECONDS=0.04" in markdown
    scratch.mxbench("run", "-b", ONE)
    scratch.mxbench("report")
    for text in (markdown, (scratch.path / "dashboard/mxbench/results.csv").read_text()):
        assert "reversed" in text and not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
