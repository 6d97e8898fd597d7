"""A text file in blocks of whole lines, however it is compressed, encoded or ended."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..core.errors import UserError

BLOCK = 2**19
LONGEST_LINE = 2**25
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Give each block, with the number of its first line. Every line ends in "\\n"."""
    line = 1
    with path.open("rb") as raw:
        start = raw.peek(8)
        try:
            stream = next((open_(raw) for magic, open_ in DECOMPRESSORS.items() if start.startswith(magic)), raw)
            utf16 = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
            with io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", errors="replace") as text:
                while block := text.read(BLOCK):
                    rest = text.readline(LONGEST_LINE)
                    if len(rest) == LONGEST_LINE:
                        line += block.count("\n")
                        raise UserError(f"{path}, line {line}: it is longer than the limit of 32 MiB.")
                    block = (block + rest).removesuffix("\n") + "\n"
                    yield line, block
                    line += block.count("\n")
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise UserError(f"{path}, from line {line}: it is truncated or damaged ({error}).") from error
