"""Run as a script in place of ipykernel, it prints what the kernel's process would be like.

It must run on any Python 3.6 or newer, so that one which is too old can be named.
"""

import json
import os
import platform
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

MARKER = "reasonix-probe:"


def machine() -> str:
    """Differs on another host, in a container and for another user."""
    root, mounts = Path("/").stat(), Path("/proc/self/ns/mnt")
    namespace = mounts.stat().st_ino if mounts.exists() else 0
    user = os.getuid() if hasattr(os, "getuid") else 0
    return repr((platform.node(), root.st_dev, root.st_ino, namespace, user))


def facts() -> "dict[str, object]":
    here = Path(__file__).resolve().parent
    return {
        "executable": sys.executable,
        "options": subprocess._args_from_interpreter_flags(),  # type: ignore[attr-defined]
        "arguments": sys.argv[1:],
        "variables": dict(os.environ),
        "system": platform.system(),
        "version": sys.version_info[:2],
        "build": sys.version,
        "prefixes": [sys.prefix, sys.base_prefix],
        "path": [entry for entry in sys.path if Path(entry) != here],
        "has_ipykernel": find_spec("ipykernel") is not None,
        "folder": str(Path.cwd()),
        "machine": machine(),
    }


if __name__ == "__main__":
    print("\n" + MARKER + json.dumps(facts()))
