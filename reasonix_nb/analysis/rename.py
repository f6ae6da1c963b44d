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

from reasonix_nb.analysis import magics, platforms
from reasonix_nb.analysis.reaching import State, sources_of
from reasonix_nb.analysis.scopes import Mention, mentions
from reasonix_nb.analysis.steps import is_namespace, steps_of
from reasonix_nb.analysis.strings import strings_in
from reasonix_nb.analysis.syntax import AUTOMAGIC, magic_of, parse, python_of, syntax_error
from reasonix_nb.analysis.trace import PREDEFINED, Trace
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell

_WORD = re.compile(r"(?:\w|[^\x00-\x7f\s])+")
_TAG = re.compile(r"_rxtag(\d+)_")
_ELSEWHERE = "outside its code (a builtin, a star import, a script or a magic)"

Span = tuple[int, int]
Note = tuple[int, str]
"""A line and what to say of it."""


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
    try:
        return _rename(cells, old, new, new_as_typed)
    except RecursionError:
        raise ReasonixError(f"Cannot rename `{old}`: the code is too deeply nested.") from None


def _rename(cells: Sequence[Cell], old: str, new: str, new_as_typed: str) -> Renamed:
    trees = _trees(cells, old)
    found = {
        index: _checked_mentions(tree, cells[index], old, new) for index, tree in trees.items()
    }
    if not any(mention.action == "bind" for each in found.values() for mention in each):
        raise ReasonixError(
            f"No cell defines a variable `{old}`. Columns, attributes and a function's own "
            "variables are changed with an edit."
        )
    sources = _sources(cells, trees, old)
    keys_count = any(_exposes_globals(node) for tree in trees.values() for node in ast.walk(tree))
    renamed, notes, count = [], [], 0
    for index, cell in enumerate(cells):
        if tree := trees.get(index):
            own, cell_notes = _own_mentions(found[index], sources, cell)
            edits = dict(_edit(mention, cell, new_as_typed) for mention in own)
            cell_notes += [*_notes(tree, old, new, edits), *_strings(tree, old, new, keys_count)]
            notes += [f"{cell.id}, line {line}: {note}." for line, note in sorted(set(cell_notes))]
            count += len(edits)
            cell = _apply(cell, edits)
        elif cell.kind == "markdown" and _in_prose(cell.source, old):
            notes.append(f"{cell.id} mentions `{old}` in its prose.")
        renamed.append(cell)
    if any("overwritten" in state for state in sources.values()):
        notes.append(
            f"A star import, a script or a magic runs between a definition of `{old}` and a use. "
            f"All were renamed: check that it sets neither `{old}` nor `{new}`."
        )
    return Renamed(renamed, count, notes)


def _trees(cells: Sequence[Cell], old: str) -> dict[int, ast.Module]:
    """By index, for the code cells that parse. One that holds `old` has to."""
    trees = {}
    traces = Trace(cells).cell_traces
    for index, cell in enumerate(cells):
        code = python_of(cell)
        if (automagic := AUTOMAGIC.match(code)) and automagic[1] in traces[index].missing:
            # `cd /data` parses as a division, and holds no variable.
            code = code.replace(f"{automagic[1]} ", f"%{automagic[1]} ", 1)
        if steps_of(code) is not None and cell.kind == "code":
            trees[index] = _tagged_tree(code, old if code == python_of(cell) else "")
        elif old in map(_normalize, _WORD.findall(code)):
            problem = syntax_error(cell.code) or "it is too deeply nested"
            raise ReasonixError(f"Cannot rename in {cell.id}: {problem}")
    return trees


def _sources(cells: Sequence[Cell], trees: dict[int, ast.Module], old: str) -> dict[ast.AST, State]:
    is_predefined = old in PREDEFINED or old in platforms.provided_names(cells)
    return sources_of(old, [(cells[index], tree) for index, tree in trees.items()], is_predefined)


def _own_mentions(
    found: list[Mention], sources: dict[ast.AST, State], cell: Cell
) -> tuple[list[Mention], list[Note]]:
    """The mentions of the notebook's own variable, and a note for each of the others."""
    own, notes = [], []
    for mention in found:
        name, line = mention.name, mention.node.lineno
        state = sources.get(mention.node, frozenset())
        if "outside" not in state:
            own.append(mention)
        elif state & {"own", "overwritten"} or mention.action in ("bind", "delete"):
            raise ReasonixError(
                f"`{name}` in {cell.id}, line {line} may be the notebook's variable, or come from "
                f"{_ELSEWHERE}, so it cannot be renamed safely. Use edit."
            )
        else:
            notes.append((line, f"this `{name}` comes from {_ELSEWHERE}, and was not changed"))
    return own, notes


def _normalize(word: str) -> str:
    """Python normalises identifiers to NFKC, so the micro sign and the Greek mu are one name."""
    return unicodedata.normalize("NFKC", word)


def _tagged_tree(code: str, old: str) -> ast.Module:
    words = [word for word in _WORD.finditer(code) if _normalize(word[0]) == old]
    if not words:
        return parse(code)
    tree = _parse_tagged(
        code, words, _taggable(code, words, range(len(words)), ast.dump(parse(code)))
    )
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            if isinstance(value, str):
                setattr(node, field, _untag(value, words))
            elif isinstance(value, bytes):
                setattr(node, field, re.sub(_TAG.pattern.encode(), b"", value))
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
    in_classes: set[ast.AST] = set()
    for mention in mentions(tree)[0]:
        location = f"{cell.id}, line {mention.node.lineno}"
        if mention.name == old and mention.scope.kind == "class":
            # Such a body reads the global only for as long as it has not bound its own.
            is_rebound = mention.action == "bind" and mention.node in in_classes
            if is_rebound or (mention.is_global and mention.scope.node in in_classes):
                raise ReasonixError(
                    f"`{old}` in {location} may be the variable or the class's attribute. Use edit."
                )
            in_classes.add(mention.node if mention.is_global else mention.scope.node)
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


def _notes(tree: ast.Module, old: str, new: str, edited: Container[Span]) -> Iterator[Note]:
    """Where a magic or an f-string takes the variable's name as text."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (magic := magic_of(node)) and magic[0] != "system":
            name, text = magic[0], " ".join(magic[1:])
            spans = _spans_in(node.args[1:])
            if len(re.findall(rf"\b{old}\b", text)) > sum(span in edited for span in spans):
                yield node.lineno, f"`%{name}` mentions `{old}`, and was not changed"
            elif name == "store" and spans:
                yield node.lineno, f"`%store` now saves it as `{new}`, for other notebooks too"
            if new in magics.names_in(*magic).reads | magics.names_in(*magic).binds:
                yield node.lineno, f"`%{name}` mentions `{new}`, which is now a variable"
        elif isinstance(node, ast.JoinedStr) and any(s in edited for s in _spans_in(node.values)):
            yield node.lineno, f"an f-string's `=` printed the name `{old}`, so its text changes"


def _strings(tree: ast.Module, old: str, new: str, keys_count: bool) -> Iterator[Note]:
    for string in strings_in(tree):
        if keys_count or not string.is_key:
            for line, text in string.lines_with(old):
                yield line, f"the string {text!r} was not changed. Edit it if it means the variable"
            for line, text in string.lines_with(new):
                yield line, f"the string {text!r} holds `{new}`, which is now a variable"


def _exposes_globals(node: ast.AST) -> bool:
    """After `names = globals()`, any `names["x"]` may be a variable."""
    return is_namespace(node) or getattr(node, "attr", "") == "__dict__"


def _spans_in(nodes: Sequence[ast.expr]) -> list[Span]:
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [span for text in texts if isinstance(text, _TaggedStr) for span in text.spans]


def _in_prose(text: str, name: str) -> bool:
    """A name that is also an everyday word counts only in backticks or bold."""
    if name.isalpha() and name != "df":
        text = " ".join(code for _, code in re.findall(r"(`+|\*\*)([^`*]+)\1", text))
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
