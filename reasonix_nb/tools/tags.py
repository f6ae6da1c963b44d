"""The one writer of the tagged blocks in which the host speaks to the model."""

import re
from typing import Literal


def tagged(tag: Literal["note", "notebook", "summary"], text: str) -> str:
    """No value, cell or file inside can end the block and pass for the host or the user."""
    escaped = re.sub(rf"(?i)<(?=\s*/?\s*(?:note|{tag}))", "&lt;", text)
    return f"<{tag}>{escaped}</{tag}>"


def note(text: str) -> str:
    return tagged("note", text)


def unescaped(text: str) -> str:
    """Text that the model copied from the notebook block, as the cell has it."""
    return re.sub(r"(?i)&lt;(?=\s*/?\s*note)", "<", text)
