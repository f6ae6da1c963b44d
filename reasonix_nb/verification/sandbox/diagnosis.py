"""Why bubblewrap does less than it could here, and what to do about it."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from reasonix_nb.verification.sandbox.bubblewrap import Bubblewrap

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_COPY = "It asks first, and runs in a copy of the folder."
_NO_OVERLAY = (
    "Bubblewrap shields your files, but each run copies the folder, up to 2 GB, and cannot write "
    "outside it."
)
_TOO_OLD = (
    "Overlays, which need no copy, came with bubblewrap 0.11, and Ubuntu 24.04 has 0.9. Put a "
    "newer `bwrap` on PATH, such as conda-forge's `bubblewrap`."
)
_APPARMOR = (
    "AppArmor denies it a user namespace, as it does by default on Ubuntu 24.04. To allow it, save "
    "`abi <abi/4.0>, profile reasonix-bwrap {program} flags=(unconfined) {{ userns, }}` as "
    "/etc/apparmor.d/reasonix-bwrap, and run "
    "`sudo apparmor_parser -r /etc/apparmor.d/reasonix-bwrap`."
)
_NAMESPACES = (
    "It needs unprivileged user namespaces, which a container's security profile or the "
    "`user.max_user_namespaces` sysctl can forbid."
)


def limitation(folder: Path) -> str:
    """Empty where bubblewrap can overlay the folder."""
    if not (program := shutil.which("bwrap")):
        return f"{_COPY} On Linux, install bubblewrap for a sandbox."
    with tempfile.TemporaryDirectory() as name:
        (scratch := Path(name, "scratch")).mkdir()
        sandbox = Bubblewrap.find(folder, Path(name), scratch)
        if not sandbox:
            error = Bubblewrap(program, folder, Path(name), ()).error(scratch)
            cure = _APPARMOR if _apparmor_restricts() else _NAMESPACES
            cure = cure.format(program=os.path.realpath(program))
            return f"{_COPY} Bubblewrap is installed, but fails with `{error}`. {cure}"
        if sandbox.covers_folder:
            return ""
        error = replace(sandbox, layers=(folder,)).error(scratch)
    if "Unknown option --overlay" in error:
        return f"{_NO_OVERLAY} {_TOO_OLD}"
    cause = f"An overlay fails with `{error}`." if error else "A mount lies beneath this folder."
    return f"{_NO_OVERLAY} {cause}"


def _apparmor_restricts() -> bool:
    return APPARMOR_SWITCH.is_file() and APPARMOR_SWITCH.read_text().strip() == "1"
