"""Applies an edit to a text that is laid out differently from the one that was edited."""

from collections.abc import Iterator
from difflib import SequenceMatcher


def merges(actual: str, before: str, after: str) -> Iterator[str]:
    """`actual` with the lines changed that differ between `before` and `after`.

    `before` says the same as `actual` in another layout. Lines that only `actual` has always
    stay; new lines may belong before them or after them, so both results are offered.
    """
    lines = actual.splitlines(keepends=True)
    newline = _line_end(lines[0] if lines else "")
    if is_unterminated := bool(lines) and lines[-1] == actual.splitlines()[-1]:
        lines[-1] += newline
    old, new = before.splitlines(), after.splitlines()
    # Each line of `old`, by its place in `actual`.
    place = {
        i: j
        for _, i1, i2, j1, j2 in _opcodes(old, actual.splitlines())
        for i, j in zip(range(i1, i2), range(j1, j2), strict=False)
    }
    changes = [change for change in _opcodes(old, new) if change[0] != "equal"]
    for is_early in (True, False):
        result = [*lines, ""]
        inserted = [""] * len(result)
        for _, i1, i2, j1, j2 in changes:
            removed = [place[i] for i in range(i1, i2) if i in place]
            early = next((place[i] + 1 for i in reversed(range(i1)) if i in place), 0)
            late = next((place[i] for i in range(i1, len(old)) if i in place), len(lines))
            at = removed[0] if removed else early if is_early else late
            end = _line_end(lines[at]) if removed else newline
            inserted[at] += "".join(line + end for line in new[j1:j2])
            for index in removed:
                result[index] = ""
        text = "".join(added + kept for added, kept in zip(inserted, result, strict=True))
        yield text.removesuffix(newline) if is_unterminated else text


def _line_end(line: str) -> str:
    return next((end for end in ("\r\n", "\r") if line.endswith(end)), "\n")


def _opcodes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    """difflib's, on what lies between the common ends: it is quadratic in repeated lines."""
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    tail = next((i for i in range(shorter - head) if old[~i] != new[~i]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=False)
    return [
        ("equal", 0, head, 0, head),
        *(
            (tag, a + head, b + head, c + head, d + head)
            for tag, a, b, c, d in middle.get_opcodes()
        ),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
