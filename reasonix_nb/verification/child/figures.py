"""A matplotlib figure's pixels. Imported only once the notebook has loaded matplotlib."""

import io
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox


def render(figure: Any) -> tuple[tuple[int, int], memoryview]:
    """Height, width and RGBA bytes, with whatever lies outside the frame, as Jupyter shows it.

    `bbox_inches="tight"` would draw the figure twice, and drawing is most of a run.
    """
    canvas = figure.canvas
    agg: Any = FigureCanvasAgg(figure)
    try:
        # matplotlib has had layout engines since 3.6.
        if engine := getattr(figure, "get_layout_engine", lambda: None)():
            engine.execute(figure)
        box = Bbox.union([figure.get_tightbbox(agg.get_renderer()), figure.bbox_inches])
        pixels = io.BytesIO()
        figure.savefig(pixels, format="rgba", dpi=figure.dpi, bbox_inches=box.padded(0.1))
        return (int(agg.renderer.height), int(agg.renderer.width)), pixels.getbuffer()
    finally:
        figure.set_canvas(canvas)
