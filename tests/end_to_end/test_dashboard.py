"""The dashboard, in a browser with no network."""

import contextlib
import csv
import functools
import http.server
import json
import re
import shutil
import sys
import threading
from types import SimpleNamespace

import pytest

from mxbench.report.build import build_report
from mxbench.subject.project import Project
from tests import made_up
from tests.browsing import PHONE, after, menu, rows, traces
from tests.made_up import ATTACK, LAST, MLP, SLOWER, short
from tests.scratch import ONE
from tests.subjects import Subject

VIEWS = ["overview", "results", "history", "scaling", "side", "ranking", "compare", "gate"]
THEIR_SUITE = """
import os

class Sorting:
    params, param_names = ([10, 1000, 100000], ["list", "tuple"]), ["n", "kind"]
    def track_sort(self, n, kind):
        return n * (3 if kind == "tuple" else 2)
    def track_floor(self, n, kind):
        return n
    track_sort.unit = track_floor.unit = "moves"

def track_balance():
    return -5

def time_nothing():
    pass
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    root = tmp_path_factory.mktemp("story")
    stored = made_up.write_story(root / "results")
    page = build_report(Project(root), root / "out", [made_up.write_gate(root / "gate.json")])
    return SimpleNamespace(page=page, stored=stored, latest=stored["card", LAST])


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    root = tmp_path_factory.mktemp("noisy")
    made_up.write_noisy(root / "results")
    return build_report(Project(root), root / "out")


def entry(page, number):
    return page.locator(f".entry[data-commit='{short(number)}']")


@pytest.mark.quick
def test_the_overview_has_one_entry_a_commit_and_the_confirmed_one_first(story, visit):
    page = visit(story.page)
    sections = {
        section.locator("h2").inner_text(): section.locator(".entry").evaluate_all(
            "all => all.map(e => e.dataset.commit)"
        )
        for section in page.locator("section").all()
    }
    assert sections == {
        # The second is twice as large as the first.
        "Slower or hungrier": [short(SLOWER), short(made_up.SUSPECT), short(made_up.DRIVER)],
        "Slower, and since undone": [short(made_up.BROKEN)],
        "Faster or leaner": [short(made_up.REVERT), short(made_up.FASTER)],
        "Moved with no change of code": [short(made_up.DRIFT)],
    }
    first = entry(page, SLOWER)
    latest = f"before, and {story.latest[MLP].value * 1e3:.3g} ms at {short(LAST)}."
    for part in (ATTACK, "+20.0%", "+18.0% to +22.0%", "FullyConnected +1.00 ms", "still so. Stored:", latest, "stale"):
        assert part in first.inner_text()
    assert len(first.locator(".plot polyline").get_attribute("points").split()) == LAST + 1
    first.locator("summary", has_text="All ").click()
    assert first.locator("td[data-heading='Compared with']").first.inner_text() == short(SLOWER - 1)
    assert "driver: 535 → 550" in entry(page, made_up.DRIVER).inner_text()
    assert "probably the machine" in entry(page, made_up.DRIFT).inner_text()
    text = page.inner_text("main")
    assert all(part in text for part in ("CPU, not a GPU result", "out of GPU memory", "card/broken.json is damaged"))
    assert "too noisy" not in text


def test_a_machine_that_has_not_measured_the_revert_says_how_far_behind_it_is(story, visit):
    page = visit(story.page)
    card, stale = (
        entry(page, made_up.BROKEN).locator(".machine", has_text=name).inner_text() for name in (ATTACK, "stale")
    )
    assert re.search(f'undone. {short(made_up.REVERT)} Revert "Copy the state" [-0-9]+ undid it', card)
    assert f"probably undone. On card, {short(made_up.REVERT)} Revert" in stale and "4 commits behind" in stale
    assert re.search(f"before, and [\\d.]+ ms at {short(made_up.REVERT - 2)}", stale)
    assert (
        "still so when last measured" in entry(page, made_up.SUSPECT).locator(".machine", has_text="stale").inner_text()
    )


def test_a_noisy_machine_says_so(noisy, visit):
    page = visit(noisy)
    (notice,) = page.locator(".noise").all_inner_texts()
    assert notice.startswith("busy is too noisy to tell") and "±35.0%" in notice
    assert [each[:11] for each in page.locator(".entry .size").all_inner_texts()] == ["Slower: +30", "Faster: −68"]
    noise = {row["Machine"].split()[0]: row["Noise"] for row in rows(page)}
    assert noise["calm"] == "±1.0%" and noise["busy"].startswith("too noisy")
    assert len(rows(after(page, page.click, ".noise a"))) == 3


def test_history_draws_the_stored_values_and_marks_the_commit_that_was_asked_for(story, visit):
    page = visit(story.page)
    after(page, entry(page, SLOWER).locator("p a").first.click)
    stored, drawn = [story.stored["card", number][MLP] for number in range(LAST + 1)], traces(page)
    assert drawn["median"]["y"] == pytest.approx([each.value * 1e3 for each in stored])
    assert drawn["quartiles"]["y"] == pytest.approx([each.quartiles[1] * 1e3 for each in stored])
    marks = [drawn[name]["x"] for name in ("conditions changed", "has a warning", "confirmed change")]
    assert marks == [[made_up.DRIVER], [made_up.THROTTLED], [SLOWER]]
    assert page.evaluate("document.querySelector('.chart').layout.shapes[0].x0") == SLOWER
    assert ATTACK in page.inner_text("tr[aria-current]") and ATTACK in page.inner_text(".readout")
    page.locator(".scatterlayer .point").nth(made_up.THROTTLED).hover(force=True)
    assert page.wait_for_selector(".readout:has-text('throttled')").query_selector("code:text('nvidia-smi -q')")
    assert "`" not in page.inner_text("main")
    after(page, page.select_option, "select[name=setup]", "laptop/env")
    assert (menu(page, "benchmark"), menu(page, "case")) == MLP and "not measured at" in page.inner_text(".notice")


@pytest.mark.parametrize(
    ("state", "column", "count", "over", "of"),
    [
        ({"view": "side", "kind": "cold_start", "across": ".kind", "family": "mlp", "member": "mlp"}, "cold_start", 3, MLP, ("mlp.cold_start", MLP[1])),
        ({"view": "side", "family": "operators", "across": "dtype", "kind": "forward", "with": "batch=8 channels=32 side=24"}, "float64", 12, ("operators.forward", "op=Concat dtype=float32"), ("operators.forward", "op=Concat dtype=float64")),
        ({"view": "side", "family": "custom", "across": "kind"}, "custom", 4, ("custom.forward_backward", "op=constant kind=builtin"), ("custom.forward_backward", "op=constant kind=custom")),
        ({"view": "side", "family": "mlp"}, "mlp", 3, ("mlp_floor.forward_backward", MLP[1]), MLP),
    ],
)  # fmt: skip
def test_side_by_side_gives_a_row_a_case_with_its_ratio(story, visit, state, column, count, over, of):
    def value(benchmark, case):
        return next(each.value for key, each in story.latest.items() if key[0] == benchmark and key[1].startswith(case))

    found, ratio = rows(visit(story.page, setup="card/env", **state)), value(*of) / value(*over)
    (row,) = (row for row in found if row["Case"].split()[0] == of[1].split()[0])
    words = f"{ratio:#.3g} times as slow" if ratio > 1.05 else f"{1 / ratio:#.3g} times as fast"
    assert len(found) == count
    assert row[column].startswith(words if max(ratio, 1 / ratio) > 1.05 else f"{ratio - 1:+.1%}".replace("-", "−"))


def test_a_failed_implementation_comes_last(story, visit):
    page = visit(story.page, view="side", family="rnn", setup="card/env")
    assert list(rows(page)[0].items())[-1] == ("rnn_torch_loop", "failed") and "out of GPU memory" in page.inner_text(
        "main"
    )
    page = visit(story.page, view="scaling", family="rnn", setup="card/env")
    assert [row["Latest"] == "failed" for row in rows(page)][:7] == [False] * 6 + [True]
    page = visit(story.page, view="ranking", family="rnn", setup="card/env")
    assert page.locator(".ranking li").last.inner_text().endswith("failed")


def test_scaling_draws_a_line_a_benchmark(story, visit):
    rnns, rest = {"view": "scaling", "family": "rnn"}, "input=256 steps=30 layers=1"
    page = visit(story.page, setup="card/env", axis="batch", **rnns, **{"with": f"{rest} hidden=512"})
    drawn = traces(page)["rnn_floor"]
    stored = [
        story.latest["rnn_floor.forward_backward", f"batch={batch} hidden=512 input=256 steps=30 layers=1"]
        for batch in (100, 256)
    ]
    assert drawn["x"] == [100, 256] and drawn["y"] == pytest.approx([each.value * 1e3 for each in stored])
    after(page, page.select_option, "select[name=axis]", "layers")
    assert traces(page)["rnn_tuned"]["x"] == [1, 2]
    page = visit(story.page, axis="hidden", **rnns, **{"with": f"{rest} batch=64"})
    assert len(rows(page)) == 7 and "cell=" not in page.inner_text("table")


def test_220_operators_can_be_scanned(story, visit):
    page = visit(story.page, {"viewport": {"width": 1280, "height": 900}}, view="ranking", family="all_operators")
    values = {each.params["op"]: each.value for key, each in story.latest.items() if key[0] == "all_operators.forward"}
    assert page.locator(".ranking a").all_inner_texts() == sorted(values, key=values.get, reverse=True)
    assert page.locator(".ranking").bounding_box()["height"] < 2 * 900
    assert (
        after(page, page.select_option, "select[name=order]", "name").locator(".ranking a").all_inner_texts()
        == made_up.OPERATORS
    )


def test_compare_says_faster_or_slower_only_beyond_the_noise_and_names_the_throttled_side(noisy, visit):
    page = visit(noisy, view="compare", a="calm/env", b="busy/env")
    found = {row["Benchmark"]: row["Ratio"] for row in rows(page)}
    assert found == {
        "net batch=10": "3.99 times as slow",
        "net batch=1": "+18.5%, too noisy to tell",
        "net batch=100": "3.32 times as fast",
    }
    assert page.locator(".ratio.worse").count() == 1
    (row,) = rows(after(page, page.select_option, "select[name=a]", "hot/env"))
    assert row["Remarks"].startswith("hot: The card was throttled") and row["Ratio"].endswith("as fast, but disturbed")


def test_a_gate_with_failed_improved_and_memory_cases(story, visit):
    page = visit(story.page, view="gate")
    assert [(row["Verdict"], row["Ratio"], row["Head"]) for row in rows(page)] == [
        ("failed", "", ""),
        ("regressed: more memory", "2.000", "1.00 GiB"),
        ("regressed: slower", "1.100", "1.10 s"),
        ("improved: faster", "0.750", "3.00 ms"),
        ("unchanged", "0.991", "2.41 ms"),
    ]
    places = page.locator(".marks circle").evaluate_all("all => all.map(mark => parseFloat(mark.getAttribute('cx')))")
    assert places[2] < places[3] < places[1] < places[0]
    text = page.inner_text("main")
    assert all(part in text for part in ("within pairs", "machine gpu-a-card-12ab", "it crashed: try mxbench doctor"))
    why = page.inner_text(".why")
    assert "dot\t1\t2\t500 ms\t750 ms\t+250 ms" in why and why.count(ATTACK) == 3 and "not the judged" in why


def test_the_results_of_another_suite_under_stock_asv(tmp_path, visit):
    subject = Subject(tmp_path / "theirs")
    subject.write("benchmarks/__init__.py", "")
    subject.write("benchmarks/bench.py", THEIR_SUITE)
    subject.configure(version=1, project="theirs", repo=".", environment_type="existing", branches=["main"])
    commit = subject.commit("Start")
    (tmp_path / ".asv-machine.json").write_text(json.dumps({"version": 1, "box": {"machine": "box"}}))
    subject.asv(
        "run",
        f"--python={sys.executable}",
        "--quick",
        "--machine=box",
        f"--set-commit-hash={commit}",
        "--launch-method=forkserver",
        HOME=str(tmp_path),
    )
    site = subject.path / subject.json("report")["page"]
    page = visit(site)
    assert "device not recorded" in page.inner_text("main") and "Gate" not in page.inner_text("nav")
    for tab in page.locator("nav a").all()[1:]:
        assert not after(page, tab.click).locator(".nothing").count()
    page = visit(site, view="scaling")
    assert menu(page, "axis") == "n" and traces(page)["track_sort"]["y"] == [20, 2000, 200000]
    page = visit(site, view="side", member="bench.Sorting.track_sort")
    assert [row["tuple"].splitlines()[0] for row in rows(page)] == ["1.50 times as high"] * 3
    assert "matrix products" not in visit(site, view="side").inner_text("main")
    assert traces(visit(site, view="history", benchmark="bench.track_balance"))["median"]["y"] == [-5]
    assert len(rows(visit(site, view="results", q="n=10"))) == 4


def test_an_empty_view_says_why_and_links_to_a_machine_that_has_the_data(story, visit):
    page = visit(story.page, view="ranking", kind="gpu_memory", setup="laptop/env")
    assert "measured on the CPU" in page.inner_text(".nothing") and "mxbench run" not in page.inner_text("main")
    after(page, page.click, ".nothing a:text('card')")
    assert (menu(page, "setup"), menu(page, "kind")) == ("card/env", "gpu_memory") and "MiB" in page.inner_text(
        ".ranking"
    )
    assert "out of GPU memory. No other machine" in visit(story.page, view="ranking", family="yolo").inner_text(
        ".nothing"
    )


@pytest.mark.parametrize(
    "state",
    [
        {"view": "history", "series": "gone"},
        {"view": "history", "setup": "gone"},
        {"view": "history", "benchmark": "gone"},
        {"view": "history", "benchmark": MLP[0], "case": "gone"},
        {"view": "scaling", "family": "gone"},
        {"view": "side", "family": "mlp", "with": "gone"},
        {"view": "compare", "b": "gone"},
        {"view": "gate", "gate": "gone"},
        {"view": "gone"},
    ],
    ids=str,
)
def test_a_link_to_something_unknown_says_so(story, visit, state):
    page = visit(story.page, **state)
    assert "gone" in page.inner_text(".nothing") and not page.locator("table, .chart").count()


def test_a_released_link_to_a_series_opens_it(story, visit):
    page = visit(story.page, view="history", series="1ca1befa6dab")
    assert (menu(page, "setup"), menu(page, "benchmark"), menu(page, "case")) == ("stale/env", *MLP)


def test_it_opens_on_a_machine_with_something_to_show_and_keeps_the_machine(story, visit):
    for state in (
        {"view": "history"},
        {"view": "ranking", "kind": "gpu_memory"},
        {"view": "ranking", "family": "all_operators"},
    ):
        assert menu(visit(story.page, **state), "setup") == "card/env"
    assert rows(visit(story.page, view="side", setup="card/env"))
    page = visit(story.page, view="history")
    after(page, page.select_option, "select[name=setup]", "stale/env")
    for title in ("Scaling", "Overview", "Compare", "Results", "Side by side", "History"):
        after(page, page.click, f"nav a:text('{title}')")
    assert menu(page, "setup") == "stale/env"
    after(page, page.select_option, "select[name=benchmark]", "rnn_tuned.forward")
    page.reload()
    assert (menu(page, "setup"), menu(page, "benchmark")) == ("stale/env", "rnn_tuned.forward")


def test_search_finds_commits_subjects_warnings_and_whole_values(story, noisy, visit):
    page = visit(story.page)

    def search(text):
        return rows(after(page, page.fill, "input[type=search]", text))

    assert [row["Commit"] for row in search(made_up.commit_hash(made_up.FASTER))] == [
        f"{short(made_up.FASTER)} Fuse the gates 2026-09-25"
    ]
    assert [row["Commit"][:8] for row in search("copy STATE")] == [short(made_up.REVERT), short(made_up.BROKEN)]
    assert {row["Earlier"][:8] for row in search("throttled")} == {short(made_up.THROTTLED)}
    (row,) = search("laptop resnet152 gpu_memory")
    assert (row["Latest"], row["Remarks"]) == ("n/a", "it ran on the CPU")
    assert after(page, page.go_back).get_attribute("main", "data-view") == "overview"
    assert [row["Case"] for row in rows(visit(noisy, view="results", q="calm batch=1"))] == ["batch=1"]


@pytest.mark.parametrize("view", VIEWS)
def test_on_a_phone_nothing_is_off_the_screen(story, browser, visit, view):
    page = visit(story.page, {**PHONE, "color_scheme": "dark"}, view=view)
    for summary in page.locator("details:not([open], [hidden]) > summary").element_handles()[:3]:
        summary.click()
    edges = page.locator("td, .entry, .ranking li, select").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert edges and max(edges) <= 390 and page.evaluate("document.documentElement.scrollWidth") <= 390
    if browser.browser_type.name == "chromium":  # a stock Firefox cannot be told to prefer dark
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # only its protocol can swipe
def test_on_a_phone_a_swipe_over_a_chart_scrolls_and_a_tap_reads_a_point_whole(story, visit):
    page = visit(story.page, {**PHONE, "is_mobile": True}, view="history")
    point = page.locator(".scatterlayer .point").nth(SLOWER).bounding_box()
    page.touchscreen.tap(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    box = page.wait_for_selector(".readout:has-text('confirmed')").bounding_box()
    assert 0 <= box["x"] <= box["x"] + box["width"] <= 390 and ATTACK in page.inner_text(".readout")
    ranges = "['xaxis', 'yaxis'].map(axis => document.querySelector('.chart').layout[axis].range)"
    before, top, touch = page.evaluate(ranges), point["y"] + 100, page.context.new_cdp_session(page)
    for kind, moved in (("touchStart", 0), *(("touchMove", 15 * i) for i in range(1, 8))):
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200 + moved / 3, "y": top - moved}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_timeout(300)
    assert page.evaluate(ranges) == before and page.evaluate("scrollY") > 0


def test_the_keyboard_keeps_its_focus_and_back_keeps_the_place(story, visit):
    page, focused = visit(story.page), "document.activeElement.name || document.activeElement.innerText"
    page.focus("nav a:text('Side by side')")
    assert after(page, page.keyboard.press, "Enter").evaluate(focused) == "Side by side"
    page.focus("select[name=setup]")
    assert after(page, page.keyboard.press, "End").evaluate(focused) == "setup" and menu(page, "setup") == "stale/env"
    assert menu(after(page, page.go_back), "setup") != "stale/env"

    after(page, page.go_back)
    entry(page, made_up.DRIFT).locator("summary").click()
    link = entry(page, made_up.DRIFT).locator("td a:not(.commit)").last
    link.focus()
    place = page.evaluate("scrollY")
    assert after(page, page.keyboard.press, "Enter").evaluate(focused) == "History" and page.evaluate("scrollY") == 0
    after(page, page.go_back)
    assert page.evaluate("scrollY") == place > 0 and link.is_visible() and page.evaluate(focused) == link.inner_text()


@pytest.mark.parametrize("lost", ["history", "plotly.min.js"])
def test_a_failed_request_can_be_tried_again(noisy, visit, tmp_path, lost):
    folder = shutil.copytree(noisy.parent, tmp_path / "site")
    away = (folder / "mxbench" / lost).rename(tmp_path / "away")
    page = visit(folder / "index.html", view="history")
    assert "did not load" in page.inner_text(".failed")
    away.rename(folder / "mxbench" / lost)
    assert len(traces(after(page, page.click, "text=Try again"))["median"]["y"]) == 20


def test_from_a_static_host_with_its_csv(story, visit):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=story.page.parent.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, contextlib.ExitStack() as stack:
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        page = visit(f"http://127.0.0.1:{server.server_port}/out/index.html", view="history")
        with page.expect_download() as download:
            page.click("text=CSV")
        lines = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(lines) == sum(map(len, story.stored.values()))
    wanted = "card", *MLP, made_up.commit_hash(SLOWER)
    (line,) = (each for each in lines if (each["machine"], each["benchmark"], each["case"], each["commit"]) == wanted)
    assert float(line["value"]) == story.stored["card", SLOWER][MLP].value and line["subject"] == f"'{ATTACK}"


def test_no_results_then_one_commit(scratch, visit):
    assert "no results" in scratch.mxbench("report").stderr
    site = scratch.path / "dashboard/index.html"
    assert "no results yet" in visit(site).inner_text("main")
    scratch.mxbench("run", "-b", ONE)
    scratch.mxbench("report")
    assert "No machine has measured two commits" in visit(site).inner_text("main")
    page = visit(site)
    empty = [
        view for view in VIEWS[1:] if after(page, page.goto, f"{site.as_uri()}#view={view}").locator(".nothing").count()
    ]
    assert empty == ["side", "compare", "gate"]


@pytest.mark.toy_on_mxnet
def test_a_real_history_with_a_planted_slowdown(scratch, visit):
    scratch.edit("bench_models/toy.py", "0.002", "0.050")
    for number in range(8):
        if number == 4:
            scratch.edit("bench_models/toy.py", "0.050", "0.060")
        scratch.commit(ATTACK if number == 4 else f"Commit {number}")
    scratch.asv("run", "HEAD~8..HEAD", "-b", ONE)
    page = visit(scratch.path / scratch.mxbench("report", "--out", "site").stdout.strip())
    assert ATTACK in page.locator(".entry.suspected").first.inner_text() and not page.locator(".confirmed").count()
    scratch.mxbench("confirm", "--threshold", 8, status=1)
    scratch.mxbench("gate", "HEAD~1", "HEAD", "-b", ONE, "--threshold", 50, "--store")
    page = visit(scratch.path / scratch.mxbench("report", "--out", "site").stdout.strip())
    (card,) = page.locator(".entry.confirmed.worse").all_inner_texts()
    assert all(part in card for part in (ATTACK, "95% interval", "still so")) and page.locator(".entry").count() == 1
    page.get_by_text(re.compile(r"^Why: \S+ \(bench_models.toy.py:\d+\) \+")).click()
    page.wait_for_selector(".why:has-text('_mul_scalar')")
    page.click("text=Gated, with no change confirmed")
    page.wait_for_selector("text=unchanged, at 50%")
