"""Where runs are kept, and for how long.

A conversation's runs are in its own folder, so that they are deleted with it.
"""

import contextlib
import datetime
from collections.abc import Iterator
from pathlib import Path

from reasonix_nb.errors import ReasonixError
from reasonix_nb.verification.scratch import remove_abandoned

RUNS = "runs"


def today() -> str:
    """What the name of a run that can still be used begins with."""
    return f"{datetime.date.today():%Y%m%d}-"


def kept_runs(cache: Path) -> Iterator[Path]:
    yield from cache.glob(f"{RUNS}/*")
    yield from cache.parent.glob(f"conversations/*/{RUNS}/*")


def remove_expired(cache: Path) -> None:
    """Remove the runs of past days, and the scratch folders of dead processes."""
    for path in kept_runs(cache):
        if not path.name.startswith(today()):
            forget(path)
    with contextlib.suppress(OSError, ReasonixError):
        remove_abandoned(cache)


def forget(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
