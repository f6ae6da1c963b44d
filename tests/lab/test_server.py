import json
import subprocess
import sys
from subprocess import PIPE
from types import SimpleNamespace

import httpx
import pytest

from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab import Fault, PracticeServer, Say, call, token_ids

TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
LONG = " ".join(f"Rule {n} is to be brief." for n in range(120))


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def server():
    with PracticeServer(validate=True) as server:
        yield server


@pytest.fixture
def post(client, server):
    def post(*messages, to=server, timeout=30, headers=None, **fields):
        body = {"model": "deepseek-flash", "messages": list(messages or [user("hi")])} | fields
        return client.post(
            f"{to.url}/chat/completions", json=body, timeout=timeout, headers=headers
        )

    return post


def message(response):
    return response.json()["choices"][0]["message"]


def events(response):
    lines = [line[6:] for line in response.text.split("\n\n") if line.startswith("data: ")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def test_a_stream_carries_reasoning_text_and_calls_then_usage(server, post):
    server.add(Say("I will look at it now.", call("read", what="c1 c2 c3"), reasoning="Hm. " * 9))
    response = post(stream=True, tools=TOOLS)
    *chunks, done = events(response)
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    calls = [part["function"] for delta in deltas for part in delta.get("tool_calls", ())]
    assert "".join(delta.get("reasoning_content") or "" for delta in deltas) == "Hm. " * 9
    assert "".join(delta.get("content") or "" for delta in deltas) == "I will look at it now."
    assert json.loads("".join(part["arguments"] for part in calls)) == {"what": "c1 c2 c3"}
    assert (chunks[-1]["choices"][0]["finish_reason"], done) == ("tool_calls", "[DONE]")
    assert chunks[-1]["usage"] == server.exchanges[0].usage
    assert chunks[-1]["usage"]["prompt_tokens"] == len(token_ids(server.requests[0]))
    assert server.exchanges[0].whole
    assert "scripted" in response.headers["X-Notice"]


def test_reasoning_none_sends_no_such_field(server, post):
    server.add(Say("ok", reasoning=None))
    assert "reasoning_content" not in post(stream=True).text


def test_a_longer_request_hits_and_a_changed_one_misses(server, post):
    server.add("a", "b", "c")
    first = post(user(LONG), tools=TOOLS)
    post(user(LONG), message(first), user(LONG), tools=TOOLS)
    post(user("Now: " + LONG), tools=TOOLS)
    usages = [exchange.usage for exchange in server.exchanges]
    hits = [usage["prompt_cache_hit_tokens"] for usage in usages]
    assert hits == [0, usages[0]["total_tokens"] // 128 * 128, 0]
    assert server.requests[1]["messages"][0] is server.requests[0]["messages"][0]


def test_it_works_without_the_encoder(post, uninstall_encoder):
    uninstall_encoder()
    with PracticeServer() as server:
        hits = [post(user(LONG), to=server).json()["usage"] for _ in range(2)]
    assert hits[0]["prompt_cache_hit_tokens"] == 0 < hits[1]["prompt_cache_hit_tokens"]
    with pytest.raises(ReasonixError, match="tokens"):
        PracticeServer(validate=True)


def test_the_validator_refuses_a_call_without_its_reasoning(server, post):
    server.add(Say(call("read"), reasoning=None))
    reply = message(post(tools=TOOLS))
    result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "x"}
    response = post(user("hi"), reply, result, tools=TOOLS)
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("The `reasoning_content`")
    assert server.rejected == server.exchanges[1:]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff",
        b'{"model": "deepseek-flash"}',
        b'{"model": "deepseek-flash", "messages": []}',
        b'{"model": "deepseek-flash", "messages": [3]}',
        b'{"model": "deepseek-flash", "messages": [{"role": "user", "content": "\\ud83d"}]}',
        b'{"model": "gpt", "messages": [{"role": "user", "content": "hi"}]}',
    ],
)
def test_a_malformed_request_gets_400_even_without_the_validator(client, body):
    with PracticeServer() as server:
        assert client.post(f"{server.url}/v1/chat/completions", content=body).status_code == 400


def test_prompt_plus_max_tokens_must_fit_the_window(server, post):
    server.context_window = 100
    assert post(max_tokens=60).status_code == 200
    assert "maximum context length is 100" in post(max_tokens=90).text


def test_max_tokens_cuts_the_reply_short(server, post):
    server.add(Say(call("read", what=LONG)))
    reply = post(max_tokens=50, tools=TOOLS).json()
    arguments = reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
    assert reply["choices"][0]["finish_reason"] == "length"
    assert 0 < len(arguments) < 300
    assert reply["usage"]["completion_tokens"] <= 50


def test_the_key_is_checked_on_every_route(server, post, client):
    server.api_key, key = "sk-1", {"Authorization": "Bearer sk-1"}
    assert (post().status_code, post(headers=key).status_code) == (401, 200)
    assert client.get(f"{server.url}/models").status_code == 401
    assert len(client.get(f"{server.url}/models", headers=key).json()["data"]) == 2
    assert client.get(f"{server.url}/user/balance", headers=key).json()["is_available"]


def test_on_matches_the_prompt_but_not_context_notes_and_is_reusable(server, post):
    server.on("plot", Fault("busy"), "one", "two")
    noted = user("<notebook>\nplot(x)\n</notebook>\n<note>plot</note>\n\nhello")
    assert "needs a key" in message(post(noted))["content"]
    for _ in range(2):
        assert post(user("Plot it")).status_code == 503
        first = message(post(user("Plot it")))
        second = message(post(user("Plot it"), first, user("<note>go on</note>")))
        assert (first["content"], second["content"]) == ("one", "two")


def test_a_function_writes_the_reply_and_its_error_is_raised_at_the_end(post):
    server = PracticeServer([lambda body: body["model"], lambda body: 1 / 0])
    assert message(post(to=server))["content"] == "deepseek-flash"
    assert "ZeroDivisionError" in post(to=server).text
    with pytest.raises(ZeroDivisionError):
        server.close()


@pytest.mark.parametrize(
    ("kind", "status"),
    [("busy", 503), ("rate_limit", 429), ("no_balance", 402), ("content_risk", 400)],
)
def test_http_faults(server, post, kind, status):
    server.add(Fault(kind, retry_after=2))
    response = post()
    assert (response.status_code, response.headers["Retry-After"]) == (status, "2")
    assert response.json()["error"]["message"] == server.exchanges[0].error


def test_broken_streams_end_without_done(server, post):
    server.add(Fault("cut", LONG), Fault("error_in_200"), Fault("empty_body"))
    cut, errored, empty = (events(post(stream=True)) for _ in range(3))
    assert len(cut) > 9
    assert all("usage" not in chunk and chunk != "[DONE]" for chunk in cut)
    assert [list(chunk) for chunk in errored] == [["error"]]
    assert empty == []
    assert not any(exchange.whole for exchange in server.exchanges)


def test_running_out_of_resources_is_a_finish_reason(server, post):
    server.add(Fault("insufficient_system_resource", "half"))
    assert post().json()["choices"][0]["finish_reason"] == "insufficient_system_resource"


def test_silence_and_endless_keep_alives_do_not_block_later_requests(server, post, client):
    server.add(Fault("silence"), Fault("keep_alive"), "ok")
    with pytest.raises(httpx.ReadTimeout):
        post(timeout=0.3)
    body = {"model": "deepseek-flash", "messages": [user("hi")], "stream": True}
    with client.stream("POST", f"{server.url}/chat/completions", json=body) as response:
        assert next(response.iter_lines()) == ": keep-alive"
        assert message(post())["content"] == "ok"


def test_replies_can_be_typed_at_a_terminal(post):
    command = [sys.executable, "-m", "reasonix_nb.lab"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as program:
        try:
            url = program.stdout.readline().split()[0].removeprefix("REASONIX_BASE_URL=")
            program.stdin.write('Looking.\n!read {"what": "c1"}\n.\n')
            program.stdin.flush()
            reply = message(post(user("What is in c1?"), to=SimpleNamespace(url=url)))
        finally:
            program.terminate()
        assert "What is in c1?" in program.stdout.read()
    assert reply["content"] == "Looking."
    assert reply["tool_calls"][0]["function"] == {"name": "read", "arguments": '{"what": "c1"}'}
