"""The files that a run wrote or deleted, taken by content where bytes differ between runs."""

from __future__ import annotations

import bz2
import codecs
import contextlib
import functools
import gzip
import lzma
import os
import re
import stat
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from ..masks import mask
from ..record import Layout, Node
from .blobs import CHUNK_BYTES
from .snapshot import Snapshots, printable

Listing = dict[str, tuple[int, ...]]

_GONE, _REPLACED_FOLDER = (), (0,)
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DATES = {
    ".svg": re.compile(rb"<dc:date>[^<]*</dc:date>"),
    ".pdf": re.compile(rb"/(?:CreationDate|ModDate) ?\([^)]*\)"),
    ".ps": re.compile(rb"%%CreationDate:.*"),
    ".eps": re.compile(rb"%%CreationDate:.*"),
    "core.xml": re.compile(rb"(?<=W3CDTF\">)[^<]*"),
}
_LIBRARY_FOLDERS = {".cache", ".config", ".ipython", ".keras", ".matplotlib", ".nv", ".duckdb"}
_PART_NAME = re.compile(r"[0-9a-f]{32}(?=-\d+\.parquet$)")


def stage(files: Mapping[str, str | None], layout: Layout) -> None:
    """Put this side's version of each edited file in place."""
    for name, text in files.items():
        path = Path(layout.own(name))
        if text is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        # Bytecode is matched to its source by size and second, which two versions can share.
        os.utime(path, (10**9, 10**9))


def listing(layout: Layout) -> Listing:
    found: Listing = {}
    for root, known_as in layout.written.items():
        for folder, folders, names in os.walk(root):
            seen_as = Path(known_as, Path(folder).relative_to(root))
            folders[:] = [name for name in folders if not _is_cache(seen_as / name, layout)]
            if folder != root and _is_opaque(folder):
                found[str(seen_as)] = _REPLACED_FOLDER
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    found[str(seen_as / name)] = _state(Path(folder, name).lstat())
    return found


def _state(status: os.stat_result) -> tuple[int, ...]:
    # An overlay marks a deleted file with a character device.
    if stat.S_ISCHR(status.st_mode):
        return _GONE
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _is_opaque(folder: str) -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False


def _is_cache(folder: Path, layout: Layout) -> bool:
    libraries_own = folder.parent == Path.home() and folder.name in _LIBRARY_FOLDERS
    holds_notebook = Path(layout.folder).is_relative_to(folder)
    return folder.name == "__pycache__" or (libraries_own and not holds_notebook)


def changes(at_start: Listing, layout: Layout, only_read: set[str]) -> Listing:
    now = listing(layout)
    return {name: now.get(name, _GONE) for name in _changed(at_start, now, only_read)}


def modified(changed: Listing, since_ns: int) -> list[str]:
    """Without the files that an overlay took in only because they were opened for writing."""
    marks = _GONE, _REPLACED_FOLDER
    return [name for name, state in changed.items() if state in marks or state[1] >= since_ns]


def _changed(at_start: Listing, now: Listing, only_read: set[str]) -> Iterator[str]:
    for name in now.keys() | at_start.keys():
        state = now.get(name, _GONE)
        database, _, suffix = name.rpartition("-")
        if state == at_start.get(name):
            continue
        if suffix in ("wal", "shm", "journal") and Path(database).is_file():
            # SQLite keeps its latest writes beside the database.
            if suffix == "wal" and state and state[0]:
                yield database
        # An overlay takes in a database when it is opened, even if it is then only read.
        elif name not in only_read:
            yield name


def written(changed: Listing, layout: Layout, snapshots: Snapshots) -> dict[str, Node]:
    found: dict[str, list[Node]] = {}
    for name, state in sorted(changed.items()):
        if state in (_GONE, _REPLACED_FOLDER):
            node = snapshots.node("deleted file" if state == _GONE else "replaced folder")
        else:
            node = _file(snapshots, Path(name))
        found.setdefault(printable(_PART_NAME.sub("*", layout.real(name))), []).append(node)
    return {name: _merged(snapshots, nodes) for name, nodes in found.items()}


def _merged(snapshots: Snapshots, nodes: list[Node]) -> Node:
    ordered = sorted(nodes, key=lambda node: node.digest)
    parts = [(f"[{position}]", node) for position, node in enumerate(ordered)]
    return snapshots.node("files", parts=parts) if len(nodes) > 1 else nodes[0]


def _file(snapshots: Snapshots, path: Path) -> Node:
    snapshots.take(None, path.name)
    if path.is_symlink():
        return snapshots.node("link", str(path.readlink()))
    if not path.is_file():
        return snapshots.node("special file")
    # A file that its name or first bytes misdescribe is compared as it is.
    with contextlib.suppress(Exception):
        if node := _by_format(snapshots, path):
            return node
    try:
        with path.open("rb") as file:
            return _stream(snapshots, path.name, file)
    except OSError:
        return snapshots.opaque("unreadable")


def _by_format(snapshots: Snapshots, path: Path) -> Node | None:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1"):
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(path).read()
        metadata = snapshots.of((table.schema.metadata or {}).get(b"pandas"))
        return snapshots.node("parquet", parts=[("", snapshots.of(table)), (".metadata", metadata)])
    if start.startswith(b"SQLite format 3"):
        import sqlite3

        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            return snapshots.lines("database", (), database.iterdump())
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        from PIL import Image

        with Image.open(path) as image:
            node = snapshots.of(image)
        # Sixteen bits a channel would be cut to eight.
        return node if node.blob and path.read_bytes()[24:25] != b"\x10" else None
    if start.startswith(b"\x93NUMPY"):
        import numpy

        return snapshots.of(numpy.load(path, mmap_mode="r"))
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            names = sorted(archive.namelist())
            parts = [(f"/{name}", _stream(snapshots, name, archive.open(name))) for name in names]
        return snapshots.node("archive", parts=parts)
    if path.name.endswith((".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")):
        return _tar(snapshots, path)
    if path.suffix in _COMPRESSED:
        with _COMPRESSED[path.suffix](path) as file:
            return snapshots.node(
                f"{path.suffix} file", parts=[("", _stream(snapshots, path.stem, file))]
            )
    return None


def _tar(snapshots: Snapshots, path: Path) -> Node:
    import tarfile

    parts = []
    with tarfile.open(path) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.isfile() else None
            node = (
                _stream(snapshots, member.name, file)
                if file
                else snapshots.node("link", member.linkname)
            )
            parts.append((f"/{member.name}", node))
    return snapshots.node("archive", parts=sorted(parts, key=lambda part: part[0]))


def _stream(snapshots: Snapshots, name: str, file: IO[bytes]) -> Node:
    chunks: Iterator[bytes] = iter(functools.partial(file.read, CHUNK_BYTES), b"")
    for ending, dates in _DATES.items():
        if name.endswith(ending):
            return snapshots.bulk("file", "bytes", (), [dates.sub(b"", file.read())])
    try:
        return snapshots.text("text file", map(mask, codecs.iterdecode(chunks, "utf-8")))
    except UnicodeDecodeError:
        file.seek(0)
        return snapshots.bulk(
            "file", "bytes", (), iter(functools.partial(file.read, CHUNK_BYTES), b"")
        )
