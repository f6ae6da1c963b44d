"""The existing files that a notebook's string literals name, for reads that cannot be seen."""

import ast
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

MAX_MATCHES = 2000
"""For one folder or pattern."""

_WORD = re.compile(r"""[^\s'"`,;|&<>()=]+""")
_READER = re.compile(r"read|scan|load|connect")
# A pattern needs some fixed text, or every `*` in a query would name the whole folder.
_PATTERN = re.compile(r"(?=.*[*?])(?=.*\w\w)(?!/\*)[^\n]{1,255}")
_MAX_WORDS = 200


def named_paths(trees: Iterable[ast.Module], folder: Path) -> dict[Path, bool]:
    """Each file and folder, with whether the code first names it in a call that reads."""
    literals: dict[str, bool] = {}
    for text, is_read in itertools.chain.from_iterable(map(_literals, trees)):
        literals.setdefault(text, is_read)
    found: dict[Path, bool] = {}
    for text, is_read in literals.items():
        # A query or a shell command names its files among other words.
        for name in dict.fromkeys([text, *_WORD.findall(text)[:_MAX_WORDS]]):
            for path in itertools.islice(_matches(name, folder, name == text), MAX_MATCHES):
                found.setdefault(path, is_read and not path.is_dir())
    return found


def _literals(tree: ast.Module) -> Iterator[tuple[str, bool]]:
    nodes = list(ast.walk(tree))
    calls = (node for node in nodes if isinstance(node, ast.Call) and node.args)
    read = {call.args[0] for call in calls if _READER.search(_name(call.func))}
    strings = (node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))
    for node in sorted(strings, key=lambda node: (node.lineno, node.col_offset)):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        # An f-string's fields can stand for anything.
        texts = [part.value if isinstance(part, ast.Constant) else "*" for part in parts]
        if text := "".join(each for each in texts if isinstance(each, str)):
            yield text, node in read


def _name(function: ast.expr) -> str:
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _matches(name: str, folder: Path, with_contents: bool) -> Iterator[Path]:
    # pathlib raises for text that cannot be a path, where these functions answer False.
    name = os.path.expanduser(name) if name.startswith("~/") else name  # noqa: PTH111
    path = folder / name
    if os.path.isfile(path):  # noqa: PTH113
        yield path
    elif os.path.isdir(path):  # noqa: PTH112
        if not any(own.is_relative_to(path.resolve()) for own in (folder, Path.home())):
            yield path
            if with_contents:
                yield from _glob("**/*", path)
    elif _PATTERN.fullmatch(name) and "\0" not in name:
        for match in _glob(name, folder):
            yield from (match, match.parent)


def _glob(pattern: str, folder: Path) -> Iterator[Path]:
    """Unlike `Path.glob`, it takes absolute patterns and passes over hidden files."""
    return (folder / name for name in glob.iglob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
