"""Whether a notebook decides anything by a timer, and so needs the real time."""

import ast
from collections.abc import Sequence

from reasonix_nb.verification.statements import callee, names

_TIMERS = {"time", "perf_counter", "monotonic", "process_time", "default_timer"}
_TIMERS |= {f"{name}_ns" for name in _TIMERS}


def compared_times(trees: Sequence[ast.Module]) -> set[str] | None:
    """The names that hold times, or None if no time is ever compared."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    aliases = (node for node in nodes if isinstance(node, ast.alias) and node.name in _TIMERS)
    timers = _TIMERS | {alias.asname for alias in aliases if alias.asname}
    readings = {node for node in nodes if isinstance(node, ast.Call) and callee(node) in timers}
    times: set[str] = set()

    def is_timed(node: ast.AST) -> bool:
        return not readings.isdisjoint(ast.walk(node)) or not times.isdisjoint(
            names(node, ast.Load)
        )

    waiting = [n for n in nodes if readings and isinstance(n, ast.Assign | ast.AugAssign)]
    while found := [node for node in waiting if is_timed(node.value)]:
        times.update(name for node in found for name in names(node, ast.Store))
        waiting = [node for node in waiting if node not in found]
    is_compared = readings and any(isinstance(n, ast.Compare) and is_timed(n) for n in nodes)
    return times if is_compared else None
