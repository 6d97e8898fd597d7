"""Numbers in the units that people read."""

SCALES = {
    "seconds": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")],
    "joules": [(1.0, "J"), (1e-3, "mJ"), (1e-6, "µJ")],
}
ROUNDS_UP = 0.9995  # from here a value is shown as 1.00 of the next unit


def digits(value: float) -> str:
    """Write a number in at least three significant digits, with no exponent."""
    size = abs(value)
    return f"{value:,.{0 if size >= 99.95 else 1 if size >= 9.995 else 2 if size >= 0.1 else 4}f}"


def readable(value: float, unit: str) -> str:
    if unit not in SCALES:  # a track_* names its own
        return f"{value:,.6g} {unit}"
    scale, symbol = next((step for step in SCALES[unit] if abs(value) >= ROUNDS_UP * step[0]), SCALES[unit][-1])
    return f"{digits(value / scale)} {symbol}"


def duration(seconds: float) -> str:
    """Rounded as befits an estimate."""
    if seconds < 120:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"


def percent(ratio: float) -> str:
    """Write a ratio as a change, such as "+20%" or "-1.5%"."""
    return f"{ratio - 1:+.{0 if abs(ratio - 1) >= 0.0995 else 1}%}"
