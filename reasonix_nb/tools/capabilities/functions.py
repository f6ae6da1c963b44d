"""The `@rx.tool` decorator, which lets the model call a notebook's functions."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

from reasonix_nb.errors import ReasonixError
from reasonix_nb.tools.capabilities.registry import BUILT_IN

F = TypeVar("F", bound=Callable[..., Any])


class RegisteredFunction(NamedTuple):
    """A function registered with `@rx.tool`, and the usage line that the model sees."""

    function: Callable[..., Any]
    reads_only: bool
    usage: str


_REGISTERED: dict[str, RegisteredFunction] = {}


@overload
def tool(function: F, /, *, name: str = "", reads_only: bool = False) -> F: ...
@overload
def tool(*, name: str = "", reads_only: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str = "", reads_only: bool = False) -> Any:
    """Register a function as a tool. The model sees its signature and docstring.

    Each call needs approval. With `reads_only`, plan mode may call it too.
    """
    from reasonix_nb.tools.capabilities.files.text import first_line

    if function is None:
        return partial(tool, name=name, reads_only=reads_only)
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise ReasonixError("`tool` takes a function, as in `@rx.tool` above a `def`.") from None
    name = name or getattr(function, "__name__", "")
    if not name.isidentifier() or name in (*BUILT_IN, "help"):
        raise ReasonixError(f'`{name}` is taken or is no name. Use `@rx.tool(name="another")`.')
    usage = f"{name}({', '.join(map(format_parameter, parameters))})"
    summary = first_line(inspect.getdoc(function) or "")
    _REGISTERED[name] = RegisteredFunction(function, reads_only, f"{usage} {summary}".strip())
    return function


def registered_functions() -> dict[str, RegisteredFunction]:
    return {
        name: registered
        for name, registered in _REGISTERED.items()
        if _is_current(registered.function)
    }


def format_parameter(parameter: inspect.Parameter) -> str:
    """Format a parameter without module names. Only a short, simple default is shown."""
    annotation, default = parameter.annotation, parameter.default
    hint = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    hint = (
        "" if annotation is parameter.empty else ": " + re.sub(r"(?<!['\w.])(?:\w+\.)+", "", hint)
    )
    if default is parameter.empty:
        return parameter.name + hint
    is_simple = default is None or (
        isinstance(default, str | int | float) and len(repr(default)) < 40
    )
    return f"{parameter.name}{hint} = {repr(default) if is_simple else '...'}"


def _is_current(function: Any) -> bool:
    """False for a top-level function that was deleted, or redefined without the decorator."""
    inner = inspect.unwrap(function)
    if not inspect.isfunction(inner) or not inner.__qualname__.isidentifier():
        return True
    named = inner.__globals__.get(inner.__name__)
    return callable(named) and inspect.unwrap(named) is inner
