"""The text files that a draft edits beside the cells."""

import glob
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.notebook.locking import locked
from reasonix_nb.notebook.revision import Files
from reasonix_nb.notebook.saving import save


def text_of(path: str) -> str | None:
    """Exactly as stored, so that writing it back changes nothing. None if there is no file."""
    try:
        return Path(path).read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ReasonixError(f"Cannot read {path}: {error.strerror}.") from None


def conflicts(files: Files) -> list[str]:
    return [path for path, texts in files.items() if text_of(path) not in texts]


@contextmanager
def written(files: Files) -> Iterator[None]:
    """Write the new texts, or raise `Conflict`. Roll them back if that or the block fails."""
    with ExitStack() as rollback:
        for path, (old, new) in files.items():
            found = _compare_and_swap(path, old, new)
            if found == old:
                rollback.callback(_compare_and_swap, path, new, old)
            elif found != new:
                raise Conflict(f"{path} changed on disk after it was read. Nothing was written.")
        yield
        rollback.pop_all()


def _compare_and_swap(name: str, expected: str | None, text: str | None) -> str | None:
    """Write `text` only if the file holds `expected`. Returns what it held."""
    path = Path(name)
    try:
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
        with locked([path]) as lock:
            if (found := text_of(name)) == expected:
                _remove_bytecode(path)
                save(path, None if text is None else text.encode(errors="surrogateescape"), lock)
            return found
    except OSError as error:
        raise ReasonixError(f"Cannot write {path}: {error.strerror}.") from None


def _remove_bytecode(path: Path) -> None:
    """Python would reuse it for a file of the same size written within the same second."""
    for compiled in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc"):
        compiled.unlink(missing_ok=True)
