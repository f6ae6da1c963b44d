"""Why a request missed the cache, in a phrase."""

import msgspec
from msgspec import Struct

from reasonix_nb.cache_model.breaks import find_break
from reasonix_nb.cache_model.cache import CacheRules, hit_limit
from reasonix_nb.cache_model.segments import segments
from reasonix_nb.llm.messages import Json

COLD_START = "cold start"
NEW_TEXT = "new text only"
EXPIRY = "expiry"
NOT_STORED = "not stored yet"

# DeepSeek says that entries last "hours to days" and take "seconds" to build.
_MIN_LIFETIME_SECONDS = 3600
_MAX_WRITE_SECONDS = 10
_PROMPT_FIELDS = (
    "model",
    "user_id",
    "thinking",
    "reasoning_effort",
    "tool_choice",
    "response_format",
)


class SentRequest(Struct):
    """A request that was sent, with its time and the token counts that the server reported."""

    body: Json
    at: float
    prompt_tokens: int | None = None
    hit_tokens: int | None = None
    output_tokens: int | None = None


def miss_reason(previous: SentRequest | None, current: SentRequest) -> str:
    if previous is None:
        return "new conversation" if current.hit_tokens else COLD_START
    old, new = previous.body, current.body
    if not _extends(old, new) and (found := find_break(old, segments(old), new, segments(new))):
        return found.phrase
    return _reason_without_break(previous, current)


def _reason_without_break(previous: SentRequest, current: SentRequest) -> str:
    """The reason when `current` begins with all of `previous`."""
    idle = current.at - previous.at
    if current.hit_tokens is None or not (current.prompt_tokens and previous.prompt_tokens):
        return EXPIRY if idle > CacheRules().lifetime else NEW_TEXT
    # The last token starts the reply, and the next request may not repeat it unchanged.
    expected = hit_limit(current.body, current.prompt_tokens, previous.prompt_tokens - 1)
    if current.hit_tokens >= expected:
        return NEW_TEXT
    if idle > _MIN_LIFETIME_SECONDS:
        return EXPIRY
    return NOT_STORED if idle < _MAX_WRITE_SECONDS else "evicted"


def _extends(old: Json, new: Json) -> bool:
    """A fast check, with false negatives but no false positives."""
    shared = len(old["messages"])
    return (
        all(old.get(field) == new.get(field) for field in _PROMPT_FIELDS)
        and new["messages"][:shared] == old["messages"]
        and all(message["role"] != "system" for message in new["messages"][shared:])
        # Comparing dictionaries would overlook the order of their keys.
        and (
            old.get("tools") is new.get("tools")
            or msgspec.json.encode(old.get("tools")) == msgspec.json.encode(new.get("tools"))
        )
    )
