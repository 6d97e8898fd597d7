"""How a file in the benchmark folder declares what to measure. Workers import this too."""

from __future__ import annotations

import abc
import importlib
import inspect
import itertools
import sys
from types import MappingProxyType
from typing import Any, Callable, Mapping, Sequence

from .core.benchmark import ClassBenchmark, FoundCases, declared_cards
from .core.case_names import Params
from .core.code_hash import code_hash, definitions
from .core.direction import declared_direction
from .core.errors import Missing
from .core.parameters import StandIn, StandIns, Text, distinct, unmasked

# The attributes of a `Steps` that a `Benchmark` takes over as they are.
SETTINGS = (
    "framework",
    "trains",
    "uses_gpu",
    "verifies_full",
    "note",
    "floor",
    "beyond_floor",
    "audit",
    "shares_process",
    "only_by_name",
    "compared_over",
    "comes_first",
)
FURTHER_KEYWORDS = ("checks", "limits", "settable", "timeout", "higher_is_better", "cards")  # that `Suite` takes


def grid(**axes: Sequence[Any]) -> list[Params]:
    """List every combination of the axes' values."""
    return [dict(zip(axes, values)) for values in itertools.product(*axes.values())]


class Steps(abc.ABC):
    """An asv benchmark of a forward pass, and of a forward and backward pass. Subclasses give `build`.

    asv's own runner calls the methods below. mxbench calls only `build`, and stores the results as NAME.SERIES.
    """

    name: str  # by default, that of the class
    version: int | str  # by default, a hash of the class's measured code
    params: Sequence[Any] = ()
    param_names: Sequence[str] = ()
    # The cases of the size `small`, each a tuple in the order of `param_names`, or a dict. By default, all of `params`.
    small: Sequence[Any] | None = None
    # Cases of the size `full` that lie outside `params`, as dicts. asv's own runner does not see them.
    further: Sequence[Params] = ()
    # These are described in `Benchmark`.
    framework, trains, uses_gpu, verifies_full, note = "mxnet", True, True, True, ""
    floor: str | None = None
    beyond_floor = ""
    comes_first = False  # which a subclass does not inherit
    cards: int | str = 1  # or the name of the parameter that says how many
    higher_is_better: bool | None = None
    audit, shares_process, only_by_name = "fail", True, False
    checks: Sequence[Params] = ()
    compared_over: Sequence[str] = ()
    limits: Mapping[str, int | Sequence[str]] = MappingProxyType({})
    settable: Sequence[str] = ()  # besides the named arguments of `build`

    device = "cpu"  # or "gpu"; set before `build` is called
    timeout: float = 600  # for asv's own runner, unless a subclass sets it; a card's libraries take minutes to load
    _sweep: Sequence[Params] = ({},)  # the combinations of `params`, as declared
    _has_version = False
    _default_dtype = "float32"  # of a case that has no such parameter

    @abc.abstractmethod
    def build(self, *args: Any, **params: Any) -> Any:
        """Do all that is not to be timed, and return a `bench_models.workload.Workload`."""

    def find_cases(self) -> FoundCases:
        """Find the cases, in a benchmark whose cases depend on the framework under test. It is called with that
        imported."""
        raise NotImplementedError

    def least_values(self, params: Params) -> float:
        """Count the values that a case holds at the least, by which a --set that cannot fit is refused."""
        return 0

    def setup(self, *values: Any) -> None:
        from .stock_runner import once_a_process

        self._ready = once_a_process(self, dict(zip(self.param_names, values)))

    def time_forward(self, *values: Any) -> None:
        self._ready.step("forward")

    def time_forward_backward(self, *values: Any) -> None:
        self._ready.step("forward_backward")

    def track_gpu_memory(self, *values: Any) -> float:
        return self._ready.gpu_memory()

    track_gpu_memory.unit = "bytes"  # type: ignore[attr-defined]

    def __init_subclass__(cls) -> None:
        """asv runs only combinations of `params`, so those are widened to hold the small cases."""
        declared = vars(cls)
        cls.name = declared.get("name", cls.__name__)
        cls.comes_first = declared.get("comes_first", False)
        cls._has_version = cls._has_version or "version" in declared
        if not cls._has_version:
            cls.version = _default_version(cls)
        if not cls.trains:
            cls.time_forward_backward = None  # type: ignore[assignment]
        if "params" in declared:
            given = list(cls.params)
            axes = given if not given or isinstance(given[0], (list, tuple)) else [given]
            if len(axes) != len(cls.param_names):
                raise ValueError(f"{cls.__name__} has {len(axes)} lists in params, and needs a param_name for each")
            cls._sweep = grid(**dict(zip(cls.param_names, axes)))
        cases = [*(case for case in cls._small() if list(case) == list(cls.param_names)), *cls._sweep]
        cls.params = [_distinct([case[name] for case in cases]) for name in cls.param_names]

    @classmethod
    def _small(cls) -> list[Params]:
        def named(case: Any) -> Params:
            values = case if isinstance(case, (list, tuple)) else [case]
            if len(values) != len(cls.param_names):
                raise ValueError(f"the small case {case!r} of {cls.__name__} does not fit {cls.param_names}")
            return dict(zip(cls.param_names, values))

        return [c if isinstance(c, Mapping) else named(c) for c in (cls._sweep if cls.small is None else cls.small)]

    @classmethod
    def _describe(cls, module: str, attribute: str) -> ClassBenchmark:
        where: dict[str, Any] = {"module": module, "attribute": attribute, **{s: getattr(cls, s) for s in SETTINGS}}
        arguments = list(inspect.signature(cls.build).parameters.values())[1:]
        named = [each.name for each in arguments if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        replaced = stand_ins_of(cls).replace
        small, full = ([replaced(case) for case in cases] for cases in (cls._small(), [*cls._sweep, *cls.further]))
        if not cls._has_version:
            places = [(inspect.getfile(each), each.__qualname__) for each in _own_classes(cls)]
            where.update(code_hash=cls.version, defined_in=places)
        where.update(
            checks=[replaced(case) for case in cls.checks],
            higher_is_better=declared_direction(cls.name, [cls], is_a_track=False),
            timeout=_own_timeout(cls),
            default_dtype=cls._default_dtype,
            defaults=_defaults(cls, arguments, [*small, *full]),
            pretty_name=str(getattr(cls, "pretty_name", None) or ""),
            limits={**_choices([*small, *full]), **cls.limits},
            settable=[*named, *cls.settable],
            finds_cases=cls.find_cases is not Steps.find_cases,
            knows_its_size=cls.least_values is not Steps.least_values,
            **declared_cards(cls.name, cls.cards, {name for case in (*small, *full) for name in case}),
        )
        return ClassBenchmark(cls.name, cls.version, small, full, **where)


def stand_ins_of(steps: Steps | type[Steps], found: FoundCases | None = None) -> StandIns:
    """Choose the stand-ins for the values of a class's cases, which are the `found` ones if it finds them."""
    cases = [*found.small, *found.full] if found else [*steps._sweep, *steps.further, *steps._small()]
    return StandIns([*cases, *steps.checks])


def found_cases(steps: Steps) -> FoundCases:
    """Call `find_cases`, and make its values fit to leave the worker."""
    found = steps.find_cases()
    replaced = stand_ins_of(steps, found).replace
    return FoundCases(*([replaced(case) for case in cases] for cases in (found.small, found.full, found.forward_only)))


def arguments_of(steps: Steps, params: Params, shown: Callable[[str], str] = str) -> Params:
    """Turn a case's parameters back into the values that the class declared."""
    params = {name: unmasked(value) for name, value in params.items()}
    if not any(isinstance(value, StandIn) for value in params.values()):
        return params
    finds_cases = type(steps).find_cases is not Steps.find_cases
    return stand_ins_of(steps, steps.find_cases() if finds_cases else None).restore(params, shown)


def _choices(cases: Sequence[Params]) -> dict[str, list[str]]:
    """List the values of each parameter that holds only objects, since --set can give it no other."""
    values = {
        name: [case[name] for case in cases if name in case] for name in {name for case in cases for name in case}
    }
    return {
        name: list(dict.fromkeys(map(str, each)))
        for name, each in values.items()
        if all(isinstance(v, Text) for v in each)
    }


def _defaults(cls: type[Steps], arguments: Sequence[inspect.Parameter], cases: Sequence[Params]) -> Params:
    """Give the default of each parameter that only some cases have, where it is a text or a number."""
    known = {"dtype": cls._default_dtype, **{each.name: each.default for each in arguments}}
    optional = {name for name in known if 0 < sum(name in case for case in cases) < len(cases)}
    return {name: known[name] for name in sorted(optional) if isinstance(known[name], (str, int, float))}


def _own_timeout(cls: type[Steps]) -> float | None:
    """Return the `timeout` that the class or one of its bases sets, other than the default of `Steps`."""
    timeout = next(
        (vars(base)["timeout"] for base in cls.__mro__ if base is not Steps and "timeout" in vars(base)), None
    )
    if timeout is not None and not (isinstance(timeout, (int, float)) and timeout > 0):
        raise ValueError(f"the timeout of {cls.__name__} must be a positive number of seconds, not {timeout!r}")
    return timeout


def _distinct(values: Sequence[Any]) -> list[Any]:
    kept = distinct(values)
    return sorted(kept) if all(isinstance(value, (int, float)) for value in kept) else kept


def _own_classes(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if issubclass(base, Steps) and base is not Steps]


def _default_version(cls: type) -> str:
    classes = [definitions(inspect.getsource(sys.modules[c.__module__]), c.__qualname__) for c in _own_classes(cls)]
    if not all(classes):
        raise ValueError(f"{cls.__name__} or a base of it has no class statement to hash, so it needs a `version`")
    return code_hash(classes)


class PassesParametersOn(Steps):
    """The base of what `Suite` makes."""

    workload: str
    arguments: Params
    settable = ("dtype",)
    _has_version = True
    # Its cases form no grid, so asv's own runner is not to see it.
    time_forward = time_forward_backward = track_gpu_memory = None  # type: ignore[assignment]

    def build(self, /, **params: Any) -> Any:
        return build_workload(self.workload, self.device, {**self.arguments, **params})


def Suite(
    name: str,
    version: int | str,
    small: Sequence[Params],
    full: Sequence[Params] = (),
    workload: str | None = None,
    arguments: Params | None = None,
    **attributes: Any,
) -> type[Steps]:
    """Make a `Steps` that passes each case's parameters, and `arguments`, to the `build` of a module in bench_models.

    That module is `workload`, or else `name`. Any further keyword is an attribute of a `Steps`, such as `trains`.
    """
    if unknown := [key for key in attributes if key not in (*SETTINGS, *FURTHER_KEYWORDS)]:
        raise TypeError(f"Suite() takes no {unknown[0]!r}")
    arguments = dict(arguments or {})
    attributes.update(name=name, version=version, small=small, full=full, further=full, _sweep=())
    attributes.update(
        workload=workload or name, arguments=arguments, _default_dtype=str(arguments.get("dtype", "float32"))
    )
    return type(name, (PassesParametersOn,), attributes)


def build_workload(module: str, device: str, arguments: Params) -> Any:
    """Call the `build` of a module in bench_models."""
    found = importlib.import_module(f"bench_models.{module}")
    if not hasattr(found, "build"):
        raise Missing(f"bench_models.{module} has no `build` at this commit")
    return found.build(device, **arguments)
