"""A model of DeepSeek's prefix cache. docs/cache.md says which rules are measured."""

from collections.abc import Hashable

from msgspec import Struct

from reasonix_nb.cache_model.tokens import TOKEN_BYTES, Tokens, count
from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import ALIASES, PRO

PAGE_TOKENS = 128


class CacheRules(Struct, frozen=True):
    """What DeepSeek does not publish. The defaults are guesses."""

    lifetime: float = 24 * 3600
    """Seconds that an unused entry lasts."""
    write_delay: float = 0
    """Seconds before a new entry can be hit."""
    interval: int = 0
    """Long prompts also get an entry every this many tokens; 0 for never."""

    def __post_init__(self) -> None:
        if not (self.lifetime >= 0 and self.write_delay >= 0 and self.interval >= 0):
            raise ReasonixError("lifetime, write_delay and interval cannot be negative.")
        if self.interval % PAGE_TOKENS:
            raise ReasonixError(f"interval must be a multiple of {PAGE_TOKENS} tokens.")


def model_of(body: Json) -> str:
    model = str(body.get("model", ""))
    return ALIASES.get(model, model)


def hit_limit(body: Json, prompt_tokens: int, stored_tokens: int) -> int:
    """The maximum hit, in tokens, for a prompt whose first `stored_tokens` are cached."""
    # V4.1 always computes its last 128 tokens or more. Pro is still V4.
    usable = prompt_tokens if model_of(body) == PRO else prompt_tokens - PAGE_TOKENS
    return max(min(usable, stored_tokens), 0) // PAGE_TOKENS * PAGE_TOKENS


class PrefixCache:
    """A simulated cache. It stores one hash per distinct 128-token page, shared by all prompts."""

    def __init__(self, rules: CacheRules | None = None) -> None:
        self._rules = rules or CacheRules()
        self._last_used: dict[int, float] = {}
        self._entries: dict[int, float] = {}

    def serve(self, body: Json, prompt: Tokens, output: Tokens, at: float) -> int:
        """The number of prompt tokens that hit. Stores the prompt and its output."""
        pages = _page_hashes((model_of(body), body.get("user_id")), prompt + output)
        prompt_pages = count(prompt) // PAGE_TOKENS
        matched = stored = 0
        for page in pages[:prompt_pages]:
            if page not in self._last_used or at - self._last_used[page] > self._rules.lifetime:
                break
            matched += 1
            if page in self._entries and self._entries[page] <= at:
                stored = matched

        for page in pages[matched:]:
            if at - self._last_used.get(page, at) > self._rules.lifetime:
                self._entries.pop(page, None)
        self._last_used.update(dict.fromkeys(pages, at))
        interval_pages = self._rules.interval // PAGE_TOKENS
        for end in {
            matched,
            prompt_pages,
            len(pages),
            *(range(0, len(pages), interval_pages) if interval_pages else ()),
        }:
            if end:
                self._entries.setdefault(pages[end - 1], at + self._rules.write_delay)
        return hit_limit(body, count(prompt), stored * PAGE_TOKENS)


def _page_hashes(owner: Hashable, tokens: Tokens) -> list[int]:
    """A chained hash for each full page, covering that page and all before it."""
    size, key = PAGE_TOKENS * TOKEN_BYTES, hash(owner)
    return [
        key := hash((key, tokens[end - size : end])) for end in range(size, len(tokens) + 1, size)
    ]
