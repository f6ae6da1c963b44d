"""Runs shell commands, keeping the start and end of their output."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from reasonix_nb.notebook.outputs import as_text

_KEPT_BYTES = 64 * 1024
# A killed kernel runs no clean-up, but its end of the pipe closes, and that kills the group.
_WATCHDOG_SCRIPT = (
    'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$0" -c "$1" 3<&-'
)


class Job:
    """A shell command running in its own process group."""

    def __init__(self, command: str, folder: Path, environment: dict[str, str]) -> None:
        windows = sys.platform == "win32"
        shell = shutil.which("bash") or "/bin/sh"
        self._process = subprocess.Popen(
            command if windows else ["/bin/sh", "-c", _WATCHDOG_SCRIPT, shell, command],
            shell=windows,
            bufsize=0,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL if windows else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._ended = False
        self._output, self._dropped = bytearray(), 0
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if it is still running."""
        try:
            code = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        self._reader.join(min(seconds, 0.2))
        return code

    def take_output(self) -> str:
        """The output written since the last call."""
        with self._lock:
            data, dropped = bytes(self._output), self._dropped
            self._output, self._dropped = bytearray(), 0
        if dropped:
            data = b"%b\n...\n%b\n[%d bytes in all]" % (
                data[:_KEPT_BYTES],
                data[_KEPT_BYTES:],
                len(data) + dropped,
            )
        return as_text([{"output_type": "stream", "text": data.decode(errors="replace")}])

    def end(self) -> None:
        """Terminate the command and every process that it started."""
        if self._ended:
            return
        self._ended = True
        if sys.platform == "win32":
            kill = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
            subprocess.run(kill, capture_output=True, check=False)
        else:
            try:
                self._signal(signal.SIGTERM)
                self.wait(1)
            finally:
                self._signal(signal.SIGKILL)
        if self._process.stdin:
            self._process.stdin.close()
        self.wait(1)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while piece := pipe.read(_KEPT_BYTES):
                with self._lock:
                    self._output += piece
                    excess = max(len(self._output) - 2 * _KEPT_BYTES, 0)
                    del self._output[_KEPT_BYTES : _KEPT_BYTES + excess]
                    self._dropped += excess
