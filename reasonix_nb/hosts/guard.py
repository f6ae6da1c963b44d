"""A helper process that cleans up if this one is killed, which nothing in this one could do."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from reasonix_nb.storage import remove_folder

GUARD_VARIABLE = "REASONIX_GUARD"
"""Marks a process and all that it starts, even those that leave its session."""

# The read returns when the pipe's other end closes, however its owner ended.
_WAIT = "import sys; sys.stdin.read(); import reasonix_nb.hosts.guard as g; g.clean_up(sys.argv[1])"


class Guard:
    """Unless closed first, it ends the processes that were given `mark`, and removes `folder`."""

    def __init__(self, folder: Path) -> None:
        self.mark = {GUARD_VARIABLE: str(folder)}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WAIT, folder],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def end_processes(self) -> None:
        _end_processes(self.mark[GUARD_VARIABLE], self._process.pid)

    def close(self) -> None:
        with self._process:
            self._process.kill()


def clean_up(folder: str) -> None:
    _end_processes(folder, os.getpid())
    remove_folder(Path(folder))


def _end_processes(mark: str, guard_pid: int) -> None:
    import psutil

    since = psutil.Process(guard_pid).create_time()
    ended: set[psutil.Process] = set()
    while True:
        found = set()
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.create_time() >= since and process.environ().get(GUARD_VARIABLE) == mark:
                    # A process that was started with other variables is found by its parent.
                    found |= {process, *process.children(recursive=True)}
        if found <= ended:
            return
        for process in found - ended:
            with contextlib.suppress(psutil.Error, OSError):
                if sys.platform != "win32":
                    os.killpg(os.getpgid(process.pid), signal.SIGKILL)
                process.kill()
        # One of them may have started another meanwhile, so look again.
        ended |= found
