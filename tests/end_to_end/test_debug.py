"""`mxbench run --debug` runs one case in the foreground."""

import os
import pty
import select
import shlex
import subprocess
import sys
import termios

import psutil

from tests.scratch import ONE, is_gone, wait_for

STOPS = """
import time

def track_it(n):
    secret = 6 * n
    print("before the breakpoint")
    breakpoint()
    time.sleep(1)
    return secret + 1
track_it.params, track_it.timeout = [7, 8], 0.5
"""
IN_A_TERMINAL = "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); os.execv(sys.argv[1], sys.argv[1:])"


def debug(scratch, *flags, typed="", **environ):
    command = [scratch.programs / "mxbench", "run", "--debug", *flags]
    pipes = {"input": typed, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=scratch.path, env={**os.environ, **environ}, timeout=120, **pipes)


def test_a_breakpoint_takes_piped_commands_with_no_time_limit_and_nothing_is_stored(scratch):
    (scratch.path / "benchmarks/plain.py").write_text(STOPS)
    several = debug(scratch, "-b", "^plain")
    assert several.returncode == 2 and "2 are chosen" in several.stderr
    (offered,) = shlex.split(several.stderr.splitlines()[-2])
    done = debug(scratch, "-b", offered, typed="p secret * 100\nc\n")
    assert done.returncode == 0 and "before the breakpoint" in done.stdout and "4200" in done.stdout, done
    assert "gave 43" in done.stderr and not (scratch.path / "results").exists()
    assert "--debug" in scratch.mxbench("run", "-b", offered, "--timeout", 100, status=1).stdout
    assert "does not take --timeout" in debug(scratch, "-b", offered, "--timeout", "1").stderr


def test_a_steps_runs_once_from_the_working_tree(scratch):
    scratch.edit("bench_models/toy.py", "    def forward():\n", "    def forward():\n        print('a step')\n")
    done = debug(scratch, "-b", ONE)
    assert (done.returncode, done.stdout) == (0, "a step\n")
    failed = debug(scratch, "-b", ONE, TOY_1="raise")
    assert failed.returncode == 1 and 'toy.py", line' in failed.stderr


def test_a_breakpoint_has_the_terminal_and_ctrl_c_leaves_nothing_behind(scratch):
    (scratch.path / "benchmarks/plain.py").write_text(STOPS)
    ours, theirs = pty.openpty()
    modes, seen = termios.tcgetattr(theirs), bytearray()
    command = [
        sys.executable,
        "-c",
        IN_A_TERMINAL,
        scratch.programs / "mxbench",
        "run",
        "--debug",
        "-b",
        r"track_it\(7",
    ]
    process = subprocess.Popen(
        command, cwd=scratch.path, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )

    def expect(text):
        def has_come():
            while select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 4096))
            assert text in seen or process.poll() is None, seen
            return text in seen

        wait_for(has_come)

    try:
        expect(b"(Pdb)")
        os.write(ours, b"p secret * 100\n")
        expect(b"4200")
        family = psutil.Process(process.pid).children(recursive=True)
        os.write(ours, b"\x03")
        assert process.wait(60) == 130
        wait_for(lambda: all(map(is_gone, family)))
        assert termios.tcgetattr(theirs) == modes
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
