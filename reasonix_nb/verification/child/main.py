"""Start, import what was asked for, wait for a job, run it and write the record."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
from pathlib import Path

from ..inputs import SITE_FOLDERS
from ..record import CHANNEL_VARIABLE, Job, Layout, Record
from . import clock, files, instrumentation, seeds, tests, tracing
from .blobs import BlobWriter
from .snapshot import Snapshots
from .watcher import Watcher


def main() -> None:
    _run_job()
    # Threads that the notebook left running must not keep the verifier waiting.
    os._exit(0)


def _run_job() -> None:
    # Imports and plots make many objects and little garbage.
    gc.set_threshold(50_000, 20, 100)
    channel = Path(os.environ[CHANNEL_VARIABLE])
    layout, imports = Layout.from_json(sys.stdin.readline()), json.loads(sys.stdin.readline())
    record = Record()
    snapshots = Snapshots(BlobWriter(channel / "blobs"), layout, record.opaque)
    seeds.fix()
    clock.replace_functions()

    from .shell import RecordingShell

    shell = RecordingShell.create(record, snapshots, channel)
    os.chdir(layout.folder)
    sys.path[:] = [_own_import_path(entry, layout) for entry in sys.path]
    watcher = Watcher(layout, record, channel)
    watcher.start()
    if imports and not _preload(imports):
        return
    if not sys.stdin.readline():
        return
    job = Job.from_json((channel / "job").read_bytes())
    sys.path.insert(_first_site_folder(), "")
    watcher.begin(job.files)
    with watcher.paused():
        files.stage(job.files, layout)
        at_start = files.listing(layout)
    instrumentation.install(shell, job, layout)
    if not job.real_clock:
        clock.clock = clock.Clock(job.now, lambda: watcher.inputs_unknown("it reads the clock"))
    tracing.recorder = tracing.Recorder(job, record.trace, snapshots, shell.output_so_far)
    process = os.getpid()
    shell.run_all(job, watcher)
    if os.getpid() != process:
        return
    tracing.next_statement()
    watcher.finish()
    tracing.recorder, record.randomness = None, seeds.unseeded_draws()
    if not record.failure:
        shell.record_variables()
    changed = files.changes(at_start, layout, watcher.only_read())
    watcher.record_access(files.modified(changed, watcher.began_ns))
    if not record.failure:
        record.files = files.written(changed, layout, snapshots)
        record.test_failure = tests.failure([layout.own(path) for path in job.tests], layout.folder)
    snapshots.blobs.close()
    (channel / "record").write_bytes(record.to_json().encode())


def _first_site_folder() -> int:
    """Where IPython puts the notebook's folder: after PYTHONPATH and the standard library."""
    return next((n for n, entry in enumerate(sys.path) if Path(entry).name in SITE_FOLDERS), 0)


def _own_import_path(entry: str, layout: Layout) -> str:
    """A project that is installed in place must be imported from the copy."""
    copied = any(Path(entry).is_relative_to(root) for root in layout.copied)
    return layout.own(entry) if copied and Path(layout.own(entry)).exists() else entry


def _preload(imports: list[str]) -> bool:
    """An import that prints or draws random numbers has to happen in its own cell."""
    for statement in imports:
        with contextlib.suppress(Exception):
            exec(statement, {})
    return os.fstat(1).st_size == 0 and seeds.untouched()
