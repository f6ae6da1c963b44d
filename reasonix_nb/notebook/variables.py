"""Bounded summaries of a kernel's variables, made without running any of the user's code.

A child kernel is sent this file as source, so it keeps to Python 3.9's standard library.
"""

import sys
import types
from itertools import islice
from typing import Any

_MOST_LISTED = 200
_MOST_COLUMNS = 60
_MOST_COUNTED = 5_000_000
_CONTAINERS = (list, tuple, set, frozenset, dict)
_PLAIN_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid", "pandas._libs")
_SHELL_NAMES = ("In", "Out", "exit", "quit", "get_ipython", "open")


def names(namespace: dict[str, Any], _: str = "") -> str:
    return " ".join(n for n in list(namespace) if n[:1] != "_" and n not in _SHELL_NAMES)


def listing(namespace: dict[str, Any], _: str = "") -> str:
    shown = [n for n in names(namespace).split() if type(namespace[n]) is not types.ModuleType]
    lines = [f"{name} = {_brief(namespace[name], 60)}" for name in shown[:_MOST_LISTED]]
    if rest := shown[_MOST_LISTED:]:
        lines.append(f"and {len(rest)} more: {' '.join(rest)}")
    return "\n".join(lines) or "There are no variables."


def describe(namespace: dict[str, Any], name: str) -> str:
    """Empty if there is no such variable."""
    if name not in namespace:
        return ""
    value = namespace[name]
    lines = [f"{name} = {_brief(value, 1500)}"]
    if _is(value, "pandas", "Series"):
        lines += _pandas(sys.modules["pandas"].Series.to_frame(value))
    elif _is(value, "pandas", "DataFrame"):
        lines += _pandas(sys.modules["pandas"].DataFrame(value, copy=False))
    elif _is(value, "polars", "DataFrame"):
        part = value[:, :_MOST_COLUMNS]
        lines += [f"{c.name}: {c.dtype}, {c.null_count()} missing" for c in part.get_columns()]
        lines += [_row(row) for row in part.head(_rows(part)).rows()]
    elif _is(value, "numpy", "ndarray"):
        first = sys.modules["numpy"].asarray(value).flat[:20]
        lines.append("starts: " + _row(first.tolist()))
    return "\n".join(lines)


def _is(value: Any, module: str, name: str) -> bool:
    # Not isinstance, which asks a proxy for its __class__.
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def _pandas(frame: Any) -> list[str]:
    part = frame.iloc[:, :_MOST_COLUMNS]
    missing = part.isna().sum().tolist() if part.size <= _MOST_COUNTED else None
    lines = [
        f"{_brief(column, 60)}: {dtype}" + (f", {missing[i]} missing" if missing else "")
        for i, (column, dtype) in enumerate(zip(part.columns, part.dtypes))
    ]
    if left := frame.shape[1] - part.shape[1]:
        lines.append(f"and {left} more columns")
    lines.append("first rows, index first:")
    return lines + [_row(row) for row in part.head(_rows(part)).itertuples(name=None)]


def _rows(table: Any) -> int:
    """A small table is a result, to be seen whole; of a large one, a few rows show its kind."""
    return 12 if len(table) <= 12 else 3


def _row(values: Any) -> str:
    return ", ".join(_brief(value, 40) for value in values)


def _brief(value: Any, room: int, depth: int = 0) -> str:
    kind = type(value)
    if kind is str or kind is bytes:
        more = f"... ({len(value)} long)" if len(value) > room else ""
        return repr(value[:room])[:-1] + more if more else repr(value)
    if kind is int and value.bit_length() > 256:
        return f"int of {value.bit_length()} bits"
    if _is(value, "numpy", "number") or _is(value, "numpy", "bool_") or kind is float:
        return f"{value:.10g}" if issubclass(kind, float) else str(value)
    if value is None or kind in (bool, int, complex, range):
        return repr(value)
    if kind in _CONTAINERS:
        return _container(value, room, depth)
    if kind.__module__.startswith(_PLAIN_MODULES):
        return str(value)[:room]
    if _is(value, "numpy", "ndarray") or _is(value, "pandas", "Series"):
        return f"{kind.__name__} {value.shape} {value.dtype}"
    if _is(value, "pandas", "DataFrame") or _is(value, "polars", "DataFrame"):
        return f"{kind.__name__} {value.shape}"
    return f"<{kind.__module__.partition('.')[0]}.{kind.__qualname__}>".replace("builtins.", "")


def _container(value: Any, room: int, depth: int) -> str:
    kind, parts = type(value).__name__, []
    for item in islice(value, 0 if depth > 2 else 50):
        if room <= 0:
            break
        part = _brief(item, min(room, 200), depth + 1)
        if kind == "dict":
            part += f": {_brief(value[item], min(room, 200), depth + 1)}"
        parts.append(part)
        room -= len(part)
    more = [f"... {len(value)} in all"] if len(parts) < len(value) else []
    brackets = {"list": "[]", "tuple": "()"}.get(kind, "{}")
    return brackets[0] + ", ".join(parts + more) + brackets[1]
