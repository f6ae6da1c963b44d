"""Pixels as a PNG, written here so that no image from a run reaches the browser as it came."""

import struct
import zlib

from reasonix_nb.verification.record import Node
from reasonix_nb.verification.results import Result

MAX_PIXELS = 20_000_000


def png(node: Node | None, run: Result) -> bytes:
    """Empty where there is no picture to show."""
    blob = node.blob if node else None
    if not blob or blob.form != "pixels" or blob.offset is None or len(blob.shape) != 2:
        return b""
    height, width = blob.shape
    if not 0 < height * width <= MAX_PIXELS or blob.size != 4 * height * width:
        return b""
    pixels, stride = b"".join(run.chunks(blob)), 4 * width
    rows = b"".join(b"\0" + pixels[top : top + stride] for top in range(0, blob.size, stride))
    header = struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 3), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
