"""The total time that `--max-time` allows."""

import math
import time


class Deadline:
    def __init__(self, minutes: float | None = None) -> None:
        self._end = math.inf if minutes is None else time.monotonic() + 60 * minutes

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def is_set(self) -> bool:
        return self._end < math.inf

    @property
    def has_passed(self) -> bool:
        return not self.seconds_left

    def part(self, parts: int) -> "Deadline":
        """Give the first of that many equal parts of the time left."""
        return Deadline(self.seconds_left / 60 / parts)

    def __getstate__(self) -> dict[str, float]:
        """Pickle it by the wall clock, since each host of a cluster has a monotonic one of its own."""
        return {"end": time.time() + self.seconds_left}

    def __setstate__(self, state: dict[str, float]) -> None:
        self._end = time.monotonic() + state["end"] - time.time()
