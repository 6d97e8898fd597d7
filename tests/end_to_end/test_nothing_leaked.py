"""No secret or path that is planted in variables, messages, parameters or the matrix is in anything we publish."""

import json
import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mxbench.core.privacy import LONGEST_LINE, public_line, public_name
from scripts.scratch import BIN
from tests.leaks import WINDOW, csv_rows, leaks, published, set_up, store_as_released, word

# It reads what is planted from a file that is not published, and has some in its own source too.
PLANTED = """
import json, os
from asv_runner.benchmarks.mark import SkipNotImplemented
from bench_models.workload import BadInput, Workload
from mxbench.suite import Steps

with open(os.environ["PLANTS"]) as file:
    MESSAGES, VALUES = json.load(file)

def track_fails(number):
    kind, message = MESSAGES[number]
    if kind == "crash":
        print(message, flush=True)
        os.abort()
    raise {"error": RuntimeError, "skip": SkipNotImplemented, "input": BadInput}[kind](message)
track_fails.params = list(range(len(MESSAGES)))

def track_place(value):
    "IN_THE_SOURCE"
    return VALUES.index(value) + 1
track_place.params, track_place.unit = [VALUES], "seconds"

class Noted(Steps):
    params, param_names, trains, audit = [VALUES[:2]], ["value"], False, "off"
    def build(self, value):
        return Workload(dict, None, note=f"number {VALUES.index(value) + 1} is {value}")
"""


@pytest.mark.parametrize("seed", [20])
def test_nothing_that_is_planted_is_published(scratch, tmp_path, seed):
    rng, planted = random.Random(seed), []

    def plant(length=14):  # too short to look like a key
        planted.append(word(rng, length))
        return planted[-1]

    variables = {"API_TOKEN": plant(40), "SSH_KEY": "\n".join(plant() for _ in range(4)), "DB_URL": f"db://{plant()}"}
    matrix = {"HF_TOKEN": plant(), "DATA": f"/home/{plant()}/data", "MIRROR": f"https://me:{plant()}@example.invalid/x"}
    in_values = [
        f"/home/{plant()}/my data/{plant()}/train.csv",
        variables["SSH_KEY"],
        f"/scratch/{plant()}/train.csv",
        f"https://example.invalid/x?access_token={plant()}",
        matrix["HF_TOKEN"],
    ]
    in_messages = [
        *in_values,
        *variables.values(),
        repr(variables["SSH_KEY"]),
        f"/home/{plant()}",
        f"password={plant()}",
    ]
    messages = []
    for number, text in enumerate(in_messages):
        kind = ["crash", "error", "skip", "input"][number % 4]
        before = rng.choice([0, LONGEST_LINE, 500]) - rng.randrange(WINDOW + 14, WINDOW + 24)
        messages.append((kind, f"{'so ' * (before // 3)}{text} and {rng.choice(in_values)}"))
    (tmp_path / "plants.json").write_text(json.dumps([messages, in_values]))
    source = PLANTED.replace("IN_THE_SOURCE", f"https://me:{plant()}@example.invalid/?sig={plant()} /home/{plant()}/x")
    set_up(scratch, source, matrix={"env_nobuild": matrix}, show_commit_url=f"https://me:{plant()}@example.invalid/")
    (python := tmp_path / plant()).symlink_to(BIN.parent)
    environ = {**variables, "PLANTS": str(tmp_path / "plants.json")}

    ran = scratch.mxbench("run", "-b", r"^plain|Noted\.forward", "--json", status=1, **environ)
    results = json.loads(ran.stdout)["results"]
    assert [each["value"] for each in results if each["benchmark"] == "plain.track_place"] == [1, 2, 3, 4, 5]
    assert [each["note"][:8] for each in results if each["benchmark"] == "Noted.forward"] == ["number 1", "number 2"]
    assert sum(each["status"] != "ok" for each in results) == len(messages)
    flags = "--head-python", python / "bin/python", "--head-env", f"LICENCE={plant()}", "--markdown", "gate.md"
    gated = scratch.mxbench("gate", "-b", r"fails\([0-3]\)", *flags, "--json", status=1, **environ)
    (scratch.path / "gate.json").write_text(gated.stdout)
    scratch.mxbench("report", "--gate", "gate.json")
    scratch.asv("publish", **environ)

    texts = published(scratch)
    assert {"gate.md", "dashboard/mxbench/results.csv", "html/index.json", "results/benchmarks.json"} <= texts.keys()
    assert leaks(planted, {**texts, "the JSON of a run": ran.stdout}) == []
    assert not any(tmp_path.name in text for text in texts.values())
    secrets = [variables["API_TOKEN"], variables["SSH_KEY"], matrix["HF_TOKEN"]]
    assert leaks(secrets, {"the terminal": ran.stderr + gated.stderr}) == []


def test_what_the_release_stored_is_cleaned_as_it_is_shown(scratch):
    rng = random.Random(1)
    key, query, user, folder, cut, printed, token = planted = [word(rng, 14) for _ in range(7)]
    notes = {
        "a": f"RuntimeError: could not parse -----BEGIN KEY----- {key} -----END KEY----- at all",
        "b": f"HTTPError: 403 for url: /x?access_token={query}",
        "c": f"OSError: no /home/{user}/my data/weights.bin",
        "d": f"RuntimeError: {'so ' * 162}{cut}",
        "e": f"the process ended with SIGABRT. {printed} and more",
    }
    source = "def track_cost(p): return 7\ntrack_cost.version, track_cost.unit = '1', 'seconds'\n"
    first = set_up(scratch, f"{source}track_cost.params, track_cost.param_names = ['/data/{folder}/x'], ['p']")
    values = {**dict.fromkeys(notes), f"/data/{folder}/x": 5}
    stored = store_as_released(scratch, first, {"HF_TOKEN": token}, values, notes)
    (stored.parent / f"{'0' * 8}{stored.name[8:]}").write_text("{")
    before = stored.read_bytes()
    scratch.mxbench("report")
    scratch.asv("publish")
    assert leaks(planted, published(scratch, ["dashboard", "html"])) == [] and stored.read_bytes() == before
    shown = {row["case"]: row["note"] for row in csv_rows(scratch)}
    assert shown["a"] == "RuntimeError: could not parse (hidden) at all" and shown["c"] == "OSError: no …/weights.bin"

    scratch.edit("asv.conf.json", '"version": 1,', '"version": 1, "matrix": {"env": {"HF_TOKEN": "rotated-since"}},')
    scratch.commit("Rotate the token")
    scratch.mxbench("run", "--machine", "m")
    scratch.mxbench("report")
    rows = [row for row in csv_rows(scratch) if row["value"]]
    assert [float(row["value"]) for row in rows] == [5, 7] and len({(r["environment"], r["case"]) for r in rows}) == 1


def test_a_released_gates_document_is_cleaned_as_it_is_shown(scratch):
    user, query, token = planted = [word(random.Random(seed), 14) for seed in range(3)]
    blank = {**dict.fromkeys(("base", "head", "ratio", "low", "high")), "unit": "seconds", "outputs": "match"}
    case = {**blank, "benchmark": "b.track", "suite": "b.track", "case": f"p=/home/{user}/x", "verdict": "failed"}
    cases = [{**case, "note": f"head: GET /x?token={query}", "environment": f"py{n}-HF_TOKEN{token}"} for n in (1, 2)]
    sides = {side: {"label": f"0a1b2c3d Start, /home/{user}/env/bin/python", "gpu": None} for side in ("base", "head")}
    empty = {key: [] for key in ("differences", "cold_starts", "skipped", "warnings")}
    (scratch.path / "old.json").write_text(json.dumps({**sides, **empty, "threshold": 2, "cases": cases}))
    scratch.mxbench("report", "--gate", "old.json")
    texts = published(scratch)
    assert leaks(planted, texts) == [] and "0a1b2c3d Start" in texts["dashboard/mxbench/data.js"]


ALPHABET = string.ascii_letters + string.digits + "+/=_-$\\'"
SECRETS = st.lists(st.text(ALPHABET, min_size=12, max_size=40), min_size=1, max_size=4).map("\n".join)


@settings(max_examples=200)
@given(SECRETS, st.integers(LONGEST_LINE - 60, LONGEST_LINE), st.sampled_from([str, repr]), st.data())
def test_no_cut_leaves_a_piece_of_a_secret(secret, room, spelled, data):
    """The benchmark may have cut its message, before we cut the line. Only a piece that reads as prose may stay."""
    start = data.draw(st.integers(0, len(secret)))
    piece = spelled(secret[start : data.draw(st.integers(start, len(secret)))])
    line = public_line("é " * (room // 2) + piece, {"MY_SECRET": secret})
    twelve = {part[i : i + 12] for part in secret.splitlines() for i in range(len(part) - 11)}
    assert len(line) <= LONGEST_LINE and not any(each in line for each in twelve)


FOLDER = st.lists(st.text("abcXYZ019._-é", min_size=1, max_size=8), min_size=1, max_size=3).map(" ".join)
PATHS = st.lists(FOLDER, min_size=1, max_size=4).map(lambda folders: f"/{'/'.join(folders)}/@file")


@given(st.lists(PATHS, min_size=2, max_size=2, unique=True))
def test_paths_stay_apart_and_read_alike_in_every_spelling(paths):
    one, other = (public_name(path, {}) for path in paths)
    assert one != other and one.count("/") == 1 and public_name(one, {}) == one
    assert public_name("{!r}, a={} b={}, {}".format(*paths, *paths), {}) == f"{one!r}, a={other} b={one}, {other}"


@pytest.mark.parametrize(
    "message",
    ["KeyError: 'resnetv10_stage1_conv0_weight'", "CUDNN_STATUS_NOT_SUPPORTED in hybridsequential0_conv0",
     "ValueError: 3/4 of data/train/a.csv is n/a", "TypeError: max_tokens=512 and (a+b)/c/d", "unexpected token: )",
     "ParseError: <b>x</b> and <i>y</i>"],
)  # fmt: skip
def test_an_ordinary_message_stays_as_it_is(message):
    assert public_line(message, {"GITHUB_JOB": "unexpected", "TOKENIZER": "resnet"}) == message


@given(st.text(string.ascii_letters + "\\'\"\té", min_size=4, max_size=20), st.sampled_from([str, repr, json.dumps]))
def test_a_secret_in_a_parameter_is_found_however_it_is_escaped(middle, spelled):
    secret = f"Zq8{middle}x9L"
    for value in (secret, f'{secret} "quoted"', f"{secret} 'quoted'"):
        name = public_name(spelled(value), {"DB_PASSWORD": secret})
        assert "$DB_PASSWORD" in name and "Zq8" not in name and "x9L" not in name


@pytest.mark.parametrize(
    ("text", "variable", "expected"),
    [
        ("user=bob password=sunshine", "DB_PASSWORD=sunshine", "user=bob password=$DB_PASSWORD"),
        ("'48291736'", "DB_PASSWORD=48291736", "'$DB_PASSWORD'"),
        ("'postgres'", "POSTGRES_PASSWORD=postgres", "'postgres'"),
        ("'lineOneQq1x\\nlineTwoQq2x'", "MY_SECRET=lineOneQq1x\nlineTwoQq2x", "'$MY_SECRET'"),
        ("131072", "MAX_TOKENS=131072", "131072"),
        ("'resnet50_v1'", "CACHE_KEY=resnet50", "'resnet50_v1'"),
    ],
)
def test_a_plain_word_or_number_is_hidden_only_where_it_is_the_secret(text, variable, expected):
    assert public_name(text, dict([variable.split("=")])) == expected


def test_parameters_from_a_variable_that_may_be_a_setting_stay_apart():
    names = {public_name(repr(model), {"MODEL_KEY": model}) for model in ("resnet50", "mobilenet2")}
    assert len(names) == 2 and not any("net" in name for name in names)


@pytest.mark.parametrize(
    "text",
    ["sqlite:////srv/acme/x.db", "unix:///srv/acme/s", "-I/srv/acme/include", r"C:\Users\acme\x", "%2Fhome%2Facme%2Fq"],
)
def test_a_path_in_another_spelling_loses_its_folders(text):
    assert "acme" not in public_name(text, {}) + public_line(text, {})


def test_a_case_that_the_release_stored_with_its_path_is_the_same_case_today(scratch):
    source = "def track_cost(p): return 7\ntrack_cost.version, track_cost.unit = '1', 'seconds'\n"
    first = set_up(scratch, f"{source}track_cost.params, track_cost.param_names = ['/data/sets/a.rec', 'b'], ['p']")
    stored = store_as_released(scratch, first, {}, {"/data/sets/a.rec": 5, "b": 6})
    scratch.mxbench("run", "--machine", "m")
    values, (axis,), *_ = json.loads(stored.read_text())["results"]["plain.track_cost"]
    assert values == [7, 7] and sorted(axis) == ["'b'", public_name("'/data/sets/a.rec'", {})]
    assert "/data/sets" not in stored.read_text()
