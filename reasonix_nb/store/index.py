"""Where one notebook's conversations are kept, and how they are found again after a rename."""

import hashlib
import secrets
import time
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec import Struct

from reasonix_nb.errors import ReasonixError
from reasonix_nb.storage import write_private
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import VERSION


class _Card(Struct):
    version: int
    notebook: str
    conversations: list[str] = []
    current: dict[str, str] = {}
    """The conversation to go on with: one for the open notebook, one for work on its file."""
    fingerprint: list[str] = []
    consents: list[str] = []


class ConversationIndex:
    def __init__(self, home: Path, notebook: Path) -> None:
        self.home = home
        self.notebook = notebook

    @property
    def _folder(self) -> Path:
        return self.home / "notebooks" / _name(str(self.notebook))

    def current(self, seat: str, fingerprint: Collection[str]) -> Conversation | None:
        if not self._folder.exists():
            self._adopt(fingerprint)
        card = self._card()
        # Untitled.ipynb is often deleted and made again, with nothing in common.
        if card.fingerprint and set(card.fingerprint).isdisjoint(fingerprint):
            for answer in self._folder.glob("*.answer"):
                answer.unlink()
            self._save(card := _Card(VERSION, card.notebook, card.conversations))
        return self.open(card.current[seat]) if seat in card.current else None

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
        names = self._card().conversations
        return [name for name in names if (self.home / "conversations" / name).exists()]

    def keep(self, seat: str, conversation: Conversation, fingerprint: Collection[str]) -> None:
        card = self._card()
        fingerprint = fingerprint or card.fingerprint
        if card.current.get(seat) != conversation.id or card.fingerprint != list(fingerprint):
            card.conversations = list(dict.fromkeys([*card.conversations, conversation.id]))
            card.current[seat], card.fingerprint = conversation.id, list(fingerprint)
            self._save(card)

    def follow(self, notebook: Path) -> None:
        """The notebook has a new name. Whatever was kept under that name stays listed."""
        old, card = self._folder, self._card()
        self.notebook = notebook
        if old.exists():
            card.notebook = str(notebook)
            card.conversations = list(dict.fromkeys([*self.names(), *card.conversations]))
            self._save(card)
            for answer in old.glob("*.answer"):
                answer.replace(self._folder / answer.name)
            (old / "notebook.json").unlink(missing_ok=True)
            if not any(old.iterdir()):
                old.rmdir()

    def has_consent(self, risk: str) -> bool:
        return risk in self._card().consents

    def give_consent(self, risk: str) -> None:
        card = self._card()
        card.consents.append(risk)
        self._save(card)

    def answer(self, key: str) -> tuple[str, int] | None:
        """The conversation and turn in which a cell was acted on."""
        try:
            _, name, turn = (self._folder / f"{_name(key)}.answer").read_text().split()
        except FileNotFoundError:
            return None
        return name, int(turn)

    def keep_answer(self, key: str, conversation: Conversation, turn: int) -> None:
        line = f"{VERSION} {conversation.id} {turn}"
        write_private(self._folder / f"{_name(key)}.answer", line.encode())

    def _adopt(self, fingerprint: Collection[str]) -> None:
        """Take over the shelf of a notebook that is gone and had mostly these cells."""
        marks, best, most = set(fingerprint), None, 0.5
        for path in (self.home / "notebooks").glob("*/notebook.json"):
            try:
                card = _read(path)
            except ReasonixError:
                continue  # Another notebook's trouble, reported when that one is opened.
            ids = {mark for mark in card.fingerprint if mark.startswith("#")}
            kinds = filter(None, (ids, set(card.fingerprint) - ids))
            shared = max((len(marks & kind) / len(kind) for kind in kinds), default=0)
            if shared > most and not Path(card.notebook).exists():
                best, most = Path(card.notebook), shared
        if best:
            notebook, self.notebook = self.notebook, best
            self.follow(notebook)

    def _card(self) -> _Card:
        path = self._folder / "notebook.json"
        return _read(path) if path.exists() else _Card(VERSION, str(self.notebook))

    def _save(self, card: _Card) -> None:
        write_private(self._folder / "notebook.json", msgspec.json.encode(card))


def every_conversation(home: Path) -> list[tuple[Path, Conversation]]:
    cards = map(_read, sorted((home / "notebooks").glob("*/notebook.json")))
    shelves = [ConversationIndex(home, Path(card.notebook)) for card in cards]
    return [(shelf.notebook, shelf.open(name)) for shelf in shelves for name in shelf.names()]


def _read(path: Path) -> _Card:
    try:
        card = msgspec.json.decode(path.read_bytes(), type=_Card)
    except (OSError, ValueError) as error:
        raise ReasonixError(f"Cannot read {path} ({error}). Delete it to start afresh.") from None
    if card.version > VERSION:
        raise ReasonixError(f"{path} was written by a newer reasonix-nb. Upgrade to read it.")
    return card


def _name(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
