"""The few calls of PyTorch that the self-test makes, on the simulated driver, where the real one cannot run."""

import ctypes
import sys
import time
from types import SimpleNamespace

_driver = ctypes.CDLL("libcuda.so.1")
_handle = ctypes.pointer(ctypes.c_int(0))
_allocated = [0, 0]  # by card
__version__, uint8, float32 = "stand-in", 1, 4
version = SimpleNamespace(git_version="none", cuda="13.0")
backends = SimpleNamespace(
    cuda=SimpleNamespace(matmul=SimpleNamespace()),
    cudnn=SimpleNamespace(version=lambda: 9, benchmark=False, allow_tf32=True, enabled=True, deterministic=False),
)
get_default_dtype = is_autocast_enabled = is_grad_enabled = bool


class Tensor:
    is_cuda = True

    def __init__(self, size, device):
        card, self.bytes, self.address = int(device.partition(":")[2] or 0), size, ctypes.c_void_p()
        assert device.startswith("cuda") and not _driver.cudaSetDevice(card)
        assert not _driver.cudaMalloc(ctypes.byref(self.address), ctypes.c_size_t(size)) and not _driver.cudaSetDevice(
            0
        )
        _allocated[card] += size

    def copy_(self, other):
        _driver.cudaMemcpyAsync(self.address, other.address, ctypes.c_size_t(self.bytes), 3)

    def __getitem__(self, *_):
        return self

    __add__ = uniform_ = __getitem__

    def item(self):
        return _driver.cudaDeviceSynchronize()


def zeros(shape, device, dtype=float32):
    tensor = Tensor(dtype * (shape[0] * shape[1] if isinstance(shape, tuple) else shape), device)
    tensor.size = shape[0] if isinstance(shape, tuple) else shape
    return tensor


ones = zeros


def mm(left, right, out):
    _driver.cublasSgemm_v2(_handle, 0, 0, left.size, left.size, left.size)


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        _driver.cudaDeviceSynchronize()
        self.moment = time.monotonic()

    def elapsed_time(self, later):
        return 1000 * (later.moment - self.moment)


cuda = sys.modules["torch.cuda"] = SimpleNamespace(
    is_initialized=lambda: True,
    synchronize=_driver.cudaDeviceSynchronize,
    Event=Event,
    empty_cache=bool,
    device_count=lambda: 2,
    memory_allocated=_allocated.__getitem__,
    max_memory_allocated=_allocated.__getitem__,
    reset_peak_memory_stats=bool,
    _sleep=lambda cycles: _driver.simgpu_spin(ctypes.c_double(cycles)),
)
