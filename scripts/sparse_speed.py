"""`mxbench sparse` against a Module script, and as the file grows: `python -m scripts.sparse_speed`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bench_models.sparse.rows import FEATURES, click_log

from .scratch import BIN, ONE_THREAD, describe, paired_ratios

BATCH, EPOCHS = 2048, 3
MODULE = f"""
import os, sys, time
import mxnet as mx
data = mx.io.LibSVMIter(data_libsvm=sys.argv[1], data_shape=({FEATURES},), batch_size={BATCH})
weight = mx.sym.var("weight", shape=({FEATURES}, 2), stype="row_sparse")
products = mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), weight)
scores = mx.sym.broadcast_add(products, mx.sym.var("bias", shape=(2,)))
module = mx.mod.Module(mx.sym.SoftmaxOutput(scores, name="softmax"))
module.bind(data.provide_data, data.provide_label)
module.init_params()
module.init_optimizer(kvstore=None, optimizer="sgd", optimizer_params={{"learning_rate": 0.01}})
seconds = []
for epoch in range({EPOCHS}):
    start = time.perf_counter()
    if epoch:
        data.reset()
    for batch in data:
        module.forward_backward(batch)
        module.update()
    mx.nd.waitall()
    seconds.append(time.perf_counter() - start)
print(int(sys.argv[2]) * {EPOCHS - 1} / sum(seconds[1:]), flush=True)
os._exit(0)
"""


def write_log(path: Path, count: int) -> int:
    """Returns the bytes of the rows in CSR form, at 4 a value, 4 an index and 12 a row."""
    rows = click_log(count)
    with path.open("w") as file:
        for label, start, stop in zip(rows.labels.tolist(), rows.indptr, rows.indptr[1:], strict=False):
            print(int(label), *(f"{index}:1" for index in rows.indices[start:stop].tolist()), file=file)
    return sum(array.nbytes for array in vars(rows).values())


def ours(path: Path) -> tuple[dict, float, int]:
    """The JSON, the wall seconds, and the peak memory of all its processes together."""
    flags = "--batch", str(BATCH), "--epochs", str(EPOCHS), "--device", "cpu", "--json"
    started, peak = time.monotonic(), 0
    process = psutil.Popen([BIN / "mxbench", "sparse", path, *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    return json.loads(process.stdout.read()), time.monotonic() - started, peak


def module_script(path: Path, rows: int) -> float:
    done = subprocess.run([sys.executable, "-c", MODULE, path, str(rows)], capture_output=True, text=True, check=True)
    return float(done.stdout)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as scratch:
        for size in (100_000, 1_000_000):
            log = Path(scratch, str(size))
            csr = write_log(log, size)
            document, wall, memory = ours(log)
            print(
                f"{size:,} rows, {csr / 2**20:.0f} MiB as CSR: {wall:.1f} s in all, {memory / 2**20:.0f} MiB, "
                f"{document['rows_per_second']:,.0f} rows a second, loading {document['load_seconds']}"
            )
        log = Path(scratch, "100000")
        ratios = paired_ratios(lambda: module_script(log, 100_000), lambda: ours(log)[0]["rows_per_second"], 8)
        print(f"rows a second over the Module script's: {describe(ratios)}")
