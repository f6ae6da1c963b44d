"""Record the values that a run computes on its way, what each goes into, and what names hold."""

from __future__ import annotations

import ast
import itertools
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from .. import fingerprints
from ..record import Binding, Job, Trace
from ..statements import COMPREHENSIONS, Function, callee, names
from . import hooks
from .snapshot import Snapshots

MAX_VISITS = 200
MAX_ITEMS = 2_000_000
"""Both are for one place in the code, which is no longer traced once it passes either."""

_TRACED = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Await, ast.BinOp, ast.UnaryOp),
    *(ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.JoinedStr, *COMPREHENSIONS),
)
_Value = TypeVar("_Value")
_sites = itertools.count()


class Recorder:
    def __init__(
        self, job: Job, trace: Trace, snapshots: Snapshots, output: Callable[[], tuple[int, int]]
    ) -> None:
        self._trace, self._snapshots, self._output = trace, snapshots, output
        self._kinds, self._lengths = set(job.traced_kinds), set(job.traced_lengths)
        self._spent: Counter[int] = Counter()
        self._held: dict[str, str] = {}

    def see(self, site: int, value: Any, operation: str, name: str, scope: str, how: str) -> None:
        if self._spent[site] >= MAX_ITEMS or self._snapshots.busy:
            return
        self._spent[site] += MAX_ITEMS // MAX_VISITS
        kind = fingerprints.general_kind(type(value).__name__)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if kind not in self._kinds or not on_main_thread or self._is_too_large(kind, value):
            return
        node = self._snapshots.take(value, "", limit=-1)
        self._spent[site] += self._snapshots.items_read
        key = fingerprints.fingerprint(node)
        for column in fingerprints.columns(node):
            self._trace.uses.setdefault(column, {})
        operations = self._trace.uses.setdefault(key, {})
        if operation:
            operations[operation] = operations.get(operation, 0) + 1
        if name and (how != "read" or self._held.get(name) != key):
            self._trace.bindings.append(Binding(name, scope, how, key, kind, site, self._output()))
            if not scope:
                self._held[name] = key

    def _is_too_large(self, kind: str, value: Any) -> bool:
        shape = getattr(value, "shape", ()) if kind in ("DataFrame", "Series", "array") else ()
        return any(rows > MAX_ITEMS // 20 and rows not in self._lengths for rows in shape[:1])


recorder: Recorder | None = None
"""None in the notebook's worker processes, which can call the hooks but keep no record."""


@hooks.hook
def seen(site: int, value: _Value, operation: str, name: str, scope: str, how: str) -> _Value:
    if recorder:
        recorder.see(site, value, operation, name, scope, how)
    return value


def expression(node: ast.expr, replacement: ast.expr, owner: ast.AST, is_global: bool) -> ast.expr:
    is_loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_syntax = node in (getattr(owner, part, None) for part in ("func", "format_spec", "slice"))
    if not isinstance(node, _TRACED) or not is_loaded or is_syntax:
        return replacement
    name = node.id if isinstance(node, ast.Name) and is_global else ""
    operation = _operation(node, owner)
    return hooks.call(seen, node, next(_sites), replacement, operation, name, "", "read")


def _operation(node: ast.expr, owner: ast.AST) -> str:
    if isinstance(owner, ast.Attribute):
        return f".{owner.attr}"
    if isinstance(owner, ast.Subscript) and isinstance(owner.slice, ast.Constant):
        return f"[{owner.slice.value!a}]"
    if isinstance(owner, ast.keyword):
        return f"{owner.arg}="
    if isinstance(owner, ast.Call) and node in owner.args:
        return f"{callee(owner)}({owner.args.index(node)})"
    return ""


def bindings(node: ast.stmt, function: Function | None, outer: str) -> list[ast.stmt]:
    """Hooks for the names that an assignment or a loop binds in the scope called `outer`."""
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, (ast.AugAssign, ast.For)) or (
        isinstance(node, ast.AnnAssign) and node.value
    ):
        targets = [node.target]
    else:
        return []
    source = node.iter if isinstance(node, ast.For) else node
    read = set(names(source, ast.Load))
    found: list[ast.stmt] = []
    for name in (name for target in targets for name in _bound(target)):
        scope = "" if function and _declares(function, name) else outer
        how = "derived" if name in read or isinstance(node, ast.AugAssign) else "assigned"
        if function and scope and not isinstance(node, ast.For) and _is_unread(function, name):
            how = "discarded"
        value = ast.Name(name, ast.Load())
        hook = hooks.call(seen, node, next(_sites), value, "", name, scope, how)
        # Not an expression, which would be displayed at the end of a cell.
        found.append(
            ast.copy_location(ast.If(ast.Tuple([hook], ast.Load()), [ast.Pass()], []), node)
        )
    return found


def _bound(target: ast.expr) -> list[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for item in target.elts for name in _bound(item)]
    return [target.id] if isinstance(target, ast.Name) else []


def _declares(function: Function, name: str) -> bool:
    return any(isinstance(node, ast.Global) and name in node.names for node in ast.walk(function))


def _is_unread(function: Function, name: str) -> bool:
    return name not in names(function, ast.Load)
