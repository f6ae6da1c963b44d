"""Prefix caching for teaching, and the practice server."""

from typing import TYPE_CHECKING

from reasonix_nb import lazy

if TYPE_CHECKING:
    from reasonix_nb.cache_model.cache import CacheRules as CacheRules
    from reasonix_nb.cache_model.tokens import token_ids as token_ids
    from reasonix_nb.lab.analysis.capture import Capture as Capture
    from reasonix_nb.lab.analysis.changes import vary as vary
    from reasonix_nb.lab.analysis.report import Analysis as Analysis
    from reasonix_nb.lab.analysis.report import analyze as analyze
    from reasonix_nb.lab.analysis.samples import sample as sample
    from reasonix_nb.lab.analysis.whatif import what_if as what_if
    from reasonix_nb.lab.exchanges import Exchange as Exchange
    from reasonix_nb.lab.lessons import check as check
    from reasonix_nb.lab.lessons import practice as practice
    from reasonix_nb.lab.server.practice import PracticeServer as PracticeServer
    from reasonix_nb.lab.server.script import Fault as Fault
    from reasonix_nb.lab.server.script import Say as Say
    from reasonix_nb.lab.server.script import call as call

_EXPORTS = {
    "Analysis": "lab.analysis.report",
    "analyze": "lab.analysis.report",
    "Capture": "lab.analysis.capture",
    "vary": "lab.analysis.changes",
    "sample": "lab.analysis.samples",
    "what_if": "lab.analysis.whatif",
    "CacheRules": "cache_model.cache",
    "Exchange": "lab.exchanges",
    "Fault": "lab.server.script",
    "PracticeServer": "lab.server.practice",
    "Say": "lab.server.script",
    "call": "lab.server.script",
    "check": "lab.lessons",
    "practice": "lab.lessons",
    "token_ids": "cache_model.tokens",
}
__all__ = list(_EXPORTS)
__getattr__, __dir__ = lazy.exports(_EXPORTS)
