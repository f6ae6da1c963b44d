"""SEARCH/REPLACE blocks, for cells and files alike."""

import difflib
import re
from collections.abc import Sequence

from reasonix_nb.errors import ReasonixError

SEARCH = re.compile(r"<{5,9} ?SEARCH\s*")
REPLACE = re.compile(r">{5,9} ?REPLACE\s*")
_SHAPE = "Each block is: <<<<<<< SEARCH, old lines, =======, new lines, >>>>>>> REPLACE"


def edited(text: str, lines: Sequence[str], name: str) -> str:
    """`text` after the blocks in `lines`. `name` is what the errors call it."""
    for search, replacement in _blocks(lines, name):
        text = _replace(text, search, replacement, name)
    return text


def _blocks(lines: Sequence[str], name: str) -> list[tuple[list[str], list[str]]]:
    blocks = []
    inside: list[str] | None = None
    for line in lines:
        if inside is None and SEARCH.fullmatch(line):
            inside = []
        elif inside is None:
            if line.strip():
                raise ReasonixError(f"{name}: `{line[:60]}` is outside a block. {_SHAPE}")
        elif REPLACE.fullmatch(line):
            dividers = [i for i, each in enumerate(inside) if each.rstrip() == "======="]
            if len(dividers) != 1:
                raise ReasonixError(
                    f"{name}: a block has {len(dividers)} ======= lines, not one. {_SHAPE}. "
                    "If the text itself has such a line, write it whole instead."
                )
            blocks.append((inside[: dividers[0]], inside[dividers[0] + 1 :]))
            inside = None
        elif SEARCH.fullmatch(line):
            break
        else:
            inside.append(line)
    if inside is not None or not blocks:
        raise ReasonixError(f"{name}: a block is missing or has no REPLACE line. {_SHAPE}")
    return blocks


def _replace(text: str, search: list[str], replacement: list[str], name: str) -> str:
    wanted = "\n".join(search)
    if not wanted.strip():
        raise ReasonixError(f"{name}: SEARCH is empty. Quote the lines to change.")
    # Trailing blanks and line ends are invisible to the model; half a word is never meant.
    pattern = r"[ \t]*\r?\n".join(re.escape(line.rstrip()) for line in search)
    pattern = r"(?<!\w)" * bool(re.match(r"\w", wanted)) + pattern
    pattern += r"(?!\w)" * bool(re.search(r"\w\Z", wanted.rstrip(" \t")))
    whole_lines = list(re.finditer(rf"(?m)^{pattern}[ \t]*(?=\r?$)", text))
    matches = whole_lines or list(re.finditer(pattern, text))
    if len(matches) > 1:
        raise ReasonixError(
            f"{name}: SEARCH matches {len(matches)} times. Add a neighbouring line:\n{wanted[:300]}"
        )
    if not matches:
        raise ReasonixError(f"{name}: SEARCH matches nowhere. {_nearest(text, search)}")
    head, tail = text[: matches[0].start()], text[matches[0].end() :]
    if whole_lines and not replacement:
        return head + re.sub(r"\A\r?\n", "", tail) if tail else re.sub(r"\r?\n\Z", "", head)
    return head + ("\r\n" if "\r\n" in text else "\n").join(replacement) + tail


def _nearest(text: str, search: list[str]) -> str:
    if len(text) <= 2000:
        return f"Its source is:\n{text}"
    lines = text.split("\n")
    close = difflib.get_close_matches(max(search, key=len), lines, n=1, cutoff=0.4)
    if not close:
        return "Read it again."
    middle, reach = lines.index(close[0]), len(search) + 2
    return "The nearest lines are:\n" + "\n".join(lines[max(middle - reach, 0) : middle + reach])
