from mxbench.suite import Suite, grid

AVAZU = {"batch": [8192], "features": [1_000_001]}

train = Suite(
    "sparse_train",
    version=1,
    workload="sparse.train",
    small=grid(**AVAZU, optimizer=["sgd", "adam", "adagrad"], kvstore=["none", "local"]),
)
evaluate = Suite(
    "sparse_evaluate",
    version=1,
    workload="sparse.evaluate",
    small=grid(**AVAZU, batches=[8], kvstore=["none", "local"]),
    trains=False,
)
pull = Suite("sparse_pull", version=1, workload="sparse.pull", small=grid(**AVAZU, outputs=[1, 4]), trains=False)
distributed = Suite(
    "sparse_dist",
    version=1,
    workload="sparse.train",
    small=grid(**AVAZU, optimizer=["sgd"], kvstore=["dist_sync", "dist_async"], workers=[2]),
    uses_gpu=False,
)
