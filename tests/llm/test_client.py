import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reasonix_nb.events import Retracted, Said, Thought
from reasonix_nb.lab import Fault, Say, call
from reasonix_nb.llm.client import Client
from reasonix_nb.llm.endpoint import Endpoint
from reasonix_nb.llm.failures import ServiceError
from reasonix_nb.llm.messages import Usage

BODY = {"model": "deepseek-flash", "stream": True, "messages": [{"role": "user", "content": "hi"}]}


def complete(url, *, timeout=20, retries=0, body=BODY, events=None, bills=None):
    events, bills = ([] if each is None else each for each in (events, bills))
    with closing(Client(Endpoint(url, "", "deepseek", "", 4096), timeout, retries)) as client:
        return client.complete(body, events.append, bills.append)


@contextmanager
def replaying(body, status=200, content_type="text/event-stream", piece=97):
    """Serves these bytes, in pieces that split lines and characters."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            for start in range(0, len(body), piece):
                self.wfile.write(body[start : start + piece])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def stream(*deltas, finish="stop"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"delta": {}, "finish_reason": finish}]})
    lines = [json.dumps(chunk, ensure_ascii=False) for chunk in chunks]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]).encode()


def recorded(text):
    """What a recording says, worked out apart from the client."""
    if text.lstrip().startswith("{"):
        chunks = [json.loads(text)]
    else:
        chunks = [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: {")]
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    parts = [choice.get("delta") or choice.get("message") or {} for choice in choices]
    calls = []
    for piece in (piece for part in parts for piece in part.get("tool_calls") or []):
        if piece.get("id"):
            calls.append([piece["id"], piece["function"]["name"], ""])
        calls[-1][2] += piece["function"].get("arguments", "")
    usage = [chunk["usage"] for chunk in chunks if chunk.get("usage")][-1]
    return (
        "".join(part.get("content") or "" for part in parts),
        "".join(part.get("reasoning_content") or "" for part in parts),
        calls,
        choices[-1]["finish_reason"],
        Usage(
            usage["prompt_tokens"],
            usage["prompt_tokens_details"]["cached_tokens"],
            usage["completion_tokens"],
            usage.get("completion_tokens_details", {}).get("reasoning_tokens"),
        ),
    )


def test_every_recorded_exchange_parses_to_its_text_calls_usage_or_error(test_data):
    folder = test_data / "recordings"
    exchanges = [e for path in folder.glob("deepseek/*.json") for e in json.loads(path.read_text())]
    for path in folder.glob("llama-cpp/*"):
        status, kind = (200, "text/event-stream") if path.suffix == ".sse" else (400, "text/json")
        exchanges.append({"body": path.read_text(), "status": status, "content_type": kind})
    assert len(exchanges) >= 34
    for each in exchanges:
        with replaying(each["body"].encode(), each["status"], each["content_type"]) as url:
            if each["status"] != 200:
                with pytest.raises(ServiceError) as failure:
                    complete(url)
                assert json.loads(each["body"])["error"]["message"][:600] in str(failure.value)
                continue
            reply = complete(url)
        message = reply.message
        calls = [[each.id, each.name, each.arguments] for each in message.tool_calls]
        parsed = message.content, message.reasoning, calls, reply.finish_reason, reply.usage
        assert parsed == recorded(each["body"])


def test_reasoning_answer_and_calls_stream_and_are_billed_once(server):
    server.add(Say("Two cells.", call("read", what="c1"), call("run", cells="c2"), reasoning="Hm."))
    events, bills = [], []
    reply = complete(server.url, events=events, bills=bills)
    assert "".join(event.text for event in events if isinstance(event, Thought)) == "Hm."
    assert "".join(event.text for event in events if isinstance(event, Said)) == "Two cells."
    assert [each.name for each in reply.message.tool_calls] == ["read", "run"]
    assert [bill.usage.output_tokens for bill in bills] == [
        server.exchanges[0].usage["completion_tokens"]
    ]


@pytest.mark.parametrize(
    "kind",
    [
        *("busy", "rate_limit", "server_error", "error_in_200", "keep_alive", "silence", "cut"),
        *("empty_body", "insufficient_system_resource"),
    ],
)
def test_a_transient_fault_is_retried_and_no_partial_reply_is_kept(server, kind):
    server.add(Fault(kind, "half a reply that is never finished"), "whole")
    events = []
    timeout = 1.5 if kind in ("keep_alive", "silence") else 20
    reply = complete(server.url, retries=1, timeout=timeout, events=events)
    assert reply.message.content == "whole"
    assert sum(isinstance(event, Retracted) for event in events) == 1


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("bad_key", "%reasonix login"), ("no_balance", "Top it up"), ("content_risk", "filter")],
)
def test_a_permanent_fault_is_reported_at_once_and_not_billed(server, kind, advice):
    server.add(Fault(kind))
    bills = []
    with pytest.raises(ServiceError, match=advice):
        complete(server.url, retries=3, bills=bills)
    assert (len(server.requests), bills) == (1, [])


def test_a_busy_service_fails_once_retries_run_out(server):
    server.add(Fault("busy"), Fault("busy"))
    with pytest.raises(ServiceError, match=r"busy.*Tried 2 times"):
        complete(server.url, retries=1)


def test_an_unknown_model_says_how_to_choose_another(server):
    with pytest.raises(ServiceError, match=r"deepseek-flash.*set model"):
        complete(server.url, body=BODY | {"model": "deepseek-v9"})
    server.rejected.clear()


def test_a_web_page_in_place_of_an_api_is_reported():
    with (
        replaying(b"<html>Sign in</html>") as url,
        pytest.raises(ServiceError, match="not a reply"),
    ):
        complete(url)


def test_unicode_line_separators_do_not_split_an_event():
    with replaying(stream({"content": "a\u2028b\x85c 数据"}), piece=5) as url:
        assert complete(url).message.content == "a\u2028b\x85c 数据"


@pytest.mark.parametrize(
    "deltas",
    [
        [{"reasoning": "why"}, {"content": "so"}],
        [{"content": each} for each in ("<th", "ink>w", "hy</th", "ink>s", "o")],
    ],
)
def test_other_servers_reasoning_is_read(deltas):
    with replaying(stream(*deltas)) as url:
        reply = complete(url)
    assert (reply.message.reasoning, reply.message.content, reply.usage) == ("why", "so", None)


def test_calls_without_ids_get_distinct_ones():
    calls = [{"index": n, "function": {"name": "read", "arguments": "{}"}} for n in (0, 1)]
    with replaying(stream({"tool_calls": calls}, finish="tool_calls")) as url:
        assert len({each.id for each in complete(url).message.tool_calls} - {""}) == 2
