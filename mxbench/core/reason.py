"""Why a case has no number. Code decides by these, and never by a message's wording. Workers import this too."""

import enum


class Reason(str, enum.Enum):
    """Result files store the values, so none may change."""

    UNSUPPORTED = "unsupported"  # the device or the build lacks something, or the benchmark skips the case
    MISSING = "missing"  # the commit lacks a module, an argument or a step
    UNREADABLE = "unreadable"  # NVML or CUPTI gave no usable reading this time, as beside another process
    TOO_FEW_CARDS = "too_few_cards"
    OUT_OF_TIME = "out_of_time"  # --max-time left no time for it
    NO_BUILD = "no_build"  # the commit does not build
    INPUT = "input"  # the user's input or environment is at fault
    HOST_MEMORY = "host_memory"
    GPU_MEMORY = "gpu_memory"
    BUSY = "busy"  # the card accepts no further process
    TIMEOUT = "timeout"
    FAILED = "failed"  # any other error or crash

    @property
    def is_not_available(self) -> bool:
        """Tell whether the case is n/a, where nothing went wrong, as opposed to failed."""
        return self in (Reason.UNSUPPORTED, Reason.MISSING, Reason.OUT_OF_TIME) or self.may_pass

    @property
    def may_pass(self) -> bool:
        """Tell whether the same code may give a number on the same machine next time."""
        return self in (Reason.UNREADABLE, Reason.TOO_FEW_CARDS)

    @property
    def is_lack_of_memory(self) -> bool:
        return self in (Reason.HOST_MEMORY, Reason.GPU_MEMORY)

    @property
    def is_lack_of_room(self) -> bool:
        """Tell whether fewer processes at a time could help."""
        return self.is_lack_of_memory or self == Reason.BUSY
