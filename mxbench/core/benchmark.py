"""What the instrument knows of a benchmark: its names, its series and its cases. Workers import this too."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Callable, ClassVar, Collection, Literal, Mapping, Sequence

from .case_names import Params, case_name, case_names, exact_values, first_distinct, plain_label
from .errors import UserError
from .metric import ENERGY, GPU_MEMORY, GPU_TIME, HOST_MEMORY, METRICS, STEPS, Metric

ANY_FRAMEWORK = "loaded"  # whichever the benchmark imports
LARGEST_NUMBER = 2**31 - 1  # that --set may give; MXNet's arrays have no longer side
MOST_CARDS = 64
FOR_TABLES = ("floor", "beyond_floor", "cards_parameter")  # fields that benchmarks.json keeps, for `mxbench show`
CASE_LISTS = ("small", "full", "checks", "forward_only")


@dataclass(frozen=True)
class SetupCache:
    """A function that runs once, before all the cases that share it."""

    key: str
    timeout: float | None


@dataclass(frozen=True)
class Benchmark:
    """A workload with a forward and perhaps a backward pass, and the cases in which it is measured.

    This is all that the engine knows of a benchmark. `OrdinaryBenchmark` answers the same questions for asv's kinds.
    """

    # Whether its steps return arrays, which can be compared between two commits and with a reference.
    has_outputs: ClassVar[bool] = True
    # Whether `uses_gpu` is certain. If it is not, only a run shows whether a case opens the card.
    declares_its_device: ClassVar[bool] = True
    # Whether mxbench fixes the number of its threads, and so may place them on cores.
    has_fixed_threads: ClassVar[bool] = True
    # Whether it has asv's attributes, such as `repeat`, which `asv run -a` overrides.
    takes_attributes: ClassVar[bool] = False
    # Whether it expects a folder of its own as the current one.
    needs_a_folder: ClassVar[bool] = False
    # Its time limit in seconds, where nothing sets one and asv's default would be too short.
    usual_timeout: ClassVar[float | None] = 300.0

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
    # How many cards a case gets, and the parameter that says so where that differs from case to case.
    cards: int = 1
    cards_parameter: str = ""
    # False where a case changes its process in a way that would change the next one's time.
    shares_process: bool = True
    # What follows when a timed step turns out cached, empty, NaN or drifting.
    audit: Literal["fail", "warn", "off"] = "fail"
    # The benchmark whose case with the same parameters does only the matrix products.
    floor: str | None = None
    # What a step does beyond its floor, where that is one thing. Its share of the step is shown under this name.
    beyond_floor: str = ""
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
    # The value that a parameter has in the cases which leave it out.
    defaults: Params = field(default_factory=dict)
    # What the dashboards call it, if not by its name.
    pretty_name: str = ""
    # True where a long run is to begin with it.
    comes_first: bool = False
    # Those of the series that come unasked which the user has excluded.
    unwanted_series: Sequence[str] = ()

    @property
    def steps(self) -> list[str]:
        """List the series that are sampled in a warm process."""
        return list(STEPS) if self.trains else ["forward"]

    @property
    def series(self) -> list[str]:
        """List the series that can be asked for."""
        return [*self.steps, "cold_start", GPU_TIME, GPU_MEMORY, HOST_MEMORY, ENERGY]

    @property
    def unasked_series(self) -> list[str]:
        """List the series that come with the others where a case turns out to use the card, or to leak."""
        return []

    @property
    def main_step(self) -> str:
        """Name the step whose cold start, GPU time, memory and energy are measured."""
        return self.steps[-1]

    @property
    def is_timed(self) -> bool:
        """Tell whether its steps are timed, as opposed to giving a number of their own."""
        return True

    @property
    def fewest_rounds(self) -> int:
        """Give the number of processes that it asks for itself, or 0."""
        return 0

    @property
    def counts_mapped_files(self) -> bool:
        """Tell whether its number includes the resident pages of the libraries' files."""
        return False

    @property
    def shared_import(self) -> str:
        """Name the module that one parent may import for this benchmark's cases and its neighbours', if any."""
        return ""

    @property
    def setup_cache(self) -> SetupCache | None:
        return None

    @property
    def has_a_valid_name(self) -> bool:
        return bool(re.fullmatch(r"\w+", self.name))

    def metric(self, series: str) -> Metric:
        """Describe one of its series as results store it."""
        general, declared = METRICS[series], self.higher_is_better if series in self.steps else None
        return Metric(f"{self.name}.{series}", general.unit, f"{general.version}.{self.version}", declared)

    def case(self, params: Params) -> Case:
        lacks_backward = any(values.items() <= params.items() for values in self.forward_only)
        return Case((replace(self, trains=False) if lacks_backward else self).with_cards_of(params), params)

    def with_cards_of(self, params: Params) -> Benchmark:
        """Give the benchmark with the number of cards that a case's parameter asks for."""
        return (
            replace(self, cards=_count_of_cards(self.name, params.get(self.cards_parameter)))
            if self.cards_parameter
            else self
        )

    def cases(self, size: str) -> list[Case]:
        """List the cases of a size. Each has the same name at every size."""
        chosen = [*self.small, *(self.full if size == "full" else ())]
        listed = told_apart([self.case(params) for params in (*chosen, *self.full, *self.checks)])
        return list({case.name: case for case in listed[: len(chosen)]}.values())

    def changed(self, case: Case, values: Params) -> Case:
        """Make a one-off case, which has other values for some of this case's parameters."""
        return replace(self.case({**case.params, **values}), is_one_off=True)

    def limit(self, name: str) -> int | Sequence[str] | None:
        """Give the choices or the largest value that --set may give a parameter, if it has either."""
        return self.limits.get(name)

    def place_of(self, case: Case) -> tuple[str, ...]:
        """Give a case's place along asv's axes, in words that are the same in every installation."""
        return case.axes

    def masked(self, mask: Callable[[Sequence[Any]], list[Any]], clean: Callable[[Any], Any]) -> Benchmark:
        """Make it fit to publish. `mask` is given all values of one parameter, and `clean` any other data."""
        lists: dict[str, Any] = {name: [dict(case) for case in getattr(self, name)] for name in CASE_LISTS}
        cases = [case for each in lists.values() for case in each]
        for name in {name for case in cases for name in case}:
            having = [case for case in cases if name in case]
            for case, value in zip(having, mask([case[name] for case in having])):
                case[name] = value
        texts = {"limits": dict(self.limits), "defaults": dict(self.defaults), "pretty_name": self.pretty_name}
        return replace(self, **clean(texts), **lists)

    def for_verifying(self) -> Benchmark:
        return replace(self, small=[*self.small, *self.checks], full=self.full if self.verifies_full else ())

    def asv_entry(self, series: str) -> dict[str, Any]:
        """Describe a series for benchmarks.json. The cases form no grid, so they are stored along one axis. All are
        listed whatever the size, so that every machine writes the same."""
        metric = self.metric(series)
        return {
            **({} if metric.higher_is_better is None else {"higher_is_better": metric.higher_is_better}),
            **({"pretty_name": f"{self.pretty_name}: {series}"} if self.pretty_name else {}),
            **({"defaults": dict(self.defaults)} if self.defaults else {}),
            **{name: getattr(self, name) for name in FOR_TABLES if getattr(self, name)},
            "name": metric.name,
            "type": "track",
            "unit": metric.unit,
            "version": metric.version,
            "param_names": ["case"],
            "params": [[repr(case.label) for case in self.cases("full") if series in case.benchmark.series]],
            "code": self.name,
        }


def declared_cards(name: str, declared: object, param_names: Collection[str]) -> dict[str, Any]:
    """Turn a benchmark's attribute `cards`, a number or the name of a parameter, into fields of a `Benchmark`."""
    if isinstance(declared, str) and declared in param_names:
        return {"cards_parameter": declared}
    return {"cards": _count_of_cards(name, declared)}


def _count_of_cards(name: str, value: object) -> int:
    if type(value) is not int or not 1 <= value <= MOST_CARDS:
        raise UserError(
            f"The cards of {name} must be a whole number from 1 to {MOST_CARDS}, or the name of a parameter that "
            f"holds one, and not {value!r}. If the attribute means something else, rename it."
        )
    return value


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


@dataclass(frozen=True)
class Case:
    """A benchmark with one value for each of its parameters."""

    benchmark: Benchmark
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
        """Give its name in result files."""
        return self.label if self.reprs is None else self.own_name or case_name(self.reprs)

    @property
    def axes(self) -> tuple[str, ...]:
        """Give its place along each of asv's axes."""
        return (repr(self.label),) if self.reprs is None else self.reprs

    @property
    def dtype(self) -> str:
        return str(self.params.get("dtype", self.benchmark.default_dtype))

    def in_float64(self) -> Case:
        return replace(self, params={**self.params, "dtype": "float64"})

    def metric(self, series: str) -> Metric:
        return self.benchmark.metric(series)

    def key(self, series: str) -> tuple[str, str]:
        """Give the pair of names under which a result file holds one of its series."""
        return self.metric(series).name, self.name

    def __str__(self) -> str:
        return self.benchmark.name if self.reprs == () else f"{self.benchmark.name}({self.label})"


@dataclass(frozen=True)
class Job:
    """A case, and which of its series are wanted."""

    case: Case
    series: Sequence[str]
    is_lost: bool = False  # in a comparison, the base lists the case and the head does not

    @property
    def steps(self) -> list[str]:
        """List the wanted series that are sampled in a warm process."""
        return [step for step in self.case.benchmark.steps if step in self.series]

    def narrowed(self, wanted: Collection[str]) -> Job:
        """Give the job with only the wanted series. If one of those is only ever read beside a timing, such as an
        ordinary benchmark's GPU time, all the job's series stay. Host memory is then asked for by name."""
        unasked = [series for series in self.case.benchmark.unasked_series if series in wanted]
        kept = [series for series in self.series if series in wanted or unasked]
        return Job(self.case, [*kept, *([HOST_MEMORY] if HOST_MEMORY in unasked else [])])

    @property
    def cards(self) -> int:
        return self.case.benchmark.cards if self.case.benchmark.uses_gpu else 1


def label_of(jobs: Sequence[Job]) -> str:
    return str(jobs[0].case) + (f" and {len(jobs) - 1} more" if jobs[1:] else "")


def most_cards(jobs: Sequence[Job]) -> int:
    return max((job.cards for job in jobs), default=1)


def one_of_each_kind(jobs: Sequence[Job]) -> list[Job]:
    """Choose one job for each framework, with a card and without."""
    return list({(job.case.benchmark.framework, job.case.benchmark.uses_gpu): job for job in jobs}.values())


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
