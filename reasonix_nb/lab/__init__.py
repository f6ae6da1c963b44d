"""Prefix caching for teaching, and the practice server."""

from typing import TYPE_CHECKING

from reasonix_nb import lazy

if TYPE_CHECKING:
    from reasonix_nb.context.cache import CacheRules as CacheRules
    from reasonix_nb.context.tokens import token_ids as token_ids
    from reasonix_nb.lab.analysis import Analysis as Analysis
    from reasonix_nb.lab.analysis import analyze as analyze
    from reasonix_nb.lab.capture import Capture as Capture
    from reasonix_nb.lab.changes import vary as vary
    from reasonix_nb.lab.exchanges import Exchange as Exchange
    from reasonix_nb.lab.lessons import check as check
    from reasonix_nb.lab.lessons import practice as practice
    from reasonix_nb.lab.samples import sample as sample
    from reasonix_nb.lab.script import Fault as Fault
    from reasonix_nb.lab.script import Say as Say
    from reasonix_nb.lab.script import call as call
    from reasonix_nb.lab.server import PracticeServer as PracticeServer
    from reasonix_nb.lab.whatif import what_if as what_if

_HOMES = {
    "Analysis": "lab.analysis",
    "analyze": "lab.analysis",
    "Capture": "lab.capture",
    "vary": "lab.changes",
    "sample": "lab.samples",
    "what_if": "lab.whatif",
    "CacheRules": "context.cache",
    "Exchange": "lab.exchanges",
    "Fault": "lab.script",
    "PracticeServer": "lab.server",
    "Say": "lab.script",
    "call": "lab.script",
    "check": "lab.lessons",
    "practice": "lab.lessons",
    "token_ids": "context.tokens",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy.exports(_HOMES)
