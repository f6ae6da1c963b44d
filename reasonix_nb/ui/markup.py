"""Renders text as HTML that is safe in an untrusted notebook and legible in either theme.

Styles are inline because the sanitizer drops style sheets. Nothing here fetches anything.
"""

import difflib
import re
from functools import cache
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

BLUE, GREEN, RED, AMBER, GREY = "77,107,254", "46,160,67", "229,72,77", "217,145,0", "128,128,128"
MONO = "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:12.5px;line-height:1.5"
MUTED = "opacity:0.72;font-size:12.5px"
BORDER = f"1px solid rgba({GREY},0.35)"

_CARD = f"border:{BORDER};border-radius:5px;margin:6px 0;overflow:hidden"
_LINE = "white-space:pre-wrap;overflow-wrap:anywhere;padding:0 8px"
_DIFF_LINE = "white-space:pre-wrap;overflow-wrap:anywhere;padding:0 8px 0 38px;text-indent:-30px"
_COLOURS = {
    "Comment": "#7d8590",
    "Keyword": "#a35be6",
    "Operator.Word": "#a35be6",
    "Literal.String": "#22935a",
    "Literal.Number": "#c2700e",
    "Name.Function": "#3b82e6",
    "Name.Class": "#3b82e6",
    "Name.Builtin": "#3b82e6",
}
_MAX_HIGHLIGHTED_CHARS = 50_000
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Escape control characters, so that they cannot move the cursor or reorder code."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    return escape(visible(text))


def sentence(text: str) -> str:
    """Render one of Reasonix's own messages, in which only `code` is markup."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", plain(text))


def div(style: str, *content: str) -> str:
    return f'<div style="{style}">{"".join(content)}</div>'


def frame(*content: str) -> str:
    """The classes keep MathJax from reading prices as formulas."""
    classes = "reasonix tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="line-height:1.5">{"".join(content)}</div>'


def collapsible(summary: str, content: str) -> str:
    head = f'<summary style="cursor:pointer;{MUTED}">{summary}</summary>'
    return f'<details style="margin:2px 0">{head}{content}</details>'


def callout(rgb: str, *content: str) -> str:
    border = f"border-left:3px solid rgba({rgb},0.9);background-color:rgba({rgb},0.09)"
    return div(f"{border};padding:4px 10px;margin:6px 0", *content)


def chip(rgb: str, text: str) -> str:
    base_style = (
        f"background-color:rgba({rgb},0.2);border-radius:4px;padding:1px 8px;font-size:12.5px"
    )
    return f'<span style="{base_style};display:inline-block">{plain(text)}</span>'


def card(title: str, *content: str) -> str:
    head = div(f"padding:2px 8px;font-size:12.5px;background-color:rgba({GREY},0.12)", plain(title))
    return div(_CARD, head, *content)


def button(label: str, action: str) -> str:
    """The extension handles clicks, so no widget is needed. `stop` works on a busy kernel too."""
    base_style = (
        f"border:1px solid rgba({GREY},0.5);border-radius:4px;padding:1px 10px;margin-left:8px"
    )
    style = (
        f"{base_style};background-color:transparent;color:inherit;cursor:pointer;font-size:12.5px"
    )
    return f'<button class="reasonix-button" value="{action}" style="{style}">{label}</button>'


def markdown(text: str, *, tight: bool = False) -> str:
    rendered = str(_parser().render(visible(text)))
    if tight:
        return rendered.replace("<p>", '<p style="margin:0">')
    return div("margin:6px 0;overflow-wrap:anywhere", rendered)


def code(source: str, language: str = "text") -> str:
    lines = "\n".join(_highlighted(source, language))
    return div(f"{MONO};{_LINE};padding:6px 8px;background-color:rgba({GREY},0.09)", lines)


def diff(old: str, new: str, language: str) -> str:
    old_lines, new_lines = (text.split("\n") if text else [] for text in (old, new))
    old_html, new_html = _highlighted(old, language), _highlighted(new, language)
    rows: list[str] = []
    for group in difflib.SequenceMatcher(None, old_lines, new_lines).get_grouped_opcodes():
        if rows or group[0][1]:
            rows.append(div(f"{_DIFF_LINE};opacity:0.5", "  ⋯"))
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                rows += [div(_DIFF_LINE, "  ", line) for line in new_html[new_start:new_end]]
                continue
            rows += [_changed_line(RED, "- ", line) for line in old_html[old_start:old_end]]
            rows += [_changed_line(GREEN, "+ ", line) for line in new_html[new_start:new_end]]
    return div(f"{MONO};padding:4px 0", *rows) if rows else ""


def _changed_line(rgb: str, sign: str, line: str) -> str:
    return div(f"{_DIFF_LINE};background-color:rgba({rgb},0.16)", sign, line)


def _highlighted(source: str, language: str) -> list[str]:
    """One string of HTML for each line."""
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    source = visible(source)
    try:
        lexer = get_lexer_by_name(language if len(source) < _MAX_HIGHLIGHTED_CHARS else "text")
    except ClassNotFound:
        return escape(source).split("\n")
    spans = []
    tokens = lexer.get_tokens_unprocessed(source + "\n")
    for colour, group in groupby(tokens, lambda token: _colour(str(token[1]))):
        lines = escape("".join(text for _, _, text in group)).split("\n")
        coloured = (
            f'<span style="color:{colour}">{x}</span>' if colour and x else x for x in lines
        )
        spans.append("\n".join(coloured))
    return "".join(spans).split("\n")[:-1]


@cache
def _colour(token: str) -> str:
    return next((c for kind, c in _COLOURS.items() if token.startswith(f"Token.{kind}")), "")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    def fence(_: Any, tokens: Any, index: int, *__: Any) -> str:
        language = (tokens[index].info.split() or ["text"])[0]
        return div("margin:6px 0", code(tokens[index].content.removesuffix("\n"), language))

    def image(_: Any, tokens: Any, index: int, *__: Any) -> str:
        return escape(f"![{tokens[index].content}]({tokens[index].attrs['src']})")

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.add_render_rule("fence", fence)
    parser.add_render_rule("image", image)
    return parser
