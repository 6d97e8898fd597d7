"""What a `Steps` benchmark does under asv's own runner, which calls `setup` before every sample."""

import math
import os
from typing import Any

from .core.case_names import Params
from .core.errors import UserError
from .machine.device import Device, choose_device, choose_size
from .sampling.settings import worker_environ
from .suite import Steps, stand_ins_of
from .worker import frameworks, session
from .worker.cache import CACHE
from .worker.faults import failure_of
from .worker.steps import build_steps


class Ready:
    """A case that is built and warm."""

    def __init__(self, steps: Steps, params: Params, device: Device) -> None:
        os.environ.update(worker_environ(os.environ, device))
        self._gauges = None
        if device.gpu:
            from .machine.nvml import card_of
            from .sampling.gauges import Gauges

            self._gauges = Gauges(list(map(card_of, device.gpus)))
        self._session = session.Session()
        self._session.framework, self._session.device = frameworks.load(steps.framework), device.kind
        build_steps(self._session, steps, params)
        for step in ("forward_backward", "forward") if steps.trains else ("forward",):
            session.sample(self._session, step)
            session.warm_up(self._session, step)

    def step(self, name: str) -> None:
        self._session.framework.wait(self._session.step(name)())
        self._session.framework.drain()

    def gpu_memory(self) -> float:
        """Read this process's GPU memory. The pool keeps freed blocks, so what a warm process holds is its peak. asv
        shows NaN as n/a."""
        if not self._gauges:
            return math.nan
        from .sampling.gauges import NoReading

        try:
            self._gauges.attach(os.getpid())
            return max(self._gauges.read())
        except NoReading:
            return math.nan


_ready: dict[Any, Ready] = {}


def once_a_process(steps: Steps, params: Params) -> Ready:
    """Build a case and warm it up, once. Raise NotImplementedError, on which asv skips the case, where it is not to run
    here."""
    params = stand_ins_of(steps).replace(params)
    key = type(steps), repr(params)
    if key not in _ready:
        device = choose_device()
        if os.environ.get(CACHE) == "cold":
            raise UserError(f"asv's own runner cannot keep a cache cold. Unset {CACHE}, or use mxbench's plugin.")
        cases = steps._describe("", "").cases(choose_size(None, device))
        if not (case := next((case for case in cases if case.params == params), None)):
            raise NotImplementedError("this combination is no case at this size")
        device = device.with_cards(case.benchmark.cards)
        if device.gpu and len(device.gpus) < case.benchmark.cards:
            raise NotImplementedError(f"it needs {case.benchmark.cards} cards")
        try:
            _ready[key] = Ready(steps, params, device if steps.uses_gpu else Device(None))
        except Exception as error:
            if failure_of(error).reason.is_not_available:
                raise NotImplementedError(str(error)) from error
            raise
    return _ready[key]
