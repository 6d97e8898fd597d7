"""`mxbench clean`"""

import argparse
import contextlib
import os
import shutil
from pathlib import Path

from ..core import errors
from ..core.units import readable
from ..machine.locks import hold_checkout
from ..subject.disk import bytes_of, items_of
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table

WORTH_SAYING_BYTES = 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--dry-run", action="store_true", help="only say what takes the disk")
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.nearest(arguments.config)
    removes = not arguments.dry_run and any(item.is_removable for item in items_of(project))
    with hold_checkout(project.cache) if removes else contextlib.nullcontext():
        items = sorted(items_of(project), key=lambda item: not item.is_removable)
        removable = [item.path for item in items if item.is_removable]
        sizes, linked = bytes_of(removable)
        total, sizes = sum(sizes), sizes + bytes_of([item.path for item in items[len(removable) :]])[0]
        for path in removable if removes else ():
            _remove(path)
    listed = sorted(zip(items, sizes, strict=True), key=lambda each: -each[1])
    if arguments.json:
        found = [
            {
                "path": os.path.relpath(item.path),
                "what": item.what,
                "bytes": size,
                "removed": removes and item.is_removable,
            }
            for item, size in listed
        ]
        print_json({"items": found, "freed": total - linked if removes else 0})
        return errors.OK
    fate = "removed" if removes else "can be removed"
    rows = [
        {
            "folder": os.path.relpath(item.path),
            "holds": item.what,
            "size": readable(size, "bytes"),
            "is": fate if item.is_removable else "kept",
        }
        for item, size in listed
    ]
    if rows:
        print_table(rows, left={"folder", "holds", "is"})
    amount = readable(total, "bytes")
    lines = [
        f"Removed {amount}. The next run builds what it needs."
        if removes
        else f"`mxbench clean` would remove {amount}."
    ]
    if linked >= WORTH_SAYING_BYTES:
        lines.append(
            f"uv's cache shares {readable(linked, 'bytes')} of that, which only `uv cache clean` frees as well."
        )
    print_lines(lines if removable else ["There is no environment or cache to remove."])
    return errors.OK


def _remove(folder: Path) -> None:
    """Take away first what marks an environment as whole, so that an interruption leaves none that passes for it."""
    if (folder / "asv-env-info.json").is_file():
        (folder / "mxbench-made-in").touch()  # by which a later clean still knows it
    for mark in ("asv-env-info.json", "requirements.txt"):
        (folder / mark).unlink(missing_ok=True)
    shutil.rmtree(folder)
