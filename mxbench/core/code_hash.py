"""The default version of a `Steps`: a hash of the code that decides what is measured. Workers import this too.

It is taken from the syntax tree, so comments and formatting do not count, and is the same on every Python.
"""

from __future__ import annotations

import ast
import functools
import hashlib
from typing import Any, Iterator, Sequence

DIGITS = 16  # a hash of the source text, which results may hold too, has 12
# The members that choose cases, describe them or bound a run. Each counts all the same where measured code reads it.
NOT_MEASURED = frozenset(
    {
        *("params", "param_names", "small", "further", "checks", "find_cases", "skip_params", "verifies_full"),
        *("limits", "settable", "least_values", "floor", "compared_over"),
        *("name", "pretty_name", "pretty_source", "note", "higher_is_better", "audit", "timeout"),
        *("repeat", "number", "rounds", "processes", "min_run_count", "sample_time", "warmup_time"),
    }
)
# The members that the instrument itself reads in order to measure.
MEASURED = frozenset({"build", "workload", "framework", "trains", "uses_gpu", "shares_process", "cards", "__init__"})
# These fields hold nothing that runs, or differ between Python's versions.
_SKIPPED_FIELDS = ("ctx", "kind", "type_comment", "simple")
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef

Definitions = Sequence[ast.ClassDef]  # of one class; there are several where a file chooses one with `if`
_Member = Sequence[Any]  # a statement of a class, as the name that it defines (or "") and its parts


@functools.lru_cache(maxsize=64)
def definitions(source: str, qualified_name: str) -> Definitions:
    """Find the class statements of that name in a module's source."""

    def search(node: ast.AST, prefix: str) -> Iterator[ast.ClassDef]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.ClassDef):
                if prefix + child.name == qualified_name:
                    yield child
                yield from search(child, f"{prefix}{child.name}.")
            elif not isinstance(child, ast.expr):
                yield from search(child, f"{prefix}{child.name}.<locals>." if isinstance(child, _FUNCTIONS) else prefix)

    return tuple(search(ast.parse(source), ""))


def code_hash(classes: Sequence[Definitions]) -> str:
    """Hash a class and its bases below `Steps`, which are given in the order in which Python searches them."""
    nodes = [node for each in classes for node in each]
    class_names = {node.name for node in nodes}
    bodies = [[member for statement in _running(node.body) for member in _members(statement)] for node in nodes]
    mixins = [[base for base in node.bases if _last_name(base) not in {*class_names, "Steps"}] for node in nodes]
    ignored = _not_measured([member for body in bodies for member in body], class_names, any(mixins))
    described = [
        [
            node.decorator_list,
            bases,
            node.keywords,
            [member for member in body if member[0] not in ignored],
        ]
        for node, bases, body in zip(nodes, mixins, bodies)
    ]
    return hashlib.sha256(_dump(described).encode()).hexdigest()[:DIGITS]


def _members(statement: ast.stmt) -> Iterator[_Member]:
    """Split `a, b = 1, 2` in two, and leave out the annotations that nothing can read."""
    if isinstance(statement, ast.Assign):
        for target in statement.targets:
            yield from _assignments(target, statement.value)
    elif isinstance(statement, ast.AnnAssign):
        if statement.value:
            yield from _assignments(statement.target, statement.value)
    elif isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        yield statement.target.id, statement.op, statement.value
    elif isinstance(statement, _FUNCTIONS) and not statement.decorator_list:
        given = statement.args
        groups = given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]
        names = [[each.arg for each in group if each] for group in groups]
        yield (
            statement.name,
            type(statement).__name__,
            names,
            given.defaults,
            given.kw_defaults,
            _running(statement.body),
        )
    else:
        yield getattr(statement, "name", ""), statement


def _assignments(target: ast.expr, value: ast.expr) -> Iterator[_Member]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        for pair in zip(target.elts, value.elts):
            yield from _assignments(*pair)
    else:
        yield "", target, value


def _not_measured(members: Sequence[_Member], class_names: set[str], has_mixins: bool) -> set[str]:
    """Name the members that measured code does not read, with those that only they use, such as a list of sizes."""
    reads = [(member[0], _names_read(member, class_names)) for member in members]
    ignored, nodes = set(NOT_MEASURED), list(_walk(members))
    uses_of_self = sum(isinstance(node, ast.Name) and node.id == "self" for node in nodes)
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and _last_name(node.value) == "self"]
    if not has_mixins and uses_of_self == len(attributes):  # or else code that is not seen here may read any member
        while helpers := {name for owner, names in reads if owner in ignored for name in names} - ignored - MEASURED:
            ignored |= helpers
    # After `self.params = ...`, that name means the instance's own, such as a model's weights.
    shadowed = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)} & {"params"}
    while needed := {name for owner, names in reads if owner not in ignored for name in names} & ignored - shadowed:
        ignored -= needed
    return ignored


def _names_read(member: _Member, class_names: set[str]) -> set[str]:
    """Find the names of the class's own members that one member reads."""
    is_method = member[1] in ("FunctionDef", "AsyncFunctionDef") or isinstance(member[1], _FUNCTIONS)
    found = set()
    for node in _walk(member):
        if isinstance(node, ast.Name) and not is_method:  # a method's body does not see the class's names
            found.add(node.id)
        elif isinstance(node, ast.Attribute) and _is_the_class(node.value, class_names):
            found.add(node.attr)
        elif isinstance(node, ast.Call) and _last_name(node.func) == "getattr":
            found.update(str(name.value) for name in node.args[1:2] if isinstance(name, ast.Constant))
    return found - {""}


def _is_the_class(node: ast.expr, class_names: set[str]) -> bool:
    """Recognise `self`, `cls`, a class's name, `type(self)`, `super()` and `self.__class__`."""
    named = node.func if isinstance(node, ast.Call) else node
    return _last_name(named) in {"self", "cls", "type", "super", "__class__", *class_names}


def _last_name(node: ast.expr) -> str:
    return getattr(node, "id", getattr(node, "attr", ""))


def _walk(part: Any) -> Iterator[ast.AST]:
    if isinstance(part, ast.AST):
        yield from ast.walk(part)
    elif isinstance(part, (list, tuple)):
        for each in part:
            yield from _walk(each)


def _running(parts: Sequence[Any]) -> list[Any]:
    """Leave out docstrings, `pass` and `...`."""
    return [
        part
        for part in parts
        if not isinstance(part, ast.Pass) and not (isinstance(part, ast.Expr) and isinstance(part.value, ast.Constant))
    ]


def _dump(part: Any) -> str:
    """Write a tree as text. `ast.dump` writes another text on each Python."""
    if isinstance(part, (list, tuple)):
        return f"[{','.join(map(_dump, _running(part)))}]"
    if not isinstance(part, ast.AST):
        return ascii(part)
    kind, fields = type(part).__name__, dict(ast.iter_fields(part))
    if kind == "Index":  # Python 3.8 wraps what is between square brackets
        return _dump(fields["value"])
    if kind == "ExtSlice":
        kind, fields = "Tuple", {"elts": fields["dims"]}
    if isinstance(part, ast.JoinedStr):
        fields = {"values": _joined(part)}
    filled = sorted(name for name, value in fields.items() if value not in (None, []) and name not in _SKIPPED_FIELDS)
    return f"{kind}({','.join(f'{name}={_dump(fields[name])}' for name in filled)})"


def _joined(string: ast.JoinedStr) -> list[Any]:
    """List an f-string's parts with one text between any two values, since Python 3.12 cuts the text differently."""
    parts: list[Any] = [""]
    for part in string.values:
        if isinstance(part, ast.Constant):
            parts[-1] += part.value
        else:
            parts += [part, ""]
    return parts
