"""What the dashboard's pages say of a history, and how they can be kept and sent."""

import json
import re
import struct
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from mxbench.core.measurement import Measurement
from mxbench.report.build import build_report
from mxbench.store import verdicts
from mxbench.subject.project import Project
from tests import made_up
from tests.browsing import PHONE, after, downloaded, menu, rows, traces
from tests.history.repositories import BROKEN, Made, along
from tests.made_up import ATTACK, short, store, timed
from tests.stored import read_csv

LINKS = {"project_url": "https://example.invalid/p", "show_commit_url": "https://me:hunter2hunter2@example.invalid/c/"}
FAILED = None


def site(root, *gates):
    return build_report(Project(root), root / "out", gates)


def listing(root, **entries):
    listed = {name: {"name": name, "params": [], "version": "1", **more} for name, more in entries.items()}
    (root / "results/benchmarks.json").write_text(json.dumps({"version": 2, **listed}))


def measure(root, machine, values, benchmark="x.forward", first=0, gpu="", **more):
    for number, value in enumerate(values, first):
        failed = Measurement(benchmark, "n=1", {"n": 1}, "1.1", "seconds", "failed", note="it broke")
        found = failed if value is FAILED else timed(benchmark, {"n": 1}, value, **{"source": str(number), **more})
        store(root / "results", machine, number, [found], gpu)


def confirm(root, machine, number, ratio, base, head):
    where = made_up.commit_hash(number), "", 0, made_up.commit_hash(number - 1), True, "env", "x.forward", "n=1", "1.1"
    figures = ratio, ratio * 0.99, ratio * 1.01, base, head
    verdict = verdicts.Verdict(*where, "seconds", "regressed", 2, 9, *figures, "", "")
    verdicts.store(root / "results", {"machine": machine, "gpu": ""}, [verdict])


def section(page, title):
    return page.locator(f"section:has(h2:text-is('{title}'))")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    root = tmp_path_factory.mktemp("story")
    made_up.write_story(root / "results")
    return site(root, made_up.write_gate(root / "gate.json"))


def test_the_project_its_commits_and_its_benchmarks_go_by_their_names(tmp_path, visit):
    made = Made(tmp_path, along("main", 4), project=ATTACK, **LINKS)
    made.store(time_x=[1, 1, 2, 2], time_y=[1] * 4, time_z=[1] * 4)
    listing(
        tmp_path,
        **{
            f"b.time_{key}": {"pretty_name": name} for key, name in zip("xyz", ["Sorting", "Twin", "Twin"], strict=True)
        },
    )
    page = visit(site(tmp_path))
    assert page.inner_text(".brand") == ATTACK and ATTACK in page.title()
    assert page.get_attribute(".brand", "href") == LINKS["project_url"]
    assert page.inner_text(".entry h3") == f"Slower: +100.0% {made.hashes[2][:8]} Commit 2 2023-11-15"
    assert page.get_attribute(".entry h3 a", "href") == f"https://example.invalid/c/{made.hashes[2]}"
    after(page, page.click, ".entry a:text('Sorting')")
    assert page.locator("select[name=benchmark] option").all_inner_texts() == [
        "Sorting",
        "Twin (b.time_y)",
        "Twin (b.time_z)",
    ]
    assert [row["Commit"][9:] for row in rows(page)][:2] == ["Commit 3 2023-11-15", "Commit 2 2023-11-15"]
    assert [row["Benchmark"] for row in rows(after(page, page.fill, "input[type=search]", "sorting"))] == ["Sorting"]


def test_a_link_that_is_no_web_address_is_not_followed(tmp_path, visit, capsys):
    made = Made(tmp_path, along("main", 2), show_commit_url="javascript:window.hacked=1//")
    made.store(time_x=[1, 2])
    assert not visit(site(tmp_path)).locator("a.commit").count() and "show_commit_url" in capsys.readouterr().err


def test_each_branch_has_its_line_and_other_commits_have_none(tmp_path, visit):
    commits = along("main", 4) + along("stable", 3, parent=1, first=4) + along("dropped", 2, parent=2, first=7)
    made = Made(tmp_path, commits, branches=["main", "stable"])
    made.store(time_x=[1] * 4 + [1.3] * 3 + [5, 9])
    page = visit(site(tmp_path))
    assert page.locator(".entry").count() == 1 and "box (stable)" in page.inner_text(".entry")
    assert "2 measured commits on no branch" in page.inner_text("main")
    assert traces(after(page, page.click, ".entry a:has(svg)"))["median"]["y"] == [1, 1, 1.3, 1.3, 1.3]
    assert traces(after(page, page.select_option, "select[name=setup]", "box/env"))["median"]["y"] == [1] * 4
    apart = traces(after(page, page.select_option, "select[name=setup]", "box/env@other commits"))["median"]
    assert (apart["y"], apart["mode"]) == ([5, 9], "markers")
    (row,) = rows(visit(site(tmp_path), view="compare", a="box/env", b="box/env@stable"))
    assert row["Ratio"].startswith("1.30 times as slow")


def test_a_creep_a_gap_and_a_value_that_leaves_zero_each_say_what_they_are(tmp_path, visit):
    made = Made(tmp_path, along("main", 30))
    made.store(time_creep=[1.01**n for n in range(30)], mem_leak=[0] * 25 + [4096] * 5)
    made.store(machine="sparse", time_gap=[1, 1, None, None, None, 1.5])
    headings = [
        re.sub(r" \w{8}( Commit \d+)? [-\d]{10}$", "", each)
        for each in visit(site(tmp_path)).locator(".entry h3").all_inner_texts()
    ]
    assert headings == [
        "More memory: 0.00 B → 4.00 KiB",
        "Slower: +50.0% one of 4 commits, up to",
        "Slower: +33.5% little by little, over 29 commits",
    ]


def test_the_confirmed_time_leads_and_its_link_shows_the_revert(tmp_path, visit):
    measure(tmp_path, "cpu", [1, 1, 1.42, 1.42, 1, 1])
    measure(tmp_path, "behind", [1, 1, 1.42, 1.42])
    measure(tmp_path, "behind", [1, 1, 1.448, 1.448], "x.energy", unit="joules")
    confirm(tmp_path, "behind", 2, 1.42, 1, 1.42)
    page = visit(site(tmp_path))
    (text,) = section(page, "Slower, and since undone").locator(".entry.confirmed").all_inner_texts()
    assert text.startswith("Slower: +42.0%") and "still so" not in text and "came back" not in text
    assert not section(page, "Slower or hungrier").locator(".entry").count()
    assert f"It takes back the +42.0% of {short(2)}" in section(page, "Faster or leaner").inner_text()
    assert traces(after(page, page.click, ".entry.confirmed p a >> nth=0"))["median"]["y"] == [1, 1, 1.42, 1.42, 1, 1]


def test_the_way_back_from_one_fast_measurement_is_no_slowdown(tmp_path, visit):
    measure(tmp_path, "m", [1] * 5 + [0.5] + [1] * 5)
    page = visit(site(tmp_path))
    assert "Nothing is confirmed or suspected" in section(page, "Slower or hungrier").inner_text()
    assert section(page, "Back as before, after a single measurement").locator(".entry").count() == 1


def test_a_sparse_machine_names_the_revert_and_the_breakage_that_another_has_narrowed_down(tmp_path, visit):
    made, values = Made(tmp_path, along("main", 13)), [1] * 2 + [1.4] * 5 + [1] * 3 + [BROKEN] * 3
    made.store(time_x=values)
    made.store(machine="sparse", time_x=[None if at % 3 else value for at, value in enumerate(values)])
    page = visit(site(tmp_path))
    assert re.findall(r"(Commit \d+) \S+ undid it", page.inner_text("main")) == ["Commit 7"] * 2
    assert [row["Fails since"][9:18] for row in rows(page)] == ["Commit 10"] * 2


def test_a_gain_shows_beside_a_loss_and_a_mended_slowdown_says_what_is_left(tmp_path, visit):
    measure(tmp_path, "m", [1] * 8 + [1.06] * 12, spread=0.001)
    measure(tmp_path, "m", [1] * 8 + [0.2] * 12, "y.forward")
    measure(tmp_path, "m", [1] * 12 + [2] * 4 + [1.1] * 4, "z.forward")
    page = visit(site(tmp_path))
    mended, loss = section(page, "Slower or hungrier").locator(".entry").all_inner_texts()
    assert (
        mended.startswith("Slower: +10.0% now, +100.0% at first")
        and "partly undone" in mended
        and "still so" not in mended
    )
    assert loss.startswith("Slower: +6.0%") and "At the same commit, faster: −80.0% in y.forward" in loss
    assert section(page, "Faster or leaner").locator(".size").first.inner_text() == "Faster: −80.0%"


@pytest.mark.parametrize(("head", "values"), [(0.0452, "from 45.7 ms"), (0.0504, "45.7 ms → 50.4 ms")])
def test_a_gates_two_times_are_shown_only_where_they_agree_with_its_ratio(tmp_path, visit, head, values):
    confirm(tmp_path, "m", 1, 1.103, 0.0457, head)
    assert f"x.forward n=1: {values} in the gate" in visit(site(tmp_path)).inner_text(".entry")


def test_a_driver_heads_its_own_slowdown_and_the_replaced_reading_says_so(tmp_path, visit):
    measure(tmp_path, "m", [1] * 4, facts={"driver": "535"})
    measure(tmp_path, "m", [1.37], first=3, facts={"driver": "550"})
    page = visit(site(tmp_path))
    assert section(page, "Slower or hungrier").locator("h3").inner_text() == "Slower: +37.0% driver: 535 → 550"
    assert "Nothing" not in page.inner_text("main") and "Commit 3" not in page.inner_text(".entry")
    new, old, *_ = rows(after(page, page.click, ".entry p a >> nth=0"))
    assert (new["Value"], new["Change"]) == ("1.37 s", "+37.0%, conditions changed")
    assert (old["Change"], old["Remarks"]) == ("", "Replaced by a later reading, with driver: 535 → 550")
    assert (traces(page)["median"]["y"], traces(page)["replaced"]["y"]) == ([1, 1, 1, 1.37], [1])


def test_the_csv_tells_two_drivers_readings_apart(tmp_path):
    for driver, value in (("535", 1), ("550", 1.37)):
        measure(tmp_path, "m", [value], facts={"driver": driver, "unit": "=1"})
    lines = read_csv(site(tmp_path).parent / "mxbench/results.csv")
    assert [(each["value"], each["driver"], each["replaced"], each["param_n"]) for each in lines] == [
        ("1.0", "535", "yes", "1"),
        ("1.37", "550", "no", "1"),
    ]
    assert {(each["unit"], each["fact_unit"]) for each in lines} == {("seconds", "'=1")}
    assert all(re.fullmatch(r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d", each["measured"]) for each in lines)


def test_failing_names_the_first_commit_and_forgets_what_was_removed(tmp_path, visit):
    measure(tmp_path, "m", [1, FAILED, 1, FAILED, FAILED, FAILED])
    measure(tmp_path, "m", [1, FAILED], "removed.forward")
    measure(tmp_path, "partial", [1, FAILED])
    measure(tmp_path, "partial", [1, 1], "y.forward")
    measure(tmp_path, "partial", [1, 1, 1], "z.forward")
    found = {
        row["Machine"]: (row["Benchmark"], row["Fails since"][:8], row["Last worked at"])
        for row in rows(visit(site(tmp_path)))
    }
    assert found == {"m": ("x", short(3), short(2)), "partial": ("x", short(1), short(0))}
    listing(tmp_path, **{"x.forward": {"is_removed": True}})
    assert [row["Machine"] for row in rows(visit(site(tmp_path)))] == ["m"]


def test_a_damaged_list_of_benchmarks_is_named_and_makes_no_unit_seconds(tmp_path, visit):
    made = Made(tmp_path, along("main", 1))
    made.store(accuracy=[0.5], time_x=[0.5])
    (made.results / "benchmarks.json").write_text("<<<<<<< HEAD")
    page = visit(site(tmp_path))
    assert "benchmarks.json is damaged" in after(page, page.click, "text=could not be read").inner_text("main")
    assert [row["Latest"] for row in rows(visit(site(tmp_path), view="results"))] == ["0.500 unit", "500 ms"]


def test_compare_names_its_machines_and_counts_what_it_leaves_out(tmp_path, visit):
    for benchmark, value in (("x.forward", 0.515), ("y.forward", 0.25)):
        measure(tmp_path, "old", [1, 1], benchmark)
        measure(tmp_path, "new", [value, value, 9], benchmark)
    measure(tmp_path, "new", [1], "extra.forward")
    for machine, version in (("old", "1"), ("new", "2")):
        store(tmp_path / "results", machine, 0, [replace(timed("edited.forward", {}, 1), version=version)])
    page = visit(site(tmp_path), view="compare", a="old/env", b="new/env")
    assert page.inner_text("h2") == "new against old: 2 faster" and f"Both are at {short(1)}" in page.inner_text("main")
    assert [row["Ratio"] for row in rows(page)] == ["1.94 times as fast", "4.00 times as fast"]
    assert rows(page)[0]["new"].startswith("515 ms") and "2.79 times as fast" in page.inner_text(".typical")
    assert page.inner_text(".left-out") == "Left out: 1 with different versions of the benchmark; 1 that only new has"
    assert rows(after(page, page.click, "text=Swap"))[0]["Ratio"] == "4.00 times as slow"
    assert [row["Benchmark"] for row in rows(after(page, page.select_option, "select[name=family]", "x"))] == ["x n=1"]
    assert rows(after(page, page.select_option, "select[name=commits]", "latest"))[0]["Ratio"] == "9.00 times as fast"
    assert "so the code may differ too" in page.inner_text(".notice")


def test_compare_gives_a_remark_that_both_sides_have_once(tmp_path, visit):
    for machine in ("old", "new"):
        measure(tmp_path, machine, [1], warnings=["It is rough."])
    assert rows(visit(site(tmp_path), view="compare"))[0]["Remarks"] == "Both: It is rough."


def test_side_by_side_marks_the_fastest_and_ties_and_never_the_floor(tmp_path, visit):
    times = {"floor": (1, 1), "a": (2, 2), "b": (3, 2.02), "c": (4, 4)}
    found = [
        timed(f"net_{name}.{kind}", {"n": n}, each[n])
        for name, each in times.items()
        for n in (0, 1)
        for kind in ("forward", "cold_start")
    ]
    store(tmp_path / "results", "m", 0, found)
    page = visit(site(tmp_path), view="side")
    marks = [
        {name: re.findall("tied for fastest|fastest", cell) for name, cell in row.items() if "fastest" in cell}
        for row in rows(page)
    ]
    assert marks == [{"net_a": ["fastest"]}, {"net_a": ["tied for fastest"], "net_b": ["tied for fastest"]}]
    assert "matrix products" in page.inner_text("main")
    assert "matrix products" not in after(page, page.select_option, "select[name=kind]", "cold_start").inner_text(
        "main"
    )


def test_side_by_side_begins_with_the_rows_that_compare_most(tmp_path, visit):
    cases = [{"n": 1, "cell": "a"}, *({"n": 2, "cell": cell} for cell in "abcd")]
    store(tmp_path / "results", "m", 0, [timed("net.forward", case, 1) for case in cases])
    assert [row["Case"][-3:] for row in rows(visit(site(tmp_path), view="side", across="cell"))] == ["n=2", "n=1"]


def test_side_by_side_fits_seven_implementations_that_tie_on_a_desktop(tmp_path, visit):
    store(tmp_path / "results", "m", 0, [timed(f"net_{n}.forward", {"hidden": 1024}, 0.0123, 0.2) for n in range(7)])
    page = visit(site(tmp_path), view="side")
    box = page.locator("tbody td").last.bounding_box()
    assert page.locator(".badge.best").count() == 7 and box["x"] + box["width"] <= page.viewport_size["width"]


def test_a_cold_start_is_held_against_the_step_that_it_is_of(tmp_path, visit):
    times = {1: {"forward": 1, "forward_backward": 3, "cold_start": 30}, 2: {"forward": 2, "cold_start": 40}}
    store(
        tmp_path / "results",
        "m",
        0,
        [timed(f"net.{kind}", {"n": n}, v) for n, own in times.items() for kind, v in own.items()],
    )
    for kind in ("cold_start", "forward"):
        page = visit(site(tmp_path), view="side", kind=kind, across=".kind")
        assert sorted(row["cold_start"][:18] for row in rows(page)) == ["10.0 times as slow", "20.0 times as slow"]


def test_side_by_side_includes_a_parameters_default(tmp_path, visit):
    cases = [({"n": 1}, 1), ({"n": 1, "cell": "lstm"}, 4), ({"n": 2}, 9)]
    store(tmp_path / "results", "m", 0, [timed("net.forward", params, value) for params, value in cases])
    assert list(rows(visit(site(tmp_path), view="side", across="cell"))[0]) == ["Case", "default", "lstm"]
    listing(tmp_path, **{"net.forward": {"defaults": {"cell": "tanh"}}})
    (row,) = rows(visit(site(tmp_path), view="side", across="cell"))
    assert row["tanh"].startswith("fastest 1.00 s") and row["lstm"].startswith("4.00 times as slow")


def test_a_saved_chart_says_what_it_shows_and_where(tmp_path, visit):
    measure(tmp_path, "laptop", [0.001, 0.002])
    page, saved = visit(site(tmp_path), view="history"), {}
    for kind in ("PNG", "SVG"):
        with page.expect_download() as download:
            page.click(f"text=Save as {kind}")
        assert download.value.suggested_filename == f"x.forward-n=1.{kind.lower()}"
        saved[kind] = download.value.path().read_bytes()
    text = " ".join(ElementTree.fromstring(saved["SVG"]).itertext())
    assert all(part in text for part in ("x.forward n=1", "laptop", "not a GPU result", "ms", "commits", short(1)))
    assert saved["PNG"].startswith(b"\x89PNG") and struct.unpack(">I", saved["PNG"][16:20]) == (2000,)


@pytest.mark.parametrize("context", [None, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("is_alone", [True, False])
def test_scaling_says_when_a_parameter_never_varied_alone_and_no_labels_overprint(tmp_path, visit, context, is_alone):
    sizes = [1, 10, 1000, 1024, 1100, 1760, 2048, 2560, 100_000, 1_000_000]
    cases = [
        {
            "hidden": size,
            "input_features": 1 if is_alone else size,
            "optimiser": "adam" if is_alone else f"optimiser-{size}",
        }
        for size in sizes
    ]
    store(tmp_path / "results", "m", 0, [timed("net.forward", case, case["hidden"] * 1e-6) for case in cases])
    page = visit(site(tmp_path), context, view="scaling", axis="hidden")
    assert ("hidden was never varied alone" in page.inner_text("main")) != is_alone
    boxes = page.locator(".xtick text, .ytick text").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 5
    for number, one in enumerate(boxes):
        apart = (
            one["right"] <= b["left"]
            or b["right"] <= one["left"]
            or one["bottom"] <= b["top"]
            or b["bottom"] <= one["top"]
            for b in boxes[:number]
        )
        assert all(apart)


@pytest.mark.parametrize("view", ["scaling", "side"])
def test_an_empty_view_names_a_machine_with_data_for_that_view(tmp_path, visit, view):
    for machine in ("bare", "also bare"):
        store(tmp_path / "results", machine, 1, [timed("x.forward", {}, 1)])
    store(tmp_path / "results", "rich", 0, [timed("y.forward", {"n": n}, n) for n in (1, 2)])
    page = visit(site(tmp_path), view=view, setup="bare/env")
    assert page.locator(".nothing a").all_inner_texts() == ["Ranking", "rich"]
    assert (
        rows(after(page, page.click, ".nothing a:text('rich')"))
        and menu(visit(site(tmp_path), view=view), "setup") == "rich/env"
    )


def test_the_family_stays_from_tab_to_tab(story, visit):
    page = visit(story, view="ranking", setup="card/env", family="rnn")
    for title in ("Scaling", "Overview", "Side by side", "Results", "Compare", "History", "Ranking"):
        after(page, page.click, f"nav a:text('{title}')")
        assert "family=rnn" in page.url and not page.locator(".nothing").count()
        assert title != "History" or menu(page, "benchmark").startswith("rnn_")


def test_search_finds_a_card_by_its_shown_name_and_a_file_that_was_left_out(story, visit):
    page = visit(story, view="results", q="old card forward")
    assert page.locator("h2").all_inner_texts() == ["stale Old card"]
    assert "card/broken.json is damaged" in visit(story, view="results", q="broken.json").inner_text("main")


@pytest.mark.parametrize(
    ("view", "answer"),
    [("overview", ".entry h3"), ("results", "tbody tr"), ("history", ".chart"), ("scaling", ".chart"), ("side", "tbody tr td >> nth=1"), ("ranking", ".ranking li"), ("compare", ".typical"), ("gate", "tbody tr")],
)  # fmt: skip
def test_on_a_phone_the_answer_is_on_the_first_screen(story, visit, view, answer):
    box = visit(story, PHONE, view=view, setup="stale/env").locator(answer).first.bounding_box()
    assert box["y"] + box["height"] <= PHONE["viewport"]["height"]


def test_on_a_phone_the_gates_two_tables_keep_their_headings(story, visit):
    headings = visit(story, PHONE, view="gate").locator(".why th:first-child")
    assert headings.all_inner_texts() == ["operator", "layer"] and all(each.is_visible() for each in headings.all())


def test_gates_are_told_apart_by_commit_and_date(tmp_path, visit):
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        path = made_up.write_gate(tmp_path / f"{number}/gate.json")
        sides = {
            side: {"label": f"{short(at)} Commit {at}", "gpu": None} for side, at in (("base", 0), ("head", number))
        }
        path.write_text(
            json.dumps(json.loads(path.read_text()) | sides | {"date": f"2026-01-0{number}T10:30:00+00:00"})
        )
    page = visit(site(tmp_path, *sorted(tmp_path.glob("*/gate.json"))), view="gate")
    assert page.locator("select[name=gate] option").all_inner_texts() == [
        f"{short(n)} Commit {n}, against {short(0)} Commit 0 · 2026-01-0{n} 10:30 UTC · gate" for n in (1, 2)
    ]


def test_a_single_file_holds_the_whole_dashboard(scratch, tmp_path, visit, downloads):
    for number in range(8):
        store(scratch.path / "results", "m", number, [timed("x.forward", {"n": "</script><!--"}, 1 + (number > 5))])
    (tmp_path / "sent").mkdir()
    written = scratch.path / scratch.json("report", "--single-file")["page"]
    page = visit(written.rename(tmp_path / "sent/report.html"))
    assert not any(path.is_file() for path in (scratch.path / "dashboard").rglob("*")) and ATTACK in page.inner_text(
        ".entry"
    )
    assert traces(after(page, page.click, "nav a:text('History')"))["median"]["y"] == [1] * 6 + [2] * 2
    assert len(read_csv(downloaded(page, "text=CSV", downloads))) == 8


def test_a_single_file_replaces_only_a_dashboard(scratch):
    (scratch.path / "mine.html").write_text("mine")
    assert "not a dashboard of ours" in scratch.mxbench("report", "--single-file", "mine.html", status=2).stderr
    assert "only one" in scratch.mxbench("report", "--single-file", "a.html", "--out", "b", status=2).stderr
    for arguments in (["--single-file", "a.html"], ["--single-file", "--out", "a.html"]):
        assert scratch.json("report", *arguments)["page"] == str(scratch.path / "a.html")
    assert (scratch.path / "mine.html").read_text() == "mine"


def test_a_run_stores_its_branches_defaults_and_removed_benchmarks(scratch):
    (scratch.path / "benchmarks/gone.py").write_text("def track_gone(): return 1\n")
    scratch.mxbench("run", "-b", "track_gone")
    (scratch.path / "benchmarks/gone.py").unlink()
    (scratch.path / "benchmarks/kept.py").write_text("def track_kept(): return 1\n")
    tip = scratch.commit("Go on")
    scratch.mxbench("run", "-b", "track_kept")
    (stored,) = scratch.path.glob("results/*/branches.ancestry")
    assert json.loads(stored.read_text())["branches"]["HEAD"]["commits"][-2:] == [scratch.first[:12], tip[:12]]
    listed = json.loads((scratch.path / "results/benchmarks.json").read_text())
    assert [name for name, entry in listed.items() if name != "version" and entry.get("is_removed")] == [
        "gone.track_gone"
    ]
    assert listed["rnn_fused.forward"]["defaults"] == {"cell": "tanh", "dtype": "float32"}
