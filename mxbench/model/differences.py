"""How far one variant's outputs lie from another's."""

from pathlib import Path

from ..worker import values
from .variant import Variant


def against_saved(variant: Variant, batch: int, saved: Path) -> dict[str, float]:
    """Give the errors against saved outputs, by output, in the saved order. Each error is relative to the saved
    output's largest value."""
    with variant.built(batch) as worker:
        errors = worker.call(values.against_saved, ["forward"], str(saved), by_norm=False)
    return {key.removeprefix("forward: "): error for key, error in errors.items()}


def drift(variant: Variant, batch: int, folder: Path) -> dict[str, str | float]:
    """Find the output that --dtype moved most, and how far. The model as stored runs without TF32."""
    saved = folder / "as-stored.npz"
    with variant.blamed():
        with variant.given(dtype=None).exact().built(batch) as worker:
            worker.call(values.save, ["forward"], str(saved))
        errors = against_saved(variant, batch, saved)
    output = max(errors, key=errors.__getitem__)
    return {"dtype": variant.arguments["dtype"], "output": output, "error": errors[output]}
