import pytest

from reasonix_nb.cache_model.misses import SentRequest, miss_reason
from reasonix_nb.lab import sample

OLD, NEW = (exchange.body for exchange in sample(4)[2:])


def test_a_first_request_is_a_cold_start_unless_something_hit():
    assert miss_reason(None, SentRequest(OLD, 0, 1000, 0)) == "cold start"
    assert miss_reason(None, SentRequest(OLD, 0, 1000, 512)) == "new conversation"


@pytest.mark.parametrize(
    ("idle", "hit", "reason"),
    [
        (5, 896, "new text only"),
        (10**6, 896, "new text only"),
        (5, None, "new text only"),
        (10**6, None, "expiry"),
        (7200, 0, "expiry"),
        (600, 0, "evicted"),
        (1, 512, "not stored yet"),
    ],
)
def test_an_appended_requests_reason_depends_on_reported_hits_and_idle_time(idle, hit, reason):
    assert miss_reason(SentRequest(OLD, 0, 1000, 0), SentRequest(NEW, idle, 1300, hit)) == reason


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"max_tokens": 5, "stream": True, "temperature": 1}, "new text only"),
        ({"reasoning_effort": "medium", "model": "deepseek-v4-flash"}, "new text only"),
        ({"thinking": {"type": "disabled"}}, "effort switch"),
        ({"user_id": "b"}, "user switch"),
        ({"tool_choice": "none"}, "changed tool"),
        ({"response_format": {"type": "json_object"}}, "response format"),
    ],
)
def test_only_fields_that_reach_the_prompt_break_it(fields, reason):
    assert miss_reason(SentRequest(OLD, 0), SentRequest(NEW | fields, 1)) == reason


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("deepseek-flash", "new text only"),
        ("deepseek-v4-pro", "late system message in messages[8]"),
    ],
)
def test_a_late_system_message_breaks_only_pro(model, reason):
    late = [*NEW["messages"], {"role": "system", "content": "Be brief."}]
    old, new = OLD | {"model": model}, {**NEW, "model": model, "messages": late}
    assert miss_reason(SentRequest(old, 0), SentRequest(new, 1)) == reason
