"""Check mxbench on this machine, with no network: `python check.py [REPORT]`.

Run it with the interpreter that has PyTorch. It installs the wheels that lie beside it into a temporary folder, and
changes nothing in that interpreter. The report holds no path and no host name. `make wheels` makes the folder.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WHEELS = Path(__file__).resolve().parent
CASES = ["--python", "same", "--size", "small", "-b", r"^mlp_torch\..*batch=512"]
COMMANDS = [
    ["selftest", "--python", "same"],
    ["run", *CASES],
    ["gate", *CASES, "--head-env", "UNUSED_VARIABLE=1", "--threshold", "5", "--max-time", "3"],  # of two equal sides
]
WORST_FIRST = (2, 1, 3, 0)  # of mxbench's exit statuses


def install(folder: Path) -> None:
    (pip,) = WHEELS.glob("pip-*.whl")
    (ours,) = WHEELS.glob("mxbench-*.whl")
    flags = ["--isolated", "--quiet", "--no-index", "--no-deps", "--root-user-action=ignore", "--target", str(folder)]
    packages = ["--find-links", str(WHEELS), "-r", str(WHEELS / "requirements.txt"), str(ours)]
    if subprocess.run([sys.executable, str(pip / "pip"), "install", *flags, *packages]).returncode:
        sys.exit("The wheels do not install. They are for Python 3.10 to 3.13, on Linux on x86-64.")


def run(arguments: list[str], packages: Path, folder: Path) -> tuple[int, str]:
    """Run a command of mxbench, and return its exit status and its section of the report."""
    from mxbench.core.privacy import plain_words, redact

    title = f"$ mxbench {' '.join(arguments)}"
    print(title, flush=True)
    path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "mxbench", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        errors="replace",
    )
    said, shown = ("\n".join(map(plain_words, redact(text).splitlines())) for text in (done.stderr, done.stdout))
    print(done.stdout or done.stderr, flush=True)
    return done.returncode, f"{title}\n{said}\n\n{shown}\n\nExit status {done.returncode}.\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path, default=Path("mxbench-report.txt"), help="default: %(default)s")
    report = parser.parse_args().report
    if missing := [name for name in ("torch", "numpy") if not importlib.util.find_spec(name)]:
        parser.error(f"{sys.executable} lacks {' and '.join(missing)}. Use an interpreter that has both.")
    try:
        file = report.open("x", encoding="utf-8")
    except OSError as error:
        parser.error(f"{report} cannot be made: {error.strerror}. Name another file.")
    statuses = []
    with file, tempfile.TemporaryDirectory(prefix="mxbench-") as scratch:
        packages, folder = Path(scratch, "packages"), Path(scratch, "work")
        folder.mkdir()
        install(packages)
        sys.path.insert(0, str(packages))
        for arguments in COMMANDS:
            status, section = run(arguments, packages, folder)
            statuses.append(status if status in WORST_FIRST else WORST_FIRST[0])
            print(section, file=file, flush=True)
    print(f"Wrote {report}.")
    return min(statuses, key=WORST_FIRST.index)


if __name__ == "__main__":
    sys.exit(main())
