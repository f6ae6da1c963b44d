"""Which conversations belong to a notebook, and how they are found again after a rename.

Each notebook has one entry: a folder named after its path. A conversation is listed in one entry
only, and an entry moves as a whole, so two files never share a conversation.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook import handles
from reasonix_nb.storage import locked, storing, write_private
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import VERSION

NAMELESS = "(input history)"
"""The file name under which a kernel with no notebook is listed."""

_ENTRY = "notebook.json"
_ENOUGH = 0.5


class _Entry(Struct):
    version: int
    notebook: str
    conversations: list[str] = []
    current: dict[str, str] = {}
    """The conversation to go on with: `open` for the open notebook, `file` for its file."""
    fingerprint: list[str] = []
    consents: list[str] = []
    inode: str = ""
    """A rename keeps it and a copy does not."""


class ConversationIndex:
    """One notebook's entry. Only `claim`, `keep_answer` and `give_consent` write."""

    def __init__(self, home: Path, notebook: Path) -> None:
        self.home = home
        self.notebook = notebook
        self._folder = self._own_folder
        """Where the entry is. After a rename, the next write moves it to its own folder."""
        self._is_new = False
        """The entry in its own folder is that of an earlier notebook of this name."""
        self._fingerprint: list[str] = []

    def locate(self, fingerprint: Collection[str]) -> None:
        """Find the entry by the notebook's name or, failing that, by its cells."""
        self._folder, self._is_new, self._fingerprint = self._own_folder, False, list(fingerprint)
        if (entry := _read(self._folder)) and not _is_another(entry, fingerprint):
            return
        if renamed := self._best_match(set(fingerprint)):
            self._folder = renamed
        else:
            self._is_new = entry is not None

    def follow(self, notebook: Path) -> None:
        """The open notebook has a new path. After Save As, the entry stays with the old file."""
        inode = self._entry().inode
        is_copy = bool(inode) and _inode(self.notebook) == inode != _inode(notebook)
        self.notebook = notebook
        if is_copy:
            self._folder = self._own_folder

    def current(self, slot: str) -> Conversation | None:
        name = self._entry().current.get(slot)
        return self.open(name) if name else None

    def new(self) -> Conversation:
        """A conversation that is not stored until something happens in it."""
        name = time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
        return Conversation(self.home / "conversations" / name)

    def open(self, name: str) -> Conversation:
        return Conversation(self.home / "conversations" / name).catch_up()

    def find(self, name: str) -> Conversation:
        """By its id, or any part of it that fits no other."""
        matches = [each for each in self.names() if name in each]
        if len(matches) != 1:
            problem = "Several conversations match" if matches else "No conversation matches"
            raise ReasonixError(f"{problem} `{name}`. `%reasonix conversations` lists them.")
        return self.open(matches[0])

    def names(self) -> list[str]:
        return _stored(self.home, self._entry())

    def owns(self, conversation: Conversation) -> bool:
        """False once another notebook has taken the entry that listed it."""
        return not conversation.opened or conversation.id in self._entry().conversations

    def claim(
        self, conversation: Conversation, slot: str, fingerprint: Collection[str] = ()
    ) -> None:
        """List the conversation as this notebook's, and as the current one if `slot` is given."""

        def updated(entry: _Entry) -> _Entry:
            return structs.replace(
                entry,
                notebook=str(self.notebook),
                conversations=list(dict.fromkeys([*entry.conversations, conversation.id])),
                current=entry.current | ({slot: conversation.id} if slot else {}),
                fingerprint=list(fingerprint) or entry.fingerprint or self._fingerprint,
                inode=_inode(self.notebook) or entry.inode,
            )

        if updated(entry := self._entry()) == entry and self._folder == self._own_folder:
            return
        with self._writing():
            if not self.owns(conversation):
                raise ReasonixError("This conversation has just moved to another notebook.")
            self._save(updated(self._entry()))

    def has_consent(self, risk: str) -> bool:
        return risk in self._entry().consents

    def give_consent(self, risk: str) -> None:
        with self._writing():
            entry = self._entry()
            self._save(structs.replace(entry, consents=[*entry.consents, risk]))

    def answer(self, key: str) -> tuple[str, int] | None:
        """The conversation and turn in which a cell was acted on."""
        with suppress(OSError, ValueError):
            _, name, turn = (self._folder / f"{_name(key)}.answer").read_text().split()
            return None if self._is_new else (name, int(turn))
        return None

    def keep_answer(self, key: str, conversation: Conversation, turn: int) -> None:
        line = f"{VERSION} {conversation.id} {turn}"
        with self._writing():
            write_private(self._folder / f"{_name(key)}.answer", line.encode())

    @property
    def _own_folder(self) -> Path:
        return self.home / "notebooks" / _name(str(self.notebook))

    def _entry(self) -> _Entry:
        entry = None if self._is_new else _read(self._folder)
        return entry or _Entry(VERSION, str(self.notebook))

    def _save(self, entry: _Entry) -> None:
        write_private(self._folder / _ENTRY, msgspec.json.encode(entry))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Lock the index, and bring the entry to its own folder."""
        own = self._own_folder
        with locked(own.parent, 30, "Another process is holding the notebook index."):
            if self._is_new:
                self.locate(self._fingerprint)  # Another process may have made the entry since.
            moving = self._folder != own and self._folder.exists()
            with storing(own):
                if own.exists() and (moving or self._is_new):
                    # Set aside, where its notebook can still find it by its cells.
                    own.rename(own.with_name(secrets.token_hex(12)))
                if moving:
                    self._folder.rename(own)
            self._folder, self._is_new = own, False
            yield

    def _best_match(self, marks: set[str]) -> Path | None:
        """The entry of a notebook that is gone and had mostly these cells."""
        best, most = None, _ENOUGH
        for folder, entry in _entries(self.home, []):
            if (shared := _share(entry, marks)) > most and self._may_take(folder, entry, marks):
                best, most = folder, shared
        return best

    def _may_take(self, folder: Path, entry: _Entry, marks: set[str]) -> bool:
        old, new = Path(entry.notebook), self.notebook
        if NAMELESS in (old.name, new.name):
            return old == new
        if entry.inode and entry.inode == _inode(new) != _inode(old):
            return True
        if folder.name == _name(entry.notebook) and os.path.lexists(old):
            return False
        # If another file nearby looks like it too, this one may be the copy.
        nearby = {path for each in {old.parent, new.parent} for path in each.glob(f"*{old.suffix}")}
        others = (_fingerprint_of(path) for path in nearby - {new})
        return _resembles(entry, marks) and not any(_resembles(entry, each) for each in others)


def every_conversation(home: Path) -> tuple[list[tuple[Path, Conversation]], list[str]]:
    """Each with its notebook, and a line for each entry or journal that was not read whole."""
    problems: list[str] = []
    found = [
        (Path(entry.notebook), Conversation(home / "conversations" / name).catch_up())
        for _, entry in _entries(home, problems)
        for name in _stored(home, entry)
    ]
    return found, problems + [each.problem for _, each in found if each.problem]


def _entries(home: Path, problems: list[str]) -> Iterator[tuple[Path, _Entry]]:
    for path in sorted((home / "notebooks").glob(f"*/{_ENTRY}")):
        try:
            if entry := _read(path.parent):
                yield path.parent, entry
        except ReasonixError as error:
            problems.append(str(error))


def _stored(home: Path, entry: _Entry) -> list[str]:
    return [name for name in entry.conversations if (home / "conversations" / name).exists()]


def _share(entry: _Entry, marks: set[str]) -> float:
    """How much of the entry's cell ids, or else of its lines, is among `marks`."""
    ids = {mark for mark in entry.fingerprint if mark.startswith("#")}
    kinds = filter(None, (ids, set(entry.fingerprint) - ids))
    return max((len(marks & kind) / len(kind) for kind in kinds), default=0)


def _resembles(entry: _Entry, marks: set[str]) -> bool:
    """Generated notebooks all have the ids cell-1, cell-2 and so on, so some line must match."""
    lines = {mark for mark in entry.fingerprint if not mark.startswith("#")}
    return _share(entry, marks) > _ENOUGH and not (lines and marks.isdisjoint(lines))


def _fingerprint_of(path: Path) -> set[str]:
    from reasonix_nb.notebook.ipynb.file import read_cells

    try:
        return set(handles.fingerprint(read_cells(path)))
    except ReasonixError:
        return set()


def _is_another(entry: _Entry, fingerprint: Collection[str]) -> bool:
    """Untitled.ipynb is often deleted and made again, with nothing in common."""
    return bool(entry.fingerprint) and set(entry.fingerprint).isdisjoint(fingerprint)


def _read(folder: Path) -> _Entry | None:
    path = folder / _ENTRY
    try:
        entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        raise ReasonixError(f"Cannot read {path} ({error}). Delete it to start afresh.") from None
    if entry.version > VERSION:
        raise ReasonixError(f"{path} was written by a newer reasonix-nb. Upgrade to read it.")
    return entry


def _inode(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_dev} {status.st_ino}"


def _name(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
