"""How long the what-if widget takes to redraw, and the practice server to answer.

python benchmarks/cache_speed.py
"""

import statistics
import time

import httpx
import msgspec

from reasonix_nb import lab

REQUESTS = 200
TURNS = 1000
CHANGES = {
    "clock": True,
    "shuffle_tools": True,
    "strip_reasoning": True,
    "window": 40,
    "keep_results": 3,
    "compact_at": 100,
    "switch_at": 100,
}


def redraws() -> None:
    widget = lab.what_if(lab.sample(REQUESTS))
    longest = widget.original.outcomes[-1].prompt_tokens
    print(f"What-if on {REQUESTS} requests of up to {longest:,} tokens: first use of each control")
    for name, value in CHANGES.items():
        start = time.perf_counter()
        widget.controls[name].value = value
        print(f"  {name:<16}{time.perf_counter() - start:.2f} s")
        widget.controls[name].value = type(value)()


def answers() -> None:
    seconds = []
    with lab.PracticeServer(otherwise="ok") as server, httpx.Client(trust_env=False) as client:
        for exchange in lab.sample(TURNS):
            content, start = msgspec.json.encode(exchange.body), time.perf_counter()
            client.post(f"{server.url}/chat/completions", content=content).raise_for_status()
            seconds.append(time.perf_counter() - start)
    size = server.exchanges[-1].usage["prompt_tokens"]
    first, last = (statistics.median(part) * 1000 for part in (seconds[:20], seconds[-20:]))
    print(f"Server: {first:.1f} ms at first, {last:.1f} ms at request {TURNS} ({size:,} tokens)")


if __name__ == "__main__":
    redraws()
    answers()
