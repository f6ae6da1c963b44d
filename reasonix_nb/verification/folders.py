"""What a check needs when the original and the draft are in different folders."""

import ast
import contextlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from reasonix_nb.verification.sides import Side, parse


def aliases(original: Path, draft: Path) -> dict[str, str]:
    """Folders of the draft, each with the original's that it stands for.

    Both sides apply them, so that an absolute path which both hold stays equal.
    """
    found: dict[str, str] = {}
    while original != draft:
        # Where one holds the other, the longer name is matched first.
        found |= {str(original): str(original), str(draft): str(original)}
        if original.name != draft.name:
            break
        # Two checkouts of one project, in which `../results` stands for the same place.
        original, draft = original.parent, draft.parent
    return found


def edited_modules(original: Path, draft: Path, side: Side) -> dict[str, tuple[str | None, str]]:
    """The modules that the draft imports from its folder and that differ in the original's.

    Each is under its path in the draft's folder, with its old and its new text.
    """
    texts: dict[Path, str | None] = {}
    pending = [(tree, Path()) for tree in side.trees]
    while pending:
        for path in _imported(*pending.pop()):
            if path not in texts:
                texts[path] = text = _source(draft / path)
                pending += [(parse(text), path.parent)] if text else []
    pairs = ((path, _source(original / path), new) for path, new in texts.items())
    return {str(draft / path): (old, new) for path, old, new in pairs if new and new != old}


def _imported(tree: ast.Module, package: Path) -> Iterator[Path]:
    """The files, relative to the notebook's folder, that the tree's imports could load."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            above = package.parts[: len(package.parts) - level + 1] if level else ()
            for alias in node.names:
                path = Path(*above, *module.split("."), *alias.name.split("."))
                for each in (path, *path.parents[:-1]):
                    yield from (each.with_suffix(".py"), each / "__init__.py")


def _source(path: Path) -> str | None:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        return importlib.util.decode_source(path.read_bytes())
    return None
