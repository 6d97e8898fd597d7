"""A secret in asv.conf.json is in no name and is never printed, and the history that it was a part of goes on."""

import http.server
import json
import os
import re
import threading

import pytest

from mxbench.history.reading import Stored
from tests.end_to_end.test_whose_code_ran import BARE
from tests.leaks import csv_rows, leaks, published, set_up, store_as_released
from tests.subjects import Subject

OLD, NEW = "Xq7oldZ2kLm9Pw", "Rb4newT8vNc1Hs"
COST = """
import os
def track_cost(p):
    return len(os.environ.get("HF_TOKEN", "")) + int(os.environ.get("MORE", 0))
track_cost.params, track_cost.param_names, track_cost.version, track_cost.unit = ["a"], ["p"], "1", "seconds"
"""


def with_variables(**variables):
    return {"matrix": {"env_nobuild": variables}}


def test_a_history_under_a_secret_name_goes_on_when_the_token_is_rotated(scratch):
    first = set_up(scratch, COST, **with_variables(HF_TOKEN=[NEW]))
    old = store_as_released(scratch, first, {"HF_TOKEN": OLD}, {"a": 7})
    second = scratch.commit("Go on")
    scratch.mxbench("run", MXBENCH_MACHINE="m")
    (new,) = scratch.paths(second)
    assert new.stem[9:] == "mxnet-1.9.1-HF_TOKEN(hidden)" and NEW not in new.read_text()
    table = scratch.asv("compare", first, second).stdout
    assert re.search(r"7\.00s +\| +14\.0s", table), table
    scratch.asv("publish")
    scratch.mxbench("report")
    assert leaks([OLD, NEW], {**published(scratch, ["dashboard", "html"]), "compare": table}) == []
    assert json.loads((scratch.path / "html/index.json").read_text())["params"]["environment"] == [new.stem[9:]]
    assert [(row["environment"], row["value"]) for row in csv_rows(scratch)] == [
        (new.stem[9:], v) for v in ("7", "14.0")
    ]

    table = scratch.asv("continuous", first, second, "--no-only-changed", MXBENCH_MACHINE="m").stdout
    assert re.search(r"14\.0s +\| +14\.0s", table) and scratch.paths(first) == [old], table


def test_values_that_only_their_secrets_tell_apart_keep_a_series_each(scratch):
    tokens = [OLD, NEW + "longer"]
    first = set_up(scratch, COST, **with_variables(HF_TOKEN=tokens, MAX_TOKENS=["131072"], SORT_KEY=["length"]))
    for token in tokens:
        variables = {"HF_TOKEN": token, "MAX_TOKENS": "131072", "SORT_KEY": "length"}
        store_as_released(scratch, first, variables, {"a": len(token)})
    scratch.commit("Go on")
    scratch.mxbench("run", MXBENCH_MACHINE="m")
    scratch.mxbench("report")
    series = {}
    for row in csv_rows(scratch):
        series.setdefault(row["environment"], []).append(float(row["value"]))
    assert sorted(series.values()) == [[14, 14], [20, 20]] and leaks(tokens, published(scratch, ["dashboard"])) == []
    assert all(name.endswith("-MAX_TOKENS131072-SORT_KEYlength") for name in series)


def test_an_environment_that_asv_builds_is_stored_and_chosen_by_its_public_name(tmp_path):
    subject = Subject(tmp_path / "subject")
    subject.write("bare.py", BARE)
    subject.write("benchmarks/__init__.py", "")
    subject.write("benchmarks/plain.py", COST)
    subject.write(".gitignore", ".asv\nresults\nhtml\n__pycache__\n")
    matrix = {
        "req": {"lib": [f"git+https://{OLD}@example.invalid/lib"]},
        "env": {"HF_TOKEN": [NEW], "MORE": ["0", "1"]},
    }
    commands = dict.fromkeys(("build_command", "install_command", "uninstall_command"), ())
    subject.configure(
        version=1, project="p", repo=".", branches=["main"], env_dir=".asv/env", matrix=matrix, **commands
    )
    subject.configure(environment_type="bare", plugins=[".bare", ".mxbench.asv_plugin"])
    subject.commit("Start")
    ran = subject.mxbench("run")
    names = [path.stem[9:] for path in subject.paths()]
    assert len(names) == 2 and all("HF_TOKEN(hidden)" in name for name in names)
    chosen = subject.asv("run", "--quick", "-E", names[1]).stdout
    assert "15.0 s" in chosen and "14.0 s" not in chosen
    shown = subject.asv("show", "-E", "bare").stdout
    assert all(name in shown for name in names)
    subject.asv("publish")
    assert leaks([OLD, NEW], {**published(subject), "the terminal": ran.stdout + ran.stderr + shown}) == []


class Refusing(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(400)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Give the address of a server that refuses every request. No proxy or other index stands in for it."""
    for name in [name for name in os.environ if re.search("_proxy$|^UV_.*INDEX", name, re.IGNORECASE)]:
        monkeypatch.delenv(name)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as refusing:
        threading.Thread(target=refusing.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{refusing.server_port}"
        refusing.shutdown()


@pytest.mark.parametrize("command", [("mxbench", "run"), ("asv", "run", "-v")])
@pytest.mark.parametrize("url", ["http://me:{token}@{server}/r.git", "http://{server}/r?private_token={token}"])
def test_a_token_in_the_repositorys_url_is_not_printed(scratch, server, command, url):
    set_up(scratch, COST, project="mirror", repo=url.format(token=NEW, server=server))
    done = scratch.run(*command, status=2)
    assert server in done.stderr and NEW not in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_a_token_in_an_index_url_is_not_printed(scratch, server, command):
    set_up(scratch, COST, env_dir="fresh")
    index = f"http://{server}/{OLD}{NEW}/simple"
    done = scratch.mxbench(command, status=2, UV_DEFAULT_INDEX=index, UV_NO_CONFIG="1", UV_NO_CACHE="1")
    assert server in (said := done.stdout + done.stderr) and leaks([OLD, NEW], {"the terminal": said}) == []


def test_the_link_to_a_commit_keeps_its_query(scratch):
    link = "https://example.invalid/?p=r.git&a=commit&h="
    store_as_released(scratch, set_up(scratch, COST, show_commit_url=link), {}, {"a": 7})
    scratch.asv("publish")
    assert json.loads((scratch.path / "html/index.json").read_text())["show_commit_url"] == link


def series_of(scratch, name, values_by_commit):
    """Store each value of the variable at each of its commits, and give the live points of each environment."""
    commits = [set_up(scratch, COST), *(scratch.commit(f"Go on {number}") for number in (1, 2))]
    for commit, values in zip(commits, values_by_commit, strict=True):
        for value in values:
            store_as_released(scratch, commit, {name: value}, {"a": 7})
    setups = Stored(scratch.path / "results").setups
    return sorted(
        sum(not point.is_replaced for each in setup.series.values() for point in each.points) for setup in setups
    )


@pytest.mark.parametrize(
    ("name", "values_by_commit", "points"),
    [
        ("HF_TOKEN", [[OLD], [OLD, NEW], [NEW]], [3]),
        ("HF_TOKEN", [[OLD], [OLD, NEW], [OLD, NEW]], [2, 3]),
        ("KEY_TYPE", [["int32"], ["int64"], ["int64"]], [1, 2]),
        ("MODEL_KEY", [["resnet50"], ["mobilenet2"], ["mobilenet2"]], [1, 2]),
    ],
)
def test_a_rotated_token_keeps_its_series_and_a_changed_setting_does_not(scratch, name, values_by_commit, points):
    assert series_of(scratch, name, values_by_commit) == points
