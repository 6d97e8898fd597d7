"""asv's own kinds of benchmark, as a `Benchmark`. Workers import this too."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import Any, Callable, ClassVar, Mapping, Sequence

from .benchmark import ANY_FRAMEWORK, LARGEST_NUMBER, Benchmark, Case, SetupCache, declared_cards, told_apart
from .case_names import Params, value_of
from .metric import GPU_TIME, MEMORY, Metric
from .parameters import portable

TIME, VALUE = "time", "value"  # its one series: what time_* and timeraw_* give, and what the other kinds do


@dataclass(frozen=True)
class OrdinaryBenchmark(Benchmark):
    """A time_*, timeraw_*, track_*, mem_* or peakmem_*. `Benchmark` says what each method is for."""

    has_outputs: ClassVar[bool] = False
    declares_its_device: ClassVar[bool] = False
    has_fixed_threads: ClassVar[bool] = False
    takes_attributes: ClassVar[bool] = True
    needs_a_folder: ClassVar[bool] = True
    usual_timeout: ClassVar[float | None] = None

    entry: Mapping[str, Any] = field(default_factory=dict)  # what asv's discovery says of it
    module: str = ""  # in which asv has found it
    step: str = TIME

    @staticmethod
    def of(entry: Mapping[str, Any], is_timed: bool, module: str) -> OrdinaryBenchmark:
        return OrdinaryBenchmark(
            entry["name"],
            entry["version"],
            small=[],
            framework=ANY_FRAMEWORK,
            trains=False,
            shares_process=False,
            audit="off",
            settable=(),
            higher_is_better=entry.get("higher_is_better"),
            timeout=entry.get("timeout"),
            entry=entry,
            module=module,
            step=TIME if is_timed else VALUE,
            **declared_cards(entry["name"], entry.get("cards", 1), entry["param_names"]),
        )

    @property
    def steps(self) -> list[str]:
        return [self.step]

    @property
    def series(self) -> list[str]:
        return self.steps

    @property
    def unasked_series(self) -> list[str]:
        """List memory and GPU time. A timeraw_* has neither, since its work is done in other interpreters."""
        if self.name.rpartition(".")[2].lower().startswith("timeraw"):
            return []
        possible = [GPU_TIME, *MEMORY] if self.is_timed else MEMORY
        return [series for series in possible if series not in self.unwanted_series]

    @property
    def is_timed(self) -> bool:
        return self.step == TIME

    @property
    def fewest_rounds(self) -> int:
        return self.entry.get("rounds", 0)

    @property
    def counts_mapped_files(self) -> bool:
        return self.entry["type"] == "peakmemory"

    @property
    def shared_import(self) -> str:
        """Name the module that a parent may import, unless a fork would change a memory reading or a first call."""
        return self.module if self.is_timed and self.entry.get("warmup_time") != 0 else ""

    @property
    def setup_cache(self) -> SetupCache | None:
        key = self.entry.get("setup_cache_key")
        return None if key is None else SetupCache(key, self.entry.get("setup_cache_timeout"))

    @property
    def has_a_valid_name(self) -> bool:
        return True

    def metric(self, series: str) -> Metric:
        if series != self.step:
            return super().metric(series)
        return Metric(self.name, str(self.entry["unit"]), str(self.version), self.higher_is_better)

    def cases(self, size: str) -> list[Case]:
        names, combinations = self.entry["param_names"], itertools.product(*self.entry["params"])
        listed = [(dict(zip(names, map(value_of, axes))), axes) for axes in combinations]
        return told_apart([Case(self.with_cards_of(params), params, axes) for params, axes in listed])

    def changed(self, case: Case, values: Params) -> Case:
        def spelled(name: str) -> str:
            wanted = repr(values[name])
            return next((text for text in self._axis(name) if repr(value_of(text)) == wanted), wanted)

        reprs = tuple(spelled(name) if name in values else own for name, own in zip(case.params, case.axes))
        params = {**case.params, **values}
        return Case(case.benchmark.with_cards_of(params), params, reprs, is_one_off=True)

    def limit(self, name: str) -> int | Sequence[str] | None:
        """List the values of a parameter that holds objects, since no other object can be typed."""
        holds_objects = any(value_of(text) == text for text in self._axis(name))
        return (
            list(dict.fromkeys(str(value_of(text)) for text in self._axis(name))) if holds_objects else LARGEST_NUMBER
        )

    def _axis(self, name: str) -> Sequence[str]:
        return self.entry["params"][self.entry["param_names"].index(name)]

    def place_of(self, case: Case) -> tuple[str, ...]:
        return tuple(map(portable, case.axes, self.entry["params"]))

    def masked(self, mask: Callable[[Sequence[Any]], list[Any]], clean: Callable[[Any], Any]) -> Benchmark:
        kept = {"name": self.entry["name"], "version": self.entry["version"]}
        return replace(self, entry={**clean(dict(self.entry)), **kept, "params": list(map(mask, self.entry["params"]))})

    def asv_entry(self, series: str) -> dict[str, Any]:
        if series == self.step:
            return dict(self.entry)
        named = replace(self, pretty_name=self.entry.get("pretty_name") or "")
        return {
            **Benchmark.asv_entry(named, series),
            **{key: self.entry[key] for key in ("params", "param_names", "code")},
        }
