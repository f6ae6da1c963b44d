"""Which of the user's files a verdict depends on, for `Report.inputs`."""

import ast
import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from reasonix_nb.hosts.environment import Interpreter
from reasonix_nb.verification import inputs
from reasonix_nb.verification.literals import named_paths
from reasonix_nb.verification.record import Record
from reasonix_nb.verification.run import Runtime
from reasonix_nb.verification.sides import Side, parse

_SYSTEM_PREFIXES = ("/", "/usr", "/usr/local")
_UNDER_A_PREFIX = "bin sbin lib lib64 share etc include conda-meta pyvenv.cfg Lib DLLs Scripts"
_CACHES = (
    "/dev /run /var/cache /System /Library ~/Library/Caches ~/.cache ~/.ipython ~/.matplotlib "
    "~/.config/matplotlib"
)
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "MPLCONFIGDIR", "PYTHONPYCACHEPREFIX")
_NEVER_THE_USERS = {*inputs.SITE_FOLDERS, *inputs.BY_PRODUCTS}
_MAX_SOURCE_BYTES = 2**20

Input = tuple[str, Path]
"""A kind of access, `file` or `list`, and its path."""


class _Named(NamedTuple):
    kind: str
    stamp: str
    is_read: bool


class Dependencies:
    """Made while the runs are starting, so that a file which is deleted meanwhile is noticed."""

    def __init__(self, runtime: Runtime, sides: Sequence[Side], since_ns: int) -> None:
        self._folders, self._since_ns = {runtime.folder, runtime.of_draft.folder}, since_ns
        edited = {_real(path) for side in sides for path in side.files}
        # In two folders, both versions of an edited file are on disk, and are inputs.
        self._staged = set() if runtime.aliases else edited
        self._installed = tuple(
            root
            for each in (runtime, runtime.of_draft)
            for root in _installed(each.folder, each.interpreter)
            if not any(folder.is_relative_to(root) for folder in self._folders)
        )
        self._trees = [tree for side in sides for tree in side.all_trees]
        self._named = self._name(self._trees)

    def stamps(self, records: Sequence[Record], also: Iterable[Path]) -> dict[str, str]:
        seen: dict[Input, set[str]] = {}
        outputs = _with_parents(self._staged)
        for record in records:
            written = set(map(_real, record.written))
            outputs |= _with_parents(written)
            for key, stamp in self._inputs(record, written):
                seen.setdefault(key, set()).update(filter(None, [stamp]))
        seen |= {("file", path): set() for path in also if self._is_the_users(str(path))}
        names: dict[Path, list[str]] = {}
        for path in outputs:
            names.setdefault(path.parent, []).append(path.name)
        found = {}
        for (kind, path), stamps in seen.items():
            ignored = names.get(_real(path), ()) if kind == "list" else ()
            stamp = inputs.report_stamp(kind, str(path), ignored)
            if inputs.changed_since(kind, str(path), stamps, self._since_ns):
                found[f"{kind}:{path}"] = inputs.CHANGED
            # What is missing here, but not to a run, was made by a program that the run started.
            elif stamp != inputs.ABSENT or stamps <= {inputs.ABSENT}:
                found[f"{kind}:{path}"] = stamp
        for name in {name for record in records for name in record.environment}:
            found[f"variable:{name}"] = inputs.report_stamp("variable", name)
        return found

    def _inputs(self, record: Record, written: set[Path]) -> Iterator[tuple[Input, str]]:
        """What one run looked at, with the stamp that it saw, less what it merely wrote."""
        accessed = dict(self._seen(record))
        read = {_real(path) for path in record.read if self._is_the_users(path)}
        helpers = list(
            _module_trees(path for _, path in accessed if _real(path) not in self._staged)
        )
        if record.unknown_inputs:
            for path, named in (self._name(helpers) | self._named).items():
                accessed.setdefault((named.kind, path), named.stamp)
                read.update([_real(path)] if named.is_read else [])
        for name in _imported([*self._trees, *helpers]) - set(record.modules):
            for folder, file in itertools.product(self._folders, (name, f"{name}.py")):
                accessed.setdefault(("file", folder / file), "")
        # Resolving a path looks at each folder above it.
        ends = written | self._staged | {*self._folders, *map(Path, self._installed)}
        ancestors = _with_parents(ends)
        for (kind, path), stamp in accessed.items():
            real = _real(path)
            is_output = not written.isdisjoint((real, *real.parents))
            is_ancestor = real in ancestors and (kind == "file" or not real.exists())
            # Saving changes a notebook, so it is not enough to have named or found one.
            is_incidental = is_output or is_ancestor or real.suffix == ".ipynb"
            if real not in self._staged and (real in read or not is_incidental):
                yield (kind, path), stamp

    def _name(self, trees: Sequence[ast.Module]) -> dict[Path, _Named]:
        found = {}
        named = (item for folder in self._folders for item in named_paths(trees, folder).items())
        for path, is_read in named:
            if self._is_the_users(str(path)):
                kind = "list" if path.is_dir() else "file"
                found[path] = _Named(kind, inputs.stamp(kind, str(path)), is_read)
        return found

    def _seen(self, record: Record) -> Iterator[tuple[Input, str]]:
        for key, stamp in record.inputs.items():
            kind, _, path = key.partition(":")
            if kind != "modules" and self._is_the_users(path):
                yield (kind, Path(path)), stamp

    def _is_the_users(self, path: str) -> bool:
        path = os.path.normpath(path) + os.sep
        return not path.startswith(self._installed) and _NEVER_THE_USERS.isdisjoint(
            path.split(os.sep)  # noqa: PTH206
        )


def _installed(folder: Path, python: Interpreter) -> tuple[str, ...]:
    """The folders of interpreters, of the system and of caches, each ending in a separator."""
    prefixes, variables = python.prefixes, python.variables
    # A project can be its own virtual environment, and still have a `lib` of its own.
    roots = [Path(root) for root in (*prefixes, *_SYSTEM_PREFIXES) if Path(root) != folder]
    found = [root / name for root in roots for name in _UNDER_A_PREFIX.split()]
    found += [Path(name).expanduser() for name in _CACHES.split()]
    found += [Path(variables[name]) for name in _CACHE_VARIABLES if variables.get(name)]
    found.append(Path(__file__).parent)
    spellings = {spelling for path in found for spelling in (path, _real(path))}
    return tuple(f"{path}{os.sep}" for path in spellings)


def _module_trees(paths: Iterable[Path]) -> Iterator[ast.Module]:
    for path in paths:
        with contextlib.suppress(OSError):
            if path.suffix == ".py" and path.is_file() and path.stat().st_size < _MAX_SOURCE_BYTES:
                yield parse(path.read_text("utf-8", errors="replace"))


def _imported(trees: Iterable[ast.Module]) -> set[str]:
    """Where one of these was not found, a new file in the notebook's folder can supply it."""
    names: list[str] = []
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _with_parents(paths: set[Path]) -> set[Path]:
    return paths | {parent for path in paths for parent in path.parents}
