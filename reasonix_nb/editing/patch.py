"""Applies the `@@` patch format to a list of cells, atomically."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from reasonix_nb.editing import search_replace
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import select

_FORMS = (
    "@@ edit cN, @@ write cN, @@ insert [markdown] after cN, @@ delete cN cM, "
    "@@ move cN after cM, @@ rename OLD NEW"
)


@dataclass
class Patcher:
    """Applies patches to `cells`. Discard it if `apply` raises."""

    cells: list[Cell]
    handles: Iterator[str]
    guard: Callable[[Cell, bool], None] = lambda cell, whole: None
    """Raises unless the model has read enough of a cell to edit it (False) or replace it (True)."""
    is_python: bool = True
    last_inserted: dict[str, str] = field(default_factory=dict)
    """The last cell inserted after each anchor, so that several inserts keep their order."""
    notes: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)

    def apply(self, patch: str) -> None:
        self._before = {cell.id: cell for cell in self.cells}
        for header, body in _sections(patch):
            self._apply_section(header, body)
        for cell in self.cells:
            if cell != (old := self._before.get(cell.id)):
                self._validate(cell, old)

    def _apply_section(self, header: str, body: list[str]) -> None:
        verb, *words = header.split()[1:] or [""]
        if verb in ("delete", "move", "rename") and _text(body):
            raise ReasonixError(f"`{header}` takes no lines after it.")
        match verb, words:
            case "edit", [handle]:
                cell = self._find_guarded(handle, whole=False)
                self._set_source(cell, search_replace.edited(cell.source, body, handle))
            case "write", [handle]:
                self._set_source(self._find_guarded(handle, whole=True), _source(header, body))
                self.written.add(handle)
            case "insert", ["after", anchor]:
                self._insert("code", anchor, _source(header, body))
            case "insert", ["code" | "markdown" | "raw" as kind, "after", anchor]:
                self._insert(kind, anchor, _source(header, body))
            case "delete", [_, *_]:
                named = select(" ".join(words), self.cells)
                chosen = [cell for cell in named if not cell.is_prompt] or named
                deleted = {self._find_guarded(cell.id, whole=True).id for cell in chosen}
                self.cells = [cell for cell in self.cells if cell.id not in deleted]
            case "move", [handle, "after", anchor] if handle != anchor:
                cell = self._find_editable(handle)
                self.cells = [each for each in self.cells if each is not cell]
                self._place_after(cell, anchor)
            case "rename", [old, new] if self.is_python:
                self._rename(old, new)
            case _:
                raise ReasonixError(f"Unknown line `{header[:80]}`. The forms are: {_FORMS}")

    def _find(self, handle: str) -> Cell:
        cell, *others = select(handle, self.cells)
        if others:
            raise ReasonixError(f"`{handle}` must be one cell.")
        return cell

    def _find_editable(self, handle: str) -> Cell:
        if (cell := self._find(handle)).is_prompt:
            raise ReasonixError(f"{handle} is one of the user's prompts to you. Leave it alone.")
        return cell

    def _find_guarded(self, handle: str, *, whole: bool) -> Cell:
        cell = self._find_editable(handle)
        if handle in self._before:
            self.guard(self._before[handle], whole)
        return cell

    def _set_source(self, cell: Cell, source: str) -> None:
        self.cells = [structs.replace(c, source=source) if c is cell else c for c in self.cells]

    def _insert(self, kind: str, anchor: str, source: str) -> None:
        cell = Cell(next(self.handles), kind, source)
        self._place_after(cell, anchor)
        self.written.add(cell.id)

    def _place_after(self, cell: Cell, anchor: str) -> None:
        order = [each.id for each in self.cells]
        after = self.last_inserted[anchor] if self.last_inserted.get(anchor) in order else anchor
        index = 0 if after == "c0" else order.index(self._find(after).id) + 1
        self.cells = [*self.cells[:index], cell, *self.cells[index:]]
        self.last_inserted[anchor] = cell.id

    def _rename(self, old: str, new: str) -> None:
        from reasonix_nb.analysis.rename import rename

        renamed = rename(self.cells, old, new)
        self.cells = list(renamed.cells)
        self.notes += [f"Renamed {renamed.count} uses of {old}.", *renamed.notes]

    def _validate(self, cell: Cell, old: Cell | None) -> None:
        if cell.kind != "code" or not self.is_python:
            return
        from reasonix_nb.analysis.syntax import syntax_error

        if not _reasonix_lines(cell) <= (_reasonix_lines(old) if old else set()):
            raise ReasonixError(f"{cell.id}: only the user writes %reasonix lines.")
        if (error := syntax_error(cell.source)) and not (old and syntax_error(old.source)):
            raise ReasonixError(f"{cell.id if old else 'A new cell'} would not parse: {error}")


def _reasonix_lines(cell: Cell) -> set[str]:
    return set(cell.source.split("\n")) - set(cell.code.split("\n"))


def _sections(patch: str) -> Sequence[tuple[str, list[str]]]:
    sections: list[tuple[str, list[str]]] = []
    in_block = False
    for line in re.split(r"\r?\n", patch):
        if line.startswith("@@") and not in_block:
            sections.append((line.strip(), []))
        elif sections:
            sections[-1][1].append(line)
            in_block = (in_block or bool(search_replace.SEARCH.fullmatch(line))) and not (
                search_replace.REPLACE.fullmatch(line)
            )
        elif line.strip():
            raise ReasonixError(f"A patch begins with one of: {_FORMS}")
    if not sections:
        raise ReasonixError(f"The patch is empty. The forms are: {_FORMS}")
    return sections


def _text(body: list[str]) -> str:
    return "\n".join(body).rstrip().lstrip("\n")


def _source(header: str, body: list[str]) -> str:
    if any(search_replace.SEARCH.fullmatch(line) for line in body):
        raise ReasonixError(f"`{header}` takes the whole source. SEARCH belongs under @@ edit.")
    if not (source := _text(body)):
        raise ReasonixError(f"`{header}` has no source after it. To remove a cell, use @@ delete.")
    return source
