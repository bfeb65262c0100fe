"""A correction for bias, in words."""

from ..kit.terminal import wrapped
from ..results.comparison import SideBySide
from ..results.mitigation import FOLDS, NO_CHANGE, Selection
from .comparison import summarize_comparison
from .formats import times
from .table import Table

_SHOWN_TRIALS = 6


def lead(found: Selection) -> str:
    if not found.helped:
        return (
            "This did not help: no correction clearly beat the model as it is, so its scores are "
            "unchanged. That does not show that it is fair."
        )
    best, plain = found.trials[0], next(own for own in found.trials if own.method == NO_CHANGE)
    return (
        f"Chosen: {best.method}. On held-out training people ({FOLDS} folds), the highest "
        f"group's rate of false matches went from {times(plain.fmr_ratio)} to "
        f"{times(best.fmr_ratio)} times the lowest's, with {best.misses:.2f} times the missed "
        "matches. The same people chose it, so confirm it on others with `fairverify compare`."
    )


def summarize_mitigation(found: Selection, before_and_after: SideBySide) -> str:
    rows = [
        [own.method, f"{own.misses:.2f}", times(own.fmr_ratio), "" if own.allowed else "worse"]
        for place, own in enumerate(found.trials)
        if place < _SHOWN_TRIALS or own.method == NO_CHANGE
    ]
    table = Table(["Candidate", "Missed matches, times", "Highest FMR over lowest", ""], rows)
    return "\n\n".join([wrapped(lead(found)), table.text(), summarize_comparison(before_and_after)])
