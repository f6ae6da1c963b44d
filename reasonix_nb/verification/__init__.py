"""Run a notebook before and after an edit, and compare the results."""

from reasonix_nb.verification.report import Difference, Report, Risk, Unrun
from reasonix_nb.verification.verifier import Verifier, ignore, refuse

__all__ = ["Difference", "Report", "Risk", "Unrun", "Verifier", "ignore", "refuse"]
