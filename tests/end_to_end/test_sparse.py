"""Sparse training, alone and on the parameter server."""

import contextlib
import json
import socket
from pathlib import Path

import mxnet as mx
import numpy as np
import psutil
import pytest

from bench_models.seeded import draw
from bench_models.sparse import batch
from bench_models.sparse.model import Model
from bench_models.sparse.reference import Reference
from bench_models.sparse.rows import Rows, click_log
from bench_models.sparse.trainer import Task, Trainer
from scripts.sparse_speed import write_log
from tests.scratch import is_gone, wait_for


@pytest.mark.parametrize("most_cells", [2**31 - 1, 3000])
@pytest.mark.parametrize("store", [None, "local"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adagrad"])
def test_several_steps_match_the_reference(monkeypatch, optimizer, store, most_cells):
    monkeypatch.setattr(batch, "MOST_CELLS", most_cells)
    rows, weight = click_log(200, 1600), draw("w", (1600, 2), "float32", 0.1)
    featureless = Rows(np.zeros(3, int), rows.indices[:0], rows.values[:0], np.float32([0, 1]))
    model, right = Model(weight, optimizer, 40, mx.cpu(), store and mx.kv.create(store)), Reference(weight, optimizer)
    for part in (*rows.batches(40), featureless, rows.part(0, 7)):
        list(model.train(batch.Batch.of(part).to(mx.cpu())))
        right.step(part, 40)
    trained, bias = (array.asnumpy() for array in model.pull_all())
    np.testing.assert_allclose(np.vstack([trained, bias]), right.table, atol=2e-6)
    untouched = np.setdiff1d(np.arange(1600), rows.indices)
    assert len(untouched) > 100 and np.array_equal(trained[untouched], weight[untouched])
    assert model.nll([batch.Batch.of(rows).to(mx.cpu())]).asscalar() == pytest.approx(right.nll(rows), rel=1e-5)


@pytest.fixture
def log(scratch):
    write_log(scratch.path / "log.txt", 430)  # with 100 a batch, the second worker's last one is empty
    return "log.txt"


def weights(scratch, prefix, epoch):
    _, arguments, _ = mx.model.load_checkpoint(str(scratch.path / prefix), epoch)
    return np.vstack([arguments["weight"].asnumpy(), arguments["bias"].asnumpy()])


def test_command_and_a_checkpoint_that_module_runs(scratch):
    (scratch.path / "train").write_text("+1 1:1 2:0.5\n-1 3:1\n-1\n" * 10)
    (scratch.path / "test").write_text("-1 3:1 8:1\n")
    done = scratch.mxbench(
        "sparse", "train", "--test", "test", "--epochs", 3, "--optimizer", "adam", "--checkpoint", "out/m", "--json"
    )
    document = json.loads(done.stdout)
    assert (document["rows"], document["features"]) == (30, 3) and "dropped 1 features" in done.stderr
    assert document["nll"] == sorted(document["nll"], reverse=True) and len(document["nll"]) == 3
    assert document["rows_per_second"] == pytest.approx(30 / sum(document["seconds"].values()))
    module = mx.mod.Module.load(str(scratch.path / "out/m"), 3)
    module.bind([("data", (1, 3))], [("softmax_label", (1,))], for_training=False)
    module.forward(mx.io.DataBatch([mx.nd.array([[0, 0, 1]]).tostype("csr")]))
    assert -np.log(module.get_outputs()[0].asnumpy()[0, 0]) == pytest.approx(document["nll"][-1], rel=1e-5)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
def test_dist_sync_is_one_process_at_twice_the_batch(scratch, log, optimizer):
    common = "sparse", log, "--epochs", 2, "--optimizer", optimizer
    alone = scratch.json(*common, "--batch", 200, "--checkpoint", "one")
    together = scratch.json(*common, "--batch", 100, "--checkpoint", "two", "--kvstore", "dist_sync", "--workers", 2)
    assert together["nll"] == pytest.approx(alone["nll"], rel=1e-5) and together["workers"] == 2
    expected = weights(scratch, "one", 2)
    np.testing.assert_allclose(weights(scratch, "two", 2), expected, atol=1e-5 * abs(expected).max())


def test_a_checkpoint_waits_for_the_rows_that_it_pulls(tmp_path):
    trainer = Trainer(Task("cpu", 100_000, 50, "sgd", "local", seeded_rows=50))
    trainer.step()
    trainer.save(str(tmp_path / "m"), 1)
    saved = mx.nd.load(str(tmp_path / "m-0001.params"))["arg:weight"]
    assert np.array_equal(saved.asnumpy(), trainer.model.pull_all()[0].asnumpy()) and len(saved.indices) == 100_000


def test_dist_async_lowers_the_loss(scratch, log):
    nll = scratch.json("sparse", log, "--epochs", 3, "--batch", 100, "--kvstore", "dist_async")["nll"]
    assert nll[2] < nll[1] < nll[0] < np.log(2)


def socket_files(processes):
    return {Path(each.laddr) for process in processes for each in process.net_connections("unix") if each.laddr}


def test_only_its_owner_can_reach_a_cluster_that_is_starting(scratch, log):
    scratch.wrapper = "sh", "-c", 'umask 0; exec "$@"', "-"
    process = scratch.start("mxbench", "sparse", log, "--epochs", 1, "--kvstore", "dist_sync", PORT="8080")

    def node(role):
        with contextlib.suppress(psutil.Error):
            return next((p for p in psutil.Process(process.pid).children(recursive=True) if role in p.cmdline()), None)

    late = wait_for(lambda: node("worker"))
    late.suspend()  # while it imports MXNet, so that the others wait with their sockets open
    try:
        (file,) = wait_for(lambda: (scheduler := node("scheduler")) and socket_files([scheduler]))
        assert file.stat().st_mode & 0o077 == 0
    finally:
        late.resume()
    assert process.communicate(timeout=120) and process.returncode == 0


def test_the_parameter_servers_benchmark_runs_only_by_name(scratch):
    assert "sparse_dist" not in scratch.mxbench("list").stdout + scratch.mxbench("list", "-b", "sparse").stdout
    assert "sparse_dist" in scratch.mxbench("list", "-b", "sparse_dist").stdout


@pytest.mark.parametrize("victim", ["worker", "server", "first worker", "command"])
def test_no_port_is_open_and_a_death_ends_everything(scratch, log, victim):
    process = scratch.start("mxbench", "sparse", log, "--epochs", 9999, "--batch", 100, "--kvstore", "dist_sync")
    wait_for(lambda: "epoch 2" in process.stderr.readline() or process.poll())
    family = psutil.Process(process.pid).children(recursive=True)
    assert not [connection for member in family for connection in member.net_connections("inet")]
    files = socket_files(family)
    assert len(files) == 4 and not any(file.exists() for file in files)

    by_role = {role: member for member in family for role in ("worker", "server") if role in member.cmdline()}
    {**by_role, "first worker": by_role["server"].parent(), "command": process}[victim].kill()
    _, message = process.communicate(timeout=30)
    wait_for(lambda: all(map(is_gone, family)), seconds=10)
    if victim != "command":
        assert process.returncode == 1 and "Traceback" not in message
        assert ("was killed" if victim == "first worker" else f"A {victim} of the parameter server died") in message


def test_roles_in_another_launchers_cluster(scratch, log):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    cluster = {"DMLC_PS_ROOT_URI": "127.0.0.1", "DMLC_NODE_HOST": "127.0.0.1", "DMLC_PS_ROOT_PORT": port}
    cluster |= {"DMLC_NUM_SERVER": "1", "DMLC_NUM_WORKER": "2"}
    command = "mxbench", "sparse", log, "--epochs", 2, "--batch", 100, "--kvstore", "dist_sync", "--json"
    nodes = [scratch.start(*command, DMLC_ROLE=role, **cluster) for role in ("scheduler", "server", "worker", "worker")]
    try:
        outputs = [node.communicate(timeout=120) for node in nodes]
    finally:
        for node in nodes:
            node.kill()
    assert [node.returncode for node in nodes] == [0] * 4 and "trusted network" in outputs[1][1]
    alone = scratch.json("sparse", log, "--epochs", 2, "--batch", 200)
    assert [json.loads(out)["nll"] for out, _ in outputs[2:]] == [pytest.approx(alone["nll"], rel=1e-5)] * 2
