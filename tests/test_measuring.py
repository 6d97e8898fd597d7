"""The timing loop, and the card's readings against stand-ins for NVML."""

import contextlib
import itertools
import types

import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.machine.device import Device, Gpu
from mxbench.machine.nvml import NEIGHBOUR, Card
from mxbench.measure.energy import watts
from mxbench.measure.memory import DEVICE_WIDE, Peak, peak_memory
from mxbench.measure.rounds import is_tight
from mxbench.measure.settings import describe_settings, may_fork, worker_environ
from mxbench.measure.workers import Fault
from mxbench.suite import Case, Suite
from mxbench.units import readable
from mxbench.worker import timing

GPU = Gpu("Card", "1234", "12.4", "1")


def test_every_step_is_waited_for_inside_the_clock(monkeypatch):
    events = []
    monkeypatch.setattr(timing, "perf_counter", lambda: events.append("clock") or len(events))
    framework = types.SimpleNamespace(wait=lambda arrays: events.append(arrays), drain=lambda: events.append("drain"))
    assert timing.timer(lambda: "arrays", framework)(2) == 2
    assert events == ["clock", "arrays", "arrays", "drain", "clock"]


def test_warm_up_outlasts_a_falling_time():
    times = itertools.chain([0.5, 0.2, 0.1, 0.05, 0.02], itertools.repeat(0.01))
    assert timing.warm_up(lambda number: next(times), at_least=0.02) == (0.01, True)


def test_warm_up_gives_up_and_says_so():
    times = (0.9**n for n in itertools.count())
    assert timing.warm_up(lambda number: next(times), at_least=0.02)[1] is False


def test_rounds_are_tight_only_when_processes_agree():
    assert is_tight([[1.0, 5.0, 0.9], [1.01], [0.99]])
    assert not is_tight([[1.0, 1.0], [1.2, 1.2], [0.9, 0.9]])


@given(st.floats(0.02, 0.1), st.floats(0, 1))
def test_power_is_exact_on_a_coarse_counter(period, start):
    moments = [start + tick * 0.002 for tick in range(600)]
    assert watts([(t, 250 * period * (t // period)) for t in moments]) == pytest.approx(250, rel=0.005)


def test_a_stuck_energy_counter_is_not_zero_joules():
    with pytest.raises(Fault, match="too seldom"):
        watts([(t, 5.0) for t in range(100)])


class Bench:
    """A rig, its worker and its card at once. Each argument holds the value before, during and after."""

    pid, fault = 42, ""

    def __init__(self, used, processes):
        self.phase, self._used, self._processes = 0, used, processes

    @contextlib.contextmanager
    def worker(self, *_):
        self.phase = 1
        yield self
        self.phase = 2

    def ask(self, *_, **__):
        pass

    def answer(self, poll, _):
        poll()

    def used_bytes(self):
        return self._used[self.phase]

    def processes(self):
        return self._processes[self.phase]


@pytest.mark.parametrize(
    ("used", "processes", "expected"),
    [
        ((100, 900, 100), ({7: 100}, {7: 400, 42: 500}, {}), Peak(500)),
        ((100, 600, 100), ({}, {5042: 500}, {}), Peak(500, DEVICE_WIDE)),  # a container
        ((100, 600, 100), ({42: 100}, {42: 100, 9: 500}, {}), Peak(500, DEVICE_WIDE)),  # a host process has our id
        ((100, 600, 100), ({}, {42: None}, {}), Peak(500, DEVICE_WIDE)),
        ((100, 600, 100), ({}, {42: 0}, {}), Peak(500, DEVICE_WIDE)),
        ((100, 900, 400), ({}, {5042: 500}, {}), "another process changed it"),
        ((100, 100, 100), ({}, {}, {}), "neither"),
        ((None,) * 3, (None,) * 3, "neither"),
    ],
)
def test_peak_memory(used, processes, expected):
    bench = Bench(used, processes)
    arguments = bench, bench, Case(Suite("any", 1, []), {}), None
    if isinstance(expected, Peak):
        assert peak_memory(*arguments) == expected
    else:
        with pytest.raises(Fault, match=expected):
            peak_memory(*arguments)


def test_a_mig_slice_on_an_old_driver(monkeypatch):
    def refuse(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    for name in dir(pynvml):
        if name.startswith("nvmlDeviceGet"):
            monkeypatch.setattr(pynvml, name, refuse)
    answers = {
        "nvmlInit": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: b"470.1",
        "nvmlDeviceGetHandleByUUID": lambda uuid: "handle" if uuid == "MIG-1234" else refuse(),
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda _: 0x21,  # 0x1 is an idle card
        "nvmlDeviceGetComputeRunningProcesses": lambda _: [types.SimpleNamespace(pid=1, usedGpuMemory=None)],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    card = Card(GPU)
    assert (card.fault, card.facts(), card.used_bytes()) == ("", {"driver": "470.1"}, None)
    (throttled,) = card.warnings(ours=1)
    assert "temperature" in throttled and card.warnings(ours=0) == {throttled, NEIGHBOUR}


def test_settings_are_fixed_and_recorded_without_paths():
    given_ = {
        "MXNET_ENGINE_TYPE": "NaiveEngine",
        "MXNET_HOME": "/home/me",
        "NVIDIA_TF32_OVERRIDE": "0",
        "DMLC_ROLE": "server",
    }
    environ = worker_environ(given_, Device(GPU))
    assert describe_settings(environ, Device(GPU)) == {
        "threads": "1",
        "tf32": "off",
        "MXNET_ENGINE_TYPE": "NaiveEngine",
    }
    assert environ["CUDA_VISIBLE_DEVICES"] == "1" and "DMLC_ROLE" not in environ and may_fork(environ)
    several = worker_environ({"OMP_NUM_THREADS": "4"}, Device(None))
    assert several["OPENBLAS_NUM_THREADS"] == "4" and not may_fork(several)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(0.00123, "seconds", "1.23 ms"), (5e-5, "seconds", "50.0 µs"), (486 * 2**20, "bytes", "486 MiB")],
)
def test_units(value, unit, text):
    assert readable(value, unit) == text
