"""The verdict and its evidence."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["same", "changed", "unchecked"]
_MAX_CAUSES = 8
_MAX_CONSEQUENCES = 2
_MAX_REMARKS = 6
_MORE = "For the rest, use `reasonix-nb verify --all` or `report.text(in_full=True)`."
_MORE_FOR_MODEL = "For the rest, read `differences page 1`."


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
    inside: str = ""
    """The place within that row, for an array."""
    types: str = ""
    """A change of type that comes with the change of values."""
    of_values: bool = True
    """False where only a type, an index or a label differs."""
    is_consequence: bool = False
    """It is in the same value as the last cause before it, or computed from that value."""

    def text(self, handles: bool = False) -> str:
        notes = [self.detail] if self.detail else []
        notes += [] if self.row is None else [f"first at row {self.row}"]
        notes += [self.inside] if self.inside else []
        change = [f"{self.before} -> {self.after}"] if self.before or self.after else []
        line = ": ".join(filter(None, [self.name(handles), ", ".join(notes), *change]))
        return f"{line}; {self.types}" if self.types else line

    def name(self, handles: bool = False) -> str:
        place = [self.cell.name(handles)] if self.cell else []
        return " ".join([*place, self.variable + (f"[{self.column!r}]" if self.column else "")])

    @property
    def remarks(self) -> str:
        return ", ".join(filter(None, [self.detail, self.inside, self.types]))


class Unrun(Struct, frozen=True):
    """An edited line that never ran."""

    cell: CellRef | None
    line: int
    code: str
    file: str = ""

    def text(self, handles: bool = False) -> str:
        place = self.cell.name(handles) if self.cell else self.file
        return f"{place} line {self.line}: {self.code}"


class Gap(Struct, frozen=True):
    """Something that the edit could have affected, and that the check could not examine."""

    cell: CellRef | None
    what: str

    @classmethod
    def at(cls, line: Unrun, what: str) -> "Gap":
        return cls(line.cell, f"{line.file} line {line.line}: {what}".lstrip())

    def text(self, handles: bool = False) -> str:
        return f"{self.cell.name(handles)} {self.what}" if self.cell else self.what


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
    """`same`: every result is equal, and nothing that the edit could affect went unexamined."""

    verdict: Verdict
    reason: str
    protection: str
    unrun: tuple[Unrun, ...] = ()
    differences: tuple[Difference, ...] = ()
    gaps: tuple[Gap, ...] = ()
    equal: str = ""
    """What was compared and did not differ."""
    notes: tuple[str, ...] = ()
    original: RunOutcome | None = None
    draft: RunOutcome | None = None
    cached: bool = False
    """Whether the original's run came from the cache."""
    inputs: dict[str, str] = {}
    """Stamps of the user's files that the runs read, for `inputs.still_hold`."""

    def __post_init__(self) -> None:
        if self.verdict == "same" and (self.differences or self.unrun or self.gaps):
            raise ValueError("A report with differences or gaps cannot be `same`.")

    @property
    def causes(self) -> list[tuple[Difference, list[Difference]]]:
        """Each difference that follows from no other, with those that follow from it."""
        found: list[tuple[Difference, list[Difference]]] = []
        for difference in self.differences:
            if difference.is_consequence:
                found[-1][1].append(difference)
            else:
                found.append((difference, []))
        return found

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (d.cell and d.cell.position, d.variable, d.column, d.row, d.before, d.after, d.remarks)
            for d in self.differences
        ]
        columns = ["cell", "variable", "column", "row", "before", "after", "detail"]
        return pd.DataFrame(rows, columns=columns).astype({"cell": "Int64", "row": "Int64"})

    def text(self, *, handles: bool = False, in_full: bool = False) -> str:
        lines = [f"{self.verdict}: {self.reason} [{self.protection}]", *self.stops(handles)]
        return "\n".join(
            lines + (self.listing(handles=handles) if in_full else self._brief(handles))
        )

    def _brief(self, handles: bool) -> list[str]:
        lines, causes, remarks = [], self.causes, self.remarks(handles)
        for cause, rest in causes[:_MAX_CAUSES]:
            lines.append(cause.text(handles))
            lines += [f"  also {each.text(handles)}" for each in rest[:_MAX_CONSEQUENCES]]
            if folded := [each.name(handles) for each in rest[_MAX_CONSEQUENCES:]]:
                lines.append(f"  also {listed(folded)}")
        if (left := len(causes) - _MAX_CAUSES) > 0:
            lines.append(f"and {counted(left, 'more cause')}")
        lines += [
            f"{title}: {'; '.join(_truncated(items, _MAX_REMARKS))}" for title, items in remarks
        ]
        is_folded = any(len(rest) > _MAX_CONSEQUENCES for _, rest in causes)
        if left > 0 or is_folded or any(len(items) > _MAX_REMARKS for _, items in remarks):
            lines.append(_MORE_FOR_MODEL if handles else _MORE)
        return lines

    def listing(self, *, handles: bool = False) -> list[str]:
        """A line for every difference and remark, with nothing folded."""
        lines = ["  also " * d.is_consequence + d.text(handles) for d in self.differences]
        return lines + [
            f"{title}: {item}" for title, items in self.remarks(handles) for item in items
        ]

    def stops(self, handles: bool = False) -> list[str]:
        """How far each side got, unless both reached their end."""
        sides = {"The original": self.original, "The draft": self.draft}
        if not any(side and side.error for side in sides.values()):
            return []
        return [f"{name} {side.text(handles)}" for name, side in sides.items() if side]

    def remarks(self, handles: bool = False) -> list[tuple[str, Sequence[str]]]:
        groups = {
            "Edited but never ran": [line.text(handles) for line in self.unrun],
            "Not examined": [gap.text(handles) for gap in self.gaps],
            "Equal": [self.equal] if self.equal and self.verdict == "unchecked" else [],
            "Notes": self.notes,
        }
        return [(title, items) for title, items in groups.items() if items]

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from reasonix_nb.verification.page import page

        return page(self)


def _truncated(items: Sequence[str], limit: int) -> list[str]:
    return [*items[:limit], *([f"and {len(items) - limit} more"] if len(items) > limit else [])]


def clip(text: str, limit: int = 100) -> str:
    """One short line with no control characters, since the text is the notebook's."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], limit: int = 6) -> str:
    return ", ".join(_truncated([clip(name, 60) for name in names], limit))
