"""MXNet's own list of its operators. Nothing here runs one."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import mxnet as mx
from mxnet.base import _LIB, check_call

from ..on_mxnet import operator_names

# An operator registered as "_linalg_gemm" is mx.nd.linalg.gemm. Other names that start with "_" are private.
MODULES = ("contrib", "image", "linalg", "random", "sparse")
# By the name that it is registered under, which is private or deprecated.
RENAMED = {
    "Cast": "cast",
    "Concat": "concat",
    "Flatten": "flatten",
    "Pad": "pad",
    "Reshape": "reshape",
    "SliceChannel": "split",
    "SwapAxis": "swapaxes",
    "_copy": "identity",
}


def public_names() -> list[str]:
    prefixes = tuple(f"_{module}_" for module in MODULES)
    public = (name for name in operator_names() if name.startswith(prefixes) or not name.startswith("_"))
    return sorted({name for name in map(folded, public) if name and "backward" not in name})


def folded(name: str) -> str | None:
    """The one name that stands for this operator and its aliases. None where MXNet has no such operator."""
    handle = _handle(name)
    if handle is None:
        return None
    own, _ = _describe(handle)
    if own in RENAMED:
        return RENAMED[own]
    return own.lstrip("_") if function(own.lstrip("_")) else name.lstrip("_")


def function(name: str, api: Any = mx.sym) -> Callable[..., Any] | None:
    """From `mx.sym` or `mx.nd`."""
    module, _, rest = name.partition("_")
    found = getattr(api.op, name, None)
    return getattr(getattr(api, module), rest, None) if found is None and module in MODULES else found


def arguments(name: str) -> dict[str, str]:
    """Each with MXNet's description of its type."""
    return _describe(_handle(name))[1]


def input_names(name: str) -> list[str]:
    return [argument for argument, kind in arguments(name).items() if kind.startswith(("NDArray", "Symbol"))]


def input_count(name: str) -> int | None:
    """The most that it takes. None for any number."""
    return None if any(kind.endswith("[]") for kind in arguments(name).values()) else len(input_names(name))


def has_backward_operator(name: str) -> bool:
    """The registry does not say whether there is a gradient, but most are an operator with such a name."""
    module, _, rest = name.partition("_")
    stems = (name, f"_{name}", rest) if module in MODULES else (name,)
    return any(_exactly(f"_backward_{stem}") for stem in stems)


def _handle(name: str) -> ctypes.c_void_p | None:
    return _exactly(name) or (_exactly(f"_{name}") if name.partition("_")[0] in MODULES else None)


def _exactly(name: str) -> ctypes.c_void_p | None:
    handle = ctypes.c_void_p()
    return None if _LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle)) else handle


def _describe(handle: ctypes.c_void_p | None) -> tuple[str, dict[str, str]]:
    name, description, variadic, returns = (ctypes.c_char_p() for _ in range(4))
    names, types, texts = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    count = ctypes.c_uint()
    answers = (name, description, count, names, types, texts, variadic, returns)
    check_call(_LIB.MXSymbolGetAtomicSymbolInfo(handle, *map(ctypes.byref, answers)))
    return (name.value or b"").decode(), {names[i].decode(): types[i].decode() for i in range(count.value)}
