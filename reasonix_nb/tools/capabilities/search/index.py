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
_BATCH_SIZE = 16
_CANDIDATES = 100
_RRF_K = 60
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
_WORD_BREAKS = re.compile("(?<=[a-z])(?=[A-Z])|(?=[\u3040-\u9fff])|(?<=[\u3040-\u9fff])")


class Source(NamedTuple):
    """A file to index, with a function that reads its passages."""

    stamp: str
    """Changes whenever the passages may have changed."""
    passages: Callable[[], Iterable[Passage]]


class Hit(NamedTuple):
    """A passage that matched a query."""

    file: str
    place: str
    text: str


class Index:
    """A keyword and vector index, stored in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=30)
        # It can be rebuilt at any time, so it is not worth waiting for the disk.
        self._db.executescript("PRAGMA synchronous = OFF;" + _TABLES)

    def close(self) -> None:
        self._db.close()

    def update(self, sources: Mapping[str, Source]) -> Iterator[tuple[int, int]]:
        """Re-index the files that changed, yielding (done, total)."""
        stamps = dict(self._db.execute("SELECT name, stamp FROM files"))
        pending = [name for name, source in sources.items() if stamps.get(name) != source.stamp]
        pending += stamps.keys() - sources.keys()
        for done, name in enumerate(pending, 1):
            with self._db:
                self._replace(name, sources.get(name))
            yield done, len(pending)
        if pending:
            with self._db:
                self._db.execute(
                    "DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)"
                )

    def embed_new(self, embed: Embed) -> Iterator[tuple[int, int]]:
        """Embed new passages, yielding (done, total). Each batch is saved in case of interrupt."""
        pending = self._db.execute(
            "SELECT DISTINCT digest, trim(heading || char(10) || text, char(10)) AS whole "
            "FROM passages WHERE digest NOT IN (SELECT digest FROM vectors) "
            "ORDER BY length(whole)"  # A batch is padded to its longest text.
        ).fetchall()
        for start in range(0, len(pending), _BATCH_SIZE):
            digests, texts = zip(*pending[start : start + _BATCH_SIZE], strict=True)
            rows = zip(digests, (vector.tobytes() for vector in embed(texts)), strict=True)
            with self._db:
                self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            yield start + len(texts), len(pending)

    def keyword_search(self, query: str) -> list[Hit]:
        words = re.findall(r"[^\W_]+", _WORD_BREAKS.sub(" ", query))
        rows = self._db.execute(
            "SELECT file, place, passages.text FROM words JOIN passages ON id = words.rowid "
            "WHERE words MATCH ? ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{word}"' for word in words) or '""', _CANDIDATES),
        )
        return _first_per_location(Hit(*row) for row in rows)

    def semantic_search(self, query: str, embed: Embed) -> list[Hit]:
        rows = self._db.execute(
            "SELECT file, place, text, vector FROM passages JOIN vectors USING (digest)"
        ).fetchall()
        if not rows:
            return []
        vectors = np.frombuffer(b"".join(row[3] for row in rows), np.float32).reshape(len(rows), -1)
        nearest = np.argsort(-(vectors @ embed([query])[0]), kind="stable")[:_CANDIDATES]
        return _first_per_location(Hit(*rows[number][:3]) for number in nearest)

    def _replace(self, name: str, source: Source | None) -> None:
        run = self._db.execute
        run("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE file = ?)", [name])
        run("DELETE FROM passages WHERE file = ?", [name])
        run("DELETE FROM files WHERE name = ?", [name])
        if not source:
            return
        run("INSERT INTO files VALUES (?, ?)", [name, source.stamp])
        for passage in source.passages():
            full_text = f"{passage.heading}\n{passage.text}"
            digest = hashlib.blake2s(full_text.encode(), digest_size=16).hexdigest()
            row = run("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", [name, *passage, digest])
            words = _WORD_BREAKS.sub(" ", full_text)
            run("INSERT INTO words (rowid, text) VALUES (?, ?)", [row.lastrowid, words])


def fuse_rankings(*rankings: Sequence[Hit]) -> list[Hit]:
    """Merge rankings by reciprocal rank fusion."""
    scores: dict[tuple[str, str], float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            scores[hit.file, hit.place] += 1 / (_RRF_K + rank)
    hits = _first_per_location(hit for ranking in rankings for hit in ranking)
    return sorted(hits, key=lambda hit: -scores[hit.file, hit.place])


def _first_per_location(hits: Iterable[Hit]) -> list[Hit]:
    best: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        best.setdefault((hit.file, hit.place), hit)
    return list(best.values())
