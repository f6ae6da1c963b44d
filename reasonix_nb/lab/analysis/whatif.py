"""A widget that redraws the token chart and the cost as you change how requests are built."""

from typing import Any

import ipywidgets as widgets

from reasonix_nb.lab.analysis import pictures
from reasonix_nb.lab.analysis.changes import vary
from reasonix_nb.lab.analysis.report import Analysis, analyze
from reasonix_nb.lab.analysis.samples import sample

_CHECKBOXES = {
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
    """The what-if widget. `controls` has a widget for each change; `analysis` is the one shown."""

    def __init__(self, original: Analysis) -> None:
        self.original = self.analysis = original
        longest = max((e.body["messages"] for e in original.exchanges), key=len)
        requests, results = len(original.exchanges) - 1, sum(m["role"] == "tool" for m in longest)
        limits = [len(longest), results, requests, requests]
        boxes = {
            name: widgets.Checkbox(description=label, indent=False, layout={"width": "220px"})
            for name, label in _CHECKBOXES.items()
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
        """Viewers without a kernel get a static copy of the chart."""
        note, strips = "Run this cell to get the what-if controls.", self.analysis.strips()
        return super()._repr_mimebundle_(**options) | {
            "text/plain": f"{note}\n{strips.text}",
            "text/html": f"<p><i>{note}</i></p>{strips.html}",
        }

    def _redraw(self, change: object) -> None:
        self.analysis = vary(self.original, **{n: c.value for n, c in self.controls.items()})
        self._draw()

    def _draw(self) -> None:
        original, current = self.original, self.analysis
        scale = max(o.prompt_tokens + (o.output_tokens or 0) for o in original.outcomes)
        ratio = (
            f" This bill is <b>{current.cost / original.cost:.2f}×</b> that."
            if original.cost and current.cost
            else ""
        )
        cost_line = (
            f"As sent: {original.hit_rate:.1%} hit, cost {pictures.dollars(original.cost)}.{ratio}"
        )
        strips = pictures.strips(current.outcomes, current.estimated, scale)
        self._picture.value = pictures.framed(cost_line) + strips.html
