from datetime import UTC, date, datetime

import pytest

from reasonix_nb.llm.messages import Usage
from reasonix_nb.llm.prices import PriceList
from reasonix_nb.settings import FLASH, PRO, Price

HITS, MISSES = Usage(10**6, 10**6, 0), Usage(10**6, 0, 0)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("usage", "model", "when", "currency", "cost"),
    [
        (HITS, FLASH, "2027-01-04 00:59:59", "USD", 0.003),
        (HITS, FLASH, "2027-01-04 01:00", "USD", 0.006),
        (HITS, FLASH, "2027-01-04 04:00", "USD", 0.003),
        (HITS, FLASH, "2027-01-02 02:00", "USD", 0.003),
        (HITS, FLASH, "2027-01-01 02:00", "USD", 0.003),
        (MISSES, "deepseek-v4-flash", "2026-09-01 12:00", "USD", 0.22),
        (Usage(0, 0, 10**6), PRO, "2027-01-04 07:00", "CNY", 27),
    ],
)
def test_the_price_follows_the_date_the_hour_and_the_currency(usage, model, when, currency, cost):
    assert PriceList().cost(usage, model, at(when), currency) == pytest.approx(cost)


def test_an_unknown_price_or_cached_count_is_unknown_not_zero():
    assert PriceList().cost(HITS, "llama", at("2027-01-02")) is None
    assert PriceList().cost(Usage(100, None, 5), FLASH, at("2027-01-02")) is None


def test_a_users_price_holds_from_its_date():
    prices = PriceList([Price(FLASH, 1, 2, 3, since=date(2027, 2, 1))])
    costs = [prices.cost(MISSES, FLASH, at(day)) for day in ("2027-01-31", "2027-02-01")]
    assert costs == pytest.approx([0.15, 2])
