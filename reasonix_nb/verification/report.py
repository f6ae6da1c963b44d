"""The verdict and its evidence."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["same", "changed", "unchecked"]
_MAX_LINES = 12


class Risk(Struct, frozen=True):
    """Something that a check can do only with the user's consent."""

    kind: Literal["unprotected", "network"]
    message: str
    details: tuple[str, ...] = ()


class CellRef(Struct, frozen=True):
    position: int
    """Among all of the notebook's cells, from 1."""
    id: str
    in_draft: bool = True

    def name(self, handles: bool = False) -> str:
        if handles:
            return self.id
        return f"cell {self.position}" + ("" if self.in_draft else " of the original")


class Difference(Struct, frozen=True):
    cell: CellRef | None
    variable: str
    """The path to what differs, or `stdout`, `output`, `figure`, `error` or `file NAME`."""
    before: str
    after: str
    column: str = ""
    row: int | None = None
    """The first position that differs, from 0."""
    detail: str = ""
    images: tuple[bytes, bytes] | None = None
    """Both versions of a figure as PNG. A side that has none is empty."""

    def text(self, handles: bool = False) -> str:
        place = [self.cell.name(handles)] if self.cell else []
        what = self.variable + (f"[{self.column!r}]" if self.column else "")
        notes = [self.detail] if self.detail else []
        notes += [] if self.row is None else [f"first at row {self.row}"]
        change = [f"{self.before} -> {self.after}"] if self.before or self.after else []
        return ": ".join(filter(None, [" ".join([*place, what]), ", ".join(notes), *change]))


class Unrun(Struct, frozen=True):
    """An edited line that never ran."""

    cell: CellRef | None
    line: int
    code: str
    file: str = ""

    def text(self, handles: bool = False) -> str:
        place = self.cell.name(handles) if self.cell else self.file
        return f"{place} line {self.line}: {self.code}"


class RunOutcome(Struct, frozen=True):
    """How far one side got."""

    completed: int
    cells: int
    stopped_at: CellRef | None = None
    error: str = ""

    def text(self, handles: bool = False) -> str:
        if not self.error:
            return "runs to its end"
        place = f" at {self.stopped_at.name(handles)}" if self.stopped_at else ""
        place = place.removesuffix(" of the original")
        return f"stops{place}, after {self.completed} of {self.cells} code cells: {self.error}"


class Report(Struct, frozen=True):
    verdict: Verdict
    reason: str
    protection: str
    unrun: tuple[Unrun, ...] = ()
    differences: tuple[Difference, ...] = ()
    uncompared: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    original: RunOutcome | None = None
    draft: RunOutcome | None = None
    cached: bool = False
    """Whether the original's run came from the cache."""
    inputs: dict[str, str] = {}
    """Stamps of the user's files that the runs read, for `inputs.still_hold`."""

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (d.cell and d.cell.position, d.variable, d.column, d.row, d.before, d.after, d.detail)
            for d in self.differences
        ]
        columns = ["cell", "variable", "column", "row", "before", "after", "detail"]
        return pd.DataFrame(rows, columns=columns).astype({"cell": "Int64", "row": "Int64"})

    def text(self, *, handles: bool = False) -> str:
        lines = [f"{self.verdict}: {self.reason} [{self.protection}]", *self.stops(handles)]
        lines += _truncated([difference.text(handles) for difference in self.differences])
        for title, items in self.remarks(handles):
            lines.append(f"{title}: {'; '.join(_truncated(items, 6))}")
        return "\n".join(lines)

    def stops(self, handles: bool = False) -> list[str]:
        """How far each side got, unless both reached their end."""
        sides = {"The original": self.original, "The draft": self.draft}
        if not any(side and side.error for side in sides.values()):
            return []
        return [f"{name} {side.text(handles)}" for name, side in sides.items() if side]

    def remarks(self, handles: bool = False) -> list[tuple[str, Sequence[str]]]:
        groups = {
            "Edited but never ran": [line.text(handles) for line in self.unrun],
            "Not compared": self.uncompared,
            "Notes": self.notes,
        }
        return [(title, items) for title, items in groups.items() if items]

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from reasonix_nb.verification.page import page

        return page(self)


def _truncated(items: Sequence[str], limit: int = _MAX_LINES) -> list[str]:
    return [*items[:limit], *([f"and {len(items) - limit} more"] if len(items) > limit else [])]


def clip(text: str, limit: int = 100) -> str:
    """One short line with no control characters, since the text is the notebook's."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], limit: int = 6) -> str:
    return ", ".join(_truncated([clip(name, 60) for name in names], limit))
