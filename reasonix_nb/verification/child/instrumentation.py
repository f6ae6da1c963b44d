"""Hooks that are added to the notebook's code: which edited lines ran, and what names held."""

from __future__ import annotations

import ast
import builtins
import functools
import io
import os
import re
import threading
from collections import Counter
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..record import CHANNEL_VARIABLE, Instrumentation, Job, Layout, Local, Record
from ..statements import FUNCTIONS, Function, is_docstring, names_in_order, units
from .snapshot import CODE, Snapshots

if TYPE_CHECKING:
    from .shell import RecordingShell

FIRST_CALLS = 8
LOCAL_BYTES = 16 * 2**20
# These compile a function's code, and would reject our hooks.
_COMPILER = re.compile(r"jit|vectorize|stencil|script|compile|tf\.function")

_seen: set[int] = set()
_calls: Counter[str] = Counter()
_last_call: dict[str, dict[str, Any]] = {}
_recording: tuple[Snapshots, Record] | None = None
"""None in the notebook's worker processes, which can call these functions but keep no record."""


def log_event(event: str) -> None:
    with Path(os.environ[CHANNEL_VARIABLE], "events").open("a") as events:
        events.write(event + "\n")


def ran(mark: int) -> None:
    if mark not in _seen:
        _seen.add(mark)
        log_event(f"ran {mark}")


def returned(function: str, names: tuple[str, ...], variables: dict[str, Any]) -> None:
    # Holding a file would keep it from being closed when the function returns.
    kept = {name: variables[name] for name in names if name in variables}
    kept = {name: value for name, value in kept.items() if not isinstance(value, io.IOBase)}
    _calls[function] += 1
    on_main_thread = threading.current_thread() is threading.main_thread()
    if _calls[function] <= FIRST_CALLS and on_main_thread and _recording and not _recording[0].busy:
        _keep_locals(function, kept)
    else:
        _last_call[function] = kept


def reused(names: tuple[str, ...], variables: dict[str, Any]) -> None:
    if _recording:
        snapshots, record = _recording
        for name in variables.keys() & names:
            digest = snapshots.take(variables[name], "", limit=-1).digest
            record.earlier.setdefault(name, []).append(digest)


def _keep_locals(function: str, variables: dict[str, Any]) -> None:
    if _recording:
        snapshots, record = _recording
        for name, value in variables.items():
            if not isinstance(value, CODE):
                record.locals.append(Local(function, name, snapshots.take(value, "", LOCAL_BYTES)))


def finish() -> None:
    for function, variables in list(_last_call.items()):
        _keep_locals(function, variables)


class _Hook(functools.partial):  # type: ignore[type-arg]
    """Pickled as the code that loads it, since a worker process cannot import this package."""

    def __reduce__(self) -> Any:
        script = str(Path(__file__).with_name("__main__.py"))
        module = f"__import__('runpy').run_path({script!r})['load']('instrumentation')"
        return eval, (f"{module}._HOOKS['__reasonix_{self.func.__name__}__']", {})


_HOOKS = {f"__reasonix_{hook.__name__}__": _Hook(hook) for hook in (ran, returned, reused)}


def install(
    shell: RecordingShell, job: Job, layout: Layout, snapshots: Snapshots, record: Record
) -> None:
    global _recording
    _recording = snapshots, record
    vars(builtins).update(_HOOKS)

    class Cells(ast.NodeTransformer):
        def visit_Module(self, tree: ast.Module) -> ast.Module:
            if shell.cell in job.instrumented_cells:
                # As globals they travel with a function that is sent to a worker process.
                shell.user_ns.update(_HOOKS)
                _Instrumenter(tree, job.instrumented_cells[shell.cell]).visit(tree)
            if job.keep_earlier:
                tree.body = [new for old in tree.body for new in (*_before_reuse(old), old)]
            return tree

    shell.ast_transformers.append(Cells())
    if job.instrumented_files:
        _instrument_imports(
            {Path(layout.own(p)).resolve(): w for p, w in job.instrumented_files.items()}
        )


def _instrument_imports(files: dict[Path, Instrumentation]) -> None:
    compile_source: Any = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> Any:
        if edited := files.get(Path(path).resolve()):
            tree = ast.parse(data, path)
            data = ast.fix_missing_locations(_Instrumenter(tree, edited).visit(tree))
        return compile_source(loader, data, path, *rest, **options)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]


def _call(source: str, location: ast.stmt | ast.expr) -> ast.Expr:
    call = ast.Expr(ast.parse(source, mode="eval").body)
    for node in ast.walk(call):
        ast.copy_location(node, location)
    return call


def _before_reuse(statement: ast.stmt) -> list[ast.stmt]:
    """A hook for the names that the statement binds afresh, without reading their old value."""
    first: dict[str, ast.expr_context] = {}
    for name in names_in_order(statement):
        first.setdefault(name.id, name.ctx)
    names = tuple(name for name, context in first.items() if isinstance(context, ast.Store))
    return [_call(f"__reasonix_reused__({names!r}, globals())", statement)] if names else []


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, edited: Instrumentation) -> None:
        found = units(tree)
        self.marks = {
            unit.node: edited.marks[unit.key] for unit in found if unit.key in edited.marks
        }
        self.functions = edited.functions

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, FUNCTIONS):
            self._function(node)
        else:
            self.generic_visit(node)
        if not isinstance(node, (ast.stmt, ast.expr)) or node not in self.marks:
            return node
        hook = _call(f"__reasonix_ran__({self.marks[node]})", node)
        if isinstance(node, ast.expr):
            return ast.copy_location(ast.BoolOp(ast.Or(), [hook.value, node]), node)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        return node if is_future else [hook, node]

    def _function(self, function: Function) -> None:
        if any(_COMPILER.search(ast.unparse(item)) for item in function.decorator_list):
            return
        names = _bound_names(function)
        self.generic_visit(function)
        start = int(is_docstring(function.body[0]))
        if function.name in self.functions and names:
            hook = _call(f"__reasonix_returned__({function.name!r}, {names!r}, locals())", function)
            guarded = ast.Try(function.body[start:], [], [], [hook])
            function.body[start:] = [ast.copy_location(guarded, function)]


def _bound_names(function: Function) -> tuple[str, ...]:
    """The names that a function binds itself, unlike parameters that it only reads."""
    names = [name for statement in function.body for name in names_in_order(statement)]
    return tuple(sorted({name.id for name in names if isinstance(name.ctx, ast.Store)}))
