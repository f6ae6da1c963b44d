"""A widget that redraws the strips and the bill as you change how requests are built."""

from typing import Any

import ipywidgets as widgets

from reasonix_nb.lab.analysis import pictures
from reasonix_nb.lab.analysis.changes import vary
from reasonix_nb.lab.analysis.report import Analysis, analyze
from reasonix_nb.lab.analysis.samples import sample

_BOXES = {
    "clock": "Clock in the system prompt",
    "shuffle_tools": "Shuffle the tools",
    "strip_reasoning": "Strip earlier reasoning",
}
_SLIDERS = {
    "window": "Window: last N messages",
    "keep_results": "Rewrite all but N results",
    "compact_at": "Compact at request",
    "switch_at": "Switch model at request",
}


def what_if(source: Any = None) -> "WhatIf":
    """Experiment on anything that `analyze` takes, or on the sample conversation."""
    return WhatIf(analyze(sample() if source is None else source))


class WhatIf(widgets.VBox):  # type: ignore[misc]
    """`controls` holds a widget for each change, and `analysis` what is drawn now."""

    def __init__(self, original: Analysis) -> None:
        self.original = self.analysis = original
        longest = max((e.body["messages"] for e in original.exchanges), key=len)
        requests, results = len(original.exchanges) - 1, sum(m["role"] == "tool" for m in longest)
        limits = [len(longest), results, requests, requests]
        boxes = {
            name: widgets.Checkbox(description=label, indent=False, layout={"width": "220px"})
            for name, label in _BOXES.items()
        }
        sliders = {
            name: widgets.IntSlider(
                description=label,
                max=limit,
                continuous_update=False,
                style={"description_width": "170px"},
                layout={"width": "440px"},
            )
            for (name, label), limit in zip(_SLIDERS.items(), limits, strict=True)
        }
        self.controls = boxes | sliders
        self._picture = widgets.HTML()
        for control in self.controls.values():
            control.observe(self._redraw, "value")
        columns = [
            widgets.VBox([*boxes.values(), widgets.Label("A slider at 0 is off.")]),
            widgets.VBox(list(sliders.values())),
        ]
        super().__init__([widgets.HBox(columns, layout={"flex_flow": "row wrap"}), self._picture])
        self._draw()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Viewers without a kernel get the picture as it stands."""
        note, strips = "Run this cell to get the what-if controls.", self.analysis.strips()
        return super()._repr_mimebundle_(**options) | {
            "text/plain": f"{note}\n{strips.text}",
            "text/html": f"<p><i>{note}</i></p>{strips.html}",
        }

    def _redraw(self, change: object) -> None:
        self.analysis = vary(self.original, **{n: c.value for n, c in self.controls.items()})
        self._draw()

    def _draw(self) -> None:
        was, now = self.original, self.analysis
        scale = max(o.prompt_tokens + (o.output_tokens or 0) for o in was.outcomes)
        ratio = (
            f" This bill is <b>{now.cost / was.cost:.2f}×</b> that."
            if was.cost and now.cost
            else ""
        )
        bill = f"As sent: {was.hit_rate:.1%} hit, cost {pictures.dollars(was.cost)}.{ratio}"
        strips = pictures.strips(now.outcomes, now.estimated, scale)
        self._picture.value = pictures.framed(bill) + strips.html
