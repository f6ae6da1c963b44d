"""Hit rate, tokens, cost and the context's zones, as HTML and inline SVG."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from reasonix_nb.cache_model.tokens import estimate_tokens
from reasonix_nb.events import Totals, money
from reasonix_nb.store import ledger
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Requested
from reasonix_nb.ui import markup, render_text
from reasonix_nb.ui.markup import AMBER, BLUE, GREEN, GREY, MUTED, div, plain

_MOST_POINTS = 200
_WRAP = "display:flex;flex-wrap:wrap"
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Reasonix usage</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
</head><body style="font:14px system-ui,sans-serif;max-width:900px;margin:24px auto;padding:0 12px">
<h1 style="font-size:20px">Reasonix usage</h1>{}</body></html>
"""


def dashboard(conversation: Conversation, currency: str, window: int = 0) -> str:
    return _board(conversation.requests, currency, _zones(conversation, window))


def page(listed: Sequence[tuple[Path, Conversation]], currency: str) -> str:
    """One self-contained file: all conversations together, then each by itself."""
    requests = [request for _, each in listed for request in each.requests]
    parts = [_board(sorted(requests, key=lambda request: request.attempt.at), currency, "")]
    parts.append(
        f'<h2 style="font-size:16px">{render_text.counted(len(listed), "conversation")}</h2>'
    )
    for notebook, each in listed:
        amounts = render_text.totals_in_words(ledger.totals(each.requests, currency))
        summary = f"<b>{plain(notebook.name)}</b> · " + plain(" · ".join([each.id, *amounts]))
        parts.append(markup.collapsible(summary, dashboard(each, currency)))
    return _PAGE.format(markup.frame(*parts))


def _board(requests: Sequence[Requested], currency: str, zones: str) -> str:
    if not requests:
        return div(MUTED, "No requests yet. Their tokens and cost will show here.")
    charts = (div("flex:1 1 280px;margin:4px", c) for c in (_curve(requests, currency), zones) if c)
    notices = dict.fromkeys(request.attempt.notice for request in requests)
    return "".join(
        [
            div(_WRAP, *_tiles(ledger.totals(requests, currency))),
            div(f"{_WRAP};column-gap:16px", *charts),
            *(div(f"{MUTED};margin:0 4px", plain(notice)) for notice in notices if notice),
        ]
    )


def _tiles(sums: Totals) -> list[str]:
    rate = "unknown" if sums.hit_rate is None else f"{sums.hit_rate:.0%}"
    requests = render_text.counted(sums.requests, "request")
    requests += f", {sums.unreported} not priced" if sums.unreported else ""
    full = (sums.cost or 0) + (sums.saved or 0)
    share = f"{sums.saved / full:.0%} less than no cache" if sums.saved and full else "by the cache"
    cost, saved = (
        "unknown" if amount is None else money(amount, sums.currency)
        for amount in (sums.cost, sums.saved)
    )
    return [
        _tile("Cache hit rate", rate, f"{_count(sums.hit_tokens)} tokens cached"),
        _tile("Tokens in", _count(sums.prompt_tokens), f"{_count(sums.output_tokens)} out"),
        _tile("Cost", cost, requests),
        _tile("Saved", saved, share),
    ]


def _tile(label: str, value: str, below: str) -> str:
    look = f"background-color:rgba({GREY},0.1);border-radius:5px;padding:6px 10px;margin:4px"
    large = div("font-size:20px;font-weight:600;line-height:1.3", value)
    return div(f"flex:1 1 130px;{look}", div(MUTED, label), large, div(MUTED, below))


def _count(tokens: int | None) -> str:
    return "unknown" if tokens is None else f"{tokens:,}"


def _curve(requests: Sequence[Requested], currency: str) -> str:
    priced = [r for r in requests if r.cost.get(currency) is not None]
    paid = list(accumulate((r.cost[currency] or 0 for r in priced), initial=0.0))
    saved = accumulate((r.saved.get(currency) or 0 for r in priced), initial=0.0)
    full = [sum(pair) for pair in zip(paid, saved, strict=True)]
    if not (top := max(paid[-1], full[-1])):
        return ""
    kept = [*range(0, len(priced), len(priced) // _MOST_POINTS + 1), len(priced)]

    def points(sums: list[float]) -> str:
        return " ".join(f"{100 * n / len(priced):.2f},{100 - 97 * sums[n] / top:.2f}" for n in kept)

    line = 'fill="none" stroke-width="2" vector-effect="non-scaling-stroke"'
    legend = f"━ paid {money(paid[-1], currency)}", f"╍ with no cache {money(full[-1], currency)}"
    axes = f"border:solid rgba({GREY},0.5);border-width:0 0 1px 1px;box-sizing:border-box"
    chart = (
        f'<svg role="img" aria-label="{", ".join(legend)}" viewBox="0 0 100 100" '
        f'preserveAspectRatio="none" style="display:block;width:100%;height:76px;{axes}">'
        f'<polygon points="{points(paid)} 100,100" fill="rgba({BLUE},0.18)"/>'
        f'<polyline points="{points(full)}" {line} stroke="rgb({GREY})" stroke-dasharray="5 4"/>'
        f'<polyline points="{points(paid)}" {line} stroke="rgb({BLUE})"/></svg>'
    )
    title = f"Running cost over {render_text.counted(len(priced), 'request')}"
    keys = (div("", text) for text in legend)
    return div(MUTED, title) + chart + div(f"{MUTED};{_WRAP};column-gap:14px", *keys)


def _zones(conversation: Conversation, window: int) -> str:
    if not conversation.turns or not (
        thread := conversation.threads.get(conversation.turns[-1].thread)
    ):
        return ""
    sent = thread.tokens()
    prefix = min(thread.prefix_tokens, sent)
    kept = (item.text + item.passage for items in conversation.plans.values() for item in items)
    zones = [
        ("Prefix", prefix, BLUE, "never changes"),
        ("Log", sent - prefix, GREEN, "only grows"),
        ("Scratch", sum(map(estimate_tokens, kept)), AMBER, "plans, not sent"),
    ]
    segment = "overflow:hidden;font-size:12px;line-height:22px;text-indent:5px;margin-right:2px"
    bar = (
        div(
            f"flex:{size} 1 0;{segment};background-color:rgba({tint},0.35)",
            name if size > sent / 6 else "&nbsp;",
        )
        for name, size, tint, _ in zones
        if size
    )
    rows = (
        div(MUTED, f'<span style="color:rgb({tint})">■</span> <b>{name}</b> {size:,}, {what}')
        for name, size, tint, what in zones
    )
    title = f"Context: about {sent:,} tokens" + (f" of {window:,}" if window else "")
    return div(MUTED, title) + div("display:flex;margin:4px 0", *bar) + "".join(rows)
