"""Tell a cell's closing value that was asked for from one that a call merely returned."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from ..record import HANDLE, Node
from ..statements import callee
from .libraries import is_plot

_RETURN_THEIR_MODEL = ("fit", "partial_fit", "set_params")
_SETS_LIMITS = re.compile(r"set_[xyzr]lim(?:3d)?|[xy]lim|axis")
_PLOTTING = ("matplotlib", "seaborn", "pylab")


def is_echo(last: ast.stmt | None, value: Node, variables: Mapping[str, Any]) -> bool:
    if not isinstance(last, ast.Expr) or not isinstance(call := last.value, ast.Call):
        return False
    name, receiver = callee(call), getattr(call.func, "value", None)
    if name in _RETURN_THEIR_MODEL:
        # A model that no variable holds is seen only here.
        return receiver is not None and not isinstance(receiver, ast.Call)
    if _SETS_LIMITS.fullmatch(name):
        return bool(call.args or call.keywords)
    root = next((node.id for node in _chain(call) if isinstance(node, ast.Name)), "")
    return _draws(variables.get(root)) and (name == "set" or _holds_handle(value))


def _chain(node: ast.AST | None) -> Iterator[ast.AST]:
    while node is not None:
        yield node
        is_link = isinstance(node, (ast.Attribute, ast.Subscript))
        node = getattr(node, "value" if is_link else "func", None)


def _draws(value: Any) -> bool:
    if isinstance(value, ModuleType) or callable(value):
        module = value.__name__ if isinstance(value, ModuleType) else ""
        return str(module or getattr(value, "__module__", "")).startswith(_PLOTTING)
    is_array = isinstance(value, (list, tuple)) or type(value).__name__ == "ndarray"
    while is_array and getattr(value, "shape", None) != () and len(value):
        value = value[0]
        is_array = type(value).__name__ == "ndarray"
    return is_plot(value)


def _holds_handle(node: Node) -> bool:
    return node.kind in (HANDLE, "figure") or any(map(_holds_handle, node.parts.values()))
