"""A Linux sandbox in which every write lands in an overlay, and the network is cut."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reasonix_nb.storage import remove_folder
from reasonix_nb.verification.record import CHANNEL_VARIABLE, Layout
from reasonix_nb.verification.sandbox.copy import Copy
from reasonix_nb.verification.sandbox.protocol import CHANNEL_FILES, Launch

_CHANNEL = "/dev/reasonix"
_SYSTEM = {Path("/proc"), Path("/sys"), Path("/dev")}
_DATABASE_SOCKET = re.compile(r"\.s\.PGSQL|mysql|maria|redis|valkey|mongo")
_MAX_LAYERS = 200


@dataclass(frozen=True)
class Bubblewrap:
    """The mounts and network access for one notebook's runs."""

    program: str
    folder: Path
    cache: Path
    layers: tuple[Path, ...]
    """The folders that get an overlay. Everything else is read-only."""
    copy: Copy | None = None
    """Bound over the project where no overlay can cover it."""
    network: tuple[str, ...] | None = None
    """What the notebook tried to reach, once the user has allowed the network."""

    @classmethod
    def find(cls, folder: Path, cache: Path, scratch: Path) -> "Bubblewrap | None":
        """Tried rather than assumed: hosts refuse namespaces, and file systems refuse overlays."""
        program = shutil.which("bwrap")
        if not program:
            return None
        sandbox = cls(program, folder, cache, _layers(folder))
        if sandbox._works(scratch):
            return sandbox
        if not replace(sandbox, layers=())._works(scratch):
            return None
        working = [one for one in sandbox.layers if replace(sandbox, layers=(one,))._works(scratch)]
        return replace(sandbox, layers=tuple(working))

    @property
    def name(self) -> str:
        return f"bubblewrap, network {'cut' if self.network is None else 'allowed'}"

    @property
    def covers_folder(self) -> bool:
        return self._covers(self.folder)

    def _covers(self, path: Path) -> bool:
        return any(path.is_relative_to(layer) for layer in self.layers)

    def _works(self, scratch: Path) -> bool:
        return not self.error(scratch)

    def error(self, scratch: Path) -> str:
        """Why a trial run fails. Empty if it works."""
        trial = Path(tempfile.mkdtemp(dir=scratch))
        try:
            for name in CHANNEL_FILES:
                (trial / name).touch()
            command = [*self.launch(trial, lambda: None).command, sys.executable, "-V"]
            ended = subprocess.run(command, capture_output=True, timeout=20, env={})
            said = ended.stderr.decode(errors="replace").strip().partition("\n")[0]
            return (said or f"it ended with status {ended.returncode}") if ended.returncode else ""
        except (OSError, subprocess.TimeoutExpired) as error:
            return getattr(error, "strerror", None) or "it did not start in time"
        finally:
            remove_folder(trial)

    def launch(self, scratch: Path, heartbeat: Callable[[], None]) -> Launch:
        layout = Layout(str(self.folder), {}, network_cut=self.network is None)
        variables = {CHANNEL_VARIABLE: _CHANNEL, "PWD": str(self.folder)}
        command: list[str | Path] = [self.program, "--die-with-parent", "--new-session"]
        command += ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.getuid() == 0:
            # Root keeps its file capabilities, but cannot undo the mounts.
            for capability in ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN"):
                command += ["--cap-add", capability]
        command += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        for number, layer in enumerate(self.layers):
            upper, work = scratch / f"upper{number}", scratch / f"work{number}"
            upper.mkdir()
            work.mkdir()
            command += ["--overlay-src", layer, "--overlay", upper, work, layer]
            command += ["--ro-bind", upper, f"{_CHANNEL}/{upper.name}"]
            layout.written[f"{_CHANNEL}/{upper.name}"] = str(layer)
        if self.copy:
            copied = self.copy.make(scratch / "tree", heartbeat)
            for root in self.copy.roots:
                command += ["--bind", copied.own(str(root)), os.path.realpath(root)]
                layout.written[str(root)] = str(root)
            for path in self.copy.left_out:
                command += ["--ro-bind", path, path]
        if not self._covers(Path(tempfile.gettempdir())):
            variables["TMPDIR"] = "/dev/shm"
        for name in CHANNEL_FILES:
            command += ["--bind", scratch / name, f"{_CHANNEL}/{name}"]
        command += ["--tmpfs", self.cache, *self._network(), "--chdir", self.folder, "--"]
        return Launch(list(map(str, command)), variables, layout, is_contained=True)

    def _network(self) -> Iterator[str]:
        """A socket cannot be reached through an overlay, but can through a read-only mount."""
        if self.network is None:
            yield "--unshare-net"
        table = Path("/proc/net/unix").read_text(errors="surrogateescape")
        for name in sorted(set(re.findall(r"^(?:\S+ +){7}(/.*)$", table, re.MULTILINE))):
            path = Path(os.path.realpath(name))
            if not os.access(path, os.F_OK) or _SYSTEM & set(path.parents):
                continue
            if self.network is not None and (name in self.network or _DATABASE_SOCKET.search(name)):
                yield from ("--bind", str(path), str(path))
            elif not self._covers(path):
                yield from ("--ro-bind", "/dev/null", str(path))
        # One that is mounted in from another network namespace is not in the table.
        for path in _mount_points():
            if str(path) not in (self.network or ()) and _is_socket(path):
                yield from ("--ro-bind", "/dev/null", str(path))


def _is_socket(path: Path) -> bool:
    return not _SYSTEM & set(path.parents) and os.access(path, os.F_OK) and path.is_socket()


def _mount_points() -> set[Path]:
    table = Path("/proc/self/mountinfo").read_text(errors="surrogateescape")
    escaped = (line.split(" ")[4] for line in table.splitlines())
    return {Path(re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), name)) for name in escaped}


def _layers(folder: Path) -> tuple[Path, ...]:
    """The highest folders with no mount beneath them, since an overlay hides what is mounted."""
    holds_a_mount = {parent for point in _mount_points() for parent in point.parents}
    # Without privileges, an overlay cannot write below another user's folder inside it.
    own = [folder, Path.home().resolve(), Path(tempfile.gettempdir()).resolve(), Path("/var/tmp")]
    found: list[Path] = []

    def visit(path: Path) -> None:
        if path in _SYSTEM or not os.access(path, os.R_OK | os.X_OK):
            return
        if path.is_symlink() or not path.is_dir():
            return
        if path not in holds_a_mount and not _crosses_another_owner(path, own):
            found.append(path)
            return
        for child in sorted(path.iterdir()):
            visit(child)

    visit(Path("/"))
    found.sort(key=lambda layer: not any(path.is_relative_to(layer) for path in own))
    return tuple(found[:_MAX_LAYERS])


def _crosses_another_owner(top: Path, goals: list[Path]) -> bool:
    """Whether a folder between `top` and a goal has an owner who is not mapped into the sandbox."""
    if os.getuid() == 0:
        return False
    between = {path for goal in goals for path in (goal, *goal.parents) if top in path.parents}
    owners = {(s.st_uid, s.st_gid) for s in (path.stat() for path in between if path.exists())}
    return not owners <= {(os.getuid(), os.getgid())}
