"""Waiting for the work that any library has queued: in MXNet's engine, in JAX's CPU client, and on the card.

A timeraw_*'s interpreter runs this file by itself, before a statement that may be timed importing any module. So
it imports only `sys`, and its annotations are quoted where they would need more.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Thread
    from typing import Any, Callable, Iterator

# With these statuses the driver says that CUDA has not been started in this process, or cannot be: not initialised,
# shutting down, a stub library, no device, and three ways in which the system does not suit the driver.
NOT_STARTED = (3, 4, 34, 100, 802, 803, 804)
# These say that the thread's context has been destroyed, and its work with it.
CONTEXT_IS_GONE = (201, 709)
# These are from <dlfcn.h> and <link.h>. In a link_map, l_next follows an address, a name and a pointer.
RTLD_NOLOAD, RTLD_DI_LINKMAP, NAME_FIELD, NEXT_FIELD = 4, 2, 1, 3


class CudaError(RuntimeError):
    """The driver reported a fault, usually that of a kernel which was launched earlier."""


class Driver:
    """The CUDA driver that another library has loaded. No method starts CUDA or creates a context."""

    def __init__(self, ctypes: "Any", library: "Any") -> None:
        self._ctypes, self.library = ctypes, library
        self._current = ctypes.c_void_p()
        self._get_current, self._into_current = library.cuCtxGetCurrent, ctypes.byref(self._current)
        self._flags, self._is_active = ctypes.c_uint(), ctypes.c_int()
        self._into_flags, self._into_is_active = ctypes.byref(self._flags), ctypes.byref(self._is_active)
        self._get_state = library.cuDevicePrimaryCtxGetState
        self._primaries: dict[int, int | None] = {}  # the handles, by device, once they are known

    def is_started(self) -> bool:
        return self._get_current(self._into_current) not in NOT_STARTED

    def synchronize(self) -> bool:
        """Wait for all streams of this thread's contexts, and of each card's primary context, which all threads
        share. Return whether there was any context."""
        status = self._get_current(self._into_current)
        if status in NOT_STARTED:
            return False
        if status:
            self._check(status)
        current = self._current.value
        found = is_alive = bool(current) and self._synchronize_current()
        for device in self._primaries or self._list_devices():
            if not (current and self._primaries[device] == current) and self._has_active_primary(device):
                self._synchronize_primary(device)
                found = True
        if is_alive and current not in self._primaries.values():
            self._synchronize_lower_contexts()
        return found

    def active_devices(self) -> "list[int]":
        """Return the devices whose primary context some library has created."""
        devices = (self._primaries or self._list_devices()) if self.is_started() else ()
        return [device for device in devices if self._has_active_primary(device)]

    def each_context(self) -> "Iterator[int]":
        """Make each card's primary context current in turn, if it is active, and then this thread's own."""
        context, primaries = self._ctypes.c_void_p(), []
        for device in self.active_devices():
            self.call("cuDevicePrimaryCtxRetain", self._ctypes.byref(context), device)
            self.call("cuCtxPushCurrent_v2", context)
            try:
                primaries.append(context.value)
                yield primaries[-1]
            finally:
                self.library.cuCtxPopCurrent_v2(self._ctypes.byref(context))
                self.library.cuDevicePrimaryCtxRelease_v2(device)
        if self.is_started() and self._current.value not in (None, *primaries) and self._synchronize_current():
            yield self._current.value

    def call(self, function: str, *arguments: object) -> None:
        self._check(getattr(self.library, function)(*arguments))

    def _list_devices(self) -> "dict[int, int | None]":
        count, device = self._ctypes.c_int(), self._ctypes.c_int()
        self._check(self.library.cuDeviceGetCount(self._ctypes.byref(count)))
        for ordinal in range(count.value):
            self._check(self.library.cuDeviceGet(self._ctypes.byref(device), ordinal))
            self._primaries[device.value] = None
        return self._primaries

    def _has_active_primary(self, device: int) -> bool:
        if status := self._get_state(device, self._into_flags, self._into_is_active):
            self._check(status)
        return self._is_active.value != 0

    def _synchronize_current(self) -> bool:
        status = self.library.cuCtxSynchronize()
        if status in CONTEXT_IS_GONE:
            return False
        self._check(status)
        return True

    def _synchronize_primary(self, device: int) -> None:
        """Borrow a primary context that is active, since retaining an inactive one would create it."""
        context = self._ctypes.c_void_p()
        self._check(self.library.cuDevicePrimaryCtxRetain(self._ctypes.byref(context), device))
        try:
            self._primaries[device] = context.value
            self._check(self.library.cuCtxPushCurrent_v2(context))
            try:
                self._synchronize_current()
            finally:
                self.library.cuCtxPopCurrent_v2(self._ctypes.byref(context))
        finally:
            self.library.cuDevicePrimaryCtxRelease_v2(device)

    def _synchronize_lower_contexts(self) -> None:
        """Wait for the contexts that lie under the current one on this thread's stack, and restore the stack."""
        top = self._ctypes.c_void_p()
        self._check(self.library.cuCtxPopCurrent_v2(self._ctypes.byref(top)))
        try:
            self._check(self._get_current(self._into_current))
            if self._current.value and self._synchronize_current():
                self._synchronize_lower_contexts()
        finally:
            self.library.cuCtxPushCurrent_v2(top)

    def _check(self, status: int) -> None:
        if status:
            text = self._ctypes.c_char_p()
            self.library.cuGetErrorString(status, self._ctypes.byref(text))
            raise CudaError(f"work on the card failed with CUDA error {status}: {(text.value or b'unknown').decode()}")


class Loader:
    """Finds the driver once some library has loaded it.

    A look that fails searches the disk. So it is repeated only after the dynamic loader's list of libraries has
    grown, which `next_library` shows at the cost of reading one pointer.
    """

    driver: "Driver | None" = None
    next_library: "Any" = None

    def look(self) -> None:
        if "ctypes" not in sys.modules and not _driver_is_mapped():
            return
        import ctypes

        self.next_library = self._end_of_the_list(ctypes)
        try:
            self.driver = Driver(ctypes, ctypes.CDLL("libcuda.so.1", RTLD_NOLOAD))
        except OSError:
            return

    @staticmethod
    def _end_of_the_list(ctypes: "Any") -> "Any":
        """Return the last library's pointer to the next. That library is held open, so that the pointer stays valid."""
        program, entry = ctypes.CDLL(None), ctypes.c_void_p()
        program.dlinfo(ctypes.c_void_p(program._handle), RTLD_DI_LINKMAP, ctypes.byref(entry))
        address, word = entry.value, ctypes.sizeof(entry)
        while (following := ctypes.c_void_p.from_address(address + NEXT_FIELD * word)).value:
            address = following.value
        program.dlopen(ctypes.c_void_p.from_address(address + NAME_FIELD * word), RTLD_NOLOAD | sys.getdlopenflags())
        return following


def _driver_is_mapped() -> bool:
    with open("/proc/self/maps", "rb") as maps:  # noqa: PTH123
        return b"/libcuda.so" in maps.read()


class JaxOnTheCpu:
    """JAX has no call that waits for everything, and a dropped result is in no list of arrays. But its CPU client
    runs a thread's computations in order, on each device and among those that span devices. So an empty computation
    that is queued last, a marker, ends last."""

    def __init__(self) -> None:
        self._client: Any = None
        self._markers: list[Callable[[], Any]] = []
        self._threads: list[Thread] = []

    def wait(self) -> bool:
        """Return whether JAX has been started. Asking JAX for its devices would start it."""
        client = getattr(sys.modules["jax._src.xla_bridge"], "_backends", {}).get("cpu")
        if client is None:
            return False
        if client is not self._client:
            self._client, self._markers = client, self._compile_markers(client.local_devices())
        for thread in self._threads.copy():
            if not thread.is_alive():
                self._threads.remove(thread)
            with sys.modules["jaxlib.xla_client"].execution_stream_id(id(thread)):
                self._run_markers()
        self._run_markers()
        sys.modules["jax"].effects_barrier()
        return True

    def _run_markers(self) -> None:
        for marker in self._markers:
            marker().block_until_ready()

    @staticmethod
    def _compile_markers(devices: "list[Any]") -> "list[Callable[[], Any]]":
        """Compile them ahead of time, so that a benchmark which clears JAX's caches does not pay for them again."""
        jax, numpy = sys.modules["jax"], sys.modules["numpy"]
        places = [jax.sharding.SingleDeviceSharding(device) for device in devices]
        if len(devices) > 1:
            mesh = jax.sharding.Mesh(numpy.array(devices), "devices")
            places.append(jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec()))
        with jax.disable_jit(False):
            return [jax.jit(lambda: numpy.int8(0), out_shardings=place).lower().compile() for place in places]

    def name_this_threads_stream(self, *_: object) -> None:
        """Give a new thread's computations a stream that a marker can follow. JAX's own names for streams are
        hidden. This is a profile function for `threading`, which removes itself at its first call."""
        sys.setprofile(None)
        client = sys.modules.get("jaxlib.xla_client")
        if client and hasattr(client, "execution_stream_id"):  # older releases have one stream for all threads
            thread = sys.modules["threading"].current_thread()
            client._xla.set_execution_stream_id(id(thread))
            self._threads.append(thread)


_loader, jax_on_the_cpu = Loader(), JaxOnTheCpu()


def driver() -> "Driver | None":
    """Return the CUDA driver, if this process has loaded it."""
    if _loader.driver is None and (_loader.next_library is None or _loader.next_library):
        _loader.look()
    return _loader.driver


def drain() -> bool:
    """Return when all queued work is done, with whether any library could have had some.

    The driver comes last, since MXNet's own threads launch the kernels of the operators that it has queued.
    """
    modules, waited = sys.modules, False
    if "mxnet.ndarray" in modules:
        modules["mxnet.ndarray"].waitall()
        waited = True
    if "torch.cuda" in modules and modules["torch.cuda"].is_initialized():
        modules["torch.cuda"].synchronize()
        waited = True
    if "jax._src.xla_bridge" in modules:
        waited = jax_on_the_cpu.wait() or waited
    cuda = driver()
    return (cuda is not None and cuda.synchronize()) or waited


def waiting_clock(
    clock: "Callable[[], float]", before_a_timing: "Callable[[], object]" = lambda: None
) -> "Callable[[], float]":
    """Make a clock for timeit, which reads it once before the calls and once after them. It waits before each reading,
    so work that a setup left queued is not counted, and work that the calls left queued is.

    Looking for something to wait for can take a microsecond, so that is not counted where it finds nothing.
    """
    is_timing = False

    def read() -> float:
        nonlocal is_timing
        if is_timing:
            before_the_wait, is_timing = clock(), False
            return clock() if drain() else before_the_wait
        is_timing = True
        before_a_timing()
        drain()
        return clock()

    return read
