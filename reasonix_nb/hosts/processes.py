"""Stops a child process together with its descendants."""

import contextlib
import os
import signal
import subprocess
import sys


def kill_tree(process: "subprocess.Popen[bytes]") -> None:
    """The process must have been started with `start_new_session`."""
    if sys.platform == "win32":
        if process.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(command, capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
