from array import array

import pytest

from reasonix_nb.cache_model.cache import CacheRules, PrefixCache
from reasonix_nb.errors import ReasonixError

FLASH, PRO = {"model": "deepseek-flash"}, {"model": "deepseek-v4-pro"}
A, B, C, D = (array("I", [n] * 300).tobytes() for n in range(4))


def test_a_hit_ends_at_a_stored_boundary_rounded_down_to_128():
    cache = PrefixCache()
    assert cache.serve(PRO, A, B, 0) == 0
    assert cache.serve(PRO, A + C, b"", 1) == 256
    assert cache.serve(PRO, A + B + C, b"", 2) == 512


def test_a_shared_prefix_hits_only_from_the_third_request():
    cache = PrefixCache()
    assert [cache.serve(PRO, A + end, b"", 0) for end in (B, C, D)] == [0, 0, 256]


def test_entries_at_intervals_let_the_second_request_hit():
    cache = PrefixCache(CacheRules(interval=256))
    assert [cache.serve(PRO, A + end, b"", 0) for end in (B, C)] == [0, 256]


def test_flash_always_misses_its_last_128_tokens():
    cache = PrefixCache()
    assert [cache.serve(FLASH, A + B, b"", 0) for _ in range(2)] == [0, 384]


def test_models_and_users_have_their_own_caches_but_aliases_share():
    cache = PrefixCache()
    senders = [FLASH, PRO, FLASH | {"user_id": "x"}, {"model": "deepseek-v4-flash"}]
    assert [cache.serve(body, A, b"", 0) for body in senders] == [0, 0, 0, 128]


def test_entries_take_time_to_write_and_last_while_they_are_used():
    cache = PrefixCache(CacheRules(lifetime=100, write_delay=5))
    hits = [cache.serve(PRO, A, b"", at) for at in (0, 1, 90, 180, 300, 301, 310)]
    assert hits == [0, 0, 256, 256, 0, 0, 256]


@pytest.mark.parametrize("rule", [{"lifetime": -1}, {"interval": 100}])
def test_impossible_rules_are_refused(rule):
    with pytest.raises(ReasonixError):
        CacheRules(**rule)
