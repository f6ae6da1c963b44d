"""Put differences in the order to read them: each cause, and then what follows from it."""

import ast
from dataclasses import dataclass

from msgspec.structs import replace

from reasonix_nb.verification.comparison.located import Located
from reasonix_nb.verification.flow import Flow, Statement
from reasonix_nb.verification.report import Difference
from reasonix_nb.verification.sides import Side

MAX_DIFFERENCES = 500
_STREAMS = ("stdout", "stderr")


@dataclass(eq=False)
class _Entry:
    difference: Difference
    variable: str | None
    statements: list[Statement]
    """The draft's statements that made it."""
    position: tuple[float, float]


def arranged(found: list[Located], original: Side, draft: Side) -> tuple[Difference, ...]:
    flow = draft.flow
    entries = [
        _entry(each, original, draft) for each in _merged_lines(found)[: 10 * MAX_DIFFERENCES]
    ]
    # An object's private state says less to a reader than a value beside it.
    entries.sort(key=lambda entry: (".(" in entry.difference.variable, entry.position))
    edited = {s.digest for s in flow.statements} - {s.digest for s in original.flow.statements}
    groups: dict[_Entry, list[_Entry]] = {}
    for entry in entries:
        upstream = flow.upstream(entry.statements)
        cause = next((each for each in groups if _explains(each, entry, upstream, edited)), None)
        groups.setdefault(cause or entry, []).append(entry)
    ordered = sorted(groups.values(), key=lambda group: not group[0].difference.of_values)
    differences = (
        replace(entry.difference, is_consequence=entry is not group[0])
        for group in ordered
        for entry in group
    )
    return tuple(differences)[:MAX_DIFFERENCES]


def _explains(cause: _Entry, entry: _Entry, upstream: set[Statement], edited: set[int]) -> bool:
    """A change of type or index explains other values only if no edit lies between them."""
    if not cause.variable or upstream.isdisjoint(cause.statements):
        return False
    is_same_variable = cause.variable == entry.variable
    if not is_same_variable and not any(cause.variable in each.reads for each in upstream):
        return False
    if cause.difference.of_values or not entry.difference.of_values:
        return True
    later = (each for each in upstream if each.position > cause.statements[-1].position)
    return not is_same_variable and not any(each.digest in edited for each in later)


def _entry(found: Located, original: Side, draft: Side) -> _Entry:
    cell, flow = found.new_cell, draft.flow
    writer = _writer(flow, found.variable, found.difference.column) if found.variable else None
    if writer:
        cell, statements = writer.cell, [writer]
    else:
        statements = [each for each in flow.statements if each.cell == cell]
    place = draft.where(cell) or original.where(found.old_cell)
    position = (
        place.position if place else float("inf"),
        writer.position if writer else float("inf"),
    )
    return _Entry(replace(found.difference, cell=place), found.variable, statements, position)


def _writer(flow: Flow, variable: str, column: str) -> Statement | None:
    """The last statement that sets the column, or else the last that writes the variable."""
    writers = [each for each in flow.statements if variable in each.writes and column]
    named = [each for each in writers if column in _columns_set(each.node)]
    if named or not writers:
        return named[-1] if named else flow.writer(variable)
    # Setting other columns leaves this one as it was.
    return next((each for each in reversed(writers) if not _columns_set(each.node)), writers[0])


def _columns_set(statement: ast.stmt) -> set[object]:
    stores = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    targets = [node for node in stores if isinstance(node, ast.Subscript | ast.Attribute)]
    keys = (part for target in targets for part in ast.walk(getattr(target, "slice", target)))
    found: set[object] = {key.value for key in keys if isinstance(key, ast.Constant)}
    return found | {target.attr for target in targets if isinstance(target, ast.Attribute)}


def _merged_lines(found: list[Located]) -> list[Located]:
    """One entry for all the lines that a cell printed differently."""
    kept = [each for each in found if each.key[0] not in _STREAMS]
    printed: dict[object, list[Located]] = {}
    for each in found:
        if each.key[0] in _STREAMS:
            cell = each.old_cell if each.new_cell is None else each.new_cell
            printed.setdefault((each.key[0], cell), []).append(each)
    for first, *rest in printed.values():
        detail = f"{len(rest) + 1} lines differ" if rest else ""
        kept.append(first._replace(difference=replace(first.difference, detail=detail)))
    return kept
