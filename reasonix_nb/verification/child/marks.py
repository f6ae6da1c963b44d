"""Record which marked pieces of code ran, and which iterated over a set."""

from __future__ import annotations

import ast
import os
from pathlib import Path
from typing import Any

from ..record import CHANNEL_VARIABLE, Instrumentation
from ..statements import callee, units
from . import hooks

_ITERATE = {
    *("list", "tuple", "enumerate", "zip", "iter", "map", "filter", "join", "extend", "fromkeys"),
    *("fromiter", "deque", "Counter", "chain", "product", "combinations", "permutations", "tqdm"),
}
_BREAK_TIES_BY_ORDER = {"sorted", "min", "max"}

_seen: set[int] = set()
reverse_sets = False


def log_event(event: str) -> None:
    with Path(os.environ[CHANNEL_VARIABLE], "events").open("a") as events:
        events.write(event + "\n")


@hooks.hook
def ran(mark: int) -> None:
    if mark not in _seen:
        _seen.add(mark)
        log_event(f"ran {mark}")


@hooks.hook
def iterated(mark: int, items: Any) -> Any:
    if type(items) not in (set, frozenset) or len(items) < 2:
        return items
    ran(mark)
    return [*items][::-1] if reverse_sets else items


class Marks:
    """Made before any other change to the tree, since a mark is known by its code."""

    def __init__(self, tree: ast.Module, wanted: Instrumentation) -> None:
        found = [(unit.node, unit.key) for unit in units(tree)]
        self._marks = {node: wanted.marks[key] for node, key in found if key in wanted.marks}
        self._iterables = {
            iterable: wanted.iterations[key]
            for node, key in found
            if key in wanted.iterations
            for iterable in _iterables(node)
        }

    def expression(self, node: ast.expr, replacement: ast.expr) -> ast.expr:
        if node in self._iterables:
            replacement = hooks.call(iterated, node, self._iterables[node], replacement)
        if node not in self._marks:
            return replacement
        marked = ast.BoolOp(ast.Or(), [hooks.call(ran, node, self._marks[node]), replacement])
        return ast.copy_location(marked, node)

    def of(self, node: ast.stmt | ast.expr) -> int | None:
        return self._marks.get(node)

    def before(self, node: ast.stmt) -> list[ast.stmt]:
        return [hooks.statement(ran, node, self._marks[node])] if node in self._marks else []


def _iterables(node: ast.AST) -> list[ast.expr]:
    """The expressions that a statement's own line takes items from, in order."""
    found: list[ast.expr] = []
    if isinstance(node, (ast.For, ast.comprehension)):
        found = [node.iter]
    elif isinstance(node, (ast.Starred, ast.Assign)) and _unpacks(node):
        found = [node.value]
    elif isinstance(node, ast.Call) and _takes_items_in_order(node):
        found = [item for item in node.args if not isinstance(item, ast.Starred)]
    inner = (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt))
    return found + [iterable for part in inner for iterable in _iterables(part)]


def _unpacks(node: ast.Starred | ast.Assign) -> bool:
    if isinstance(node, ast.Starred):
        return isinstance(node.ctx, ast.Load)
    return all(isinstance(target, ast.Tuple) for target in node.targets)


def _takes_items_in_order(call: ast.Call) -> bool:
    return callee(call) in _ITERATE or (
        callee(call) in _BREAK_TIES_BY_ORDER and bool(call.keywords)
    )
