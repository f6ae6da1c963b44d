"""Runs of an original, kept while its code, environment and inputs stay the same.

An entry is one file, linked into place when it is whole, so processes need no lock.
"""

import contextlib
import datetime
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from reasonix_nb.hosts.environment import Interpreter
from reasonix_nb.storage import private_folder
from reasonix_nb.verification.inputs import identities, unchanged
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.results import Result

VERSION = 3
MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 200

_CLOCK = re.compile(
    r"\b(?:now|utcnow|today|time|time_ns|ctime|asctime|localtime|gmtime)\(|time\.strftime\(|['\"]now['\"]"
)
_SHELL_STATE = {"_", "OLDPWD", "PWD", "SHLVL"}


def key(job: Job, folder: Path, sandbox: str, python: Interpreter) -> str:
    """Packages are no part of it: every module that a run loaded is among its inputs."""
    variables = sorted(item for item in python.variables.items() if item[0] not in _SHELL_STATE)
    environment = (
        python.command,
        python.build,
        python.prefixes,
        str(folder),
        sandbox,
        variables,
    )
    whole = (VERSION, job, environment, datetime.date.today())
    return hashlib.sha256(ascii(whole).encode()).hexdigest()


def inputs_hold(result: Result, job: Job, *, or_unknown: bool = False) -> bool:
    """Whether the same job, started now, would read what this run read."""
    reads_clock = any(_CLOCK.search(text or "") for text in (*job.cells, *job.files.values()))
    if (result.record.unknown_inputs or reads_clock) and not or_unknown:
        return False
    staged = {f"file:{path}" for path in job.files}
    inputs = result.record.inputs.items()
    on_disk = {key: stamp for key, stamp in inputs if os.path.normpath(key) not in staged}
    return unchanged(on_disk, result.started_ns)


class RunCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str, job: Job, heartbeat: Callable[[], None]) -> Result | None:
        path = self._folder / name
        try:
            result = Result.read(path, heartbeat)
        except (OSError, ValueError):
            return None
        if not inputs_hold(result, job) or identities(result.record.inputs) != result.identities:
            result.file.close()
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return result

    def put(self, name: str, job: Job, result: Result) -> None:
        if result.record.failure or not inputs_hold(result, job):
            return
        # The cache only saves time, so a full disk or a file in use is no reason to fail.
        with contextlib.suppress(OSError):
            if result.path.stat().st_size <= MAX_BYTES // 2:
                (private_folder(self._folder) / name).unlink(missing_ok=True)
                os.link(result.path, self._folder / name)
                self._evict()

    def forget(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self._folder / name).unlink()

    def _evict(self) -> None:
        entries = [(path.stat(), path) for path in self._folder.iterdir()]
        total = 0
        for rank, (status, path) in enumerate(sorted(entries, key=lambda e: -e[0].st_mtime)):
            total += status.st_size
            if total > MAX_BYTES or rank >= MAX_ENTRIES:
                self.forget(path.name)
