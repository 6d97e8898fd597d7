"""Reading and overwriting the arrays that a step returns, whichever library made them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ...core.errors import BadInput

# The methods by which other libraries copy an array to the host: Numba's; Warp's, TensorFlow's and ONNX Runtime's;
# and that of SciPy's sparse matrices.
TO_THE_HOST = ("copy_to_host", "numpy", "toarray")


def _is_a(array: Any, module: str, name: str) -> bool:
    """Test the type without importing its library."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def to_numpy(array: Any) -> np.ndarray:
    """Return a copy, which later steps do not change."""
    if hasattr(array, "asnumpy"):
        return array.asnumpy()
    if _is_a(array, "torch", "Tensor"):
        tensor = array.detach().cpu()
        return (
            (tensor.float() if tensor.dtype is getattr(sys.modules["torch"], "bfloat16", None) else tensor)
            .numpy()
            .copy()
        )
    if hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):  # CuPy's and PyCUDA's
        return array.get()
    method = next((getattr(array, name) for name in TO_THE_HOST if hasattr(array, name)), None)
    values = np.array(method() if method else array)
    if values.dtype.kind in "biuc" or values.dtype.type in (np.float16, np.float32, np.float64, np.longdouble):
        return values
    if np.can_cast(values.dtype, np.float32):  # such as JAX's bfloat16, which NumPy cannot save
        return values.astype(np.float32)
    raise BadInput(
        f"A workload's arrays must hold numbers that NumPy can read, and a {type(array).__name__} does not. "
        "Return the library's own array, or one that has a numpy() method."
    )


def as_numpy(array: Any) -> np.ndarray:
    """Return a NumPy array as it is, and a copy of any other."""
    return array if isinstance(array, np.ndarray) else to_numpy(array)


def overwrite(array: Any, value: float | np.ndarray) -> bool:
    """Fill the array in place, and return whether that can be done. JAX's arrays, for one, cannot be changed."""
    if _is_a(array, "mxnet.ndarray", "NDArray"):
        _overwrite_mxnet(array, value)
    elif _is_a(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        with torch.inference_mode():  # a tensor that was made in this mode can be changed in no other
            array.detach().copy_(torch.as_tensor(value))
    elif isinstance(array, np.ndarray) and array.flags.writeable:
        array[...] = _filled(array, value)
    elif _is_a(array, "onnxruntime", "OrtValue"):
        array.update_inplace(_filled(array, value))
    elif _is_a(array, "warp", "array"):
        array.assign(_filled(array, value))
    elif hasattr(array, "copy_to_device"):  # Numba's
        array.copy_to_device(_filled(array, value))
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "set") and array.flags.c_contiguous:
        array.set(_filled(array, value))
    else:
        return False
    return True


def is_constant(array: Any) -> bool:
    """Return whether this is a kind of array that no step can write again, so that each must return a new one."""
    return _is_a(array, "jax", "Array") or _is_a(array, "tensorflow", "Tensor")


def _filled(array: Any, value: float | np.ndarray) -> np.ndarray:
    values = np.array(to_numpy(array), order="C")
    values[...] = np.asarray(value).astype(values.dtype)
    return values


def _overwrite_mxnet(array: Any, value: float | np.ndarray) -> None:
    nd = sys.modules["mxnet.ndarray"]
    array = array.as_nd_ndarray()  # of the NumPy interface, as Gluon's are in MXNet 2
    dense = array if array.stype == "default" else nd.empty(array.shape, array.context, array.dtype)
    if dense.size and isinstance(value, (int, float)):
        dense[:] = value
    elif dense.size:  # assigning a NumPy array fails on one in oneDNN's layout
        nd.array(value, dtype=array.dtype).copyto(dense)
    if dense is not array:
        dense.tostype(array.stype).copyto(array)
