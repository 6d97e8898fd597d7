"""The timing loop, and the card's measurements against stand-ins for NVML."""

import contextlib
import dataclasses
import itertools
import math
import types

import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.benchmark import Case, ModuleBenchmark
from mxbench.core.units import readable
from mxbench.machine.device import Device, Gpu
from mxbench.machine.nvml import NEIGHBOUR, Card
from mxbench.sampling.energy import power_under, why_no_power
from mxbench.sampling.gauges import DEVICE_WIDE, DISTURBED
from mxbench.sampling.memory import Peak, peak_memory
from mxbench.sampling.precision import is_tight
from mxbench.sampling.settings import describe_settings, is_single_threaded, worker_environ
from mxbench.sampling.workers import Fault
from mxbench.subject.pinned import torch_for
from mxbench.worker import leaks, session, timing

GPU = Gpu("Card", "1234", "12.4", "8.0", "1")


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
    assert is_tight([1.0, 1.01, 0.99])
    assert not is_tight([1.0, 1.2, 0.9])


class Metered:
    """A worker whose step idles for a third of its time, and its card, on a clock of their own."""

    power_lag = 0.1

    def __init__(self, seconds, fails=lambda reads: False):
        self.seconds, self.now, self.reads, self.fails, self.look = seconds, 0, 0, fails, None

    def call(self, function, step, count=1, within=0):
        end = self.now + self.seconds * min(count, max(1, math.ceil(within / self.seconds)))
        while self.now < end - 0.007:
            self.now += 0.007
            self.look and self.look()
        self.now = end
        return [self.seconds]

    @contextlib.contextmanager
    def watched(self, look, _):
        self.look = look
        yield

    def watts(self):
        self.reads += 1
        return None if self.fails(self.reads) else 50 if self.now % self.seconds < self.seconds / 3 else 275

    warnings, energy_joules = staticmethod(lambda ours: set()), staticmethod(lambda: None)


@pytest.mark.parametrize("seconds", [0.05, 0.6, 3])
def test_power_is_the_mean_over_whole_steps_and_outlives_a_failed_read(seconds):
    card = Metered(seconds, fails=lambda reads: reads == 3)
    assert power_under(card, [card], "forward", set()).watts == pytest.approx(200, rel=0.04)


def test_no_power_reading_is_not_zero_joules():
    card = Metered(0.01, fails=bool)
    with pytest.raises(Fault, match="too few"):
        power_under(card, [card], "forward", set())


class Bench:
    """A launcher, its worker and its card at once. Each argument holds what NVML says before the worker, after its first
    step, in its warm steps and after the worker."""

    pid, fault, card = 42, "", None
    cards = property(lambda self: [self])

    def __init__(self, used, processes, leak=lambda steps: 0):
        self.phase, self.steps, self._used, self._processes, self._leak = 0, 0, used, processes, leak

    @contextlib.contextmanager
    def built(self, *_):
        yield types.SimpleNamespace(pid=self.pid, built=session.Built(), call=self.call, watched=self.watched)
        self.phase = 3

    def call(self, function, step=None, number=1, count=1):
        if function in (leaks.peaks, leaks.bytes_in_use):
            return None if function is leaks.peaks else 0, 0
        if function not in (session.sample, leaks.take_steps):
            return 0
        self.phase, self.steps = max(self.phase, 1), self.steps + number
        return [1e-4] if function is session.sample else 1e-4

    @contextlib.contextmanager
    def watched(self, poll, _):
        yield
        for phase in (1, 2):
            self.phase = phase
            poll()

    def used_bytes(self):
        return self._used[self.phase]

    def processes(self):
        listed = self._processes[self.phase]
        return listed and {pid: used and used + self._leak(self.steps) for pid, used in listed.items()}


def measure_memory(bench):
    (found,) = peak_memory(bench, Case(ModuleBenchmark("any", 1, []), {}), None, ["gpu_memory"]).values()
    if isinstance(found, Fault):
        raise found
    return found


@pytest.mark.parametrize(
    ("used", "processes", "expected"),
    [
        ((100, 900, 900, 100), ({7: 100}, {7: 400, 42: 500}, {7: 400, 42: 500}, {}), Peak("gpu_memory", [500])),
        ((100, 600, 600, 100), ({}, {5042: 500}, {5042: 500}, {}), Peak("gpu_memory", [500])),  # a container
        ((100, 600, 900, 100), ({}, {5042: 500}, {5042: 500, 7: 300}, {}), Peak("gpu_memory", [500])),  # and a brief neighbour
        ((100, 900, 600, 100), ({}, {5042: 500, 7: 300}, {5042: 500}, {}), DISTURBED),  # which came with our worker
        ((100, 900, 900, 400), ({}, {7: 300}, {7: 300}, {7: 300}), DISTURBED),  # and ours is not listed
        ((100, 600, 600, 100), ({42: 100}, {42: 100, 9: 500}, {42: 100, 9: 500}, {}), Peak("gpu_memory", [500])),  # a host process has our id
        ((100, 600, 600, 100), ({}, {42: None}, {42: None}, {}), Peak("gpu_memory", [500], DEVICE_WIDE)),
        ((100, 600, 600, 100), ({}, {42: 0}, {42: 0}, {}), Peak("gpu_memory", [500], DEVICE_WIDE)),
        ((100, 600, 900, 100), ({}, {42: None}, {42: None, 7: None}, {}), DISTURBED),
        ((100, 900, 900, 100), ({7: None}, {42: None, 7: None}, {42: None, 7: None}, {7: None}), DISTURBED),
        ((100, 900, 600, 100), ({}, {}, {}, {}), DISTURBED),  # an unlisted neighbour came and went
        ((100, 900, 900, 400), ({}, {}, {}, {}), DISTURBED),  # or came and stayed
        ((100, 100, 100, 100), ({}, {}, {}, {}), "neither"),
        ((None,) * 4, (None,) * 4, "neither"),
    ],
)  # fmt: skip
def test_peak_memory(used, processes, expected):
    if isinstance(expected, Peak):
        assert measure_memory(Bench(used, processes)) == expected
    else:
        with pytest.raises(Fault, match=expected):
            measure_memory(Bench(used, processes))


PAGE = 2 * 2**20
ALONE = (0, 1, 1, 0), ({}, {42: PAGE}, {42: PAGE}, {})


@given(st.integers(4096, 2**28))
def test_a_leak_is_found_through_nvmls_pages(leak):
    peak = measure_memory(Bench(*ALONE, leak=lambda steps: leak * steps // PAGE * PAGE))
    assert peak.growth == pytest.approx(leak, rel=0.25)


@pytest.mark.parametrize("pages", [lambda steps: min(steps, 4), int.bit_length])
def test_a_pool_that_settles_or_seldom_meets_a_new_peak_is_no_leak(pages):
    assert measure_memory(Bench(*ALONE, leak=lambda steps: pages(steps) * PAGE)).growth == 0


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
        "nvmlDeviceGetDeviceHandleFromMigDeviceHandle": lambda _: "parent",
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda h: 0x21 if h == "parent" else refuse(),  # 0x1: idle
        "nvmlDeviceGetComputeRunningProcesses_v2": lambda _: [types.SimpleNamespace(pid=1, usedGpuMemory=None)],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    card = Card(GPU)
    assert (card.fault, card.facts(), card.used_bytes()) == ("", {"driver": "470.1"}, None)
    (throttled,) = card.warnings(ours=1)
    assert "temperature" in throttled and card.warnings(ours=0) == {throttled, NEIGHBOUR}
    assert "MIG slice" in str(why_no_power([card]))


@pytest.mark.parametrize(
    ("cuda", "capability", "name"),
    [("13.0", "9.0", "torch-2.13.0"), ("13.1", "8.9", "torch-2.13.0"), ("13.0", "7.0", "torch-2.10.0"), ("12.2", "7.5", "torch-2.10.0"),
     ("12.8", "12.0", "torch-2.10.0"), ("13.0", "6.1", "torch-2.7.1"), ("11.4", "8.0", None), ("12.4", "3.7", None)],
)  # fmt: skip
def test_pytorch_suits_the_driver_and_the_card(cuda, capability, name):
    assert getattr(torch_for(dataclasses.replace(GPU, cuda=cuda, capability=capability)), "name", None) == name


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
    assert environ["CUDA_VISIBLE_DEVICES"] == "1" and "DMLC_ROLE" not in environ and is_single_threaded(environ)
    several = worker_environ({"OMP_NUM_THREADS": "4"}, Device(None))
    assert several["OPENBLAS_NUM_THREADS"] == "4" and not is_single_threaded(several)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.00123, "seconds", "1.23 ms"),
        (5e-5, "seconds", "50.0 µs"),
        (82e-6 - 83e-6, "seconds", "-1.00 µs"),
        (9.997e-4, "seconds", "1.00 ms"),
        (9.99e-4, "seconds", "999 µs"),
        (486 * 2**20, "bytes", "486 MiB"),
    ],
)
def test_units(value, unit, text):
    assert readable(value, unit) == text
