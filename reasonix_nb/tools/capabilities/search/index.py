"""The search index of one folder: keywords in SQLite's FTS5, and a vector for each passage."""

import hashlib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reasonix_nb.tools.capabilities.search.passages import Passage

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""A unit vector for each text."""

VERSION = 1
_BATCH = 16
_CANDIDATES = 100
_FUSION = 60
"""The usual constant of reciprocal rank fusion."""
_TABLES = """
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS passages
    (id INTEGER PRIMARY KEY, file TEXT, place TEXT, heading TEXT, text TEXT, digest TEXT);
CREATE INDEX IF NOT EXISTS by_file ON passages (file);
CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, tokenize = 'porter unicode61');
"""
# Between the words of a camelCase name, and around each character of a script without spaces.
_BREAKS = re.compile("(?<=[a-z])(?=[A-Z])|(?=[\u3040-\u9fff])|(?<=[\u3040-\u9fff])")


class Source(NamedTuple):
    stamp: str
    """Differs whenever the passages may."""
    passages: Callable[[], Iterable[Passage]]


class Hit(NamedTuple):
    file: str
    place: str
    text: str


class Index:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=30)
        # It can be rebuilt at any time, so it is not worth waiting for the disk.
        self._db.executescript("PRAGMA synchronous = OFF;" + _TABLES)

    def close(self) -> None:
        self._db.close()

    def update(self, sources: Mapping[str, Source]) -> Iterator[tuple[int, int]]:
        """Read the files that changed, yielding how many are done, of how many."""
        stamps = dict(self._db.execute("SELECT name, stamp FROM files"))
        due = [name for name, source in sources.items() if stamps.get(name) != source.stamp]
        due += stamps.keys() - sources.keys()
        for done, name in enumerate(due, 1):
            with self._db:
                self._replace(name, sources.get(name))
            yield done, len(due)
        if due:
            with self._db:
                self._db.execute(
                    "DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)"
                )

    def embed_new(self, embed: Embed) -> Iterator[tuple[int, int]]:
        """Likewise for passages without a vector. Each batch is kept, so Stop loses nothing."""
        due = self._db.execute(
            "SELECT DISTINCT digest, trim(heading || char(10) || text, char(10)) AS whole "
            "FROM passages WHERE digest NOT IN (SELECT digest FROM vectors) "
            "ORDER BY length(whole)"  # A batch is padded to its longest text.
        ).fetchall()
        for start in range(0, len(due), _BATCH):
            digests, texts = zip(*due[start : start + _BATCH], strict=True)
            rows = zip(digests, (vector.tobytes() for vector in embed(texts)), strict=True)
            with self._db:
                self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            yield start + len(texts), len(due)

    def by_keywords(self, query: str) -> list[Hit]:
        words = re.findall(r"[^\W_]+", _BREAKS.sub(" ", query))
        rows = self._db.execute(
            "SELECT file, place, passages.text FROM words JOIN passages ON id = words.rowid "
            "WHERE words MATCH ? ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{word}"' for word in words) or '""', _CANDIDATES),
        )
        return _one_for_each_place(Hit(*row) for row in rows)

    def by_meaning(self, query: str, embed: Embed) -> list[Hit]:
        rows = self._db.execute(
            "SELECT file, place, text, vector FROM passages JOIN vectors USING (digest)"
        ).fetchall()
        if not rows:
            return []
        vectors = np.frombuffer(b"".join(row[3] for row in rows), np.float32).reshape(len(rows), -1)
        nearest = np.argsort(-(vectors @ embed([query])[0]), kind="stable")[:_CANDIDATES]
        return _one_for_each_place(Hit(*rows[number][:3]) for number in nearest)

    def _replace(self, name: str, source: Source | None) -> None:
        run = self._db.execute
        run("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE file = ?)", [name])
        run("DELETE FROM passages WHERE file = ?", [name])
        run("DELETE FROM files WHERE name = ?", [name])
        if not source:
            return
        run("INSERT INTO files VALUES (?, ?)", [name, source.stamp])
        for passage in source.passages():
            whole = f"{passage.heading}\n{passage.text}"
            digest = hashlib.blake2s(whole.encode(), digest_size=16).hexdigest()
            row = run("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", [name, *passage, digest])
            words = _BREAKS.sub(" ", whole)
            run("INSERT INTO words (rowid, text) VALUES (?, ?)", [row.lastrowid, words])


def fused(*rankings: Sequence[Hit]) -> list[Hit]:
    scores: dict[tuple[str, str], float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            scores[hit.file, hit.place] += 1 / (_FUSION + rank)
    hits = _one_for_each_place(hit for ranking in rankings for hit in ranking)
    return sorted(hits, key=lambda hit: -scores[hit.file, hit.place])


def _one_for_each_place(hits: Iterable[Hit]) -> list[Hit]:
    best: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        best.setdefault((hit.file, hit.place), hit)
    return list(best.values())
