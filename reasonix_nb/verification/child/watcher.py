"""Learn which files a run reads and whether it uses the network. This protects nothing."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISDIR
from typing import Any

from ..inputs import ABSENT, stamp
from ..record import Layout, Record
from .environ import VariableWatcher
from .inotify import Accesses, Inotify
from .snapshot import printable

MAX_INPUTS = 50_000
# Files are dated by a clock that lags the process's by up to a tick.
_TICK_NS = 20_000_000

# Compiled code that reads the user's files only through Python, where we see it. Any other
# compiled module may open files unseen.
_OPENS_THROUGH_PYTHON = re.compile(
    r"(numpy|pandas|scipy|sklearn|statsmodels|matplotlib|contourpy|kiwisolver|PIL|fontTools"
    r"|msgspec|markupsafe|psutil|yaml|rpds|zmq|tornado|wrapt|numexpr|bottleneck|orjson|regex|wcwidth"
    r"|pydantic_core|charset_normalizer|_cyutility|\w*__mypyc)(\.|$)|pyarrow\.(lib|_compute)$"
)
_OPENS_NATIVELY = {"_dbm", "_gdbm", "_tkinter", "scipy.io._fast_matrix_market._fmm_core"}
_SYSTEM_INFO_COMMAND = re.compile(r"(\S*/)?(lscpu|uname|ldconfig|fc-list|sysctl)\b[^;|&<`$]*")
_NETWORK_TOOL = re.compile(
    r"(?:^|[;|&(]|-c )\s*(?:\S*/)?(?:curl|wget|ssh|scp|psql|mysql|redis-cli|gsutil|aws|kaggle)\s"
)
_IMPORT_SYSTEM = re.compile(r"^<frozen importlib|importlib.metadata")
_THIS_HOST = {None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}
# Bound before `Watcher.start` replaces it.
_stat = os.stat
_NOT_FILES = ("/proc/", "/sys/", "/dev/null", "/dev/urandom", "/dev/tty")


class Watcher:
    """Fills in the record's inputs and network use, from audit events."""

    def __init__(self, layout: Layout, record: Record, channel: Path) -> None:
        self._layout, self._record = layout, record
        self._ignored = (*_NOT_FILES, str(channel))
        self._made: set[str] = set()
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._appended: set[str] = set()
        self._databases: dict[str, str] = {}
        self._environ = VariableWatcher(lambda: self._paused)
        self._inotify: Inotify | None = None
        self._listed_by_imports: Counter[str] = Counter()
        self._paused = False
        self._edited: Collection[str] = ()
        self.began_ns = time.time_ns()

    def start(self) -> None:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "os.mkdir": self._making_folder,
            "os.remove": lambda path, *_: self._accessed("file", path),
            "os.rename": lambda path, *_: self._accessed("file", path),
            "os.system": self.spawned,
            "os.fork": lambda: self.inputs_unknown("it starts other processes"),
            "os.forkpty": lambda: self.inputs_unknown("it starts other processes"),
            "os.posix_spawn": lambda _, command, *__: self.spawned(command),
            "subprocess.Popen": lambda _, command, *__: self.spawned(command),
            "sqlite3.connect": self._opened_database,
            "socket.connect": self._connected,
            "socket.sendto": self._connected,
            "socket.getaddrinfo": self._looked_up,
            "socket.gethostbyname": self._looked_up,
        }

        def audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and not self._paused:
                handlers[event](*arguments)

        sys.addaudithook(audit_hook)
        self._environ.start()
        # Asking whether a file exists raises no audit event.
        for module, names in ((os, "stat lstat access"), (os.path, "exists isfile isdir")):
            for name in names.split():
                setattr(module, name, self._watched(getattr(module, name)))

    def begin(self, edited: Collection[str]) -> None:
        self._edited, self.began_ns = edited, time.time_ns() - _TICK_NS
        with self.paused():
            self._inotify = Inotify(self._layout)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For our own work before the first cell."""
        self._paused = True
        yield
        if self._inotify:
            self._inotify.take()
        self._listed_by_imports.clear()
        self._paused = False

    def finish(self) -> None:
        self._paused = True
        accesses = self._inotify.take() if self._inotify else None
        for entry in sys.path:
            self._add_input("modules", entry or ".")
        for name, module in list(sys.modules.items()):
            # Not getattr, which would load a lazy module.
            file = inspect.getattr_static(module, "__file__", None)
            if isinstance(file, str):
                self._add_input("file", file)
                if _may_read_unseen(name, file):
                    self.inputs_unknown(f"{name} can read files unseen")
        if _has_workers():
            self.inputs_unknown("it starts other processes")
        if accesses and self._record.unknown_inputs:
            self._add_unseen(accesses)
        self._record.environment = list(map(printable, self._environ.names()))
        self._record.modules = [name for name in list(sys.modules) if name.isidentifier()]

    def record_access(self, modified: Iterable[str]) -> None:
        """`modified` adds the writes that raise no audit event."""
        record, real = self._record, self._layout.on_disk
        record.read = [printable(real(path)) for path in self._read]
        record.written = [printable(real(p)) for p in {*self._made, *self._written, *modified}]

    def only_read(self) -> set[str]:
        """The databases that are as they were when they were opened."""
        return {path for path, seen in self._databases.items() if stamp("file", path) == seen}

    def spawned(self, command: Any) -> None:
        words = command if isinstance(command, (list, tuple)) else [command]
        text = printable(" ".join(map(os.fsdecode, words)))
        if not _SYSTEM_INFO_COMMAND.fullmatch(text):
            self.inputs_unknown("it runs other programs")
            self._environ.reads_all = True
        if _NETWORK_TOOL.search(text):
            self._used_network(text)

    def _add_unseen(self, accesses: Accesses) -> None:
        for path in accesses.listed - self._listed_by_imports:
            self._add_input("list", path)
        for path in accesses.read:
            self._read.add(path)
            if path in accesses.written:
                # It is too late to stamp what was read.
                self._record.inputs.setdefault(f"file:{printable(self._layout.on_disk(path))}", "")
            else:
                self._add_input("file", path)

    def _watched(self, function: Any) -> Any:
        @functools.wraps(function)
        def watched(*arguments: Any, **options: Any) -> Any:
            if arguments and not self._paused and options.get("dir_fd") is None:
                self._accessed("file", arguments[0])
            return function(*arguments, **options)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in able:
                able.add(watched)
        return watched

    def _opened(self, path: Any, mode: str | None, flags: int) -> None:
        if isinstance(path, int):
            return
        with contextlib.suppress(OSError, ValueError):
            path = _absolute(path)
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._made.add(path)
            elif not _importing():
                self._add_input("file", path)
                (self._appending if flags & os.O_WRONLY else self._reading)(path)
            elif path.endswith((".py", ".pyc")):
                # A module that fails, or is loaded by its path, is not in `sys.modules` at the end.
                source = source_from_cache(path) if path.endswith(".pyc") else path
                self._add_input("file", source)
                self._reading(source)

    def _reading(self, path: str) -> None:
        if path not in self._read and (path in self._appended or self._is_as_found(path)):
            self._read.add(path)

    def _appending(self, path: str) -> None:
        if self._is_as_found(path):
            self._appended.add(path)
        self._written.add(path)

    def _is_as_found(self, path: str) -> bool:
        """Whether it is a file that is older than the run."""
        try:
            status = _stat(path)
        except (OSError, ValueError):
            return False
        is_older = min(status.st_mtime_ns, status.st_ctime_ns) < self.began_ns
        return is_older and path not in self._made and not S_ISDIR(status.st_mode)

    def _making_folder(self, path: Any, *_: object) -> None:
        self._accessed("file", path)
        with contextlib.suppress(OSError):
            if stamp("file", _absolute(path)) == ABSENT:
                self._written.add(_absolute(path))

    def _opened_database(self, path: Any) -> None:
        self.inputs_unknown("it opens a database")
        path = os.path.normpath(_absolute(path))
        self._databases.setdefault(path, stamp("file", path))
        if self._is_as_found(path):
            self._add_input("file", path)
            self._read.add(path)

    def _listed(self, path: Any) -> None:
        if not _importing():
            self._accessed("list", path or ".")
        else:
            with contextlib.suppress(OSError):
                self._listed_by_imports[os.path.normpath(_absolute(path or "."))] += 1

    def _accessed(self, kind: str, path: Any) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            with contextlib.suppress(OSError):
                self._add_input(kind, path)

    def _add_input(self, kind: str, path: Any) -> None:
        path = _absolute(path)
        real = self._layout.on_disk(path)
        key = f"{kind}:{printable(real)}"
        if self._layout.copied and os.path.normpath(path) in self._edited:
            self._record.read_outside_copy = printable(path)
        inputs = self._record.inputs
        if key in inputs or path in self._made or real.startswith(self._ignored):
            return
        if len(inputs) >= MAX_INPUTS or printable(path) != path:
            self.inputs_unknown("it reads more files than can be followed")
            return
        # Stamping a folder lists it, which would bring us back here.
        inputs[key] = ""
        inputs[key] = stamp(kind, real if kind == "modules" else path)

    def _connected(self, _: object, address: Any) -> None:
        if isinstance(address, tuple):
            name, own = f"{address[0]}:{address[1]}", rf":{address[1]:04X} 0+:0000 0[A7] "
            tables = ["tcp", "tcp6", "udp"] if address[0] in _THIS_HOST else []
        else:
            name = os.fsdecode(address)
            own, tables = re.escape(" " + name.replace("\0", "@")) + "\n", ["unix"]
        # With the network cut, these tables hold only the servers that the notebook started.
        files = [Path("/proc/net", table) for table in tables if self._layout.network_cut]
        if not any(file.exists() and re.search(own, file.read_text()) for file in files):
            self._used_network(name)

    def _looked_up(self, host: Any, *_: object) -> None:
        host = os.fsdecode(host) if host else host
        if host not in _THIS_HOST and host != sys.modules["_socket"].gethostname():
            self._used_network(host)

    def _used_network(self, what: str) -> None:
        self.inputs_unknown("it uses the network")
        if what not in self._record.network and len(self._record.network) < 20:
            self._record.network.append(printable(what))

    def inputs_unknown(self, why: str) -> None:
        self._record.unknown_inputs = self._record.unknown_inputs or why


def _absolute(path: Any) -> str:
    """With `..` left in, since it may follow a link."""
    path = os.fsdecode(path)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)  # noqa: PTH109, PTH117, PTH118


def _importing() -> bool:
    """Whether the event comes from the import system, which lists folders and opens bytecode."""
    caller = sys._getframe(2).f_back
    return caller is not None and bool(_IMPORT_SYSTEM.search(caller.f_code.co_filename))


def _has_workers() -> bool:
    """Spawned workers start without an audit event, but never without this helper process."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    return module is not None and module._resource_tracker._fd is not None


def _is_standard(name: str, file: str) -> bool:
    # Python 3.9 has no list of its own modules.
    names = getattr(sys, "stdlib_module_names", ())
    return name.partition(".")[0] in names or Path(file).parent.name in ("lib-dynload", "DLLs")


def _may_read_unseen(name: str, file: str) -> bool:
    if name in _OPENS_NATIVELY:
        return True
    compiled = file.endswith(tuple(EXTENSION_SUFFIXES))
    known = _is_standard(name, file) or _OPENS_THROUGH_PYTHON.match(name)
    return compiled and not known and not _OPENS_THROUGH_PYTHON.match(sys.modules[name].__name__)
