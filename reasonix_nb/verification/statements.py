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
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
BLOCKS = ("body", "orelse", "finalbody")
_HARMLESS = (ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.UnaryOp, ast.BinOp)
_HARMLESS_CALLS = ("len", "min", "max", "int", "float")
# What `ast.unparse` writes differently from one version of Python to the next.
_PUNCTUATION = re.compile(r"""[\s()'"\\]""")


@dataclass(frozen=True, eq=False)
class Unit:
    """A statement without its blocks, or a part of an expression that need not be evaluated."""

    node: ast.stmt | ast.expr
    text: str
    key: str
    parent: Unit | None
    owner: ast.AST
    """The node that holds it: the parent's own, or a clause or expression of the parent."""


def units(tree: ast.AST) -> list[Unit]:
    """In the order of the source, each after its parent."""
    seen: Counter[str] = Counter()
    found: list[Unit] = []

    def walk(owner: ast.AST, parent: Unit | None) -> None:
        for node in ast.iter_child_nodes(owner):
            if is_docstring(node) or getattr(node, "module", "") == "__future__":
                continue
            unit = parent
            if isinstance(node, ast.stmt) or (
                isinstance(node, ast.expr) and _is_conditional(node, owner)
            ):
                text = ast.unparse(head(node)).strip()
                key = _PUNCTUATION.sub("", text)
                seen[key] += 1
                unit = Unit(node, text, f"{seen[key]} {key}", parent, owner)
                found.append(unit)
            walk(node, unit)

    walk(tree, None)
    return found


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_conditional(node: ast.expr, owner: ast.AST) -> bool:
    if isinstance(owner, ast.IfExp):
        return node is not owner.test
    if isinstance(owner, ast.BoolOp):
        return node is not owner.values[0]
    if isinstance(owner, COMPREHENSIONS):
        return not isinstance(node, ast.Starred)
    return isinstance(owner, ast.Lambda)


def head(node: ast.AST) -> ast.AST:
    """A statement or clause without its blocks."""
    if isinstance(node, ast.expr):
        return node
    bare = copy.copy(node)
    for name in BLOCKS:
        if hasattr(bare, name):
            setattr(bare, name, [])
    for name in ("handlers", "cases"):
        if clauses := getattr(bare, name, None):
            setattr(bare, name, [head(clause) for clause in clauses])
    return bare


def names(node: ast.AST, context: type[ast.expr_context] = ast.expr_context) -> Iterator[str]:
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and isinstance(part.ctx, context):
            yield part.id


def callee(call: ast.Call) -> str:
    """The last part of the called name."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def operation(node: ast.expr, owner: ast.AST) -> str:
    """What the value goes into, in words that a rename leaves alone."""
    if isinstance(owner, ast.Attribute):
        return f".{owner.attr}"
    if isinstance(owner, ast.Subscript) and isinstance(owner.slice, ast.Constant):
        return f"[{owner.slice.value!a}]"
    if isinstance(owner, ast.Compare):
        return f"{type(owner.ops[0]).__name__}({int(node is not owner.left)})"
    if isinstance(owner, ast.keyword):
        return f"{owner.arg}="
    if isinstance(owner, ast.Call) and node in owner.args:
        return f"{callee(owner)}({owner.args.index(node)})"
    return ""


def fallback_value(node: ast.AST) -> ast.expr | None:
    """What a branch, a `return` or an assignment gives, if evaluating that is harmless."""
    value = node.value if isinstance(node, (ast.Return, ast.Assign)) else node
    if not isinstance(value, ast.expr):
        return None
    for part in ast.walk(value):
        is_harmless_call = isinstance(part, ast.Call) and callee(part) in _HARMLESS_CALLS
        if isinstance(part, ast.expr) and not (is_harmless_call or isinstance(part, _HARMLESS)):
            return None
    return value
