"""Record the values that a run computes on its way, what each goes into, and what names hold."""

from __future__ import annotations

import ast
import contextlib
import io
import itertools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .. import fingerprints
from ..record import FALLBACK, TAKEN, Binding, Job, Trace
from ..statements import COMPREHENSIONS, Function, names, operation
from . import hooks
from .snapshot import Snapshots

MAX_VISITS = 32
MAX_ITEMS = 2_000_000
"""Past either limit, a place in the code has only its last value traced."""

_TRACED = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Await, ast.BinOp, ast.UnaryOp),
    *(ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.JoinedStr, *COMPREHENSIONS),
)
_Value = TypeVar("_Value")
_sites = itertools.count()
_full: set[int] = set()
_last: dict[int, tuple[Any, Any]] = {}


class Site(NamedTuple):
    """A place in the code."""

    number: int
    operations: tuple[str, ...]
    name: str
    scope: str
    how: str


class Recorder:
    def __init__(
        self, job: Job, trace: Trace, snapshots: Snapshots, output: Callable[[], tuple[int, int]]
    ) -> None:
        self._trace, self._snapshots, self._output = trace, snapshots, output
        self._kinds, self._lengths = set(job.traced_kinds), set(job.traced_lengths)
        self._spent: dict[int, int] = {}
        self._held: dict[str, str] = {}
        self._statement = 0

    def see(self, site: Any, value: Any) -> None:
        """`site` has the fields of a `Site`."""
        spent = self._spent.get(site[0], 0) + MAX_ITEMS // MAX_VISITS
        self._spent[site[0]] = spent = spent + self._take(Site(*site), value)
        # Holding a file would keep it from being closed.
        if spent >= MAX_ITEMS and not isinstance(value, io.IOBase):
            _full.add(site[0])

    def end_statement(self) -> None:
        last = list(_last.values())
        _last.clear()
        for site, value in last:
            self._take(Site(*site), value)
        self._statement += 1

    def _take(self, site: Site, value: Any) -> int:
        """Returns how many items it had to read."""
        kind = fingerprints.general_kind(type(value).__name__)
        is_free = threading.current_thread() is threading.main_thread() and not self._snapshots.busy
        if kind not in self._kinds or not is_free or self._is_too_large(kind, value):
            return 0
        node, trace = self._snapshots.take(value, "", limit=-1), self._trace
        key, columns = fingerprints.fingerprint(node), fingerprints.columns(node)
        for each in (key, *columns):
            trace.first_seen.setdefault(each, self._statement)
        for use in site.operations:
            counts = trace.uses.setdefault(key, {})
            counts[use] = counts.get(use, 0) + 1
        if site.name and (site.how != "read" or self._held.get(site.name) != key):
            place = site.number, self._statement, self._output()
            contents = {} if site.scope else fingerprints.contents(node)
            trace.bindings.append(
                Binding(site.name, site.scope, site.how, key, contents, kind, *place)
            )
            if not site.scope:
                self._held[site.name] = key
        return self._snapshots.items_read

    def _is_too_large(self, kind: str, value: Any) -> bool:
        shape = getattr(value, "shape", ()) if kind in ("DataFrame", "Series", "array") else ()
        return any(rows > MAX_ITEMS // 20 and rows not in self._lengths for rows in shape[:1])


recorder: Recorder | None = None
"""None in the notebook's worker processes, which can call the hooks but keep no record."""


@hooks.hook
def seen(site: Any, value: _Value) -> _Value:
    # Hot loops take the first branch.
    if site[0] in _full:
        _last[site[0]] = site, value
    elif recorder:
        recorder.see(site, value)
    return value


@hooks.hook
def next_statement() -> None:
    if recorder:
        recorder.end_statement()


def expression(node: ast.expr, replacement: ast.expr, owner: ast.AST, is_global: bool) -> ast.expr:
    is_loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_syntax = node in (getattr(owner, part, None) for part in ("func", "format_spec", "slice"))
    if not isinstance(node, _TRACED) or not is_loaded or is_syntax:
        return replacement
    name = node.id if isinstance(node, ast.Name) and is_global else ""
    taken = TAKEN if isinstance(node, (ast.Attribute, ast.Subscript)) else ""
    operations = tuple(filter(None, [operation(node, owner), taken]))
    return hooks.call(seen, node, (next(_sites), operations, name, "", "read"), replacement)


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
        found.append(_binding(node, name, scope, how))
    return found


@hooks.hook
def peek(site: Any, value: Callable[[], Any]) -> None:
    with contextlib.suppress(Exception):
        seen(site, value())


def fallback(node: ast.expr, mark: int) -> ast.expr:
    """Records the value that a branch would give, under its mark, whether or not it is taken."""
    function: Any = ast.parse("lambda: 0", mode="eval").body
    function.body = node
    site = next(_sites), (), str(mark), FALLBACK, "assigned"
    return hooks.call(peek, node, site, ast.copy_location(function, node))


def _binding(at: ast.stmt, name: str, scope: str, how: str) -> ast.stmt:
    hook = hooks.call(seen, at, (next(_sites), (), name, scope, how), ast.Name(name, ast.Load()))
    # Not an expression, which would be displayed at the end of a cell.
    return ast.copy_location(ast.If(ast.Tuple([hook], ast.Load()), [ast.Pass()], []), at)


def _bound(target: ast.expr) -> list[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for item in target.elts for name in _bound(item)]
    return [target.id] if isinstance(target, ast.Name) else []


def _declares(function: Function, name: str) -> bool:
    return any(isinstance(node, ast.Global) and name in node.names for node in ast.walk(function))


def _is_unread(function: Function, name: str) -> bool:
    return name not in names(function, ast.Load)
