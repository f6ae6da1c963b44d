"""Tells whether a notebook needs jupytext, without importing it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.ipynb.parse import text_at

_SUFFIXES = ".py", ".md", ".markdown", ".myst", ".mystnb", ".mnb", ".Rmd", ".qmd", ".R", ".r", ".jl"
_CONFIG_FILES = [
    *(
        f"{dot}jupytext{end}"
        for dot in ("", ".")
        for end in ("", ".toml", ".yml", ".yaml", ".json")
    ),
    ".jupytext.py",
    "pyproject.toml",
]
_MARIMO_SCRIPT = re.compile(r"^app = (?:marimo|mo)\.App\(", re.MULTILINE)
_MARIMO_MARKDOWN = re.compile(r"^marimo-version:", re.MULTILINE)


def text_suffix(path: Path) -> str:
    """The suffix of a text notebook, in the case that jupytext knows; otherwise empty."""
    if path.suffix in _SUFFIXES:
        return path.suffix
    return next((each for each in _SUFFIXES if each.lower() == path.suffix.lower()), "")


def require_jupytext(reason: str) -> None:
    if not find_spec("jupytext"):
        raise ReasonixError(f'{reason}. That needs jupytext: pip install "reasonix-nb[jupytext]"')


def refuse_marimo(path: Path, content: str) -> None:
    if (_MARIMO_SCRIPT if text_suffix(path) == ".py" else _MARIMO_MARKDOWN).search(content):
        raise ReasonixError(
            f"{path} is a marimo notebook, which Reasonix does not read or write. "
            "Make a Jupyter notebook of it with `marimo export ipynb`."
        )


def pairing_source(path: Path, metadata: dict[str, Any]) -> str:
    """What may pair the .ipynb file at `path`: its metadata, a configuration file, or nothing."""
    if formats := text_at(metadata, "jupytext", "formats") or text_at(metadata, "jupytext_formats"):
        return "its metadata" if "," in formats else ""
    for folder in _config_folders(path):
        for name in _CONFIG_FILES:
            # A miss costs far less this way than through pathlib, and there are about a hundred.
            file = f"{folder}{os.sep}{name}"
            if os.access(file, os.R_OK) and (config := _config(file)) is not None:
                return file if "formats" in config else ""
    return ""


def _config_folders(path: Path) -> Iterator[str]:
    """Where jupytext looks, in its order."""
    yield from map(str, path.absolute().parents)
    home = os.environ.get("USERPROFILE") or os.environ.get("HOME", "")
    own = os.environ.get("XDG_CONFIG_HOME", f"{home}/.config{os.pathsep}{home}")
    shared = os.environ.get("ALLUSERSPROFILE", "/usr/local/share:/usr/share")
    for folders in (own, os.environ.get("XDG_CONFIG_DIRS", shared)):
        for folder in folders.split(os.pathsep):
            yield from (f"{folder}{os.sep}jupytext", folder)


def _config(file: str) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        text = Path(file).read_text(encoding="utf-8")
        if not file.endswith("pyproject.toml"):
            return text
        if "jupytext" in text:
            import tomllib

            return " ".join(tomllib.loads(text)["tool"]["jupytext"])
    return None
