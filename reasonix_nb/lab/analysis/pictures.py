"""The bar chart of each request's tokens and cost, as HTML and as text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from reasonix_nb.lab.analysis.replay import Outcome

_TEXT_WIDTH = 48
_PIXEL_WIDTH = 380
_HATCH = "repeating-linear-gradient(135deg,rgba(230,120,20,.95) 0 3px,rgba(230,120,20,.5) 3px 6px)"
_KINDS = (
    ("hit", "█", "background-color:rgba(40,130,210,.8)"),
    ("miss", "░", f"background-color:rgba(230,120,20,.5);background-image:{_HATCH}"),
    ("output", "▒", "background-color:rgba(128,128,128,.55)"),
)


@dataclass(frozen=True)
class Picture:
    """A display object with a plain-text and an HTML form."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def framed(html: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.5">{html}</div>'


def total(costs: Iterable[float | None]) -> float | None:
    listed = list(costs)
    return None if None in listed else sum(filter(None, listed))


def hit_rate(outcomes: Sequence[Outcome]) -> float:
    return sum(o.hit_tokens for o in outcomes) / sum(o.prompt_tokens for o in outcomes)


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.6f}"


def strips(outcomes: Sequence[Outcome], estimated: bool, scale: int = 0) -> Picture:
    """Draw a bar for each request. The full width represents at least `scale` tokens."""
    scale = max(scale, *(sum(_sizes(outcome)) for outcome in outcomes))
    summary = (
        f"{len(outcomes)} request{'s' if len(outcomes) > 1 else ''}, "
        f"{hit_rate(outcomes):.1%} of prompt tokens hit, "
        f"cost {dollars(total(outcome.cost for outcome in outcomes))}"
    )
    counts = 'estimates (pip install "reasonix-nb[tokens]" for exact)' if estimated else "exact"
    caveat = f"Predicted by the cache model. Token counts are {counts}."
    if unknown := sum(outcome.output_tokens is None for outcome in outcomes):
        caveat += f" Replies not recorded, so not priced: {unknown}."
    text_legend = "  ".join(f"{glyph} {name}" for name, glyph, _ in _KINDS)
    legend = " &nbsp; ".join(f"{_bar(glyph, style, 14)} {name}" for name, glyph, style in _KINDS)
    head = _row(["#", legend, "hit", "miss", "cost", "why it missed"], "th")
    lines, rows = [], []
    for outcome in outcomes:
        sizes = _sizes(outcome)
        glyphs = _glyphs(sizes, scale)
        numbers = [f"{sizes[0]:,}", f"{sizes[1]:,}", dollars(outcome.cost)]
        lines.append(
            f"{outcome.number:>4} {''.join(glyphs):<{_TEXT_WIDTH}} "
            f"{''.join(f'{number:>10}' for number in numbers)}  {outcome.reason}"
        )
        bars = "".join(
            _bar(text, style, size * _PIXEL_WIDTH / scale)
            for text, size, (_, _, style) in zip(glyphs, sizes, _KINDS, strict=True)
        )
        reason = f"<b>{escape(outcome.reason)}</b>" if outcome.broke else outcome.reason
        rows.append(_row([str(outcome.number), bars, *numbers, reason], "td"))
    titles = (
        f"{'#':>4} {text_legend:<{_TEXT_WIDTH}} {'hit':>10}{'miss':>10}{'cost':>10}  why it missed"
    )
    return Picture(
        "\n".join([summary, titles, *lines, caveat]),
        framed(
            f'<div><b>{summary}</b></div><div style="max-height:560px;overflow:auto">'
            '<table style="margin:4px 0;border-collapse:collapse;font-size:12px;line-height:16px">'
            f"<thead>{head}</thead><tbody>{''.join(rows)}</tbody></table></div>"
            f'<div style="font-size:12px;opacity:0.75">{escape(caveat)}</div>'
        ),
    )


def _sizes(outcome: Outcome) -> tuple[int, int, int]:
    hit = outcome.hit_tokens
    return hit, outcome.prompt_tokens - hit, outcome.output_tokens or 0


def _glyphs(sizes: Sequence[int], scale: int) -> list[str]:
    ends = [round(sum(sizes[:n]) * _TEXT_WIDTH / scale) for n in range(len(sizes) + 1)]
    return [kind[1] * (ends[n + 1] - ends[n]) for n, kind in enumerate(_KINDS)]


def _bar(glyphs: str, style: str, width: float) -> str:
    # Viewers that drop styles, as GitHub does, show the glyphs instead.
    return (
        f'<span style="display:inline-block;width:{width:.1f}px;height:12px;overflow:hidden;'
        f'vertical-align:middle;color:rgba(0,0,0,0);{style}">{glyphs}</span>'
    )


def _row(cells: Sequence[str], tag: str) -> str:
    alignments = ("right", "left", "right", "right", "right", "left")
    tagged = (
        f'<{tag} align="{align}" style="text-align:{align};padding:1px 6px;white-space:nowrap">'
        f"{cell}</{tag}>"
        for align, cell in zip(alignments, cells, strict=True)
    )
    return f"<tr>{''.join(tagged)}</tr>"
