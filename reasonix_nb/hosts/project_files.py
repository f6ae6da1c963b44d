"""The text files that a draft edits beside the cells."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.revision import Files
from reasonix_nb.notebook.saving import write_atomically


def text_of(path: str) -> str | None:
    """Exactly as stored, so that writing it back changes nothing. None if there is no file."""
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return None


def conflicts(files: Files) -> list[str]:
    return [path for path, texts in files.items() if text_of(path) not in texts]


@contextmanager
def written(files: Files) -> Iterator[None]:
    """Write the new texts, and put the old ones back if that or the block fails."""
    done: list[str] = []
    try:
        for path, (_, new) in files.items():
            _put(path, new)
            done.append(path)
        yield
    except BaseException:
        for path in done:
            _put(path, files[path][0])
        raise


def _put(path: str, text: str | None) -> None:
    try:
        # Python would reuse bytecode for a file of the same size written within the same second.
        for compiled in Path(path).parent.glob(f"__pycache__/{glob.escape(Path(path).stem)}.*.pyc"):
            compiled.unlink(missing_ok=True)
        if text is None:
            Path(path).unlink(missing_ok=True)
        else:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(Path(path), text.encode(errors="surrogateescape"))
    except OSError as error:
        raise ReasonixError(f"Cannot write {path}: {error.strerror}") from None
