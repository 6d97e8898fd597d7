"""Keeping secrets out of what is printed, and secrets and paths out of what is published.

There are three strengths. `redact` is for the terminal and local logs, which may be those of a CI job, and hides
secrets alone. `public_name` is for names, such as a parameter's value, which must stay apart from each other.
`public_text` is for messages, of which it keeps the words and drops whatever could be private.
"""

import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

HIDDEN = "(hidden)"
SHORTEST_SECRET = 6  # a shorter value, such as "1", would be found in any message
PIECE, PIECE_OF_PROSE = 8, 12  # so many characters of a secret are hidden by themselves, wherever it was cut
SHORTEST_KEY = 14  # a shorter value under a name such as MODEL_KEY may be a setting
LONGEST_LINE = 300
DIGEST_DIGITS = 6

SECRET_NAME = re.compile(
    r"TOKEN(?!I[SZ])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(KEY|(^|_)(PASS|PWD|AUTH|PAT|PIN|COOKIE))S?(_|$)", re.I
)
NO_SECRET = re.compile(r"PWD|GIT_CONFIG_KEY_\d+")
# Under other names that look like a secret's, as SORT_KEY and MAX_TOKENS do, a short word or number is a setting.
SURELY_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|PWD|PIN|(API|ACCESS|PRIVATE|SECRET)_?KEY)$", re.I)
WORD_OR_NUMBER = re.compile(r"[a-z_]{1,11}|[0-9]{1,9}")
SWITCH = re.compile(r"[0-9]?|true|false|on|off|yes|no", re.I)
NUMBER_OR_SWITCH = re.compile(r"[-+]?[0-9.,]{0,12}(e[-+]?[0-9]{1,3})?|true|false|on|off|yes|no", re.I)
# The settings whose values are words. Any other text could be a secret under a harmless name.
TAKES_WORDS = re.compile(
    r"MXNET_(ENGINE_TYPE|[CG]PU_(PINNED_)?MEM_POOL_TYPE|SUBGRAPH_BACKEND|PROFILER_MODE)"
    r"|OMP_(PROC_BIND|PLACES|SCHEDULE|WAIT_POLICY|STACKSIZE)|GOMP_(CPU_AFFINITY|SPINCOUNT|STACKSIZE)"
    r"|KMP_(AFFINITY|BLOCKTIME|HW_SUBSET|LIBRARY)|MKL_(CBWR|ENABLE_INSTRUCTIONS|THREADING_LAYER)"
    r"|(MKLDNN|DNNL)_(MAX_CPU_ISA|CPU_ISA_HINTS|DEFAULT_FPMATH_MODE)|OPENBLAS_CORETYPE|MALLOC_CONF"
    r"|CUBLAS_WORKSPACE_CONFIG|PYTORCH_(CUDA_)?ALLOC_CONF|CUDA_MODULE_LOADING|MXBENCH_DEVICE"
)

# Secrets that their shape gives away. The group "kept" is what leads up to one.
CREDENTIALS = re.compile(
    r"""
    (?<=://) (?!git@|\(hidden) (?P<user> [^/\s'"]+ | [^/\s:@'"]+ :(?!\d+/) [^\s@'"]+ ) (?=@)
    | (?P<kept> [?&;] (?i: [\w.-]{0,30}? (?:token|secret|passw(?:or)?d|credential|signature|sig|key|auth) ) = )
      (?!\(hidden) (?P<field> [^\s&'"\\]* [^\s&'"\\,] )
    | -----BEGIN [A-Z ]+ ----- (?s:.*?) (?: -----END [A-Z ]+ ----- | \Z )
    | gh[pousr]_\w{30,} | github_pat_\w{30,} | hf_[A-Za-z]{34}\b | glpat-[\w-]{20,} | \bsk-[\w-]{32,}
    | xox[abp]-[\w-]{20,} | pypi-[\w-]{50,} | AKIA[A-Z0-9]{16}
    """,
    re.VERBOSE,
)
# A value that a message labels as a secret, as in `password=…` and `Authorization: Bearer …`.
LABELLED = re.compile(
    r"""(?P<kept>(?:token|secret|passw(?:or)?d|credentials?|authorization|(?:api|access|private|secret)[_-]?key)"""
    r"""['"]?(?: ?= ?|: ?)['"]?(?:(?:bearer|basic|token) )?|\bbearer )(?!\(hidden)[^\s'",;]{6,}""",
    re.I,
)
LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
CAMEL_CASE = re.compile(r"(?:[A-Z]+[a-z]{2,})+")
REST_OF_A_URL = re.compile(r"""(://[^/\s?#'"]*)[/?#][^\s'"]+|\?[\w.%-]+=[^\s'"]*""")
# The folders of an absolute path, whose names may hold a few spaces. A home folder counts among them even at the end.
FOLDERS = re.compile(
    r"""(?: (?: (?<![\w/.~…)\]}<]) | (?<=\\n) | (?<=-[IL]) ) (?:~\w*)? / | (?<=://) /+ | / (?=home/|Users/) )
    (?: [^\s/'"]+ (?: (?<!,) [ ] [^\s/'"=]+ ){0,3} /+ )+
    (?: (?<=/home/) [\w.-]+ | (?<=/Users/) [\w.-]+ | USER (?![\w.-]) )?
    | (?: [A-Z]: \\+ Users \\+ | %2F (?:home|Users) %2F ) [\w.-]+
    """.replace("USER", re.escape(PurePath(os.environ.get("HOME", "")).name)),
    re.VERBOSE,
)
# In quotes, their names may hold any number of spaces.
SPACED_FOLDERS = re.compile(r"""(?<=')/(?=[^']* )[^']+/(?=[^'/]*')|(?<=")/(?=[^"]* )[^"]+/(?=[^"/]*")""")

Environ = Mapping[str, str] | None  # None stands for this process's variables
_configured: set[tuple[str, str]] = set()


def keep_secret(name: str, value: str) -> None:
    """From now on, hide any secret in this value as if it were a variable of that name."""
    _configured.add((name, value))


def printable(text: str) -> str:
    """Put a space for each control code but the newline, each mark that reorders text, and each stray byte."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", " ", text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGEST_DIGITS]


def shown(name: str, value: str) -> str:
    """Return the value of a variable if it is plainly a setting, and otherwise a mark."""
    is_setting = NUMBER_OR_SWITCH.fullmatch(value) or (TAKES_WORDS.fullmatch(name) and "/" not in value)
    return value if is_setting and not SECRET_NAME.search(name) else HIDDEN


def public_facts(facts: Mapping[str, str]) -> dict[str, str]:
    """Choose what is recorded of the facts, of which those in capitals are variables. One that is named like a secret
    explains no timing, and is left out."""
    return {
        name: shown(name, value) if name[:1].isupper() else value
        for name, value in facts.items()
        if not (name[:1].isupper() and SECRET_NAME.search(name))
    }


def is_secret(name: str, value: str) -> bool:
    """Tell a variable that holds a secret from a setting, which may be named much like one."""
    is_plain = WORD_OR_NUMBER.fullmatch(value) or len(value) < SHORTEST_SECRET
    is_setting = SWITCH.fullmatch(value) or (is_plain and not SURELY_SECRET_NAME.search(name))
    return bool(SECRET_NAME.search(name)) and not is_setting


def may_be_a_setting(name: str, secret: str) -> bool:
    """Tell whether a value that is hidden could be a setting after all, as in MODEL_KEY=resnet50. Its mark then needs a
    digest, since another value may mean other numbers."""
    return bool(SECRET_NAME.search(name)) and not SURELY_SECRET_NAME.search(name) and len(secret) < SHORTEST_KEY


def secrets_in(name: str, value: str) -> Iterator[str]:
    """Find the secrets in a named value: all of it, or the credentials of a URL."""
    folder = os.path.dirname(value)  # noqa: PTH120
    names_a_file = folder.startswith("/") and folder != "/" and os.path.isdir(folder)  # noqa: PTH112
    found = [value] if SECRET_NAME.search(name) and not names_a_file and not NO_SECRET.fullmatch(name) else []
    for match in CREDENTIALS.finditer(value):
        user, _, password = (match["user"] or "").partition(":")
        found += [password, match["field"] or "", user if _looks_like_a_key(user) else ""]
    if re.search("INDEX|FIND_LINKS", name, re.I):  # some indexes take their token as a folder
        found += filter(_looks_like_a_key, LONG_WORD.findall(value))
    return (secret for secret in found if len(secret) >= SHORTEST_SECRET)


def without_credentials(text: str) -> str:
    """Hide the secrets that their shape gives away."""
    return CREDENTIALS.sub(_hidden, text)


def public_link(url: str) -> str:
    """Take the secrets out of a link, which then works for a reader who is signed in."""
    return CREDENTIALS.sub(lambda found: found["kept"] or "", url).replace("://@", "://")


def redact(message: str, environ: Environ = None) -> str:
    """Hide each secret in a message, and each piece of one."""
    spans = sorted(
        span for secret in _secrets(environ) for piece in _pieces(secret) for span in _occurrences(piece, message)
    )
    parts, done = list[str](), 0
    for start, end in spans:
        if start > done or not parts:
            parts += [message[done:start], HIDDEN]
        done = max(done, end)
    return without_credentials("".join(parts) + message[done:])


def public_name(text: str, environ: Environ = None) -> str:
    """Make a name fit to publish. A variable's name stands for its secret, and a digest for a path's folders or other
    credentials. Each is replaced where it stands, so a value reads alike by itself, in a repr and in a label."""
    for secret, name in _secrets(environ).items():
        for line in _lines(secret):
            text = _with_its_name(text, line, name, secret)
    text = CREDENTIALS.sub(lambda found: _hidden(found) + "~" + digest(re.sub(r"\\n|\s", "", found[0])), text)
    return FOLDERS.sub(lambda found: f"…{digest(found[0])}{_last_slash(found)}", text)


def _with_its_name(text: str, line: str, name: str, secret: str) -> str:
    """Put a variable's name in the place of one line of its secret."""
    mark = f"${name}~{digest(secret)}" if may_be_a_setting(name, secret) else f"${name}"
    if WORD_OR_NUMBER.fullmatch(line) and not (line.isdigit() and is_secret(name, line)):
        # With POSTGRES_PASSWORD=postgres, a mark for every "postgres" would give the password away.
        return LABELLED.sub(lambda found: found["kept"] + mark if found[0] == found["kept"] + line else found[0], text)
    if line.isdigit() or may_be_a_setting(name, secret):
        return re.sub(rf"(?<!\w){re.escape(line)}(?!\w)", lambda _: mark, text)
    return re.sub(rf"{re.escape(mark)}((\s|\\n)+{re.escape(mark)})+", lambda _: mark, text.replace(line, mark))


def with_public_names(data: Any, convert: Callable[[str], str] = public_name) -> Any:
    """Convert every text in the values of what JSON can hold."""
    if isinstance(data, dict):
        return {key: with_public_names(value, convert) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [with_public_names(value, convert) for value in data]
    return convert(data) if isinstance(data, str) else data


def without_values(message: str, environ: Mapping[str, str]) -> str:
    """Redact a message of the code that ran with these variables. A secret can have a harmless name, so the message
    also loses the value of every variable that is more than words, a setting or a path."""
    message = redact(message, environ)
    for name, value in sorted(environ.items(), key=lambda item: -len(item[1])):
        could_be_secret = len(_one_line(value)) >= PIECE and not re.fullmatch(r"[A-Za-z_ .-]*|/.*", value)
        if could_be_secret and shown(name, value) == HIDDEN:
            message = message.replace(value, HIDDEN).replace(_one_line(value), HIDDEN)
    return message


def public_text(message: str, environ: Environ = None) -> str:
    """Make a message fit to publish, as one line. Of a path it keeps the last part, and of a URL the host. Give
    `environ` for a message of the user's code."""
    line = _one_line(message)
    return plain_words(redact(line) if environ is None else without_values(line, environ))


def plain_words(line: str) -> str:
    """Drop from a line whatever has the shape of something private. The result depends on no variable."""
    line = REST_OF_A_URL.sub(lambda found: f"{found[1]}/…" if found[1] else "?…", without_credentials(line))
    line = FOLDERS.sub(lambda found: f"…{_last_slash(found)}", SPACED_FOLDERS.sub("…/", line))
    line = LABELLED.sub(_hidden, line)
    return LONG_WORD.sub(lambda found: HIDDEN if _looks_like_a_key(found[0]) else found[0], line)


def public_line(message: str, environ: Mapping[str, str]) -> str:
    """Make the one short line that is stored of a failure. It is cut last, so that no secret straddles the cut."""
    line = public_text(message, environ)
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…"


def _secrets(environ: Environ) -> Mapping[str, str]:
    """Return the name of each known secret, the longest secret first."""
    return _named_secrets(frozenset([*(os.environ if environ is None else environ).items(), *_configured]))


@functools.lru_cache
def _named_secrets(settings: frozenset[tuple[str, str]]) -> Mapping[str, str]:
    found = [(secret, name) for name, value in settings for secret in secrets_in(name, value)]
    return dict(sorted(found, key=lambda item: (-len(item[0]), item)))


@functools.lru_cache
def _pieces(secret: str) -> frozenset[str]:
    """List what is left of a secret when it is cut, split into lines or joined into one. A piece that could be a part
    of any sentence must be longer."""
    pieces = set()
    for line in (*_lines(secret), *_lines(_one_line(secret))):
        pieces.add(line)
        for start in range(len(line)):
            length = PIECE_OF_PROSE if re.fullmatch(r"[a-z _./:-]*", line[start : start + PIECE]) else PIECE
            if start + length <= len(line):
                pieces.add(line[start : start + length])
    return frozenset(pieces)


def _lines(secret: str) -> list[str]:
    """List a secret's lines, each as it is and as a repr or JSON would escape it."""
    lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= SHORTEST_SECRET]
    spellings = ((repr(f'{line}"')[1:-2], repr(line)[1:-1], json.dumps(line)[1:-1], line) for line in lines)
    return list(dict.fromkeys(spelling for each in spellings for spelling in each))


def _occurrences(piece: str, text: str) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(piece, start + 1)) >= 0:
        yield start, start + len(piece)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _looks_like_a_key(word: str) -> bool:
    """Tell a random word from a long identifier, which has few digits but at its end."""
    has_inner_digits = len(re.findall("[0-9]", word.rstrip("0123456789"))) >= 2
    return (len(word) >= 16 and has_inner_digits) or (len(word) >= 32 and not CAMEL_CASE.fullmatch(word))


def _hidden(found: re.Match[str]) -> str:
    return (found["kept"] or "") + HIDDEN


def _last_slash(found: re.Match[str]) -> str:
    return "/" if found[0].endswith("/") else ""
