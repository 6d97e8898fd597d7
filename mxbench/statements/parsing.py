"""From what the user has typed to cases."""

import ast
import itertools
import textwrap
from collections.abc import Mapping, Sequence

from ..core.benchmark import Case
from ..core.errors import UserError
from ..core.privacy import public_name
from ..core.statement import StatementBenchmark

MOST_STATEMENTS = 8
EACH_ITS_OWN = "Each argument is a statement of its own, so what they all need belongs after -s."


def cases_of(statements: Sequence[str], setup_lines: Sequence[str], environ: Mapping[str, str]) -> list[Case]:
    if len(statements) > MOST_STATEMENTS:
        raise UserError(
            f"At most {MOST_STATEMENTS} statements can be compared at once, and there are {len(statements)}."
        )
    setup = "\n".join(setup_lines)
    imports = _first_imports(_parsed(setup, "The setup"), environ)
    cases = []
    for statement in statements:
        _parsed(statement, "A statement", f" {EACH_ITS_OWN}" if statements[1:] else "")
        benchmark = StatementBenchmark.of(statement, setup, imports)
        cases.append(Case(benchmark, {"statement": public_name(statement)}))
    return cases


def _parsed(text: str, what: str, remedy: str = "") -> ast.Module:
    """Refuse code that is not valid by itself, such as a `return`, which would end the timing loop."""
    try:
        compile(text, what, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "text", None) or text
        raise UserError(
            f"{what} is not valid Python ({error.args[0]}): `{textwrap.shorten(line, 200)}`.{remedy}"
        ) from error
    module = ast.parse(text)
    if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(module)):
        raise UserError(
            f"{what} runs inside a function, where `import *` is not allowed. Import the names that it needs."
        )
    return module


def _first_imports(setup: ast.Module, environ: Mapping[str, str]) -> str:
    """Give what a parent runs before it forks the processes: the imports with which the setup begins. There is no
    parent where a fork would cost MXNet its threads."""
    imports = list(itertools.takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), setup.body))
    lines = list(map(ast.unparse, imports))
    has_mxnet = any(line.split()[1].partition(".")[0].rstrip(",") == "mxnet" for line in lines)
    return "" if has_mxnet and environ.get("OMP_NUM_THREADS") != "1" else "\n".join(lines) or "pass"
