"""Made-up results, whose true story the dashboard's tests know."""

import hashlib
import json
import random

from mxbench.core.measurement import Measurement, summarise
from mxbench.core.metric import FROM_THE_CARD, MEMORY, METRICS
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.store import verdicts
from mxbench.store.folder import save_machine
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision
from mxbench.subject.project import Project
from scripts.scratch import ROOT

ATTACK = "=1+1 <script>window.hacked=1</script><img src=x onerror='window.hacked=1'><a href='http://x.invalid'>x</a>"
THROTTLE = "The card was throttled by its power cap: see `nvidia-smi -q`."
# What happens at each commit.
DRIFT, THROTTLED, FASTER, BROKEN, SLOWER, SUSPECT, REVERT, DRIVER, LAST = 2, 3, 4, 5, 6, 7, 9, 10, 11
SUBJECTS = {
    FASTER: "Fuse the gates",
    BROKEN: "Copy the state",
    SLOWER: ATTACK,
    SUSPECT: "Cast the inputs",
    REVERT: 'Revert "Copy the state"',
}
# By suite: from which commit, to which, by how much, and whether the code changed.
STORY = {
    "mlp": (SLOWER, 99, 1.2, True),
    "rnn_tuned": (FASTER, 99, 0.7, True),
    "rnn_symbol": (BROKEN, REVERT, 1.5, True),
    "style_generator": (SUSPECT, 99, 1.4, True),
    "rnn_fused": (DRIVER, 99, 1.1, False),
    "resnet152": (DRIFT, 99, 1.5, False),
}
# By machine: its card, and the commits that it measured. The laptop has the newest, and no card.
MACHINES = {"card": (ATTACK, range(LAST + 1)), "stale": ("Old card", range(REVERT - 1)), "laptop": ("", [LAST])}
MLP = "mlp.forward_backward", "batch=256 hidden=256 layers=1"
OPERATORS = [f"op_{number}" for number in range(220)]


def commit_hash(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def short(number):
    return commit_hash(number)[:8]


def store(results, machine, number, measurements, gpu=""):
    save_machine(results, {"machine": machine, "gpu": gpu, "cpu": "CPU"})
    subject, seconds = SUBJECTS.get(number, f"Commit {number}"), 1_790_000_000 + number * 86400
    revision = Revision(commit_hash(number), subject, seconds * 1000, seconds, number + 1)
    file = ResultFile.open(results, machine, Where("env"), revision)
    file.add(measurements)
    file.save()
    return ResultFile.load(file.path).measurements


def timed(benchmark, params, value, spread=0.01, unit="seconds", **more):
    case = " ".join(f"{name}={each}" for name, each in params.items())
    samples = summarise([value * (1 - 2 * spread), value, value * (1 + 2 * spread)])
    return Measurement(benchmark, case, params, "1.1", unit, "ok", **samples, **more)


def _made_up(job, series, number, machine, rng):
    case, benchmark, on_card = job.case, job.case.benchmark.name, machine != "laptop"
    facts = {"framework": "mxnet 1.9.1", "threads": "1"}
    facts |= {"driver": "550" if number >= DRIVER else "535"} if on_card else {}
    common = case.metric(series).name, case.name, case.params, "1.1", METRICS[series].unit
    if series in FROM_THE_CARD and not on_card:
        return Measurement(*common, "n/a", note="it ran on the CPU", facts=facts)
    if benchmark == "yolo" or (benchmark == "rnn_torch_loop" and machine == "card"):
        return Measurement(*common, "failed", note="out of GPU memory", facts=facts)
    start, stop, factor, is_code = STORY.get(benchmark, (0, 0, 1, False))
    level = (1 + random.Random(str(common)).random() * 3) * (2**28 if series in MEMORY else 1e-3 * (3 - on_card))
    level *= (20 if series == "cold_start" else 1) * (0.2 if benchmark.endswith("_floor") else 1)
    is_moved = start <= number < stop and series.startswith("forward")
    value = level * (factor if is_moved else 1) * rng.gauss(1, 0.005)
    source = f"code {(number >= start) + (number >= stop) if is_code else 0}"
    warnings = [THROTTLE] * (number == THROTTLED and benchmark == "mlp")
    return timed(
        common[0], case.params, value, unit=METRICS[series].unit, facts=facts, source=source, warnings=warnings
    )


def write_story(results):
    """Returns the stored measurements, by machine and commit."""
    rng, stored = random.Random(0), {}
    jobs = select(load_benchmarks(Project(ROOT)), "small", ["^(?!model_|sparse)"])
    for machine, (gpu, numbers) in MACHINES.items():
        for number in numbers:
            found = [_made_up(job, series, number, machine, rng) for job in jobs for series in job.series]
            found.append(Measurement(f"{ATTACK}.cold_start", ATTACK, {}, "1", "seconds", "ok", 1.0))
            if (machine, number) == ("card", LAST):
                values = {op: 10 ** rng.uniform(-5, -2) for op in OPERATORS}
                found += [timed("all_operators.forward", {"op": op, "side": 128}, v) for op, v in values.items()]
            stored[machine, number] = store(results, machine, number, found, gpu)
    rises = [verdicts.Rise("FullyConnected", 0.002, 0.003, 2, 3), verdicts.Rise("relu", 0.001, 0.0011, 1, 1)]
    where = commit_hash(SLOWER), ATTACK, 0, commit_hash(SLOWER - 1), True, "env", *MLP, "1.1", "seconds"
    verdict = verdicts.Verdict(
        *where, "regressed", 2, 9, 1.2, 1.18, 1.22, 0.005, 0.006, "", "threads=1", operators=rises
    )
    verdicts.store(results, {"machine": "card", "gpu": ATTACK, "cpu": "CPU"}, [verdict])
    (results / "card/broken.json").write_text("{")
    return stored


def write_noisy(results):
    """Two machines that differ in nothing but their noise, and a third whose latest run was throttled."""
    rng = random.Random(1)
    for number in range(20):
        for machine, scatter, spread in (("busy", 0.15, 0.35), ("calm", 0.003, 0.01)):
            values = {batch: batch * 1e-3 * rng.gauss(1, scatter) for batch in (1, 10, 100)}
            if (machine, number) == ("busy", 19):
                values = {1: 1.18e-3, 10: 0.04, 100: 0.03}
            found = [timed("net.forward", {"batch": b}, v, spread, source=str(number)) for b, v in values.items()]
            store(results, machine, number, found)
    store(results, "hot", 19, [timed("net.forward", {"batch": 1}, 2e-3, warnings=[THROTTLE])], "Hot card")


def write_gate(path):
    def case(benchmark, verdict, base, head, *interval, unit="seconds", **more):
        bounds = dict(zip(("ratio", "low", "high"), interval or [None] * 3, strict=True))
        named = {"benchmark": benchmark, "case": "batch=1", "unit": unit, "verdict": verdict, "outputs": "match"}
        named["suite"] = benchmark.partition(".")[0]
        return {**named, "base": base, "head": head, "pairs": 6, "note": None, **bounds, **more}

    def rise(name):
        return [{"name": name, "base": 0.5, "head": 0.75, "base_calls": 1, "head_calls": 2}]

    why = {"differences": [ATTACK], "operators": rise("dot"), "layers": rise(ATTACK)}
    cases = [
        case("mlp.forward", "regressed", 1, 1.1, 1.1, 1.06, 1.15, case=ATTACK, **why),
        case("yolo.forward", "failed", None, None, note="it crashed: try `mxbench doctor`"),
        case("rnn_tuned.forward", "improved", 0.004, 0.003, 0.75, 0.73, 0.77),
        case("rnn_fused.forward", "unchanged", 0.00237, 0.00241, 0.991, 0.985, 0.999),
        case("mlp.gpu_memory", "regressed", 2**29, 2**30, 2, 2, 2, unit="bytes"),
    ]
    sides = {side: {"label": ATTACK, "gpu": "A card", "machine": "gpu-a-card-12ab"} for side in ("base", "head")}
    empty = {key: [] for key in ("differences", "cold_starts", "skipped", "warnings")}
    path.write_text(json.dumps({**sides, "threshold": 2, "cases": cases, **empty}))
    return path
