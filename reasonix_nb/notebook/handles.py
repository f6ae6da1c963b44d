"""Gives each cell a handle that stays with it through edits, moves, reloads and restarts."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import islice

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell

Mark = tuple[str, str]
"""How a cell is recognised: its id in the document and the digest of its source."""

_IN_ANY_NOTEBOOK = re.compile(r"import |from \S+ import |%%?\w+ ?\w*$|\W+$")
_RANGE = re.compile(r"(c\d+)(?:(-)(?:c?(\d+))?)?")


def digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def mark(cell: Cell) -> Mark:
    # An id that starts with "~" was made up for this reading of a file that has none.
    return "" if cell.id.startswith("~") else cell.id, digest(cell.source)


def fingerprint(cells: Sequence[Cell]) -> list[str]:
    """Enough to know a notebook again, renamed or edited: its first ids and lines."""
    first = cells[:40]
    ids = [f"#{cell.id}" for cell in first if not cell.id.startswith("~")]
    users_cells = [cell for cell in first if not cell.is_prompt] or first
    lines = (line.strip() for cell in users_cells for line in cell.source.split("\n", 8)[:8])
    distinctive = dict.fromkeys(line for line in lines if line and not _IN_ANY_NOTEBOOK.match(line))
    return ids + [digest(line) for line in islice(distinctive, 60)]


def recognise(
    cells: Sequence[Mark], known: Mapping[str, Mark], order: Sequence[str], awaited: Iterable[str]
) -> list[str]:
    """A handle for each cell. `order` is the last reading; `awaited` are cells in the draft."""
    by_id = {cell_id: handle for handle, (cell_id, _) in known.items() if cell_id}
    handles = [by_id.get(cell_id, "") for cell_id, _ in cells]
    if all(handles):
        return handles
    has_ids = any(handles)
    taken = set(handles)
    lost = [handle for handle in order if handle not in taken]
    unnamed = [index for index, handle in enumerate(handles) if not handle]
    old, new = [known[handle][1] for handle in lost], [cells[index][1] for index in unnamed]
    opcodes = SequenceMatcher(None, old, new).get_opcodes()

    def pair(kind: str) -> None:
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag == kind:
                free = [handle for handle in lost[old_start:old_end] if handle not in taken]
                waiting = [index for index in unnamed[new_start:new_end] if not handles[index]]
                for handle, index in zip(free, waiting, strict=False):
                    handles[index] = handle
                    taken.add(handle)

    pair("equal")
    # With no ids, a cell that comes back after a reload or a checkout is known only by its source.
    candidates = (*(awaited if has_ids else known), *lost)
    by_source = {known[h][1]: h for h in candidates if h not in taken}
    for index in unnamed:
        if not handles[index] and (handle := by_source.pop(cells[index][1], "")):
            handles[index] = handle
            taken.add(handle)
    if not has_ids:
        # With no ids to go by, a different cell in the same place is the old one, edited.
        pair("replace")
    fresh = (f"c{number}" for number in range(len(known) + 1, len(known) + len(cells) + 1))
    return [handle or next(fresh) for handle in handles]


def select(words: str, cells: Sequence[Cell]) -> list[Cell]:
    """The cells that `c3 c5-c7 c20-` or `all` names. A range follows the notebook's order."""
    place = {cell.id: index for index, cell in enumerate(cells)}
    chosen: list[Cell] = []
    for word in words.replace(",", " ").split():
        if word == "all":
            chosen += cells
            continue
        if not (match := _RANGE.fullmatch(word)):
            raise ReasonixError(f"`{word}` is not a cell. Write cells as: c3 c5-c7 c20- all")
        first, last = match[1], f"c{match[3]}" if match[3] else None
        for handle in (first, last):
            if handle and handle not in place:
                raise ReasonixError(f"There is no cell {handle}. Cells: {ranges(place)[:400]}")
        end = place[last] if last else len(cells) - 1 if match[2] else place[first]
        if end < place[first]:
            raise ReasonixError(f"{last} comes before {first} in the notebook.")
        chosen += cells[place[first] : end + 1]
    if not chosen:
        raise ReasonixError("Name at least one cell, as: c3 c5-c7 c20- all")
    return chosen


def ranges(handles: Iterable[str]) -> str:
    runs: list[list[int]] = []
    for number in (int(handle[1:]) for handle in handles):
        if runs and runs[-1][1] + 1 == number:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return " ".join(f"c{a}" if a == b else f"c{a}-c{b}" for a, b in runs)
