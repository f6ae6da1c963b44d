"""SEARCH/REPLACE blocks, for cells and files alike."""

import difflib
import re
from collections.abc import Sequence

from reasonix_nb.errors import ReasonixError

SEARCH = re.compile(r"<{5,9} ?SEARCH\s*")
REPLACE = re.compile(r">{5,9} ?REPLACE\s*")
_FORMAT_HINT = "Each block is: <<<<<<< SEARCH, old lines, =======, new lines, >>>>>>> REPLACE"


def edited(text: str, lines: Sequence[str], name: str) -> str:
    """Apply the blocks in `lines` to `text`. `name` identifies the text in error messages."""
    for search, replacement in _parse_blocks(lines, name):
        text = _replace(text, search, replacement, name)
    return text


def _parse_blocks(lines: Sequence[str], name: str) -> list[tuple[list[str], list[str]]]:
    blocks = []
    block: list[str] | None = None
    for line in lines:
        if block is None and SEARCH.fullmatch(line):
            block = []
        elif block is None:
            if line.strip():
                raise ReasonixError(f"{name}: `{line[:60]}` is outside a block. {_FORMAT_HINT}")
        elif REPLACE.fullmatch(line):
            dividers = [i for i, each in enumerate(block) if each.rstrip() == "======="]
            if len(dividers) != 1:
                raise ReasonixError(
                    f"{name}: a block has {len(dividers)} ======= lines, not one. {_FORMAT_HINT}. "
                    "If the text itself has such a line, write it whole instead."
                )
            blocks.append((block[: dividers[0]], block[dividers[0] + 1 :]))
            block = None
        elif SEARCH.fullmatch(line):
            break
        else:
            block.append(line)
    if block is not None or not blocks:
        raise ReasonixError(f"{name}: a block is missing or has no REPLACE line. {_FORMAT_HINT}")
    return blocks


def _replace(text: str, search: list[str], replacement: list[str], name: str) -> str:
    needle = "\n".join(search)
    if not needle.strip():
        raise ReasonixError(f"{name}: SEARCH is empty. Quote the lines to change.")
    # The model cannot see trailing spaces or line endings, and never means part of a word.
    pattern = r"[ \t]*\r?\n".join(re.escape(line.rstrip()) for line in search)
    if re.match(r"\w", needle):
        pattern = r"(?<!\w)" + pattern
    if re.search(r"\w\Z", needle.rstrip(" \t")):
        pattern += r"(?!\w)"
    whole_lines = list(re.finditer(rf"(?m)^{pattern}[ \t]*(?=\r?$)", text))
    matches = whole_lines or list(re.finditer(pattern, text))
    if len(matches) > 1:
        raise ReasonixError(
            f"{name}: SEARCH matches {len(matches)} times. Add a neighbouring line:\n{needle[:300]}"
        )
    if not matches:
        raise ReasonixError(f"{name}: SEARCH matches nowhere. {_no_match_hint(text, search)}")
    head, tail = text[: matches[0].start()], text[matches[0].end() :]
    if whole_lines and not replacement:
        return head + re.sub(r"\A\r?\n", "", tail) if tail else re.sub(r"\r?\n\Z", "", head)
    return head + ("\r\n" if "\r\n" in text else "\n").join(replacement) + tail


def _no_match_hint(text: str, search: list[str]) -> str:
    if len(text) <= 2000:
        return f"Its source is:\n{text}"
    lines = text.split("\n")
    close = difflib.get_close_matches(max(search, key=len), lines, n=1, cutoff=0.4)
    if not close:
        return "Read it again."
    middle, radius = lines.index(close[0]), len(search) + 2
    return "The nearest lines are:\n" + "\n".join(lines[max(middle - radius, 0) : middle + radius])
