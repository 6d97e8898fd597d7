"""The files that flags ask a command to write. It replaces only what the same flag has written before.

Few formats have room for a mark of ours, and a mark would stay in a file that someone has edited. So the digest of
each file that is written is kept in the project's cache.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import UserError
from ..store.files import check_writable, is_stream, write_atomically

BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class OutputFile:
    flag: str
    path: Path
    cache: Path

    def check(self, others: Iterable[str | Path] = ()) -> None:
        """Refuse a path at which something would be lost. `others` are the command's inputs and further outputs."""
        check_writable(self.path)
        if is_stream(self.path):
            return
        if os.path.realpath(self.path) in map(os.path.realpath, others):
            raise UserError(f"{self.flag} names {self.path}, which this command also uses. Choose another name.")
        if self.path.exists() and self.path.stat().st_size and not self._is_ours():
            raise UserError(
                f"{self.flag} would replace {self.path}, which is not as an earlier {self.flag} in this project left "
                "it. Choose another name, or delete the file."
            )

    def write(self, content: bytes) -> None:
        self.check()  # again, since the work may have taken hours
        write_atomically(self.path, content)
        self.remember()

    def remember(self) -> None:
        """Record the file as this flag's, which `write` does by itself."""
        if not is_stream(self.path):
            write_atomically(self._record, self._digest())

    def _is_ours(self) -> bool:
        return self._record.is_file() and self._record.read_bytes() == self._digest()

    @property
    def _record(self) -> Path:
        name = os.fsencode(f"{self.flag} {os.path.realpath(self.path)}")
        return self.cache / "outputs" / hashlib.sha256(name).hexdigest()

    def _digest(self) -> bytes:
        digest = hashlib.sha256()
        with self.path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                digest.update(block)
        return digest.digest()


def output_file(flag: str, path: Path | None, cache: Path, others: Iterable[str | Path] = ()) -> OutputFile | None:
    """Check the file that a flag names, if it was given. Call it before any work."""
    if path is None:
        return None
    file = OutputFile(flag, path, cache)
    file.check(others)
    return file
