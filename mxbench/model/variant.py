"""One way of running the model, and trying it before any time is spent on measuring."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.benchmark import Case, ModuleBenchmark
from ..core.case_names import Params
from ..core.errors import UserError
from ..core.reason import Reason
from ..sampling.failures import held_back
from ..sampling.launcher import Launcher
from ..sampling.target import Target
from ..sampling.workers import Fault, Worker
from ..worker import inspect_model
from ..worker.inspect_model import Seen

LABELS = ("hybridized", "runtime")  # the parameters that tell variants apart


@dataclass(frozen=True)
class Variant:
    name: str  # of the model, for messages
    launcher: Launcher
    workload: str  # a module of bench_models
    arguments: dict[str, Any]  # of its `build`
    params: Params = field(default_factory=dict)
    _seen: dict[int | None, Seen] = field(default_factory=dict, init=False, compare=False)  # by batch

    @property
    def framework(self) -> str:
        return "onnxruntime" if self.workload == "onnx_model" else "mxnet"

    @property
    def step(self) -> str:
        return "forward_backward" if self.arguments.get("train") else "forward"

    @property
    def target(self) -> Target:
        return Target(self.launcher, self.launcher.use(None))

    def case(self, batch: int | None) -> Case:
        """Make the case of one batch. None is the batch that the shape or the input has."""
        benchmark = ModuleBenchmark(
            "model",
            1,
            small=[],
            framework=self.framework,
            trains=self.step != "forward",
            shares_process=self.workload != "gluon_block",  # the user's code may keep anything
            audit="warn",
            compared_over=LABELS,
            workload=self.workload,
            arguments=self.arguments,
            labels=["runtime"],
            default_dtype=self.arguments.get("dtype") or "float32",
        )
        return Case(benchmark, {"batch": batch, **self.params})

    def given(self, **arguments: Any) -> "Variant":
        return replace(self, arguments={**self.arguments, **arguments})

    def exact(self) -> "Variant":
        return replace(self, launcher=self.launcher.exact())

    def built(self, batch: int | None) -> contextlib.AbstractContextManager[Worker]:
        return self.launcher.built(self.case(batch), self.launcher.use(None))

    def idle(self) -> contextlib.AbstractContextManager[Worker]:
        return self.launcher.worker(self.framework, self.launcher.use(None))

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """End the command on any fault of the block, a crash included, since it is the model's."""
        try:
            yield
        except Fault as fault:
            if fault.reason == Reason.INPUT:
                raise UserError(str(fault)) from fault
            remedy = " Use a smaller batch or shape." if fault.reason.is_lack_of_memory else ""
            raise UserError(f"{self.name} does not run: {str(fault).rstrip('.')}.{remedy}") from fault

    def run_once(self, batch: int | None) -> Seen:
        if batch not in self._seen:
            with self.built(batch) as worker:
                self._seen[batch] = worker.call(inspect_model.look, self.step)
        return self._seen[batch]

    @held_back()
    def first_to_run(self, batches: Sequence[int | None]) -> Seen:
        """Look at the first of these batches that runs. Where none does, the first one's fault ends the command."""
        faults = []
        for batch in batches:
            try:
                return self.run_once(batch)
            except Fault as fault:
                faults.append(fault)
                if fault.reason == Reason.TIMEOUT:
                    break
        with self.blamed():
            raise faults[0]
