"""Add the hooks of `clock`, `marks` and `tracing` to the notebook's cells and edited modules."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..record import Instrumentation, Job, Layout
from ..statements import BLOCKS, FUNCTIONS, Function, fallback_value, is_docstring
from . import clock, hooks, marks, tracing

if TYPE_CHECKING:
    from .shell import RecordingShell

# These compile a function's code, and would reject our hooks.
_COMPILER = re.compile(r"\b(?:n?jit|cfunc|numba\.\w+|nb\.\w+|(?:gu)?vectorize|stencil|script)\b")
# Code that is not evaluated as an ordinary expression, or is read back as text.
_LEFT_ALONE = {"annotation", "returns", "decorator_list", "bases", "pattern", "type_params"}


def install(shell: RecordingShell, job: Job, layout: Layout) -> None:
    vars(builtins).update(hooks.HOOKS)
    marks.reverse_sets = job.reverse_sets
    is_traced = bool(job.traced_kinds)

    class Cells(ast.NodeTransformer):
        def visit_Module(self, tree: ast.Module) -> ast.Module:
            # As globals they travel with a function that is sent to a worker process.
            shell.user_ns.update(hooks.HOOKS)
            shell.last_statement = tree.body[-1] if tree.body else None
            wanted = job.instrumented_cells.get(shell.cell, Instrumentation())
            return _Instrumenter(tree, wanted, is_traced).apply()

    shell.ast_transformers.append(Cells())
    files = {Path(layout.own(path)).resolve(): w for path, w in job.instrumented_files.items()}
    compile_source: Any = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> Any:
        if wanted := files.get(Path(path).resolve()):
            data = _Instrumenter(ast.parse(data, path), wanted, is_traced, "module").apply()
        return compile_source(loader, data, path, *rest, **options)

    if files:
        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]


class _Instrumenter:
    """Builds new nodes, so that every hook is chosen from the code as it was written."""

    def __init__(
        self, tree: ast.Module, wanted: Instrumentation, is_traced: bool, scope: str = ""
    ) -> None:
        self._tree, self._is_traced, self._scope = tree, is_traced, scope
        self._marks = marks.Marks(tree, wanted)
        self._function: Function | None = None

    def apply(self) -> ast.Module:
        tree: ast.Module = self._rebuilt(self._tree)
        return ast.fix_missing_locations(tree)

    def _rebuilt(self, node: Any) -> Any:
        outer = self._function, self._scope
        if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            if any(_COMPILER.search(ast.unparse(d)) for d in getattr(node, "decorator_list", ())):
                return node
            self._function = node if isinstance(node, FUNCTIONS) else None
            self._scope = getattr(node, "name", "lambda")
        fields = {
            name: value if name in _LEFT_ALONE else self._field(value, node)
            for name, value in ast.iter_fields(node)
        }
        self._function, self._scope = outer
        return ast.copy_location(type(node)(**fields), node)

    def _field(self, value: Any, owner: ast.AST) -> Any:
        if isinstance(value, list):
            if value and isinstance(value[0], ast.stmt):
                return [new for old in value for new in self._statement(old, owner)]
            return [self._field(item, owner) for item in value]
        if isinstance(value, ast.expr):
            return self._expression(value, owner)
        return self._rebuilt(value) if isinstance(value, ast.AST) and value._fields else value

    def _statement(self, node: ast.stmt, owner: ast.AST) -> Iterable[ast.stmt]:
        if is_docstring(node) or getattr(node, "module", "") == "__future__":
            # Nothing may stand before either.
            return [node]
        new = self._rebuilt(node)
        after = tracing.bindings(node, self._function, self._scope) if self._is_traced else []
        if isinstance(new, ast.For):
            new.body[:0], after = after, []
        before = self._marks.before(node)
        if self._is_traced and owner is self._tree and not self._scope:
            before.append(hooks.statement(tracing.next_statement, node))
        if isinstance(node, (ast.If, ast.For)):
            block = next(b for b in (getattr(owner, name, []) for name in BLOCKS) if node in b)
            branches = node.body[:1] + node.orelse[:1] + block[block.index(node) + 1 :][:1]
            before += (ast.copy_location(ast.Expr(peek), node) for peek in self._peeks(branches))
        return [*before, new, *after]

    def _peeks(self, branches: Iterable[ast.stmt | ast.expr]) -> list[ast.expr]:
        found = (
            (fallback_value(each), self._marks.of(each)) for each in branches if self._is_traced
        )
        return [
            tracing.fallback(value, mark) for value, mark in found if value and mark is not None
        ]

    def _expression(self, node: ast.expr, owner: ast.AST) -> ast.expr:
        new = clock.expression(self._rebuilt(node))
        if self._is_traced:
            new = tracing.expression(node, new, owner, is_global=not self._scope)
        if isinstance(node, ast.IfExp) and (peeks := self._peeks([node.body, node.orelse])):
            new = ast.copy_location(ast.BoolOp(ast.Or(), [*peeks, new]), node)
        return self._marks.expression(node, new)
