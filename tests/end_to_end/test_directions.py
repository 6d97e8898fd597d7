"""Which way is better, in asv's commands and on the dashboard."""

import csv
import json
import re
import shutil
import sys

import pytest

from scripts.scratch import commit
from tests.browsing import rows
from tests.subjects import Subject

UNITS = {
    "lower": "seconds|s|ms|µs|usec|nanoseconds|min|hours|ms/step|seconds per image|ns/byte|s/GB|bytes|B|MiB|GB|kilobytes|bytes/sample|joules|mJ|kWh|J/token",
    "higher": "images/s|img/sec|it/s|1/s|tokens / second|samples per second|samples_per_second|tokens/s/GPU|steps/min|images/hour|GB/s|MiB/s|Gbps|Hz|kHz|FLOPS|TFLOPS|gflops|GFLOP/s|TOPS|IOPS|fps|QPS",
    "unknown": "unit||%|percent|accuracy|loss|dB|count|objects|ops|steps|FLOPs|GFLOPs|W|watts|J/s|ms/s|$/hour|images/J|MB/J|bytes/byte|ratio|x|score|°C",
}
# By benchmark: its unit, what it declares, and its values before and after the change.
STORY = {
    "rate_falls": ("images/s", None, 1000, 500),
    "rate_rises": ("images/s", None, 1000, 3000),
    "accuracy_falls": ("share", True, 0.9, 0.18),
    "errors_rise": ("errors/s", False, 10, 15),
    "likelihood_holds": ("nats", True, -5, -5),
    "likelihood_falls": ("nats", True, -5, -20),
    "size_falls": ("bytes", None, 4000, 1000),
    "unknown_rises": ("things", None, 10, 40),
    "unknown_holds": ("things", None, 10, 10),
}
BENCHMARK = """
def track_{0}():
    import state
    return {4} if state.HAS_CHANGED else {3}
track_{0}.unit = {1!r}
"""
WORSE = ["accuracy_falls", "likelihood_falls", "rate_falls", "errors_rise"]
DECLARE = "declare higher_is_better"


def write_story(subject):
    declarations = [f"track_{name}.higher_is_better = {row[1]}\n" for name, row in STORY.items() if row[1] is not None]
    subject.write("benchmarks/b.py", "".join([*(BENCHMARK.format(n, *row) for n, row in STORY.items()), *declarations]))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Six commits, of which the fourth changes the numbers."""
    subject = Subject(tmp_path_factory.mktemp("directions") / "subject")
    subject.write("state.py", "HAS_CHANGED = False\n")
    commit(subject.path, "Start")
    subject.mxbench("init")
    subject.configure(environment_type="uv")
    (subject.path / "benchmarks/example.py").unlink()
    write_story(subject)
    subject.commits = []
    for number in range(6):
        subject.write("state.py", f"HAS_CHANGED = {number >= 3}\n")
        subject.commits.append(commit(subject.path, f"Commit {number}"))
    subject.before, subject.change = subject.commits[2:4]
    subject.mxbench("run", f"{subject.commits[1]}..{subject.change}")
    for source, copies in ((subject.before, subject.commits[:2]), (subject.change, subject.commits[4:])):
        (path,) = subject.paths(source)
        for copy in copies:  # which saves building them
            data = {**json.loads(path.read_text()), "commit_hash": copy}
            data["mxbench"]["depth"] += subject.commits.index(copy) - subject.commits.index(source)
            path.with_name(path.name.replace(source[:8], copy[:8])).write_text(json.dumps(data))
    return subject


def marks(table):
    return {name: mark for mark, name in re.findall(r"^\| (.) .*\| b\.track_(\w+)", table, re.MULTILINE)}


def results_alone(story, tmp_path):
    """Makes a folder that has the story's results and nothing else."""
    copy = Subject(tmp_path / "copy")
    shutil.copytree(story.path / "results", copy.path / "results")
    return copy


def test_real_units(tmp_path):
    subject = Subject(tmp_path / "subject")
    expected = {unit: direction for direction, units in UNITS.items() for unit in units.split("|")}
    listed = {f"b.track_{i}": {"name": "", "params": [], "version": "1", "unit": u} for i, u in enumerate(expected)}
    subject.write("results/benchmarks.json", json.dumps({"version": 2, **listed}))
    subject.write("results/m/machine.json", json.dumps({"version": 1, "machine": "m"}))
    header = {"version": 2, "commit_hash": "a" * 40, "env_name": "e", "date": 0, "python": "3", "requirements": {}}
    results = {"result_columns": ["result", "params", "version"], "results": {n: [[1], [], "1"] for n in listed}}
    subject.write("results/m/aaaaaaaa-e.json", json.dumps({**header, "params": {"machine": "m"}, **results}))
    subject.mxbench("report")
    lines = csv.DictReader((subject.path / "dashboard/mxbench/results.csv").read_text("utf-8-sig").splitlines())
    assert {listed[line["benchmark"]]["unit"]: line["better"] for line in lines} == expected


def test_asv_compare_marks_splits_and_sorts_by_direction(story):
    table = story.asv("compare", story.before, story.change).stdout
    assert marks(table) == {
        **dict.fromkeys(WORSE, "+"),
        **dict.fromkeys(["rate_rises", "size_falls"], "-"),
        **dict.fromkeys(["likelihood_holds", "unknown_holds"], " "),
        "unknown_rises": "?",
    }
    assert re.search(f"b.track_unknown_rises.*{DECLARE}", table)
    changed = story.asv("compare", story.before, story.change, "--only-changed", "--sort", "ratio").stdout
    assert list(marks(changed)) == [*WORSE, "unknown_rises", "rate_rises", "size_falls"]
    split = story.asv("compare", story.before, story.change, "--split").stdout
    sections = {part.partition(":")[0]: set(marks(part)) for part in split.split("Benchmarks that have ")[1:]}
    assert sections["got worse"] == set(WORSE) and sections["improved"] == {"rate_rises", "size_falls"}
    assert sections["changed, for better or worse"] == {"unknown_rises"}


@pytest.mark.parametrize(
    ("pattern", "status", "words"),
    [("rate_falls", 1, "DECREASED"), ("rate_rises|holds", 0, "INCREASED"), ("rate_rises|unknown_rises", 3, DECLARE)],
)
def test_asv_continuous_passes_only_what_is_known_to_be_no_worse(story, pattern, status, words):
    said = story.asv("continuous", story.before, story.change, "--quick", "-b", pattern, status=status).stdout
    assert words in said and ("INCREASED" in said) == (status == 0)


def test_asv_find_looks_for_a_fall_where_higher_is_better(story):
    def find(name):
        return story.asv("find", "--skip-save", f"{story.commits[1]}..{story.commits[4]}", name).stdout

    assert f"Greatest regression found: {story.change[:8]}" in find("b.track_rate_falls")
    unknown = find("b.track_unknown_rises")
    assert f"Greatest rise found: {story.change[:8]}" in unknown and DECLARE in unknown


def test_asv_publish_lists_what_got_worse(story):
    said = story.asv("publish").stderr
    site = story.path / json.loads((story.path / "asv.conf.json").read_text()).get("html_dir", "html")
    listed = json.loads((site / "regressions.json").read_text())["regressions"]
    assert {row[0]: row[6][0][2:] for row in listed} == {f"b.track_{name}": list(STORY[name][2:]) for name in WORSE}
    assert re.search(f"b.track_unknown_rises changed.*{DECLARE}", said)
    assert (site / "summarylist.js").read_text().count("[row.name].direction]") == 2


@pytest.mark.parametrize("is_listed", [True, False])
def test_the_overview_and_the_history(story, tmp_path, visit, is_listed):
    copy = results_alone(story, tmp_path)
    if not is_listed:  # as when only a machine's folder is copied
        (copy.path / "results/benchmarks.json").unlink()
    site = copy.path / copy.mxbench("report").stdout.strip()
    page = visit(site)
    assert "lower (worse): −80.0%" in page.inner_text(".entry.worse h3").lower()
    for fold in page.locator(".entry summary").all():
        fold.click()
    page.wait_for_selector(".entry.better table")
    assert "track_unknown_rises" in page.inner_text(".entry.changed")
    tones = page.locator(".entry tbody tr").evaluate_all(
        "rows => rows.map(row => [row.querySelector('a').innerText, row.querySelector('.number span').className])"
    )
    assert {name.removeprefix("b.track_"): tone for name, tone in tones} == {
        **dict.fromkeys(WORSE, "worse"),
        **dict.fromkeys(["rate_rises", "size_falls"], "better"),
    }
    page = visit(site, view="history", benchmark="b.track_rate_rises")
    assert "Higher is better" in page.inner_text("main") and "+200.0%" in page.inner_text("td .better")
    assert DECLARE in visit(site, view="history", benchmark="b.track_unknown_rises").inner_text("main")


def test_compare_and_ranking_put_the_worst_first(story, tmp_path, visit):
    copy = results_alone(story, tmp_path)
    (new,) = (path.parent for path in copy.paths(story.change))
    (copy.path / "results/old").mkdir()
    shutil.copy(story.paths(story.before)[0], copy.path / "results/old")
    site = copy.path / copy.mxbench("report").stdout.strip()
    environment = json.loads(story.paths(story.before)[0].read_text())["env_name"]
    page = visit(
        site, view="compare", a=f"old/{environment}", b=f"{new.name}/{environment}", kind="track", commits="latest"
    )
    words = {row["Benchmark"].strip().removeprefix("b.track_"): row["Ratio"] for row in rows(page) if row["Ratio"]}
    assert list(words.items()) == [
        ("accuracy_falls", "80.0% lower (worse)"),
        ("unknown_rises", "4.00 times as high"),
        ("rate_falls", "50.0% lower (worse)"),
        ("errors_rise", "1.50 times as high (worse)"),
        ("unknown_holds", "+0.0%, about the same"),
        ("rate_rises", "3.00 times as high (better)"),
        ("size_falls", "75.0% less memory"),
    ]
    assert [page.locator(f".ratio.{tone}").count() for tone in ("worse", "better", "changed")] == [3, 2, 1]
    assert DECLARE in page.inner_text("main")
    ranked = visit(site, view="ranking", setup=f"{new.name}/{environment}").locator(".ranking a").all_inner_texts()
    assert [name for name in ranked if "rate_" in name] == ["track_rate_falls", "track_rate_rises"]


@pytest.mark.parametrize(
    ("name", "verdict", "direction", "section", "tone"),
    [
        ("rate_falls", "regressed", "higher", "Slower or hungrier", "confirmed worse"),
        ("rate_rises", "improved", "higher", "Faster or leaner", "confirmed better"),
        ("unknown_rises", "inconclusive", "unknown", "Changed, for better or worse", "suspected changed"),
        # A verdict that names no direction called every rise a regression.
        ("rate_falls", "improved", None, "Slower or hungrier", "confirmed worse"),
        ("unknown_rises", "regressed", None, "Changed, for better or worse", "suspected changed"),
    ],
)
def test_verdicts_with_and_without_a_direction(story, tmp_path, visit, name, verdict, direction, section, tone):
    copy, benchmark = results_alone(story, tmp_path), f"b.track_{name}"
    for path in copy.paths():
        data = json.loads(path.read_text())
        path.write_text(json.dumps({**data, "results": {benchmark: data["results"][benchmark]}}))
    unit, _, base, head = STORY[name]
    case = {
        **{"benchmark": benchmark, "case": "default", "unit": unit, "verdict": verdict, "base": base, "head": head},
        **dict.fromkeys(["ratio", "low", "high"], head / base),
        **{"pairs": 6, "note": "", "outputs": "match", **({"direction": direction} if direction else {})},
    }
    commits = {"commit": story.change, "base_commit": story.before, "base_is_parent": True, "subject": "", "date": 0}
    where = {"environment": data["env_name"], "version": data["results"][benchmark][2], "threshold": 2, "settings": ""}
    stored = {"version": 1, "verdicts": [{**case, **commits, **where}]}
    path.with_name(f"{story.change[:8]}.verdicts").write_text(json.dumps(stored))
    sides = {side: {"label": side, "gpu": None} for side in ("base", "head")}
    empty = {key: [] for key in ("differences", "cold_starts", "skipped", "warnings")}
    copy.write("gate.json", json.dumps({**sides, **empty, "threshold": 2, "cases": [{**case, "suite": benchmark}]}))

    site = copy.path / copy.mxbench("report", "--gate", "gate.json").stdout.strip()
    page = visit(site)
    assert page.locator(".entry").count() == 1
    assert page.locator(f"section:has(h2:text-is('{section}')) .entry").get_attribute("class") == f"entry {tone}"
    assert (DECLARE in page.inner_text(".entry")) == (name == "unknown_rises")
    shown = {"rate_falls": "regressed: lower", "rate_rises": "improved: higher", "unknown_rises": "inconclusive"}
    assert rows(visit(site, view="gate"))[0]["Verdict"] == shown[name]


def test_a_declaration_that_stock_asv_stored(tmp_path):
    subject = Subject(tmp_path / "subject")
    subject.write("benchmarks/__init__.py", "")
    subject.write("state.py", "HAS_CHANGED = False\n")
    write_story(subject)
    subject.configure(version=1, project="p", repo=".", environment_type="existing", branches=["main"])
    head, home = commit(subject.path, "Start"), {"HOME": str(tmp_path), "ASV_PYTHONPATH": str(subject.path)}
    subject.asv("machine", "--yes", **home)
    subject.asv("run", f"--python={sys.executable}", "--set-commit-hash", head, "-b", "accuracy|errors", **home)
    subject.mxbench("report")
    lines = csv.DictReader((subject.path / "dashboard/mxbench/results.csv").read_text("utf-8-sig").splitlines())
    found = {line["benchmark"]: line["better"] for line in lines}
    assert found == {"b.track_accuracy_falls": "higher", "b.track_errors_rise": "lower"}
