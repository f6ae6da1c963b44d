"""Replays requests through the cache model, and explains and prices each miss."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from msgspec import Struct, structs

from reasonix_nb.cache_model.breaks import Break, find_break
from reasonix_nb.cache_model.cache import CacheRules, PrefixCache, hit_limit, model_of
from reasonix_nb.cache_model.misses import COLD_START, EXPIRY, NEW_TEXT, NOT_STORED
from reasonix_nb.cache_model.segments import Segment, prompt_tokens, reply_text, segments
from reasonix_nb.cache_model.tokens import count, encode
from reasonix_nb.lab.exchanges import Exchange
from reasonix_nb.lab.server.completion import output_tokens
from reasonix_nb.llm.messages import Usage
from reasonix_nb.llm.prices import PriceList

_RECENT_REQUESTS = 8


class Outcome(Struct):
    """The predicted tokens and cost of one request, and the cause of any cache break."""

    number: int
    model: str
    prompt_tokens: int
    hit_tokens: int
    output_tokens: int | None
    input_cost: float | None = None
    output_cost: float | None = None
    against: int | None = None
    """The earlier request that this one continues."""
    broke: Break | None = None
    lost_tokens: int = 0
    price: float | None = 0.0
    """The extra cost of the tokens lost to the break."""

    @property
    def cost(self) -> float | None:
        return None if self.input_cost is None else self.input_cost + (self.output_cost or 0)

    @property
    def reason(self) -> str:
        return self.broke.phrase if self.broke else NEW_TEXT


class _Replayed(Struct):
    exchange: Exchange
    at: float
    tokens: int
    """Prompt and reply together."""


class Replay:
    """Replays requests in order against one simulated cache."""

    def __init__(self, rules: CacheRules, prices: PriceList, exact: bool) -> None:
        self._rules, self._prices, self._exact = rules, prices, exact
        self._cache = PrefixCache(rules)
        self._replayed: list[_Replayed] = []
        self._prompt_hashes: list[int] = []
        self._latest_by_prefix: dict[int, int] = {}
        self._latest_by_ending: dict[int, int] = {}
        self._recent: dict[int, list[Segment]] = {}

    def run(self, exchanges: Sequence[Exchange]) -> Iterator[Outcome]:
        at = next((e.at for e in exchanges if e.at is not None), _last_sunday())
        for exchange in exchanges:
            at = at if exchange.at is None else exchange.at
            yield self._replay(exchange, at)

    def _replay(self, exchange: Exchange, at: float) -> Outcome:
        body, reply, exact = exchange.body, exchange.reply, self._exact
        parts = segments(body)
        prompt = prompt_tokens(parts, exact)
        output = encode(reply_text(body, reply), exact) if reply else b""
        reply_tokens = output_tokens(body, reply, exact) if reply else None
        outcome = Outcome(
            len(self._replayed),
            model_of(body),
            count(prompt),
            self._cache.serve(body, prompt, output, at),
            (exchange.usage or {}).get("completion_tokens", reply_tokens),
        )
        outcome.against = self._predecessor(parts, outcome.number)
        self._explain(outcome, exchange, parts, at)
        self._price(outcome, at)
        self._replayed.append(_Replayed(exchange, at, count(prompt + output)))
        self._recent[outcome.number] = parts
        self._recent.pop(outcome.number - _RECENT_REQUESTS, None)
        return outcome

    def _predecessor(self, parts: list[Segment], number: int) -> int | None:
        """Traffic may interleave, so the request before is not always the one to compare with."""
        key, texts = 0, [part.text for part in parts[1:-1]]
        prefixes = [0, *(key := hash((key, text)) for text in texts)]
        # A request's last two segments identify its successor, even if the start was changed.
        pairs = list(map(hash, pairwise(texts)))
        prefix = next((key for key in reversed(prefixes) if key in self._latest_by_prefix), 0)
        latest = self._latest_by_prefix.get(prefix)
        if latest is not None and self._prompt_hashes[latest] != prefix:
            latest = max([latest, *(self._latest_by_ending.get(pair, 0) for pair in pairs)])
        self._latest_by_prefix.update(dict.fromkeys(prefixes, number))
        self._latest_by_ending.update(dict.fromkeys(pairs[-1:], number))
        self._prompt_hashes.append(prefixes[-1])
        return latest

    def _explain(
        self, outcome: Outcome, exchange: Exchange, parts: list[Segment], at: float
    ) -> None:
        body, size = exchange.body, outcome.prompt_tokens
        if outcome.against is None:
            outcome.broke, outcome.lost_tokens = Break(COLD_START, ""), hit_limit(body, size, size)
            return
        earlier = self._replayed[outcome.against]
        old_body = earlier.exchange.body
        old = self._recent.get(outcome.against) or segments(old_body)
        outcome.broke = find_break(old_body, old, body, parts)
        reusable = earlier.tokens
        if outcome.broke:
            reusable = min(reusable, count(prompt_tokens(_carried_over(old, parts), self._exact)))
        elif (
            (reply := earlier.exchange.reply)
            and (resent := parts[len(old) - 1]).role == "assistant"
            and reply != body["messages"][resent.index]
        ):
            # The cache also holds the reply as the model wrote it.
            answered = old_body | {"messages": [*old_body["messages"], reply]}
            outcome.broke = find_break(answered, segments(answered), body, parts)
        lost = max(hit_limit(body, size, reusable) - outcome.hit_tokens, 0)
        if lost and not outcome.broke:
            if at - earlier.at > self._rules.lifetime:
                outcome.broke = Break(EXPIRY, "")
            elif at - earlier.at < self._rules.write_delay:
                outcome.broke = Break(NOT_STORED, "")
        outcome.lost_tokens = lost if outcome.broke else 0

    def _price(self, outcome: Outcome, at: float) -> None:
        def cost(usage: Usage) -> float | None:
            return self._prices.cost(usage, outcome.model, datetime.fromtimestamp(at, UTC))

        input_usage = Usage(outcome.prompt_tokens, outcome.hit_tokens, 0)
        paid = outcome.input_cost = cost(input_usage)
        without_break = cost(
            structs.replace(input_usage, hit_tokens=outcome.hit_tokens + outcome.lost_tokens)
        )
        outcome.price = None if paid is None or without_break is None else paid - without_break
        if outcome.output_tokens is not None:
            outcome.output_cost = cost(Usage(0, 0, outcome.output_tokens))


def _carried_over(old: list[Segment], new: list[Segment]) -> list[Segment]:
    """The part of `new` carried over: up to its last reply, or its last segment from `old`."""
    texts = {part.text for part in old}
    for end in range(len(new) - 1, 0, -1):
        if new[end - 1].role == "assistant" or new[end - 1].text in texts:
            return new[:end]
    return []


def _last_sunday() -> float:
    """Requests that carry no time get today's off-peak prices."""
    now = datetime.now(UTC)
    return (now - timedelta(days=now.isoweekday() % 7)).timestamp()
