"""A digest of the code that a function can reach, by which its results are cached.

It follows names through the package's syntax trees, so it imports nothing, and no comment,
docstring, layout or unrelated definition changes it.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PACKAGE = "perbite_core"
_ON_IMPORT = ""
"""Stands for the name of a module's statements that define none."""

Symbol = tuple[str, str]
"""A module, and a name at its top level."""


@cache
def fingerprint(*roots: Symbol) -> str:
    reached: set[Symbol] = set()
    waiting = list(roots)
    while waiting:
        if (symbol := waiting.pop()) not in reached and symbol[0].startswith(_PACKAGE):
            reached.add(symbol)
            waiting += _definition(*symbol)[1]
    return hashlib.sha256(
        "\n".join(sorted(_definition(*one)[0] for one in reached)).encode()
    ).hexdigest()


@cache
def _definition(module: str, name: str) -> tuple[str, list[Symbol]]:
    """Its source in a normal form, and what it refers to."""
    statements, imports = _parsed(module)
    uses = [(module, _ON_IMPORT)]
    for node in (node for one in statements.get(name, []) for node in ast.walk(one)):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [one for one in body if not _is_docstring(one)]
        if isinstance(node, ast.Name):
            uses += imports.get(node.id, [(module, node.id)] * (node.id in statements))
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            uses += [(".".join(inner), node.attr) for inner in imports.get(node.value.id, [])]
    return "\n".join(map(ast.unparse, statements.get(name, []))), uses


@cache
def _parsed(module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, list[Symbol]]]:
    """The statements that define each name, and where each imported name comes from."""
    path = ROOT.joinpath(*module.split(".")).with_suffix(".py")
    tree = ast.parse(path.read_bytes() if path.is_file() else "")
    statements, imports = defaultdict(list), defaultdict(list)
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.ImportFrom) else []:
            imports[alias.asname or alias.name].append((getattr(node, "module", ""), alias.name))
    for statement in tree.body:
        for name in _defined(statement):
            statements[name].append(statement)
    return statements, imports


def _defined(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield statement.name
    elif not (isinstance(statement, ast.Import | ast.ImportFrom) or _is_docstring(statement)):
        names = (one for one in ast.walk(statement) if isinstance(one, ast.Name))
        yield from [one.id for one in names if isinstance(one.ctx, ast.Store)] or [_ON_IMPORT]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
