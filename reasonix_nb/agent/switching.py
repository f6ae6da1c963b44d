"""What changing the model or its effort costs, and when Pro is worth offering."""

from datetime import UTC, datetime

from reasonix_nb.events import money
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.llm.messages import Usage
from reasonix_nb.llm.prices import PriceList
from reasonix_nb.settings import FLASH, PRO, Settings
from reasonix_nb.store.thread import Thread

_FAILURES_BEFORE_PRO = 3
_CACHE_KEYS = ("model", "thinking", "reasoning_effort")


def cold_start(settings: Settings, thread: Thread | None) -> str:
    """Empty unless the next request under `settings` leaves the cache that the last one used."""
    if not thread or not thread.last_answered:
        return ""
    old, new = thread.last_answered.options, resolve(settings).options(settings.effort, 0, None)
    if all(old.get(key) == new.get(key) for key in _CACHE_KEYS):
        return ""
    return (
        f"{new['model']} at effort {settings.effort} has a cache of its own, so up to "
        f"{thread.tokens():,} tokens are read afresh ({_price(settings, new['model'], thread)})."
    )


def offer_pro(settings: Settings, thread: Thread, failures: int) -> str:
    if failures < _FAILURES_BEFORE_PRO or settings.model != FLASH or settings.effort == "none":
        return ""
    return (
        f"{failures} steps failed in this turn. `%reasonix pro` gives the next one to Pro, which "
        f"first reads the conversation afresh ({_price(settings, PRO, thread)})."
    )


def _price(settings: Settings, model: str, thread: Thread) -> str:
    prices = PriceList(settings.prices, settings.holidays)
    cost = prices.cost(Usage(thread.tokens(), 0, 0), model, datetime.now(UTC), settings.currency)
    amount = money(cost, settings.currency)
    return amount if cost is None else f"about {amount}"
