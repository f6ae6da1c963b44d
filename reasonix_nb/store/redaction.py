"""Swaps secrets for placeholders in requests, the journal and outputs, and back in edits."""

import hashlib
import html
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec import Struct, structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Diff, Verified
from reasonix_nb.store import detection
from reasonix_nb.store.detection import assignments, names, values

T = TypeVar("T")
Span = tuple[int, int]

_PLACEHOLDER = re.compile(r"<secret-[0-9a-f]{8}>")
# A model may drop a placeholder's brackets, or escape them.
_AS_WRITTEN = (
    r"(?i)(\\?<|&lt;|&#60;|&#x3c;|\\u003c|%3c)?secret[-_]([0-9a-f]{6,10})"
    r"(\\?>|&gt;|&#62;|&#x3e;|\\u003e|%3e)?"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SECRET_VARIABLE = re.compile(r"(?i)KEY|TOKEN|SECRET|PASS|._PWD?$|_PAT$|CREDENTIAL|_AUTH$")
_MIN_LENGTH = 8
_MAX_WORD = 15
_MAX_REMEMBERED = 200
_MAX_CLIPPED = 256


class Redactor:
    """Replaces secrets in text with stable placeholders, and can restore them."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode()
        self._secrets: dict[str, str] = {}
        self._remembered: dict[str, int] = {}
        """Texts to mask wherever they stand, each with the offset at which its secret begins."""
        self._by_fragment: dict[str, str] = {}
        self._quoting: set[tuple[str, str]] = set()
        """Each placeholder with the ways in which its secret has been quoted."""
        self._scanned: set[str] = set()

    @property
    def secrets(self) -> list[str]:
        return list(self._secrets.values())

    def learn(
        self,
        keys: Iterable[str] = (),
        variables: Iterable[str] = (),
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        """Register the given keys and the environment's secrets, which cells can change."""
        for key in (*keys, *(environment.get(name, "") for name in variables)):
            # A local server's key is often a word.
            if not _is_ordinary(key):
                self._remember(key.strip())
        for name in filter(_SECRET_VARIABLE.search, environment):
            value = environment[name].strip()
            if len(value) < _MIN_LENGTH or value in self._remembered or _is_ordinary(value):
                continue
            if (kind := names.kind_of(name)) and names.is_secret_variable(kind, name, value):
                self._remember(value)

    def scan(self, source: str, digest: str) -> None:
        """Learn a cell's secrets, which its outputs may repeat even if the cell is never sent."""
        if digest not in self._scanned:
            self._scanned.add(digest)
            self.mask(source)

    def scan_file(self, name: str, text: str) -> None:
        """Learn the secrets of a file whose name shows that its values need no quotes."""
        if assignments.is_settings_file(name):
            self.mask(f"%%writefile .env\n{text}")

    def mask(self, text: str, *, is_complete: bool = True) -> str:
        """Nothing is learned from a text that is still being streamed."""
        if len(text) < _MIN_LENGTH and text.isascii():
            return text
        if not text.isascii():
            # The API rejects a whole request for one lone surrogate.
            text = _SURROGATE.sub("\ufffd", text)
        spans = []
        for start, end, name_start in detection.find(text):
            spans.append((start, end))
            # Every later text is searched for each remembered secret, so their number is capped.
            if is_complete and name_start is not None and len(self._remembered) < _MAX_REMEMBERED:
                # A password such as "postgres" is also a word, so it is masked only by its name.
                first = name_start if _is_ordinary(text[start:end]) else start
                self._remember(text[first:end], start - first)
        pieces: list[str] = []
        done = 0
        for start, end in _merged([*spans, *self._repeats(text), *self._fragments(text)]):
            pieces += text[done:start], (placeholder := self._placeholder(text[start:end]))
            self._quoting.add((placeholder, _quoting(text[start:end], text, start)))
            done = end
        return "".join([*pieces, text[done:]])

    def masked(self, value: T) -> T:
        """A copy of a struct, tuple or string with every string in it masked."""
        return self._walk(value)  # type: ignore[no-any-return]

    def unmask(self, text: str) -> str:
        """Put the real values back into text that is going into the user's own files."""

        def restore(found: re.Match[str]) -> str:
            placeholder = f"<secret-{found[2].lower()}>"
            if (secret := self._secrets.get(placeholder)) is None:
                if not (found[1] and found[3]):
                    return found[0]
                raise ReasonixError(
                    f"{found[0]} stands for a secret that is no longer known. Read the cell again."
                )
            quoting = _quoting(secret, text, found.start())
            if quoting and (placeholder, quoting) not in self._quoting:
                raise ReasonixError(
                    f"{placeholder} holds characters that this kind of string would change. "
                    "Keep the quotes and the prefix that it had."
                )
            return self.unmask(secret)

        return re.sub(_AS_WRITTEN, restore, text)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if value.startswith("data:image/") else self.mask(value)
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._walk, value))
        if isinstance(value, Diff):
            return self._masked_diff(value)
        if isinstance(value, Verified):
            return self._masked_verdict(value)
        if isinstance(value, Struct):
            return type(value)(*map(self._walk, structs.astuple(value)))
        return value

    def _masked_diff(self, diff: Diff) -> Diff:
        # Bytes that are not UTF-8 become escapes, so that a change to them is still a change.
        old, new = (
            text.encode(errors="backslashreplace").decode() for text in (diff.old, diff.new)
        )
        self.scan_file(diff.key, f"{old}\n{new}")
        return structs.replace(diff, old=self.mask(old), new=self.mask(new))

    def _masked_verdict(self, verdict: Verified) -> Verified:
        text = self.mask(verdict.text)
        # The page's table parts a value from the name that shows it to be a secret.
        named = {self._secrets.get(each): each for each in _PLACEHOLDER.findall(text)}

        def text_node(node: re.Match[str]) -> str:
            shown = html.unescape(node[0])
            masked = named.get(shown.strip("'\"")) or self.mask(shown)
            return node[0] if masked == shown else html.escape(masked)

        page = re.sub(r"(?<=>)[^<>]+", text_node, verdict.html)
        return structs.replace(verdict, text=text, html=page)

    def _remember(self, text: str, offset: int = 0) -> None:
        if len(text) >= _MIN_LENGTH and text not in self._remembered:
            self._remembered[text] = offset
            self._placeholder(secret := text[offset:])
            for at in range(0 if offset else min(len(secret), _MAX_CLIPPED) - _MIN_LENGTH + 1):
                self._by_fragment[secret[at : at + _MIN_LENGTH]] = secret

    def _repeats(self, text: str) -> Iterator[Span]:
        for known, offset in self._remembered.items():
            end = 0
            while (start := text.find(known, end)) >= 0:
                end = start + len(known)
                if not (offset and re.match(r"[\w.(\[]", text[end : end + 1])):
                    yield start + offset, end

    def _fragments(self, text: str) -> Iterator[Span]:
        """The parts of known secrets that tables, reprs and verdicts leave beside an ellipsis."""
        for ellipsis in re.finditer(r"\.\.\.|…", text) if self._by_fragment else ():
            left, right = ellipsis.span()
            for start, end in (max(left - _MIN_LENGTH, 0), left), (right, right + _MIN_LENGTH):
                if secret := self._by_fragment.get(text[start:end]):
                    while start and end - start < _MAX_CLIPPED and text[start - 1 : end] in secret:
                        start -= 1
                    while end < min(len(text), start + _MAX_CLIPPED) and (
                        text[start : end + 1] in secret
                    ):
                        end += 1
                    if not values.is_plain(text[start:end]):
                        yield start, end

    def _placeholder(self, secret: str) -> str:
        data = secret.encode(errors="replace")
        placeholder = f"<secret-{hashlib.blake2s(data, key=self._salt).hexdigest()[:8]}>"
        self._secrets[placeholder] = secret
        return placeholder


def _is_ordinary(secret: str) -> bool:
    """Whether the same characters could well stand in code or data that is no secret."""
    is_word = len(secret) <= _MAX_WORD and re.fullmatch(r"[A-Z]?[a-z_]+|[A-Z_]+", secret)
    return len(secret) < _MIN_LENGTH or bool(is_word)


def _quoting(secret: str, text: str, start: int) -> str:
    """What matters to a secret's value about the string that it stands in at `start`."""
    if not re.search(r"""[\\{}"']""", secret):
        return ""
    line = text[max(start - _MAX_CLIPPED, 0) : start]
    if not (opening := re.search(r"""(?i)(\b[rbf]{1,2})?(["'])[^"'\n]*\Z""", line)):
        return ""
    prefix = (opening[1] or "").lower()
    matters = {
        "raw" if "r" in prefix else "escaped": "\\" in secret,
        "formatted": "f" in prefix and ("{" in secret or "}" in secret),
        opening[2]: opening[2] in secret,
    }
    return " ".join(way for way, does_matter in matters.items() if does_matter)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
