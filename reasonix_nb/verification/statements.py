"""The pieces of code that can run or not, named alike by the verifier and by a side."""

from __future__ import annotations

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Union

Function = Union[ast.FunctionDef, ast.AsyncFunctionDef]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "orelse", "finalbody")
# What `ast.unparse` writes differently from one version of Python to the next.
_PUNCTUATION = re.compile(r"""[\s()'"\\]""")


@dataclass(frozen=True)
class Unit:
    """A statement without its blocks, a lambda's body, or a branch of `a if b else c`."""

    node: ast.stmt | ast.expr
    text: str
    key: str
    depth: int
    function: Function | None


def units(tree: ast.AST, top: int = 0) -> list[Unit]:
    """`top` is the depth of the outermost statements."""
    seen: Counter[str] = Counter()
    found = []
    for node, depth, function in _walk(tree, top, None):
        text = _head(node)
        key = _PUNCTUATION.sub("", text)
        seen[key] += 1
        found.append(Unit(node, text, f"{seen[key]} {key}", depth, function))
    return found


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _walk(
    parent: ast.AST, depth: int, function: Function | None
) -> Iterator[tuple[ast.stmt | ast.expr, int, Function | None]]:
    for node in ast.iter_child_nodes(parent):
        if is_docstring(node):
            continue
        if isinstance(node, ast.stmt) or (isinstance(node, ast.expr) and _is_branch(node, parent)):
            yield node, depth, function
            yield from _walk(node, depth + 1, node if isinstance(node, FUNCTIONS) else function)
        else:
            yield from _walk(node, depth, function)


def _is_branch(node: ast.expr, parent: ast.AST) -> bool:
    if isinstance(parent, ast.IfExp):
        return node is not parent.test
    return isinstance(parent, ast.Lambda)


def _head(node: ast.stmt | ast.expr) -> str:
    if isinstance(node, ast.expr):
        return ast.unparse(node)
    head = copy.copy(node)
    for name in _BLOCKS:
        if hasattr(head, name):
            setattr(head, name, [])
    for name in ("handlers", "cases"):
        clauses = [copy.copy(clause) for clause in getattr(head, name, ())]
        for clause in clauses:
            clause.body = []
        if clauses:
            setattr(head, name, clauses)
    return ast.unparse(head).strip()


def names_in_order(node: ast.AST) -> Iterator[ast.Name]:
    """The names of the enclosing scope that a statement reads and binds, in evaluation order."""
    if isinstance(node, ast.Name):
        yield node
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield ast.Name(node.target.id, ast.Load())
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        return
    first = [getattr(node, name, None) for name in ("value", "iter")]
    for child in sorted(ast.iter_child_nodes(node), key=lambda child: child not in first):
        for name in names_in_order(child):
            if not (isinstance(node, ast.comprehension) and isinstance(name.ctx, ast.Store)):
                yield name
