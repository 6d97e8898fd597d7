"""The exit statuses, and the errors that end a command or a case with a message. Workers import this too."""

OK = 0
FAILED = 1  # a regression, a mismatch or a failed case
UNUSABLE = 2  # bad input or an unusable machine
UNDECIDED = 3
INTERRUPTED = 130


class UserError(Exception):
    """Bad input or an unusable machine. The message names the cause and the remedy."""

    status = UNUSABLE


class OutOfTime(UserError):
    """--max-time ran out before the work could begin."""

    status = UNDECIDED


class UnusableCard(UserError):
    """A framework does not start on one card. It may on another."""


class Missing(Exception):
    """The commit lacks a module, an argument or a step that the case needs."""


class Skipped(Exception):
    """The benchmark has said that this case is not to run."""


class BadInput(Exception):
    """The user's input or environment is at fault."""


def explain(error: OSError) -> str:
    """Word an operating system's error as a sentence."""
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}."
