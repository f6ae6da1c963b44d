"""Swaps secrets for placeholders on the way to the model and the journal, and back in edits."""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct, structs

from reasonix_nb.errors import ReasonixError

T = TypeVar("T")

_PLACEHOLDER = re.compile(r"<secret-[0-9a-f]{8}>")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|(?:PG)?PASS(?:WORD|WD)?|PAT|CREDENTIALS?)(?:_|$)|._PWD$"
)
_MIN_LENGTH = 8
_MAX_REMEMBERED = 200

# After a name: an annotation, `:` or `=`, and a quoted value that is not a variable reference.
# The ellipsis that a table or summary adds when it clips a value also ends the value.
_ASSIGNED = r"\\?['\"]?\]?(?:: ?str)?[ \t]{0,30}[:=][ \t]{0,30}\\?['\"](?!\$?\{|\$\w+\\?['\"]|<|%s)"
_END = r"(?=\\?['\"]|\.\.\.)"

# Each pattern has literal keywords, so that most text is skipped by a fast `in` check.
_PATTERNS = [
    (tuple(keywords.split()), re.compile(pattern))
    for keywords, pattern in {
        "sk- sk_ rk_": r"\b(sk-(?=[\w-]{0,80}\d)[\w-]{16,}|[sr]k_(?:live|test)_\w{16,})",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"\b((?:gh[pousr]|github_pat)_\w{20,})",
        "glpat- xox pypi-": r"\b((?:glpat|xox[abeprs])-[\w-]{16,}|pypi-AgE[\w-]{16,})",
        "hf_ gsk_ npm_ dapi": r"\b((?:hf_|gsk_|npm_|dapi)[A-Za-z0-9]{30,})",
        "akia asia aiza": r"\b(A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,})",
        "eyj": r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
        "private": r"PRIVATE KEY-----(?:\s|\\n)*((?:[\w+/=]{16,}(?:\s|\\n)*)+[\w+/=]*)",
        "://": r"://[^\s:/@'\"]{0,128}:(?!\$?\{|\$\w+@|<|%s@)([^\s/'\"\\]{1,256})(?:@|\.\.\.)",
        "bearer": r"\bBearer ((?=[\w.~+/-]{0,80}\d)[\w.~+/-]{16,}=*)",
        "passw pwd": rf"(?i)(?:passw(?:or)?d|pwd){_ASSIGNED}([^'\"\\\n]{{4,256}}?){_END}",
        "key": rf"(?i)(?:api|access|account|secret|private)[_-]?key{_ASSIGNED}"
        rf"([^\s'\"\\]{{12,512}}?){_END}",
        "secret token": rf"(?i)(?:secret|token){_ASSIGNED}"
        rf"((?=[^\s'\"\\]{{0,80}}\d)[^\s'\"\\]{{12,512}}?){_END}",
        # Unquoted, as in %env, a .env file or a connection string.
        "password= pwd= key= secret= token=": r"(?:PASSWORD|PWD|API_?KEY|SECRET(?:_KEY)?|_TOKEN"
        r"|;(?:Pwd|Password|AccountKey))=(?![/~$<{%])([^\s;'\"\\(\[]{6,512})(?=[\s;'\"\\]|$)",
    }.items()
]


class Redactor:
    """Replaces secrets in text with stable placeholders, and can restore them."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode()
        self._secrets: dict[str, str] = {}
        self._remembered: dict[str, str] = {}
        self._scanned: set[str] = set()

    def learn(self, values: Iterable[str] = (), variables: Iterable[str] = ()) -> None:
        """Register the given secrets and those in the environment, which cells can change."""
        from_environment = (
            value
            for name in os.environ
            if _SECRET_NAME.search(name.upper())
            and not (value := os.environ[name]).startswith(("/", "~"))
        )
        for value in (
            *values,
            *from_environment,
            *(os.environ.get(name, "") for name in variables),
        ):
            if len(value := value.strip()) >= _MIN_LENGTH and value not in self._remembered:
                self._remembered[value] = self._placeholder(value)

    def scan(self, source: str, digest: str) -> None:
        """Learn a cell's secrets, which its outputs may repeat even if the cell is never sent."""
        if digest not in self._scanned:
            self._scanned.add(digest)
            self.mask(source)

    def mask(self, text: str) -> str:
        if len(text) < _MIN_LENGTH and text.isascii():
            return text
        if not text.isascii():
            # The API rejects a whole request for one lone surrogate.
            text = _SURROGATE.sub("\ufffd", text)
        lower = text.lower()
        for keywords, pattern in _PATTERNS:
            if any(keyword in lower for keyword in keywords):
                text = pattern.sub(self._mask_match, text)
        for secret, placeholder in self._remembered.items():
            text = text.replace(secret, placeholder)
            if len(secret) > 24 and secret[:16] in text:
                # Tables and reprs clip long values.
                text = re.sub(re.escape(secret[:16]) + r"[\w-]*(?=\.\.\.|…)", placeholder, text)
        return text

    def masked(self, value: T) -> T:
        """A copy of a struct, tuple or string with every string in it masked."""
        return self._walk(value)  # type: ignore[no-any-return]

    def unmask(self, text: str) -> str:
        """Put the real values back into text that is going into the user's own files."""
        while found := _PLACEHOLDER.search(text):
            if found[0] not in self._secrets:
                raise ReasonixError(
                    f"{found[0]} stands for a secret that is no longer known. Read the cell again."
                )
            text = text.replace(found[0], self._secrets[found[0]])
        return text

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return value if value.startswith("data:image/") else self.mask(value)
        if isinstance(value, tuple):
            return tuple(map(self._walk, value))
        if isinstance(value, Struct):
            return type(value)(*map(self._walk, structs.astuple(value)))
        return value

    def _mask_match(self, match: re.Match[str]) -> str:
        secret, start = match[1], match.start()
        placeholder = self._placeholder(secret)
        # A password such as "postgres" is also an ordinary word, so it is masked only in place.
        is_word = len(secret) < 16 and secret.replace("_", "").isalpha()
        # Every later text is searched for each remembered secret, so their number is capped.
        if len(secret) >= _MIN_LENGTH and not is_word and len(self._remembered) < _MAX_REMEMBERED:
            self._remembered[secret] = placeholder
        return match[0][: match.start(1) - start] + placeholder + match[0][match.end(1) - start :]

    def _placeholder(self, secret: str) -> str:
        data = secret.encode(errors="replace")
        placeholder = f"<secret-{hashlib.blake2s(data, key=self._salt).hexdigest()[:8]}>"
        self._secrets[placeholder] = secret
        return placeholder
