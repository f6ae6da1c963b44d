"""One side's process, from its start to its result."""

import contextlib
import dataclasses
import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from reasonix_nb.hosts.environment import Interpreter
from reasonix_nb.hosts.guard import Guard
from reasonix_nb.hosts.processes import kill_tree
from reasonix_nb.verification.record import Failure, Job, Record
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.sandbox.protocol import CHANNEL_FILES, Sandbox
from reasonix_nb.verification.scratch import scratch_folder

MAX_OUTPUT_BYTES = 64 * 2**20
MAX_RECORD_BYTES = 2**30
_SCRIPT = Path(__file__).with_name("child") / "__main__.py"
_FIXED = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PLOTLY_RENDERER": "plotly_mimetype",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHONUNBUFFERED": "1",
    # Documents and figures otherwise carry the time of writing.
    "SOURCE_DATE_EPOCH": "1000000000",
}


class Runtime(NamedTuple):
    """Where a run happens, and on which Python."""

    sandbox: Sandbox
    interpreter: Interpreter
    folder: Path
    aliases: dict[str, str]
    draft: "Runtime | None" = None
    """The draft's, if it has another folder or kernel."""

    @property
    def of_draft(self) -> "Runtime":
        return self.draft or self


def _variables(inherited: dict[str, str]) -> dict[str, str]:
    # Two sides run at once, and threads that outnumber the cores spend their time spinning.
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // 2))}
    return threads | inherited | _FIXED


class Run:
    """Starts at once, imports `imports`, and waits for `begin`."""

    def __init__(
        self,
        runtime: Runtime,
        cache: Path,
        heartbeat: Callable[[], None],
        imports: Sequence[str] = (),
        *,
        is_draft: bool,
    ) -> None:
        self.job = Job([])
        self.imports = imports
        self.runtime, self.is_draft = runtime, is_draft
        self.early = False
        """Whether it was started ahead of the check that uses it."""
        self._heartbeat = heartbeat
        self._started_ns = time.time_ns()
        self._began = 0.0
        self.stop_reason = ""
        self._result: Result | None = None
        with contextlib.ExitStack() as opened:
            self._folder = opened.enter_context(scratch_folder(cache))
            self._guard = opened.enter_context(contextlib.closing(Guard(self._folder)))
            self._start()
            self._opened = opened.pop_all()

    def _start(self) -> None:
        sandbox, interpreter = self.runtime.sandbox, self.runtime.interpreter
        for name in CHANNEL_FILES:
            (self._folder / name).touch(mode=0o600)
        launch = sandbox.launch(self._folder, self._heartbeat)
        launch.layout.aliases = self.runtime.aliases
        self._layout, self._is_contained = launch.layout, launch.is_contained
        mark = {} if launch.is_contained else self._guard.mark
        with (
            (self._folder / "stdout").open("ab") as out,
            (self._folder / "stderr").open("ab") as err,
        ):
            self._process = subprocess.Popen(
                [*launch.command, *interpreter.command, _SCRIPT],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                bufsize=0,
                # PYTHONPATH can hold relative paths.
                cwd=launch.layout.folder,
                env=_variables(interpreter.variables) | launch.environment | mark,
                start_new_session=True,
            )
        self._send(msgspec.json.encode(launch.layout))
        self._send(msgspec.json.encode(self.imports))

    def begin(self, job: Job) -> "Run":
        self.job, self._began = job, time.monotonic()
        if self.runtime.aliases:
            # Each folder holds its own version of the edited files already.
            job = dataclasses.replace(job, files={})
        (self._folder / "job").write_bytes(msgspec.json.encode(job))
        self._send(b"begin", last=True)
        return self

    def _send(self, line: bytes, *, last: bool = False) -> None:
        assert self._process.stdin
        # A process that has died says why through its result.
        with contextlib.suppress(OSError):
            self._process.stdin.write(line + b"\n")
        if last:
            self._process.stdin.close()

    @property
    def cell(self) -> int | None:
        """The last cell that it began."""
        cells = self._events("cell")
        return cells[-1] if cells else None

    @property
    def state(self) -> str:
        cell = self.cell
        return "starting" if cell is None else f"{cell + 1}/{len(self.job.cells)}"

    def _events(self, kind: str) -> list[int]:
        return [int(n) for n in re.findall(rf"^{kind} (\d{{1,9}})$", self._text("events"), re.M)]

    def _text(self, name: str) -> str:
        with (self._folder / name).open("rb") as file:
            return file.read(MAX_OUTPUT_BYTES).decode(errors="backslashreplace")

    def finished(self, timeout: float) -> bool:
        """Stops a run that has passed a limit."""
        running = self._process.poll() is None
        if running and time.monotonic() - self._began > timeout:
            self.stop_reason = f"it was still running after {timeout:g} s (verify_timeout)"
        if any((self._folder / n).stat().st_size > MAX_OUTPUT_BYTES for n in ("stdout", "stderr")):
            self.stop_reason = f"it printed more than {MAX_OUTPUT_BYTES // 2**20} MB"
        if self.stop_reason:
            self._kill()
        return not running or bool(self.stop_reason)

    def result(self) -> Result:
        if not self._result:
            self._kill()
            record = None if self.stop_reason else self._record()
            aborted = bool(self.stop_reason) or (record is None and self.cell is None)
            if not record:
                failure = Failure(self.cell or 0, self._exit_reason())
                record = Record(failure, unknown_inputs="it left no record")
            record.stdout = self._layout.real(self._text("stdout"))
            record.stderr = self._layout.real(self._text("stderr"))
            record.ran = set(self._events("ran"))
            record.environment = [name for name in record.environment if name not in _FIXED]
            self._drop_new_folders(record)
            blobs = self._folder / "blobs"
            self._result = Result.write(blobs, record, self._started_ns, self._heartbeat)
            self._result.aborted = aborted
        return self._result

    def _drop_new_folders(self, record: Record) -> None:
        """An overlay marks a new folder as it marks one that was emptied and made again."""
        existing = {self._layout.real(path) for path in record.written if Path(path).is_dir()}
        for name, node in list(record.files.items()):
            if node.kind == "replaced folder" and name not in existing:
                del record.files[name]

    def _record(self) -> Record | None:
        with (self._folder / "record").open("rb") as file:
            try:
                return msgspec.json.decode(file.read(MAX_RECORD_BYTES), type=Record)
            except (ValueError, RecursionError):
                return None

    def _exit_reason(self) -> str:
        last_line = "".join(self._text("stderr").strip().splitlines()[-1:])
        ended = f"its process ended with status {self._process.returncode}"
        return self.stop_reason or ended + (f" ({last_line})" if last_line else "")

    def close(self) -> None:
        if self._result:
            self._result.file.close()
        else:
            self._kill()
        if self._process.stdin:
            self._process.stdin.close()
        self._opened.close()

    def _kill(self) -> None:
        if not self._is_contained:
            self._guard.end_processes()
        kill_tree(self._process)
