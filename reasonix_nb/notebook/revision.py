"""The difference between two states of a notebook. A draft is one, and so is a checkpoint."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from msgspec import Struct, structs

from reasonix_nb.events import Diff
from reasonix_nb.notebook.cells import Cell

Files = dict[str, tuple[str | None, str | None]]
"""By absolute path, a file's text before and after. None stands for no file."""


class Revision(Struct, frozen=True):
    old: dict[str, Cell] = {}
    """The cells that were edited or deleted, or in a checkpoint lost outputs, as they were."""
    new: dict[str, Cell] = {}
    """The cells that were edited or inserted, as they became."""
    moved: tuple[str, ...] = ()
    old_order: tuple[str, ...] = ()
    new_order: tuple[str, ...] = ()
    files: Files = {}
    folder: str = ""
    """Once stored: the notebook's folder at the time, which its files are under."""

    @classmethod
    def between(
        cls, before: Sequence[Cell], after: Sequence[Cell], files: Files | None = None
    ) -> "Revision":
        was, now = {c.id: c.source for c in before}, {c.id: c.source for c in after}
        return cls(
            {cell.id: cell for cell in before if now.get(cell.id) != cell.source},
            {cell.id: cell for cell in after if was.get(cell.id) != cell.source},
            _moved(before, after),
            tuple(was),
            tuple(now),
            {path: texts for path, texts in (files or {}).items() if texts[0] != texts[1]},
        )

    def moved_to(self, folder: Path) -> "Revision":
        """The same edits, now that the notebook is in `folder`."""
        files = {relocated(path, self.folder, folder): t for path, t in self.files.items()}
        return structs.replace(self, files=files)

    def keys(self) -> set[str]:
        return {*self.old, *self.new, *self.moved, *self.files}

    def __contains__(self, key: str) -> bool:
        return key in self.old or key in self.new or key in self.moved or key in self.files

    def __bool__(self) -> bool:
        return bool(self.old or self.new or self.moved or self.files)

    def inverted(self) -> "Revision":
        files: Files = {path: (new, old) for path, (old, new) in self.files.items()}
        return Revision(self.new, self.old, self.moved, self.new_order, self.old_order, files)

    def without(self, keys: Collection[str]) -> "Revision":
        return structs.replace(
            self,
            old={key: cell for key, cell in self.old.items() if key not in keys},
            new={key: cell for key, cell in self.new.items() if key not in keys},
            moved=tuple(key for key in self.moved if key not in keys),
            files={key: texts for key, texts in self.files.items() if key not in keys},
        )

    def texts(self) -> Files:
        """By key, the text of each edited cell and file, before and after."""
        cells = self.old | self.new
        return {key: (_source(self.old, key), _source(self.new, key)) for key in cells} | self.files

    def conflicts(self, cells: Sequence[Cell]) -> list[str]:
        """The touched cells that someone else has changed to something else."""
        now = {cell.id: cell.source for cell in cells}
        texts = self.texts()
        return [key for key in self.old | self.new if now.get(key) not in texts[key]]

    def onto(self, cells: Sequence[Cell], *, with_outputs: bool = False) -> list[Cell]:
        """`cells` with this revision made, whatever else has happened to them."""
        result = {}
        for cell in cells:
            if new := self.new.get(cell.id):
                ran = new if with_outputs else cell
                result[cell.id] = structs.replace(
                    cell, source=new.source, outputs=ran.outputs, count=ran.count
                )
            elif cell.id not in self.old:
                result[cell.id] = cell
        placed = {key: result.pop(key) for key in self.moved if key in result}
        placed |= {k: c for k, c in self.new.items() if k not in result and k not in placed}
        followers: dict[str, list[Cell]] = {}
        anchor = ""
        for key in self.new_order:
            if key in placed:
                followers.setdefault(anchor, []).append(placed[key])
            elif key in result:
                anchor = key
        top = followers.get("", [])
        return top + [each for c in result.values() for each in (c, *followers.get(c.id, ()))]

    def diffs(self, language: str = "python") -> tuple[Diff, ...]:
        """In reading order, named as people see the notebook before the change."""
        was = {key: position for position, key in enumerate(self.old_order, 1)}
        rows: list[tuple[int, Diff]] = []
        above = 0
        for key in self.new_order:
            place = f"after cell {above}" if above else "at the top"
            if key in self.moved:
                name = f"cell {was[key]}, to {place if above else 'the top'}"
                rows.append((above, Diff(key, name, "move", "", "")))
            elif key in was:
                above = was[key]
            if new := self.new.get(key):
                syntax = language if new.kind == "code" else new.kind
                if not (old := self.old.get(key)):
                    name = f"new {new.kind} cell {place}"
                    rows.append((above, Diff(key, name, "insert", "", new.source, syntax)))
                elif old.source != new.source:
                    name = label(old, was[key])
                    rows.append((above, Diff(key, name, "edit", old.source, new.source, syntax)))
        for key, old in self.old.items():
            if key not in self.new:
                syntax = language if old.kind == "code" else old.kind
                diff = Diff(key, label(old, was[key]), "delete", old.source, "", syntax)
                rows.append((was[key], diff))
        files = [_file_diff(path, *texts) for path, texts in self.files.items()]
        return (*files, *(diff for _, diff in sorted(rows, key=lambda row: row[0])))


def relocated(path: str, old: str, new: Path) -> str:
    return (
        str(new / Path(path).relative_to(old)) if old and Path(path).is_relative_to(old) else path
    )


def label(cell: Cell, position: int) -> str:
    return f"cell {position}" + (f" [{cell.count}]" if cell.count else "")


def _source(cells: dict[str, Cell], key: str) -> str | None:
    return cells[key].source if key in cells else None


def _moved(before: Sequence[Cell], after: Sequence[Cell]) -> tuple[str, ...]:
    both = {cell.id for cell in before} & {cell.id for cell in after}
    old, new = ([cell.id for cell in side if cell.id in both] for side in (before, after))
    if old == new:
        return ()
    # A prompt cell is never the one that moved: moving it would cut off its running transcript.
    fixed = {cell.id for cell in after if cell.is_prompt}
    stayed = set(fixed)
    for was, now in zip(_split(old, fixed), _split(new, fixed), strict=True):
        blocks = SequenceMatcher(None, was, now, autojunk=False).get_matching_blocks()
        stayed.update(key for start, _, size in blocks for key in was[start : start + size])
    return tuple(key for key in new if key not in stayed)


def _split(keys: list[str], at: set[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for key in keys:
        if key in at:
            parts.append([])
        else:
            parts[-1].append(key)
    return parts


def _file_diff(path: str, old: str | None, new: str | None) -> Diff:
    language = "python" if path.endswith(".py") else "text"
    if old is None:
        return Diff(path, f"new file {path}", "insert", "", new or "", language)
    return Diff(path, path, "delete" if new is None else "edit", old, new or "", language)
