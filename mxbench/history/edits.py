"""Knowing a change by the lines that it adds and removes, which a squash, a rebase and a rewording all keep.

An edit is + or -, and the checksum of a line and its file's name. A binary file counts as one line.
"""

import zlib
from collections.abc import Set

MOST_KEPT = 100


def edits_in(patches: bytes) -> frozenset[str]:
    """Give the last edit of each line, from `Repository.patches` with the oldest patch first."""
    last: dict[int, str] = {}
    file, blobs = 0, [b"", b""]
    for line in patches.split(b"\n"):
        if line.startswith(b"diff --git "):
            file = zlib.crc32(b" ".join(sorted(line.split())))  # the revert of a rename swaps the two names
        elif line.startswith(b"index "):
            blobs = line.split()[1].split(b"..")
        elif line.startswith(b"Binary files "):
            last |= {zlib.crc32(blob, file): sign for blob, sign in zip(blobs, "-+", strict=True)}
        elif line.startswith((b">", b"<")) and (text := line[1:].rstrip()):
            last[zlib.crc32(text, file)] = "+" if line.startswith(b">") else "-"
    return frozenset(f"{sign}{checksum:08x}" for checksum, sign in last.items())


def sample_of(edits: Set[str]) -> str:
    """Keep the edits with the lowest checksums, so that two samples of much the same change agree."""
    return " ".join(sorted(edits, key=lambda edit: edit[1:])[:MOST_KEPT])


def share_made(sample: str, edits: Set[str]) -> float:
    """Give the fraction of a change's sampled edits that are among these edits."""
    own = sample.split()
    return len(edits & set(own)) / len(own) if own else 0


def share_undone(sample: str, edits: Set[str]) -> float:
    return share_made(sample.translate(str.maketrans("+-", "-+")), edits)
