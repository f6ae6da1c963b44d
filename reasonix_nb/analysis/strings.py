"""The string literals that could name a variable.

Any function can evaluate a string or look a name up in its caller, as DuckDB, patsy and `typing`
do. So every string counts, apart from those that are known to be only text or a key.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from reasonix_nb.analysis.calls import path_of
from reasonix_nb.analysis.steps import evaluated_names
from reasonix_nb.analysis.syntax import magic_of

_TAKES_TEXT = re.compile(r"print|(?:set_)?(?:[xyz]label|title)|suptitle|[A-Z]\w*Error")
_GENERIC_TYPE = re.compile(r"list|dict|set|frozenset|tuple|type|deque|[A-Z]\w*[a-z]\w*")


class String(NamedTuple):
    """A literal, or one literal part of an f-string."""

    node: ast.Constant
    text: str
    is_key: bool
    """As in `table["name"]`, which names a variable only if `table` holds the globals."""

    def lines_with(self, name: str) -> Iterator[tuple[int, str]]:
        """The number and text of each line that holds `name` as a word."""
        first, last = self.node.lineno, self.node.end_lineno or self.node.lineno
        for offset, line in enumerate(self.text.split("\n")):
            if found := re.search(rf"(?<!\w){re.escape(name)}(?!\w)", line):
                start = max(0, found.start() - 30)
                yield min(first + offset, last), line[start : found.end() + 30].strip()


def strings_in(tree: ast.AST) -> Iterator[String]:
    """Magics' own text is left out."""
    text_only: set[ast.AST] = set()
    keys: set[ast.AST] = set()
    queries: dict[ast.AST, str] = {}
    types: set[ast.AST] = set()
    for node in ast.walk(tree):
        if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
            types.update(ast.walk(hint))
        match node:
            case ast.Expr(ast.Constant() as value):
                text_only.add(value)
            case ast.Call(function, arguments):
                *receiver, name = path_of(function)
                if magic_of(node) or _TAKES_TEXT.fullmatch(name):
                    text_only.update(part for each in arguments for part in _literal_parts(each))
                elif name == "query" and arguments and _is_a_filter(arguments[0]) and receiver:
                    variables = (f"@{word}" for word, _ in evaluated_names(node))
                    queries[arguments[0]] = " ".join(variables)
            case ast.Subscript(table, key):
                if node not in types and not _GENERIC_TYPE.fullmatch(path_of(table)[-1]):
                    keys.update(getattr(key, "elts", [key]))
            case ast.Constant(str() | bytes() as value) if node not in text_only:
                text = value if isinstance(value, str) else value.decode("latin-1")
                yield String(node, queries.get(node, text), node in keys)


def _literal_parts(node: ast.expr) -> list[ast.expr]:
    return node.values if isinstance(node, ast.JoinedStr) else [node]


def _is_a_filter(node: ast.expr) -> bool:
    """`DataFrame.query` reads bare words as columns, but DuckDB's `query` takes SQL."""
    text = getattr(node, "value", None)
    return isinstance(text, str) and not re.search(
        r"(?i)\b(?:from|describe|summarize|pivot)\b", text
    )
