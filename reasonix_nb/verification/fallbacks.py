"""A fallback value that moves between a branch and a call's default argument.

`d[k] if k in d else 0` and `d.get(k, 0)` fall back on the same value, so the branch that never ran
has been examined if its value is one that the other side passes as a default.
"""

import ast
from collections.abc import Callable, Iterator

from reasonix_nb.verification.equivalence import block_before, block_from, resolved
from reasonix_nb.verification.pieces import Marked, Piece
from reasonix_nb.verification.record import FALLBACK, Trace
from reasonix_nb.verification.statements import Unit, callee, fallback_value, operation

_DEFAULT_POSITIONS = {"next": 1, "get": 1, "pop": 1, "setdefault": 1, "getattr": 2, "where": 2}


def is_moved(
    piece: Piece, own: Marked, other: Marked, traces: Callable[[], tuple[Trace, Trace]]
) -> bool:
    """`traces` gives this side's trace, then the other's."""
    value, defaults = _value(piece.unit), dict(_defaults(other))
    if value is None or not defaults:
        return False
    code = resolved(value, own.side)
    if not any(isinstance(node, ast.Name) for node in ast.walk(code)):
        return ast.dump(code) in {ast.dump(resolved(each, other.side)) for each in defaults}
    ours, theirs = traces()
    held = {b.value for b in ours.bindings if (b.function, b.name) == (FALLBACK, str(piece.mark))}
    operations = set(defaults.values())
    return bool(held) and all(operations.intersection(theirs.uses.get(key, ())) for key in held)


def _value(unit: Unit) -> ast.expr | None:
    """Of a branch that does nothing else."""
    if isinstance(unit.node, ast.expr):
        is_branch = isinstance(unit.owner, ast.IfExp)
    else:
        is_conditional = isinstance(unit.owner, ast.If | ast.For) or bool(block_before(unit))
        is_branch = is_conditional and len(block_from(unit)) == 1
    return fallback_value(unit.node) if is_branch else None


def _defaults(side: Marked) -> Iterator[tuple[ast.expr, str]]:
    """The default arguments in the edited code, each with its operation in a trace."""
    outermost = (piece.unit.node for piece in side.edited if not piece.unit.parent)
    for call in (n for top in outermost for n in ast.walk(top) if isinstance(n, ast.Call)):
        position = _DEFAULT_POSITIONS.get(callee(call), len(call.args))
        yield from ((each, operation(each, call)) for each in call.args[position : position + 1])
        keywords = (each for each in call.keywords if each.arg == "default")
        yield from ((each.value, operation(each.value, each)) for each in keywords)
