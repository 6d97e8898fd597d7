"""Continuing the series that are stored under a hash of their class's source text.

That was the default version of a `Steps` in mxbench 1.0.0. Such a series keeps its version for as long as the
measured code stays the same. The proof is a text of the class, in the working tree or in git's history, that has the
stored hash and today's code hash. benchmarks.json then records that code hash, so the proof is needed once.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import io
import itertools
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core import console
from ..core.benchmark import Benchmark, ClassBenchmark
from ..core.code_hash import Definitions, code_hash, definitions
from ..core.errors import UserError
from ..subject.git import Repository
from . import folder

STORED_VERSION = re.compile(rb'"\d+\.([0-9a-f]{12}|[0-9a-f]{16})"')
SOURCE_DIGITS = 12
MOST_COMBINATIONS = 200_000  # of the texts of a class and of its bases


def with_stored_versions(benchmarks: Sequence[Benchmark], results: Path, benchmark_folder: Path) -> list[Benchmark]:
    """Give each `Steps` that declares no version the one under which its code's results are stored."""
    search = _Search(results, benchmark_folder)
    return [
        replace(benchmark, version=search.version(benchmark))
        if isinstance(benchmark, ClassBenchmark) and benchmark.code_hash
        else benchmark
        for benchmark in benchmarks
    ]


class _Search:
    def __init__(self, results: Path, benchmarks: Path) -> None:
        self._results, self._benchmarks = results, benchmarks

    def version(self, benchmark: ClassBenchmark) -> str:
        entry = self._listed.get(benchmark.metric("forward").name, {})
        listed = str(entry.get("version", "")).partition(".")[2]
        if entry.get("code_hash") == benchmark.code_hash:
            return listed
        if benchmark.code_hash in self._stored or not any(len(each) == SOURCE_DIGITS for each in self._stored):
            return benchmark.code_hash
        present = _read([Path(file) for file, _ in benchmark.defined_in])
        proved = self._code_hashes(benchmark, present)
        if benchmark.code_hash not in proved.values():
            proved = self._code_hashes(benchmark, [*present, *self._past_sources])
        continued = [version for version, code in proved.items() if code == benchmark.code_hash]
        if continued:
            return listed if listed in continued else continued[0]
        if len(listed) == SOURCE_DIGITS and listed in self._stored - proved.keys() and "code_hash" not in entry:
            console.warn(
                f"{benchmark.name} starts a new series, since git's history lacks the code that its results were "
                f'measured with. If it still measures the same, set version = "{listed}" on it.'
            )
        return benchmark.code_hash

    def _code_hashes(self, benchmark: ClassBenchmark, sources: Sequence[str]) -> dict[str, str]:
        """Find the code hash of each stored version that these sources account for, the newest first."""
        found = {}
        for style in itertools.product((True, False), repeat=2):
            texts = [dict(_texts(sources, name, *style)) for _, name in benchmark.defined_in]
            for chosen in itertools.islice(itertools.product(*texts), MOST_COMBINATIONS):
                version = hashlib.sha256("".join(chosen).encode()).hexdigest()[:SOURCE_DIGITS]
                if version in self._stored and version not in found:
                    found[version] = code_hash([each[text] for each, text in zip(texts, chosen, strict=True)])
        return found

    @functools.cached_property
    def _listed(self) -> Mapping[str, Mapping[str, Any]]:
        return folder.read_listed(self._results)[0]

    @functools.cached_property
    def _stored(self) -> set[str]:
        """Find every hash that is a version in some file. Searching the bytes is many times faster than parsing
        them."""
        found = set()
        for path in (path for path in self._results.glob("*/*") if path.is_file()):
            with contextlib.suppress(OSError):
                found.update(STORED_VERSION.findall(path.read_bytes()))
        return {version.decode() for version in found}

    @functools.cached_property
    def _past_sources(self) -> list[str]:
        with contextlib.suppress(UserError, OSError):
            if repository := Repository.around(self._benchmarks.resolve()):
                return [_decoded(content) for content in repository.past_modules(self._benchmarks.resolve())]
        return []


def _read(files: Sequence[Path]) -> list[str]:
    return [_decoded(file.read_bytes()) for file in dict.fromkeys(files) if file.is_file()]


def _decoded(content: bytes) -> str:
    """Decode a module as `inspect` does. One that Python could not read is taken as empty."""
    try:
        text = importlib.util.decode_source(content)
    except (SyntaxError, UnicodeError):
        return ""
    return text if text.endswith("\n") else f"{text}\n"


def _texts(
    sources: Sequence[str], name: str, with_decorators: bool, with_last_comments: bool
) -> Iterator[tuple[str, Definitions]]:
    """Yield what `inspect.getsource` gave for the class in each source. Where it begins and ends varies with Python."""
    for source in (source for source in sources if name.rpartition(".")[2] in source):
        lines = io.StringIO(source).readlines()
        with contextlib.suppress(SyntaxError, ValueError, tokenize.TokenError):
            found = definitions(source, name)
            for node in found:
                first: ast.expr | ast.stmt = node.decorator_list[0] if with_decorators and node.decorator_list else node
                rest = lines[first.lineno - 1 :]
                yield (
                    "".join(
                        inspect.getblock(rest) if with_last_comments else lines[first.lineno - 1 : node.end_lineno]
                    ),
                    found,
                )
