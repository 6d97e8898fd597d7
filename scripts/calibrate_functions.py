"""Whether `gate --explain` names the Python function in which a cause was planted:
`python -m scripts.calibrate_functions [RUNS]`.

The subject is a Gluon training loop with a DataLoader. Each cause is an edit of one function, which the working tree
has and HEAD lacks.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from .scratch import commit, copy_project, run_mxbench

WORKLOAD = """
import copy, functools, itertools, time
import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from .workload import Workload

SETTINGS = {f"layer{n}": {"scale": [1.0] * 8} for n in range(40)}

def collate(samples):
    rows = [row for row, _ in samples]
    return mx.nd.array(np.stack(rows)), mx.nd.array([label for _, label in samples])

@functools.lru_cache
def class_weights(count):
    return [1 / sum(1 / rank for rank in range(1, label + 1200)) for label in range(count)]

def scale_of(settings):
    return settings["layer0"]["scale"][0]

def distinct(names):
    return list(dict.fromkeys(names))

def log(losses, loss):
    losses[:] = [loss]

def build(device, dtype="float32", *, batch):
    random = np.random.RandomState(0)
    data = gluon.data.ArrayDataset(random.rand(512, 512).astype(dtype), random.randint(10, size=512))
    loader = gluon.data.DataLoader(data, batch, batchify_fn=collate)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    net, names, losses = gluon.nn.Sequential(), [f"sample{n}" for n in range(300)], []
    net.add(gluon.nn.Dense(512, "relu"), gluon.nn.Dense(10))
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})

    def step():
        x, y = next(batches)
        with autograd.record():
            loss = mx.nd.pick(-net(x).log_softmax(), y) * class_weights(10)[0] * scale_of(SETTINGS)
        loss.backward()
        trainer.step(len(distinct(names)))
        log(losses, loss)
        return {"loss": loss}

    return Workload(step)
"""
SUITE = 'from mxbench.suite import Suite, grid\nsuite = Suite("loop", 1, grid(batch=[64]), trains=False)\n'
# For each cause: the function, and a text of the workload with what takes its place.
CAUSES = {
    "a slower collate function": ("collate", "[row for", "[np.array(row.tolist(), row.dtype) for"),
    "an added copy": (
        "scale_of",
        "return settings[",
        "return copy.deepcopy([settings] + [copy.deepcopy(settings)])[0][",
    ),
    "a quadratic loop": (
        "distinct",
        "list(dict.fromkeys(names))",
        "[n for i, n in enumerate(names) if n not in names[:i]]",
    ),
    "a sleep": ("log", "    losses[:] =", "    time.sleep(0.002)\n    losses[:] ="),
    "a lost cache": ("class_weights", "@functools.lru_cache\n", ""),
}


def add_workload(folder: Path) -> None:
    (folder / "bench_models/loop.py").write_text(WORKLOAD)
    (folder / "benchmarks/loop.py").write_text(SUITE)
    commit(folder, "Add a training loop")


def gate(folder: Path, cause: str) -> dict[str, Any]:
    _, old, new = CAUSES[cause]
    assert WORKLOAD.count(old) == 1
    (folder / "bench_models/loop.py").write_text(WORKLOAD.replace(old, new))
    flags = "--explain", "--ignore-outputs", "--device", "cpu"
    return run_mxbench(folder, "gate", "HEAD", "-b", r"^loop\.forward$", *flags).document["cases"][0]


def is_first(cause: str, case: dict[str, Any]) -> bool:
    return any(row["name"].startswith(f"{CAUSES[cause][0]} (bench_models/loop.py:") for row in case["functions"][:1])


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as temporary:
        add_workload(project := copy_project(Path(temporary)))
        for cause in CAUSES:
            cases = [gate(project, cause) for _ in range(runs)]
            ratio, right = statistics.median(case["ratio"] for case in cases), sum(is_first(cause, c) for c in cases)
            print(f"{cause}: a ratio of {ratio:.2f}, and first in {right} of {runs}", flush=True)
            for case in (case for case in cases if not is_first(cause, case)):
                print("  missed:", case["verdict"], case["ratio"], case["functions"][:2])
