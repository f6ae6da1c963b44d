"""The predicted cache behaviour of a list of requests, as tables and charts."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

from msgspec import structs

from reasonix_nb import settings
from reasonix_nb.cache_model.cache import CacheRules
from reasonix_nb.cache_model.encoder import has_encoder
from reasonix_nb.cache_model.segments import segment_rows
from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab.analysis import pictures
from reasonix_nb.lab.analysis.difference import difference
from reasonix_nb.lab.analysis.replay import Outcome, Replay
from reasonix_nb.lab.analysis.sources import load
from reasonix_nb.lab.exchanges import Exchange
from reasonix_nb.llm.prices import PriceList

if TYPE_CHECKING:
    from pandas import DataFrame

_BREAK_COLUMNS = "request against cause segment offset before after lost_tokens price"


def analyze(
    source: Any, *, model: str | None = None, rules: CacheRules | None = None
) -> "Analysis":
    """Predict the hits, misses and cost of some requests, starting from an empty cache.

    `source` is an agent, a practice server, a Capture, a JSONL file's path or a list of bodies.
    `model` treats every request as sent to that model.
    """
    exchanges = load(source)
    if model:
        exchanges = [structs.replace(e, body=e.body | {"model": model}) for e in exchanges]
    return Analysis(exchanges, rules or CacheRules())


class Analysis:
    """The result of `analyze`. Requests count from 0, as in `usage()`; costs are in US dollars."""

    def __init__(self, exchanges: list[Exchange], rules: CacheRules) -> None:
        self.exchanges, self.rules = exchanges, rules
        self.estimated = not has_encoder()
        user_settings = settings.load()
        replay = Replay(
            rules, PriceList(user_settings.prices, user_settings.holidays), exact=not self.estimated
        )
        self.outcomes = list(replay.run(exchanges))

    def __repr__(self) -> str:
        return repr(self.strips())

    def _repr_html_(self) -> str:
        return self.strips().html

    @property
    def cost(self) -> float | None:
        """None if a model has no known price. A reply that was not recorded adds nothing."""
        return pictures.total(outcome.cost for outcome in self.outcomes)

    @property
    def hit_rate(self) -> float:
        return pictures.hit_rate(self.outcomes)

    @property
    def requests(self) -> "DataFrame":
        """A row per request: what the model predicts, and the hits that the server reported."""
        from pandas import DataFrame

        rows = [
            {
                "request": outcome.number,
                "model": outcome.model,
                "prompt_tokens": outcome.prompt_tokens,
                "hit_tokens": outcome.hit_tokens,
                "miss_tokens": outcome.prompt_tokens - outcome.hit_tokens,
                "output_tokens": outcome.output_tokens,
                "cost": outcome.cost,
                "miss_reason": outcome.reason,
                "reported_hit_tokens": exchange.reported_hit_tokens,
                "estimated": self.estimated,
            }
            for outcome, exchange in zip(self.outcomes, self.exchanges, strict=True)
        ]
        dtypes = {"output_tokens": "Int64", "reported_hit_tokens": "Int64", "cost": "float"}
        return DataFrame(rows).astype(dtypes).set_index("request")

    @property
    def breaks(self) -> "DataFrame":
        """A row per request that lost cached text, with where, why and at what extra cost."""
        from pandas import DataFrame

        rows = [
            structs.asdict(outcome) | structs.asdict(outcome.broke) | {"request": outcome.number}
            for outcome in self.outcomes
            if outcome.broke
        ]
        table = DataFrame(rows, columns=_BREAK_COLUMNS.split())
        return table.astype({"against": "Int64", "price": "float"}).set_index("request")

    def prefix(self, number: int = -1) -> "DataFrame":
        """A snapshot of one request: a row per segment, in the order that the model reads."""
        from pandas import DataFrame

        outcome = self._outcome(number)
        return DataFrame(segment_rows(self.exchanges[outcome.number].body, outcome.hit_tokens))

    def prompt(self, number: int = -1) -> str:
        """One request as the single text that the model reads."""
        return "".join(self.prefix(number)["text"])

    def diff(self, first: int, second: int) -> pictures.Picture:
        """How the prompts of any two requests differ."""
        old, new = (self._outcome(number).number for number in (first, second))
        return difference(old, self.exchanges[old].body, new, self.exchanges[new].body)

    def strips(self) -> pictures.Picture:
        """A bar for each request, sized by its hit, miss and output tokens."""
        return pictures.strips(self.outcomes, self.estimated)

    def _outcome(self, number: int) -> Outcome:
        size = len(self.outcomes)
        if not (isinstance(number, Integral) and -size <= number < size):
            raise ReasonixError(f"There is no request {number!r}. Give 0 to {size - 1}, or -1.")
        return self.outcomes[number]
