import asyncio
import json

import httpx
import pytest

from reasonix_nb import lab
from reasonix_nb.errors import ReasonixError

SAMPLE = lab.sample(8)
BODIES = [exchange.body for exchange in SAMPLE]


def with_system(body, text):
    return body | {"messages": [{"role": "system", "content": text}, *body["messages"][1:]]}


def test_an_append_only_conversation_breaks_only_at_its_cold_start():
    analysis = lab.analyze(SAMPLE)
    table = analysis.requests
    assert list(analysis.breaks.cause) == ["cold start"]
    assert list(table.prompt_tokens) == [len(lab.token_ids(body)) for body in BODIES]
    assert table.miss_tokens[1:].max() < 400
    bill = table.hit_tokens * 0.003 + table.miss_tokens * 0.15 + table.output_tokens * 0.6
    assert analysis.cost == pytest.approx(bill.sum() / 1e6)


def test_replies_are_found_in_later_requests_and_the_last_is_unknown():
    found, given = lab.analyze(BODIES), lab.analyze(SAMPLE)
    assert found.requests[:-1].equals(given.requests[:-1])
    assert found.requests.output_tokens.isna().tolist() == [False] * 7 + [True]
    assert "not priced: 1" in repr(found)


def test_a_break_shows_the_offset_both_sides_and_what_it_cost():
    rules = BODIES[0]["messages"][0]["content"]
    steady = [with_system(body, "At 09:00. " + rules) for body in BODIES]
    ticking = [*steady[:-1], with_system(BODIES[-1], "At 09:01. " + rules)]
    row = lab.analyze(ticking).breaks.loc[7]
    assert (row.against, row.cause, row.segment, row.offset) == (6, "timestamp", "messages[0]", 7)
    assert (row.before[:9], row.after[:9]) == ("At 09:00.", "At 09:01.")
    assert row.price == pytest.approx(lab.analyze(ticking).cost - lab.analyze(steady).cost)


def test_interleaved_conversations_are_compared_separately():
    others = [with_system(body, "You are a poet.") for body in BODIES]
    mixed = [body for pair in zip(BODIES, others, strict=True) for body in pair]
    assert list(lab.analyze(mixed).breaks.index) == [0, 1]


def test_a_request_is_compared_with_the_one_it_continues_not_an_old_one_that_starts_alike():
    breaks = lab.vary(lab.sample(), shuffle_tools=True, compact_at=14).breaks
    assert set(breaks.cause.drop(15)) == {"cold start", "tool order"}


def test_a_reply_that_is_not_sent_back_as_written_is_a_break():
    breaks = lab.vary(SAMPLE[:3], strip_reasoning=True).breaks
    assert breaks.loc[2].cause == "dropped reasoning"
    first, second = SAMPLE[:2]
    altered = lab.Exchange(first.body, reply=first.reply | {"content": "Let me look."})
    assert lab.analyze([altered, second]).breaks.loc[1].segment == "messages[2]"


def test_an_unknown_model_has_no_price_unless_one_is_assumed():
    foreign = [body | {"model": "<b>other</b>"} for body in BODIES]
    assert lab.analyze(foreign).cost is None
    assert "unknown" in repr(lab.analyze(foreign))
    assert lab.analyze(foreign, model="deepseek-flash").cost == lab.analyze(BODIES).cost


def test_without_the_encoder_counts_are_marked_as_estimates(uninstall_encoder):
    exact = lab.analyze(SAMPLE)
    uninstall_encoder()
    estimate = lab.analyze(SAMPLE)
    assert estimate.requests.estimated.all()
    assert "estimates" in estimate.strips().html
    assert estimate.cost == pytest.approx(exact.cost, rel=0.3)


def test_snapshots_and_diffs_work_for_any_request_and_escape_html():
    analysis = lab.analyze([*BODIES[:3], with_system(BODIES[3], "<img src=x onerror=f()>")])
    assert analysis.prefix(2).hit_tokens.sum() == analysis.requests.hit_tokens[2]
    assert analysis.prompt(1).endswith("<｜Assistant｜><think>")
    assert repr(analysis.diff(0, 2)).startswith("Request 2 extends request 0.")
    assert "edited message in messages[0]" in repr(analysis.diff(2, -1))
    assert "<img" not in analysis.diff(1, 3).html
    with pytest.raises(ReasonixError, match="0 to 3"):
        analysis.prefix(4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no answered requests"),
        (json.dumps(BODIES[0]) + "\n\n{oops", "Line 3"),
        ('{"request": {"messages": 3}}', "Line 1"),
        ('{"version": 9}', "Upgrade"),
        ('{"messages": [{"content": "x"}]}', "`role`"),
        ('{"request": {"messages": []}, "at": 1800000000000}', r"\.at`"),
        (
            '{"request": {"messages": []}, "reply": {"role": "assistant", "tool_calls": [1]}}',
            r"\.reply",
        ),
    ],
)
def test_a_bad_file_is_refused_with_the_error_location(tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(ReasonixError, match=message):
        lab.analyze(tmp_path / "a.jsonl")


@pytest.mark.parametrize("stream", [False, True])
def test_a_capture_agrees_with_the_server_and_holds_no_key(tmp_path, stream):
    key, capture = "an-unusual-key-shape", lab.Capture()
    messages = [*BODIES[0]["messages"], {"role": "user", "content": f"My key is {key}"}]
    script = [lab.Fault("busy"), *[lab.Say("Noted. " * 60, reasoning="Hm.")] * 3]
    headers = {"Authorization": f"Bearer {key}"}
    with (
        lab.PracticeServer(script, api_key=key) as server,
        httpx.Client(transport=capture, base_url=server.url, headers=headers) as client,
    ):
        client.get("/models")
        for _ in script:
            body = BODIES[0] | {"messages": messages, "stream": stream}
            if client.post(f"/chat/completions?key={key}", json=body).is_success:
                messages = [*messages, capture.exchanges[-1].reply, BODIES[0]["messages"][1]]
    capture.save(tmp_path / "a.jsonl")
    assert key not in (tmp_path / "a.jsonl").read_text()
    assert [e.reply for e in capture.exchanges] == [e.reply for e in server.exchanges]
    table = lab.analyze(tmp_path / "a.jsonl").requests
    assert len(table) == 3
    assert list(table.hit_tokens) == list(table.reported_hit_tokens)
    assert table.hit_tokens[2] > 0


def test_a_capture_works_under_an_async_client():
    async def ask(url):
        async with httpx.AsyncClient(transport=capture) as client:
            return await client.post(f"{url}/chat/completions", json=BODIES[0])

    capture = lab.Capture()
    with lab.PracticeServer(["hello"]) as server:
        assert "hello" in asyncio.run(ask(server.url)).text
    assert capture.exchanges[0].reply["content"] == "hello"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("clock", True, "timestamp"),
        ("shuffle_tools", True, "tool order"),
        ("strip_reasoning", True, "dropped reasoning"),
        ("window", 6, "dropped message"),
        ("keep_results", 2, "edited message"),
        ("compact_at", 12, "replaced history"),
        ("switch_at", 13, "model switch"),
    ],
)
def test_each_control_redraws_with_its_own_cause_and_valid_requests(name, value, cause):
    widget = lab.what_if()
    widget.controls[name].value = value
    assert set(widget.analysis.breaks.cause) == {"cold start", cause}
    assert cause in widget.children[-1].value
    assert all(lab.token_ids(exchange.body) for exchange in widget.analysis.exchanges)
    widget.controls[name].value = type(value)()
    assert widget.analysis.cost == widget.original.cost


def test_compaction_pays_for_its_summary_at_any_request():
    for at in range(1, 8):
        compacted = lab.vary(SAMPLE, compact_at=at)
        assert len(compacted.outcomes) == 9
        assert all(lab.token_ids(exchange.body) for exchange in compacted.exchanges)


def test_an_unknown_change_lists_the_valid_ones():
    with pytest.raises(ReasonixError, match="shuffle_tools"):
        lab.vary(SAMPLE, shuffle=True)
