"""A statement that `mxbench time` is given, as a `Benchmark`. Workers import this too."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from .benchmark import ANY_FRAMEWORK, Benchmark
from .metric import GPU_TIME, Metric
from .ordinary_benchmark import TIME


@dataclass(frozen=True)
class StatementBenchmark(Benchmark):
    """`Benchmark` says what each method is for."""

    has_outputs: ClassVar[bool] = False
    declares_its_device: ClassVar[bool] = False
    has_fixed_threads: ClassVar[bool] = False

    statement: str = ""
    setup: str = ""
    imports: str = ""  # the lines with which the setup begins, if a parent may run them for all processes

    @staticmethod
    def of(statement: str, setup: str, imports: str) -> StatementBenchmark:
        return StatementBenchmark(
            "time",
            1,
            small=[],
            framework=ANY_FRAMEWORK,
            trains=False,
            shares_process=False,
            audit="off",
            statement=statement,
            setup=setup,
            imports=imports,
        )

    @property
    def steps(self) -> list[str]:
        return [TIME]

    @property
    def series(self) -> list[str]:
        return self.steps

    @property
    def unasked_series(self) -> list[str]:
        return [GPU_TIME]

    @property
    def shared_import(self) -> str:
        return self.imports

    def metric(self, series: str) -> Metric:
        return Metric(self.name, "seconds", str(self.version)) if series == TIME else super().metric(series)
