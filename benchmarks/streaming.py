"""Streams long replies into JupyterLab: the bytes that reach the page, and how soon Stop bites.

python -m benchmarks.streaming [--stops N]
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from reasonix_nb.cache_model.tokens import count, encode
from reasonix_nb.lab import PracticeServer, Say
from tests.browser.jupyter import Jupyter, Notebook
from tests.support import write_notebook

SIZES = (5_000, 10_000, 20_000)
SECONDS_BETWEEN_CHUNKS = 0.003
WORDS = "the mean of each shop rises when rain falls and sales by week show no clear trend"

# Timed in the page, from the click to the first frame in which the turn reads as stopped.
STOP = """async output => {
  const began = performance.now();
  [...output.querySelectorAll('button')].findLast(each => each.value === 'stop').click();
  while (!output.textContent.includes('Stopped')) await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def prose(tokens, seed=0):
    dice, paragraphs = random.Random(seed), []
    while tokens > 0:
        paragraphs.append(" ".join(dice.choices(WORDS.split(), k=80)).capitalize() + ".")
        tokens -= count(encode(paragraphs[-1], True))
    return "\n\n".join(paragraphs)


class Stream:
    """One notebook, asked through the magic or through the panel."""

    def __init__(self, page, jupyter, server, interface):
        self.server, self.interface, self.received = server, interface, 0
        page.on("websocket", lambda socket: socket.on("framereceived", self._count))
        asking = "%reasonix panel" if interface == "panel" else "%reasonix --again Go on."
        cells = "%load_ext reasonix_nb", "%reasonix new --again", asking
        path = write_notebook(jupyter.prepare(interface, server.url) / "n.ipynb", *cells)
        self.book = Notebook(page, jupyter, path)
        self.book.run(0, *[2] * (interface == "panel"))
        self.output = self.book.output(2)

    def ask(self, part, text):
        self.book.run(1)
        reply = {"text": text} if part == "answer" else {"text": "Done.", "reasoning": text}
        self.server.add(Say(**reply, delay=SECONDS_BETWEEN_CHUNKS))
        if self.interface == "panel":
            expect(self.output).to_contain_text("No requests yet")
            self.output.get_by_role("textbox").fill("Go on.")
            self.received = 0
            self.book.click("Send")
        else:
            self.book.command("notebook:clear-all-cell-outputs", wait=True)
            self.received = 0
            self.book.start(2)

    def traffic(self, part, text):
        self.ask(part, text)
        expect(self.output).to_contain_text("replies are scripted", timeout=300_000)
        self.book.page.wait_for_timeout(1000)
        return self.received

    def stop(self, part, text):
        """Stop is clicked once all of `text` is on the page, with more still coming."""
        landmark = " ".join(f"landmark{n}" for n in range(150))
        self.ask(part, f"{text}\n\n{landmark}\n\n{prose(10_000, seed=1)}")
        seen = "output => output.textContent.includes('landmark')"
        self.book.page.wait_for_function(seen, arg=self.output.element_handle(), polling=50)
        return self.output.evaluate(STOP)

    def _count(self, frame):
        self.received += len(frame)


def measure(stream, part, stops):
    texts = [prose(size) for size in SIZES]
    sent = [stream.traffic(part, text) for text in texts]
    sizes = (f"{n / 1000:.0f} kB ({n / len(t):.1f}×)" for n, t in zip(sent, texts, strict=True))
    waits = [stream.stop(part, texts[-1]) for _ in range(stops)]
    waited = f"{statistics.median(waits):.0f} ms", f"{max(waits):.0f} ms"
    print("", stream.interface, part, *sizes, *waited, "", sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stops", type=int, default=3)
    stops = parser.parse_args().stops
    print(
        "", "Interface", "Part", *(f"{n:,} tokens" for n in SIZES), "Stop", "Slowest", "", sep=" | "
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        PracticeServer() as server,
        Jupyter(sys.executable, Path(scratch)) as jupyter,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for interface in ("magic", "panel"):
            with browser.new_page() as page:
                page.set_default_timeout(300_000)
                stream = Stream(page, jupyter, server, interface)
                stream.traffic("answer", "A first turn, which loads the widgets' code.")
                for part in ("answer", "reasoning"):
                    measure(stream, part, stops)
    print(f"Load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
