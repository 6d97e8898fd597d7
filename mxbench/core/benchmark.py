"""What the instrument knows of a benchmark: its names, its series and its cases. Workers import this too."""

from __future__ import annotations

import ast
import collections
import functools
import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Any, Collection, Iterable, Literal, Mapping, Sequence

from .direction import Direction, direction_of

Params = Mapping[str, Any]

UNITS = {
    "forward": "seconds",
    "forward_backward": "seconds",
    "cold_start": "seconds",
    "gpu_memory": "bytes",
    "energy": "joules",
}
STEPS = ("forward", "forward_backward")
# Raise one when a change to the instrument changes what that series means.
METHOD_VERSIONS = {"forward": 1, "forward_backward": 1, "cold_start": 1, "gpu_memory": 2, "energy": 1}

# The one series of an ordinary asv benchmark: what time_* and timeraw_* give, and what the other kinds do.
TIME, VALUE = "time", "value"
ANY_FRAMEWORK = "loaded"  # whichever the benchmark imports

_STRING_OR_ADDRESS = re.compile(r"""(?P<string>(?<!\w)b?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"))| at 0x[0-9a-fA-F]+""")


@dataclass(frozen=True)
class Benchmark:
    """A workload with a forward and perhaps a backward pass, and the cases in which it is measured."""

    name: str
    # Change it when the cases come to mean something else. Old results then stay in a series of their own.
    version: int | str
    small: Sequence[Params]
    # What the `full` size adds to `small`.
    full: Sequence[Params] = ()
    # Awkward cases that `mxbench verify` checks and nothing times.
    checks: Sequence[Params] = ()
    # False where the `full` cases are only bigger, and too big to check.
    verifies_full: bool = True
    framework: str = "mxnet"
    # False for inference alone.
    trains: bool = True
    # False where the work runs on the CPU whatever the device.
    uses_gpu: bool = True
    # False where a case changes its process in a way that would change the next one's time.
    shares_process: bool = True
    # What follows when a timed step turns out cached, empty, NaN or drifting.
    audit: Literal["fail", "warn", "off"] = "fail"
    # The benchmark whose case with the same parameters does only the matrix products.
    floor: str | None = None
    # Cases that differ only in these parameters are shown against each other, and so take turns.
    compared_over: Sequence[str] = ()
    # What a reader of the numbers must know. It is printed under them.
    note: str = ""
    # Why it cannot run, such as a registered checkpoint's missing file. Choosing it is then an error.
    fault: str = ""
    # True where the cases depend on the framework under test. It then runs only for a pattern that spells its name.
    finds_cases: bool = False
    # Cases with these values have no backward pass, though others do.
    forward_only: Sequence[Params] = ()
    # Parameters that --set may give, though no case has them.
    settable: Sequence[str] = ("dtype",)
    # What --set may give a parameter: its choices, or its largest value where it is not memory that bounds it.
    limits: Mapping[str, int | Sequence[str]] = field(default_factory=dict)
    # Whether its class has `least_values`.
    knows_its_size: bool = False
    # Which way its steps' numbers are better. With None their unit decides.
    higher_is_better: bool | None = None
    # The seconds that it may go without an answer, where it says so itself.
    timeout: float | None = None
    # True where it is to run only for a pattern that spells its name, as one that finds its cases does.
    only_by_name: bool = False
    # True for a user's model, which is tried with other settings of oneDNN if it fails on the CPU.
    tries_remedies: bool = False
    # The dtype of a case that has no such parameter.
    default_dtype: str = "float32"

    @property
    def steps(self) -> list[str]:
        """The series that are sampled in a warm process."""
        return list(STEPS) if self.trains else ["forward"]

    @property
    def series(self) -> list[str]:
        return [*self.steps, "cold_start", "gpu_memory", "energy"]

    @property
    def main_step(self) -> str:
        """The step whose cold start, memory and energy are measured."""
        return self.steps[-1]

    @property
    def shared_import(self) -> str:
        """Name the module that one parent may import for this benchmark's cases and its neighbours', if any."""
        return ""

    def stored_name(self, series: str) -> str:
        return f"{self.name}.{series}"

    def stored_version(self, series: str) -> str:
        return f"{METHOD_VERSIONS[series]}.{self.version}"

    def unit(self, series: str) -> str:
        return UNITS[series]

    def declared(self, series: str) -> bool | None:
        """Give `higher_is_better` where it speaks of that series."""
        return self.higher_is_better if series in self.steps else None

    def direction(self, series: str) -> Direction:
        return direction_of(self.unit(series), self.declared(series))

    def dtype(self, params: Params) -> str:
        return str(params.get("dtype", self.default_dtype))

    def case(self, params: Params) -> Case:
        lacks_backward = any(values.items() <= params.items() for values in self.forward_only)
        return Case(replace(self, trains=False) if lacks_backward else self, params)

    def cases(self, size: str) -> list[Case]:
        """List the cases of a size. Each has the same name at every size."""
        chosen = [*self.small, *(self.full if size == "full" else ())]
        listed = told_apart([self.case(params) for params in (*chosen, *self.full, *self.checks)])
        return list({case.name: case for case in listed[: len(chosen)]}.values())

    def for_verifying(self) -> Benchmark:
        return replace(self, small=[*self.small, *self.checks], full=self.full if self.verifies_full else ())

    def asv_entry(self, series: str) -> dict[str, Any]:
        """For benchmarks.json. The cases form no grid, so they are stored along one axis. All are listed whatever
        the size, so that every machine writes the same."""
        return {
            **({"higher_is_better": self.higher_is_better} if self.declared(series) is not None else {}),
            "name": self.stored_name(series),
            "type": "track",
            "unit": self.unit(series),
            "version": self.stored_version(series),
            "param_names": ["case"],
            "params": [[repr(case.label) for case in self.cases("full") if series in case.suite.series]],
            "code": self.name,
        }


@dataclass(frozen=True)
class FoundCases:
    """What `Steps.find_cases` gives. `Benchmark` describes the fields."""

    small: Sequence[Params]
    full: Sequence[Params]
    forward_only: Sequence[Params]


@dataclass(frozen=True)
class ClassBenchmark(Benchmark):
    """A subclass of `Steps` in the benchmark folder."""

    module: str = ""
    attribute: str = ""
    # Where the class declares no version: the hash of its measured code, and the file and name of it and of each base.
    code_hash: str = ""
    defined_in: Sequence[tuple[str, str]] = ()

    def asv_entry(self, series: str) -> dict[str, Any]:
        return {**super().asv_entry(series), **({"code_hash": self.code_hash} if self.code_hash else {})}


@dataclass(frozen=True)
class ModuleBenchmark(Benchmark):
    """A benchmark that a command makes up, such as a user's model. It calls the `build` of a module in bench_models."""

    # That module, where it is not `name`.
    workload: str | None = None
    # Further arguments of `build`, which are no part of a case's name.
    arguments: Params = field(default_factory=dict)
    # Parameters that are a part of a case's name, and no arguments of `build`.
    labels: Sequence[str] = ()

    def dtype(self, params: Params) -> str:
        return super().dtype({**self.arguments, **params})


@dataclass(frozen=True)
class OrdinaryBenchmark(Benchmark):
    """A time_*, timeraw_*, track_*, mem_* or peakmem_*. `entry` is what asv's discovery says of it."""

    entry: Mapping[str, Any] = field(default_factory=dict)
    module: str = ""  # in which asv has found it

    @staticmethod
    def of(entry: Mapping[str, Any], is_timed: bool, module: str) -> OrdinaryBenchmark:
        name, version, entry = entry["name"], entry["version"], {**entry, "is_timed": is_timed}
        settings: dict[str, Any] = {"trains": False, "audit": "off", "shares_process": False, "settable": ()}
        settings["higher_is_better"] = entry.get("higher_is_better")
        return OrdinaryBenchmark(name, version, [], framework=ANY_FRAMEWORK, entry=entry, module=module, **settings)

    @property
    def shared_import(self) -> str:
        """Name the module that a parent may import, unless a fork would change a memory reading or a first call."""
        return self.module if self.entry["is_timed"] and self.entry.get("warmup_time") != 0 else ""

    @property
    def is_raw(self) -> bool:
        """A timeraw_* runs in interpreters of its own, whose memory is gone when they end."""
        return self.name.rpartition(".")[2].lower().startswith("timeraw")

    @property
    def steps(self) -> list[str]:
        return [TIME if self.entry["is_timed"] else VALUE]

    @property
    def series(self) -> list[str]:
        """`gpu_memory` comes with it, where a run shows that it uses the card."""
        return self.steps

    def stored_name(self, series: str) -> str:
        return self.name if series in self.steps else super().stored_name(series)

    def stored_version(self, series: str) -> str:
        return str(self.version) if series in self.steps else super().stored_version(series)

    def unit(self, series: str) -> str:
        return str(self.entry["unit"]) if series in self.steps else super().unit(series)

    def cases(self, size: str) -> list[Case]:
        names, combinations = self.entry["param_names"], itertools.product(*self.entry["params"])
        return told_apart([Case(self, dict(zip(names, map(value_of, axes))), axes) for axes in combinations])

    def asv_entry(self, series: str) -> dict[str, Any]:
        entry = {key: value for key, value in self.entry.items() if key != "is_timed"}
        if series in self.steps:
            return entry
        return {**super().asv_entry(series), **{key: entry[key] for key in ("params", "param_names", "code")}}


@dataclass(frozen=True)
class Case:
    suite: Benchmark
    params: Params
    reprs: tuple[str, ...] | None = None  # asv's name for each parameter's value, in an ordinary benchmark
    is_one_off: bool = False  # it comes from --set, and its benchmark may not declare it
    # `told_apart` sets these where another case of the benchmark would read alike.
    own_label: str = ""
    own_name: str = ""

    @property
    def label(self) -> str:
        return self.own_label or plain_label(self.params)

    def label_without(self, names: Collection[str]) -> str:
        """Write the label without those parameters, for a table that shows them elsewhere."""
        values = exact_values(self.params, self.reprs) if self.own_label else self.params
        return " ".join(f"{key}={value}" for key, value in values.items() if key not in names)

    @property
    def name(self) -> str:
        """Its key in result files."""
        return self.label if self.reprs is None else self.own_name or case_name(self.reprs)

    @property
    def axes(self) -> tuple[str, ...]:
        """Its place along each of asv's axes."""
        return (repr(self.label),) if self.reprs is None else self.reprs

    @property
    def dtype(self) -> str:
        return self.suite.dtype(self.params)

    def benchmark(self, series: str) -> str:
        return self.suite.stored_name(series)

    def __str__(self) -> str:
        return self.suite.name if self.reprs == () else f"{self.suite.name}({self.label})"


@dataclass(frozen=True)
class Job:
    """A case, and which of its series are wanted."""

    case: Case
    series: Sequence[str]
    is_lost: bool = False  # in a comparison, the base lists the case and the head does not


def label_of(jobs: Sequence[Job]) -> str:
    return str(jobs[0].case) + (f" and {len(jobs) - 1} more" if jobs[1:] else "")


def one_of_each_kind(jobs: Sequence[Job]) -> list[Job]:
    """For each framework, with a card and without."""
    return list({(job.case.suite.framework, job.case.suite.uses_gpu): job for job in jobs}.values())


def told_apart(cases: Sequence[Case]) -> list[Case]:
    """Give different cases of one benchmark different labels and names, by quoting the strings of those that clash."""
    exact = [plain_label(exact_values(case.params, case.reprs)) for case in cases]
    keys = [case.reprs or label for case, label in zip(cases, exact)]
    spellings = {key: [plain_label(case.params), label] for key, case, label in zip(keys, cases, exact)}
    labels = dict(zip(spellings, first_distinct(list(spellings.values()))))
    names = case_names(case.reprs for case in cases if case.reprs)
    return [
        replace(
            case,
            own_label="" if labels[key] == spellings[key][0] else labels[key],
            own_name=names.get(case.reprs or (), ""),
        )
        for key, case in zip(keys, cases)
    ]


def first_distinct(spellings: Sequence[Sequence[str]]) -> list[str]:
    """Choose for each thing the first of its spellings that no other has. Those that run out are numbered."""
    left = [list(each) for each in spellings]
    while True:
        counts = collections.Counter(each[0] for each in left)
        clashing = [each for each in left if counts[each[0]] > 1 and each[1:]]
        if not clashing:
            break
        for each in clashing:
            del each[0]
    numbers = {text: itertools.count() for text in counts if counts[text] > 1}
    return [f"{text} ({next(numbers[text])})" if text in numbers else text for text, *_ in left]


def plain_label(params: Params) -> str:
    return " ".join(f"{key}={value}" for key, value in params.items()) or "default"


def exact_values(params: Params, reprs: Sequence[str] | None = None) -> dict[str, str]:
    """Write each value as Python does, so that 1 and "1" differ."""
    return dict(zip(params, reprs or map(repr, params.values())))


def case_names(places: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Name each place in an ordinary benchmark's grid, no two alike."""
    spellings = {place: [case_name(place), ", ".join(place)] for place in places}
    return dict(zip(spellings, first_distinct(list(spellings.values()))))


def case_name(axes: Sequence[str]) -> str:
    """Name a case whose name no other has."""
    return ", ".join(map(_unquoted, axes)) or "default"


@functools.lru_cache(maxsize=None)
def _unquoted(text: str) -> str:
    """A string keeps its quotes where it would pass for another value, as '1' would."""
    value = value_of(text)
    return value if isinstance(value, str) and value and value_of(value) == value else text


def value_of(text: str) -> Any:
    """What JSON can hold of a repr."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
    return value if value is None or isinstance(value, (str, int, float)) else text


def without_addresses(text: str) -> str:
    """Remove the memory addresses from a repr, since they differ in every process. Quoted text stays as it is."""
    return _STRING_OR_ADDRESS.sub(lambda found: found["string"] or "", text)
