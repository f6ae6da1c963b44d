"""Differences in what two runs printed, displayed and drew. Cell boundaries are ignored."""

import bisect
import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from reasonix_nb.verification.comparison.located import Located
from reasonix_nb.verification.comparison.numbers import lines_close
from reasonix_nb.verification.comparison.values import ABSENT, Values, excerpts, shared_start
from reasonix_nb.verification.masks import is_timing, mask, mask_stderr
from reasonix_nb.verification.record import Output, Record
from reasonix_nb.verification.report import Difference

_MAX_ALIGNED = 2000


def _unmatched(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Pairs of positions whose items differ. None stands for an item that one side lacks."""
    start = shared_start(old, new)
    old_end, new_end = len(old), len(new)
    while min(old_end, new_end) > start and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    spans = [(range(start, old_end), range(start, new_end))]
    if old_end != new_end and max(old_end, new_end) - start <= _MAX_ALIGNED:
        matcher = difflib.SequenceMatcher(None, old[start:old_end], new[start:new_end])
        spans = [
            (range(start + a, start + b), range(start + c, start + d))
            for _, a, b, c, d in matcher.get_opcodes()
        ]
    for before, after in spans:
        for i, j in itertools.zip_longest(before, after):
            if i is None or j is None or old[i] != new[j]:
                yield i, j


class _Printed:
    def __init__(self, text: str, cell_ends: list[int], masked: str) -> None:
        numbered = [pair for pair in enumerate(masked.split("\n")) if not is_timing(pair[1])]
        self._numbers, self.lines = [n for n, _ in numbered], [line for _, line in numbered]
        raw = text.encode()
        ends = itertools.pairwise([0, *cell_ends])
        self._ends = list(itertools.accumulate(raw.count(b"\n", *span) for span in ends))

    def cell(self, line: int | None) -> int | None:
        if line is None:
            return None
        return min(bisect.bisect(self._ends, self._numbers[line]), len(self._ends) - 1)

    def text(self, line: int | None) -> str:
        return ABSENT if line is None else self.lines[line] or "(empty line)"


def printed(old: Record, new: Record, values: Values) -> Iterator[Located]:
    before, after = (_Printed(r.stdout, r.stdout_ends, mask(r.stdout)) for r in (old, new))
    for i, j in _unmatched(before.lines, after.lines):
        if i is not None and j is not None and lines_close(before.lines[i], after.lines[j]):
            values.rounded.append("stdout")
            continue
        difference = Difference(None, "stdout", *excerpts(before.text(i), after.text(j)))
        yield Located(("stdout", i), before.cell(i), after.cell(j), difference)


def logged(old: Record, new: Record) -> Iterator[Located]:
    """The lines of stderr, in any order, since libraries and workers write there too."""
    before, after = (_Printed(r.stderr, r.stderr_ends, mask_stderr(r.stderr)) for r in (old, new))
    for i, j in itertools.zip_longest(_surplus(before, after), _surplus(after, before)):
        if i is None or j is None or not lines_close(before.lines[i], after.lines[j]):
            difference = Difference(None, "stderr", *excerpts(before.text(i), after.text(j)))
            yield Located(("stderr", i), before.cell(i), after.cell(j), difference)


def _surplus(side: _Printed, other: _Printed) -> Iterator[int]:
    unmatched = Counter(other.lines)
    for position, line in enumerate(side.lines):
        unmatched[line] -= 1
        if line.strip() and unmatched[line] < 0:
            yield position


def displayed(record: Record, other: Record) -> list[Output]:
    """Without echoes. One side may display with a bare name or a function what the other echoes."""
    echoes = Counter(item.value.digest for item in other.displays if item.is_echo)
    shown = Counter(item.value.digest for item in other.displays if not item.is_echo)
    kept = []
    for item in (item for item in record.displays if not item.is_echo):
        digest = item.value.digest
        if shown[digest] <= 0 < echoes[digest]:
            echoes[digest] -= 1
        else:
            shown[digest] -= 1
            kept.append(item)
    return kept


def shown(name: str, old: list[Output], new: list[Output], values: Values) -> Iterator[Located]:
    keys = [[item.value.digest + item.text for item in side] for side in (old, new)]
    for i, j in _unmatched(*keys):
        before, after = None if i is None else old[i], None if j is None else new[j]
        found = values.compare(name, *(item.value if item else None for item in (before, after)))
        if before and after and before.value.digest == after.value.digest:
            texts = excerpts(before.text, after.text)
            found = [Difference(None, name, *texts, detail="it is displayed differently")]
        cells = before.cell if before else None, after.cell if after else None
        for difference in found:
            yield Located((name, i, difference.column), *cells, difference)
