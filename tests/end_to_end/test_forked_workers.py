"""The ordinary benchmarks of one module share a parent for a round, unless a fork would change what they do."""

import collections
import json

import pytest

from tests.leaks import set_up

pytestmark = pytest.mark.toy_alone

# It notes each import, and in each process the parent and what the module drew.
NOTING = """
import gc, json, os, random, time
def note(*what):
    with open(os.environ["EVENTS"], "a") as file:
        print(json.dumps(what), file=file)
IMPORTED_IN, used = os.getpid(), []
note("import", IMPORTED_IN)
random.seed(3)
{at_import}
class Cases:
    params = [1, 2, 3]
    {attributes}
    def setup(self, n):
        assert not gc.get_freeze_count()
        assert used in ([], [n]), "another case has run in this process"
        if not used:
            used.append(n)
            note("case", n, IMPORTED_IN, os.getpid() != IMPORTED_IN, random.random())
    def time_sleep(self, n):
        {call}
"""


def cases_of(scratch, *command, at_import="", attributes="", call="time.sleep(0.001 * n)", **settings):
    """Run a command, and give its JSON with the events of its cases."""
    set_up(scratch, NOTING.format(at_import=at_import, attributes=attributes, call=call), **settings)
    events = scratch.path.parent / "events"
    document = scratch.json(*command, EVENTS=str(events))
    return document, [event[1:] for event in map(json.loads, events.read_text().splitlines()) if event[0] == "case"]


def test_each_round_has_one_parent_and_each_case_rests_on_at_least_seven(scratch):
    document, cases = cases_of(scratch, "run")
    parents = collections.defaultdict(list)
    for n, parent, *_ in cases:
        parents[n].append(parent)
    assert all(is_forked for _, _, is_forked, _ in cases) and len({drawn for *_, drawn in cases}) == 1
    assert [result["processes"] for result in document["results"]] == [len(set(parents[n])) for n in (1, 2, 3)]
    assert min(map(len, parents.values())) >= 7 and len({parent for _, parent, *_ in cases}) <= 10
    assert all(result["value"] >= 0.001 * n for n, result in enumerate(document["results"], 1))


def test_the_sides_of_a_gate_have_new_parents_for_each_pair(scratch):
    document, cases = cases_of(scratch, "gate", "--head-env", "SAME=1", "--threshold", "500")
    parents = [parent for n, parent, is_forked, _ in cases if n == 1 and is_forked]
    assert len(parents) == len(set(parents)) >= 2 * document["cases"][0]["pairs"] >= 18
    assert len({parent for _, parent, *_ in cases}) < len(cases) / 2


@pytest.mark.parametrize(
    "change",
    [
        {"at_import": "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()"},
        {"at_import": "import _thread; _thread.start_new_thread(time.sleep, (99,))"},
        {"at_import": "import subprocess; child = subprocess.Popen(['sleep', '99'])"},
        {"at_import": "shared_offset = open(__file__)"},
        {"attributes": "warmup_time = 0"},
        {"launch_method": "spawn"},
    ],
    ids=["thread", "native thread", "child", "open file", "first call", "spawn"],
)
def test_a_module_that_a_fork_would_change_gets_a_new_interpreter_for_each_process(scratch, change):
    _, cases = cases_of(scratch, "run", "--quick", **change)
    assert [is_forked for _, _, is_forked, _ in cases] == [False] * 3


def test_a_case_that_fails_only_after_a_fork_is_measured_in_interpreters_of_its_own(scratch):
    document, _ = cases_of(scratch, "run", "--quick", call="assert n != 2 or os.getpid() == IMPORTED_IN")
    assert [result["status"] for result in document["results"]] == ["ok"] * 3


def test_a_call_that_is_slow_at_first_is_warmed_up_for_as_long_as_in_asv(scratch):
    slow_at_first = "time.sleep(0.008 if time.monotonic() - FIRST.setdefault(n, time.monotonic()) < 0.08 else 0.001)"
    document, _ = cases_of(scratch, "run", "-b", r"\(1\)", at_import="FIRST = {}", call=slow_at_first)
    assert document["results"][0]["value"] < 0.008
