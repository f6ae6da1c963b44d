"""How much of the agent's prompts a real llama.cpp server finds in its cache.

    python -m benchmarks.llama_cache

Exits with 1 unless every later request reuses over 90% of the prompt before it, and a clock at
the start of the same requests brings that under 10%. See llama_server.py for what it needs.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import httpx
import nbformat

import reasonix_nb as rx
from benchmarks.llama_server import WINDOW, llama_server
from reasonix_nb import lab

CELLS = [
    "prices = {'tea': 3, 'coffee': 4, 'cake': 5}",
    "orders = ['tea', 'cake', 'tea', 'coffee']",
    "total = sum(prices[item] for item in orders)\ntotal",
]
PROMPTS = ["What is this about?", "What does tea cost?", "What changed?", "Thank you. Sum it up."]


def save(path: Path, cells: list[str]) -> None:
    code = [nbformat.v4.new_code_cell(source, id=f"cell{n}") for n, source in enumerate(cells)]
    nbformat.write(nbformat.v4.new_notebook(cells=code), path)


def converse(url: str, folder: Path) -> tuple[list[dict], list[tuple[int, int]]]:
    """Four turns, with the notebook edited halfway. Plan mode keeps the model's code unrun."""
    save(path := folder / "cafe.ipynb", CELLS)
    server = {"base_url": url, "dialect": "openai", "model": "smollm", "context_window": WINDOW}
    with rx.Agent(path, home=str(folder), mode="plan", max_steps=2, timeout=600, **server) as agent:
        for number, prompt in enumerate(PROMPTS):
            if number == 2:
                save(path, [*CELLS, "total / len(orders)"])
            agent.ask(prompt)
        usage = agent.usage()
        return agent.requests(), list(zip(usage.prompt_tokens, usage.hit_tokens, strict=True))


def resend_with_clock(url: str, bodies: list[dict]) -> list[tuple[int, int]]:
    counts = []
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
        for exchange in lab.vary(bodies, clock=True).exchanges:
            body = exchange.body | {"stream": False, "max_tokens": 1}
            usage = client.post("/chat/completions", json=body).raise_for_status().json()["usage"]
            counts.append((usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]))
    return counts


def report(title: str, counts: list[tuple[int, int]]) -> list[float]:
    print(f"{title}\n{'prompt':>8}{'cached':>8}{'of the previous prompt':>24}")
    print(f"{counts[0][0]:>8}{counts[0][1]:>8}")
    shares = []
    for (previous, _), (prompt, cached) in pairwise(counts):
        shares.append(min(cached / previous, 1))
        print(f"{prompt:>8}{cached:>8}{shares[-1]:>24.1%}")
    return shares


if __name__ == "__main__":
    with llama_server() as url, tempfile.TemporaryDirectory() as folder:
        bodies, counts = converse(url, Path(folder))
    steady = report("The agent", counts)
    with llama_server() as url:
        clocked = report("The same requests with a clock first", resend_with_clock(url, bodies))
    sys.exit(0 if min(steady) > 0.9 and max(clocked) < 0.1 else 1)
