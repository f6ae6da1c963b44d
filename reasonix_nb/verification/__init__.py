"""Run a notebook before and after an edit, and compare the results."""

from typing import TYPE_CHECKING

from reasonix_nb import lazy

if TYPE_CHECKING:
    from reasonix_nb.verification.report import Difference as Difference
    from reasonix_nb.verification.report import Report as Report
    from reasonix_nb.verification.report import Risk as Risk
    from reasonix_nb.verification.report import Unrun as Unrun
    from reasonix_nb.verification.verifier import Verifier as Verifier
    from reasonix_nb.verification.verifier import ignore as ignore
    from reasonix_nb.verification.verifier import refuse as refuse

# Imported when first used, so that `inputs.still_hold` does not load the verifier.
_HOMES = {
    **dict.fromkeys(("Difference", "Report", "Risk", "Unrun"), "verification.report"),
    **dict.fromkeys(("Verifier", "ignore", "refuse"), "verification.verifier"),
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy.exports(_HOMES)
