"""Rename a notebook's global variable, leaving other uses of the same word alone.

AST column offsets are lost inside magics and wrong inside Python 3.11's f-strings. So each
occurrence of the name gets a numbered tag, and the tagged AST shows which are the variable.
"""

import ast
import keyword
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from reasonix_nb.analysis.scopes import Mention, mentions
from reasonix_nb.analysis.steps import evaluated_names
from reasonix_nb.analysis.syntax import RUNS_PYTHON, magic_of, parse, python_of, syntax_error
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell

_WORD = re.compile(r"(?:\w|[^\x00-\x7f\s])+")
_TAG = re.compile(r"_rxtag(\d+)_")

Span = tuple[int, int]


class Renamed(NamedTuple):
    """The result of a rename: the new cells, the number of edits, and notes on what to check."""

    cells: list[Cell]
    """The whole notebook."""
    count: int  # type: ignore[assignment]
    notes: list[str]


class _TaggedStr(str):
    """A name or string in the AST, with the source spans where the old name occurs in it."""

    spans: list[Span]


def rename(cells: Sequence[Cell], old: str, new: str) -> Renamed:
    old, new_as_typed, new = _normalize(old), new, _normalize(new)
    if not new.isidentifier() or keyword.iskeyword(new) or new == "__debug__":
        raise ReasonixError(f"`{new_as_typed}` is not a valid name for a variable.")
    if old == new:
        raise ReasonixError(f"The old and new names are both `{old}`.")
    renamed, notes, count, is_bound = [], [], 0, False
    for cell in cells:
        words = {_normalize(word) for word in _WORD.findall(python_of(cell))}
        if old in words or (new in words and not syntax_error(cell.code)):
            try:
                tree = _tagged_tree(python_of(cell), old)
                found = _checked_mentions(tree, cell, old, new)
            except (SyntaxError, RecursionError):
                problem = syntax_error(cell.code) or "it is too deeply nested"
                raise ReasonixError(f"Cannot rename in {cell.id}: {problem}") from None
            is_bound |= any(mention.action == "bind" for mention in found)
            edits = dict(_edit(mention, cell, new_as_typed) for mention in found)
            cell_notes = sorted(set(_notes(tree, old, edits)))
            notes += [f"{cell.id}, line {line}: {note}." for line, note in cell_notes]
            count += len(edits)
            cell = _apply(cell, edits)
        elif cell.kind == "markdown" and _in_prose(cell.source, old):
            notes.append(f"{cell.id} mentions `{old}` in its prose.")
        renamed.append(cell)
    if not is_bound:
        raise ReasonixError(
            f"No cell defines a variable `{old}`. Columns, attributes and a function's own "
            "variables are changed with an edit."
        )
    return Renamed(renamed, count, notes)


def _normalize(word: str) -> str:
    """Python normalises identifiers to NFKC, so the micro sign and the Greek mu are one name."""
    return unicodedata.normalize("NFKC", word)


def _tagged_tree(code: str, old: str) -> ast.Module:
    words = [word for word in _WORD.finditer(code) if _normalize(word[0]) == old]
    tree = _parse_tagged(
        code, words, _taggable(code, words, range(len(words)), ast.dump(parse(code)))
    )
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            if isinstance(value, str):
                setattr(node, field, _untag(value, words))
            elif isinstance(node, (ast.Global, ast.Nonlocal)):
                node.names = [_untag(name, words) for name in node.names]
    return tree


def _parse_tagged(code: str, words: list[re.Match[str]], chosen: Sequence[int]) -> ast.Module:
    return parse(_splice(code, {(words[n].end(),) * 2: f"_rxtag{n}_" for n in chosen}))


def _taggable(
    code: str, words: list[re.Match[str]], chosen: range, untagged_dump: str
) -> list[int]:
    """Leave out the words that are syntax, such as the `f` of an f-string or `%time`'s name."""
    try:
        if (
            not chosen
            or _TAG.sub("", ast.dump(_parse_tagged(code, words, chosen))) == untagged_dump
        ):
            return list(chosen)
    except SyntaxError:
        pass
    half = len(chosen) // 2
    halves = (chosen[:half], chosen[half:]) if half else ()
    return [n for part in halves for n in _taggable(code, words, part, untagged_dump)]


def _untag(text: str, words: list[re.Match[str]]) -> str:
    if not (tags := _TAG.findall(text)):
        return text
    name = _TaggedStr(_TAG.sub("", text))
    name.spans = [words[int(tag)].span() for tag in tags]
    return name


def _checked_mentions(tree: ast.Module, cell: Cell, old: str, new: str) -> list[Mention]:
    found = []
    for mention in mentions(tree)[0]:
        location = f"{cell.id}, line {mention.node.lineno}"
        if mention.name == new and mention.is_global:
            raise ReasonixError(f"`{new}` is already in use ({location}). Choose another name.")
        if mention.name == old and mention.is_global:
            if mention.owner(new).parent:
                raise ReasonixError(
                    f"A local `{new}` would take the place of `{old}` ({location}). "
                    "Choose another name."
                )
            found.append(mention)
    return found


def _edit(mention: Mention, cell: Cell, new: str) -> tuple[Span, str]:
    name, node = mention.name, mention.node
    if not isinstance(name, _TaggedStr):
        raise ReasonixError(
            f"`{name}` cannot be renamed in {cell.id}, line {node.lineno}: a dotted import takes "
            "no other name for its package. Edit that line first."
        )
    is_plain_import = isinstance(node, ast.alias) and not node.asname
    return name.spans[0], f"{name} as {new}" if is_plain_import else new


def _apply(cell: Cell, edits: dict[Span, str]) -> Cell:
    if not edits:
        return cell
    code = python_of(cell)
    lines = []
    texts = (cell.source, code, _splice(code, edits))
    for line, before, after in zip(*(text.split("\n") for text in texts), strict=True):
        if before != after:
            # On a `name = %reasonix ...` line, only the name before the equals sign is code.
            line = after if line == before else after.partition("=")[0] + line[line.index("=") :]
        lines.append(line)
    return replace(cell, source="\n".join(lines))


def _splice(text: str, edits: dict[Span, str]) -> str:
    parts: list[str] = []
    at = 0
    for (start, end), replacement in sorted(edits.items()):
        parts += text[at:start], replacement
        at = end
    return "".join([*parts, text[at:]])


def _notes(tree: ast.Module, old: str, edited: Container[Span]) -> Iterator[tuple[int, str]]:
    """Where a string refers to the variable, by line."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            for function in {function for word, function in evaluated_names(node) if word == old}:
                yield node.lineno, f"the string for `{function}` uses `{old}`, and was not changed"
            magic = (magic_of(node) or ("system",))[0]
            if magic not in ("system", *RUNS_PYTHON) and any(
                span not in edited for span in _spans_in(node.args[1:])
            ):
                yield node.lineno, f"`%{magic}` mentions `{old}`, and was not changed"
        match node:
            case ast.Subscript(ast.Call(ast.Name("globals" | "vars")), key) if _spans_in([key]):
                yield node.lineno, f"a string looks `{old}` up, and was not changed"
            case ast.JoinedStr(parts) if any(span in edited for span in _spans_in(parts)):
                yield (
                    node.lineno,
                    f"an f-string's `=` printed the name `{old}`, so its text changes",
                )


def _spans_in(nodes: Sequence[ast.expr]) -> list[Span]:
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [span for text in texts if isinstance(text, _TaggedStr) for span in text.spans]


def _in_prose(text: str, name: str) -> bool:
    """A name that is also an everyday word counts only in backticks or bold."""
    if name.isalpha() and name != "df":
        text = " ".join(code for _, code in re.findall(r"(`+|\*\*)([^`*]+)\1", text))
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
