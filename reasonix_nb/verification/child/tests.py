"""Run the test files that a draft adds or edits."""

from __future__ import annotations

import re
import subprocess
import sys

from .snapshot import printable


def failure(paths: list[str], folder: str) -> str:
    """Why they did not all run and pass, or nothing if they did."""
    if not paths:
        return ""
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "--tb=no", "--color=no", *paths]
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    output = done.stdout.decode(errors="replace").strip()
    if found := re.search(r"^(?:FAILED|ERROR|SKIPPED) .*", output, re.MULTILINE):
        return printable(found[0])
    return printable(output.rpartition("\n")[2] or "pytest failed") if done.returncode else ""
