"""The dashboard on made-up histories of 200 series: `python -m scripts.report_scale`."""

import contextlib
import hashlib
import random
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from mxbench.core.measurement import OK, Measurement, summarise
from mxbench.store.folder import save_machine
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision

from .browser import open_browser
from .scratch import BIN

FACTS = {"framework": "mxnet 1.9.1", "threads": "1"}


def make_history(results: Path, start: int, stop: int) -> None:
    """Each series has 3% noise, and a step of 20% in every 300 commits."""
    rng = random.Random(start)
    save_machine(results, {"machine": "made-up", "device": "cpu", "gpu": ""})
    for number in range(start, stop):
        commit = hashlib.sha1(str(number).encode()).hexdigest()
        revision = Revision(commit, f"Commit {number}", number * 1000, number, number)
        file, measurements = ResultFile.open(results, "made-up", Where("mxnet-1.9.1"), revision), []
        for series in range(200):
            level = 1e-3 * 1.2 ** ((number + series) // 300) * rng.gauss(1, 0.03)
            samples = summarise([level * rng.gauss(1, 0.02) for _ in range(12)])
            name, params = f"made_up{series // 4}.forward", {"batch": series % 4}
            measurements.append(
                Measurement(name, f"batch={series % 4}", params, "1.1", "seconds", OK, facts=FACTS, **samples)
            )
        file.add(measurements)
        file.save()


def build(folder: str) -> tuple[float, int]:
    """The seconds, and the most bytes that its processes held together."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen([BIN / "mxbench", "report"], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children())))
        time.sleep(0.5)
    assert process.returncode == 0
    return time.monotonic() - started, peak


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, open_browser() as browser:
        for made, commits in ((0, 250), (250, 1000)):
            make_history(Path(scratch, "results"), made, commits)
            (built, peak), page = build(scratch), browser.new_page()
            started = time.monotonic()
            page.goto(Path(scratch, "dashboard/index.html").as_uri())
            page.wait_for_selector("main[data-view=overview] .entry")
            shown = time.monotonic() - started
            print(f"{commits} commits: built in {built:.1f} s and {peak / 1e6:.0f} MB; shown in {shown:.2f} s")
