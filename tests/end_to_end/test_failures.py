"""A benchmark that fails shows where it did and what it printed, and only one clean line of that is stored."""

import json
import re
from pathlib import Path

import psutil
import pytest

from tests.scratch import ONE, TOY, wait_for

FAILING = """
import ctypes, os, time

def look_up(key):
    return {}[key]  # in a helper

def track_key(n):
    print(f"looking for number {n}")
    return look_up("x")  # in the benchmark
track_key.params = [1, 2, 3]

class InSetup:
    def setup(self):
        try:
            1 / 0  # the cause
        except ZeroDivisionError as error:
            raise OSError(f"no data in {os.path.dirname(__file__)!r}\\n" + "and so on " * 200) from error
    def track_it(self):
        return 1

class InCache:
    def setup_cache(self):
        raise ValueError("no cache")  # in setup_cache
    def track_it(self, cache):
        return 1

def track_crash():
    print("about to crash")
    ctypes.string_at(0)  # the crash

class CrashBesideMXNet:
    def setup(self):
        import mxnet
        ctypes.string_at(0)  # the crash under MXNet's handler
    def track_it(self):
        return 1

def track_hang():
    print("about to hang")
    time.sleep(600)  # the hang
track_hang.timeout = 3

def timeraw_divide():
    return "1 / 0"

def track_fine():
    print("all is well")
    return 1
"""


def add(scratch, code):
    (scratch.path / "benchmarks/plain.py").write_text(code)


def shows(text, file, source, mark):
    """Tell whether the text has the frame of the line that holds the mark."""
    (number,) = [number for number, line in enumerate(source.splitlines(), 1) if mark in line]
    return re.search(rf'{file}", line {number}, in \S+\n.*{re.escape(mark)}', text)


def log_of(done):
    (path,) = set(re.findall(r" is in (/.*\.log)$", done.stderr, re.MULTILINE))
    return Path(path)


@pytest.mark.quick
def test_every_kind_of_failure_shows_the_users_frames_and_output(scratch):
    add(scratch, FAILING)
    done = scratch.mxbench("run", "-b", "^plain", status=1)
    marks = "# in a helper", "# in the benchmark", "# the cause", "# in setup_cache", "# the hang", "# the crash under"
    for mark in marks:
        assert shows(done.stderr, "a projéct/benchmarks/plain.py", FAILING, mark), done.stderr
    assert "in track_crash\n" in done.stderr and done.stderr.count("# in a helper") == 1
    assert not re.search("mxbench/worker|asv_runner|<frozen", done.stderr)
    assert "about to crash" in done.stderr and "about to hang" in done.stderr and "all is well" not in done.stderr
    log = log_of(done).read_text()
    assert all(f"looking for number {n}" in log for n in (1, 2, 3)) and "about to hang" in log

    notes = {name: each.note for (name, _), each in scratch.stored().items()}
    assert notes["plain.track_key"] == "KeyError: 'x'" and notes["plain.InSetup.track_it"].startswith(
        "OSError: no data"
    )
    assert notes["plain.timeraw_divide"] == "RuntimeError: Subprocess failed: ZeroDivisionError: division by zero"
    assert "Segmentation fault" in notes["plain.CrashBesideMXNet.track_it"]
    for note in notes.values():
        assert len(note) <= 320 and not re.search(r"\n|about to|looking for|plain\.py|projéct", note)


@pytest.mark.parametrize("command", ["run", "verify", "profile", "gate"])
def test_every_command_shows_where_a_steps_failed(scratch, command):
    flags = ["--head-env", "TOY_1=raise", "--markdown", "out.md"] if command == "gate" else []
    done = scratch.mxbench(command, "-b", ONE, *flags, "--json", status=1, TOY_1="" if flags else "raise")
    assert shows(done.stderr, "toy.py", TOY, "the toy broke") and "the toy broke" in log_of(done).read_text()
    published = done.stdout + ((scratch.path / "out.md").read_text() if flags else "")
    assert "ValueError: the toy broke" in published and not re.search(r"toy\.py|\.log", published)


def test_a_failed_import_shows_its_frames(scratch):
    source = "print('importing')\nimport json\njson.loads('{')  # at import\n"
    add(scratch, source)
    done = scratch.mxbench("run", "-b", "^plain", status=2)
    assert shows(done.stderr, "plain.py", source, "# at import") and "importing" in log_of(done).read_text()


def test_a_flood_of_output_is_bounded_while_it_is_written_and_logs_are_few(scratch, tmp_path):
    flood = """
import os, time
def track_flood():
    print("the start")
    for _ in range(300):
        print("x" * 2**20)
    with open(os.environ["HELD"], "w") as held:
        held.write(f"{os.fstat(1).st_size}\\n")
    while os.path.exists(os.environ["HELD"]):
        time.sleep(0.05)
    print("the end, with", os.environ["MY_TOKEN"])
    raise ValueError("flooded")
"""
    add(scratch, flood)
    logs, held = scratch.path / ".asv/logs", tmp_path / "held"
    logs.mkdir()
    for day in range(1, 29):
        (logs / f"failures-200001{day:02}-000000-1.log").touch()
    with scratch.start("mxbench", "run", "-b", "^plain", HELD=str(held), MY_TOKEN="s3cr3t-value") as process:
        try:
            in_a_file = int(wait_for(lambda: held.exists() and held.read_text()))
            in_memory = psutil.Process(process.pid).memory_info().rss
        finally:
            held.unlink(missing_ok=True)
        said = process.communicate(timeout=120)[1]
    assert in_a_file + in_memory < 200 * 2**20 and len(said) < 20_000 and "the end, with (hidden)" in said
    log = max(logs.iterdir()).read_text()
    assert "the start" in log and "the end" in log and len(log) < 2**20 and len([*logs.iterdir()]) == 10


def test_asv_run_shows_all_output_when_it_is_asked_to(scratch):
    add(scratch, FAILING)
    flags = "run", "--quick", "-b", "track_fine|track_key"
    quiet, asked = (scratch.asv(*flags, *more, status=2).stderr for more in ([], ["-e"]))
    assert "all is well" not in quiet and shows(quiet, "plain.py", FAILING, "# in a helper")
    assert "all is well" in asked and all(f"looking for number {n}" in asked for n in (1, 2, 3))


OWN_WORDS = """
import os, sys

def track_raises(kind, message):
    raise {"RuntimeError": RuntimeError, "ValueError": ValueError, "MemoryError": MemoryError}[kind](message)
track_raises.params = ["RuntimeError", "ValueError", "MemoryError"], ["server busy or unavailable", "cuda cache out of memory"]

def track_looks_up():
    return {}["out of memory"]

def track_exits():
    print("the server is busy or unavailable, and its cache out of memory", file=sys.stderr, flush=True)
    os._exit(3)
"""


def test_a_benchmarks_own_message_is_not_taken_for_the_cards(scratch):
    add(scratch, OWN_WORDS)
    results = scratch.json("run", "-b", "^plain", "--quick", status=1)["results"]
    notes = {(result["benchmark"], *result["params"].values()): result["note"] for result in results}
    assert notes.pop(("plain.track_exits",)) == "the process ended with exit status 3"
    assert notes.pop(("plain.track_looks_up",)) == "KeyError: 'out of memory'"
    assert len(notes) == 6 and all(note == f"{kind}: {message}" for (_, kind, message), note in notes.items())


def test_sides_that_fail_together_are_not_said_to_lack_memory_for_their_wording(scratch, tmp_path):
    add(scratch, """
import fcntl, os, time
held = open(os.environ["LOCK"], "w")
def time_it():
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise ValueError("cache out of memory")
    time.sleep(0.002)
time_it.warmup_time, time_it.repeat = 0, 2
""")  # fmt: skip
    flags = "-b", "^plain", "--head-env", "SIDE=1", "--budget", 2, "--threshold", 500, "--json"
    (case,) = json.loads(scratch.mxbench("gate", *flags, LOCK=str(tmp_path / "lock")).stdout)["cases"]
    assert "fail together and run alone" in case["note"] and "do not fit" not in case["note"]


SLOW_STEPS = """
import time
from mxbench.suite import Steps

class Patient(Steps):
    trains = False
    def build(self):
        time.sleep(2)
        from bench_models import toy
        return toy.build(self.device, n=1)

class Hasty(Patient):
    timeout = 0.5

class Heir(Hasty):
    pass
"""


def test_a_steps_has_its_own_timeout_unless_the_command_gives_one(scratch):
    def notes(*flags, status):
        results = scratch.json("run", "--quick", *flags, status=status)["results"]
        return {result["benchmark"]: (result["note"] or "").partition(",")[0] for result in results}

    add(scratch, SLOW_STEPS)
    scratch.edit("asv.conf.json", '"version"', '"default_benchmark_timeout": 1, "version"')
    assert notes("-b", r"^(Patient|Hasty|Heir)\.forward", status=1) == {
        "Patient.forward": "no answer in 1 s",
        "Hasty.forward": "no answer in 0.5 s",
        "Heir.forward": "no answer in 0.5 s",
    }
    assert notes("-b", r"^Hasty\.forward", "--timeout", 100, status=0) == {"Hasty.forward": ""}
