"""Runs the manual's examples, and writes their output into it: `python -m scripts.manual [PAGE...]`.

Each page has a folder of its own. A block of Python, TOML or JSON is saved there, under the name in its first line.
Each line of an `sh` block is run, and so is each line of a `console` block that begins with $, whose output follows it.
A command's comment says where it is not to exit 0, and whether it needs cards or Slurm.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .scratch import BIN, ROOT, commit, copy_project, git
from .sparse_speed import write_log

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
IN_AN_EMPTY_FOLDER = ("tutorial", "benchmarks")
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMANDS = {
    "console": re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE),
    "sh": re.compile(r"^(?!make test\b)(.+)\n()", re.MULTILINE),  # `make test` is CI's own
}
MOST_LINES = 24
WHO = {"NAME": "scratch", "EMAIL": "scratch@example.invalid"}
AS_SOMEONE = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in WHO.items()}


@dataclass(frozen=True)
class Example:
    command: str
    sample: str | None  # as the page has it, in a `console` block
    span: tuple[int, int]  # of that, in the page
    output: str


def pages_with_examples() -> list[Path]:
    return [page for page in PAGES if any(block[1] in COMMANDS for block in BLOCK.finditer(page.read_text()))]


def run_examples(page: Path, parent: Path, needs: str = "", wrapper: Sequence[str | Path] = ()) -> Iterator[Example]:
    """Run the commands that need nothing but a CPU, or else those that need "cards" or "Slurm"."""
    folder, text = _folder_for(page, parent), page.read_text()
    for block in BLOCK.finditer(text):
        if block[1] in COMMANDS:
            for found in COMMANDS[block[1]].finditer(text, *block.span(2)):
                if found[1].partition("# needs ")[2] == needs:
                    output = _run(found[1], folder, wrapper, "gpu" if needs else "cpu").replace(str(parent), "~")
                    yield Example(found[1], found[2] if block[1] == "console" else None, found.span(2), output)
        elif block[1] != "text":
            named = re.match(r"(?:#|//) (\S+\.\w+)\n", block[2])
            assert named, f"{page.name} has a block that does not begin with its file's name: {block[2]}"
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(block[2])


def _folder_for(page: Path, parent: Path) -> Path:
    """Make an empty folder, or a copy of this project. The README's is whole, since `make` installs from it."""
    folder = parent / ("net" if page.stem in IN_AN_EMPTY_FOLDER else "mxbench")
    folder.mkdir()
    if page.stem not in IN_AN_EMPTY_FOLDER:
        copy_project(folder)
    if page.stem == "README":
        for name in git(ROOT, "ls-files", "Makefile", "mxbench", "requirements", "scripts/get-uv.sh").splitlines():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        commit(folder, "Add the instrument")
    if "clicks.libsvm" in page.read_text():
        write_log(folder / "clicks.libsvm", 20_000)
    return folder


def _run(command: str, folder: Path, wrapper: Sequence[str | Path], device: str) -> str:
    """On a noisy machine, any verdict may stay undecided."""
    environ = {**os.environ, **AS_SOMEONE, "PATH": f"{BIN}:{os.environ['PATH']}", "MXBENCH_DEVICE": device}
    shell = [*wrapper, "bash", "-o", "pipefail", "-c", command]
    done = subprocess.run(shell, cwd=folder, env=environ, capture_output=True, text=True, timeout=900)
    allowed = (1,) if "# exits 1" in command else (0, 1, 3) if "# may exit 1" in command else (0, 3)
    if done.returncode not in allowed:
        raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def _shortened(output: str) -> str:
    lines = [line.rstrip() for line in output.strip("\n").splitlines()]
    return "".join(f"{line}\n" for line in (lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], "..."]))


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or pages_with_examples():
        with tempfile.TemporaryDirectory() as scratch:
            examples, content = list(run_examples(path, Path(scratch))), path.read_text()
        for example in reversed([each for each in examples if each.sample is not None]):
            content = content[: example.span[0]] + _shortened(example.output) + content[example.span[1] :]
        path.write_text(content)
