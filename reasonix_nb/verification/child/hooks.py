"""Functions that instrumented code calls, and the syntax that calls them."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
HOOKS: dict[str, Callable[..., Any]] = {}


class _Hook(functools.partial):  # type: ignore[type-arg]
    """Pickled as the code that loads it, since a worker process cannot import this package."""

    def __reduce__(self) -> Any:
        script = str(Path(__file__).with_name("__main__.py"))
        module = f"__import__('runpy').run_path({script!r})['load']('instrumentation')"
        return eval, (f"{module}.hooks.HOOKS[{_name(self.func)!r}]", {})


def _name(function: Callable[..., Any]) -> str:
    return f"__reasonix_{function.__name__}__"


def hook(function: _Function) -> _Function:
    HOOKS[_name(function)] = _Hook(function)
    return function


def call(function: Callable[..., Any], at: ast.AST, *arguments: Any) -> ast.expr:
    """An argument is an expression, or the value of a constant."""
    values = [item if isinstance(item, ast.expr) else ast.Constant(item) for item in arguments]
    return ast.copy_location(ast.Call(ast.Name(_name(function), ast.Load()), values, []), at)


def statement(function: Callable[..., Any], at: ast.AST, *arguments: Any) -> ast.stmt:
    return ast.copy_location(ast.Expr(call(function, at, *arguments)), at)
