"""Runs of an original, kept while its code, environment and inputs stay the same.

An entry is one file, linked into place when it is whole, so processes need no lock.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from reasonix_nb.verification.inputs import SHELL_STATE, identities, unchanged
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.retention import RUNS, forget, kept_runs, remove_expired, today
from reasonix_nb.verification.run import Runtime

VERSION = 3
MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 200

_CLOCK = re.compile(
    r"\b(?:now|utcnow|today|time|time_ns|ctime|asctime|localtime|gmtime)\(|time\.strftime\(|['\"]now['\"]"
)


def key(job: Job, runtime: Runtime) -> str:
    """Packages are no part of it: every module that a run loaded is among its inputs."""
    python = runtime.interpreter
    variables = sorted(item for item in python.variables.items() if item[0] not in SHELL_STATE)
    place = str(runtime.folder), runtime.aliases, runtime.sandbox.name
    return _digest((VERSION, job, python.command, python.build, python.prefixes, place, variables))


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
    """One notebook's runs. A name holds the day, the notebook, its original and the key."""

    def __init__(self, cache: Path, notebook: Path, conversation: Path | None) -> None:
        self._cache, self._folder = cache, (conversation or cache) / RUNS
        self._notebook, self._original = _digest(notebook)[:16], ""

    def keep_only(self, original: list[str]) -> None:
        """Remove the runs that have expired, and those of the notebook's other originals."""
        self._original = _digest(original)[:16]
        remove_expired(self._cache)
        for path in kept_runs(self._cache):
            if f"-{self._notebook}-" in path.name and f"-{self._original}-" not in path.name:
                forget(path)

    def get(self, key: str, job: Job, heartbeat: Callable[[], None]) -> Result | None:
        path = self._path(key)
        with contextlib.suppress(OSError, ValueError):
            result = Result.read(path, heartbeat)
            if inputs_hold(result, job) and identities(result.record.inputs) == result.identities:
                with contextlib.suppress(OSError):
                    os.utime(path)
                return result
            result.file.close()
        forget(path)
        return None

    def put(self, key: str, job: Job, result: Result, is_secret: Callable[[], bool]) -> None:
        if result.record.failure or not inputs_hold(result, job):
            return
        # The cache only saves time, so a full disk or a file in use is no reason to fail.
        with contextlib.suppress(OSError):
            if result.path.stat().st_size <= MAX_BYTES // 2 and not is_secret():
                # Without its parents, so that a conversation which was deleted stays so.
                self._folder.mkdir(mode=0o700, exist_ok=True)
                forget(path := self._path(key))
                os.link(result.path, path)
                self._evict()

    def _path(self, key: str) -> Path:
        return self._folder / f"{today()}{self._notebook}-{self._original}-{key}"

    def _evict(self) -> None:
        entries = [(path.stat(), path) for path in kept_runs(self._cache)]
        total = 0
        for rank, (status, path) in enumerate(sorted(entries, key=lambda e: -e[0].st_mtime)):
            total += status.st_size
            if total > MAX_BYTES or rank >= MAX_ENTRIES:
                forget(path)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
