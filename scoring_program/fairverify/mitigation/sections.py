"""A correction for bias, in words."""

from ..errors import in_series
from ..evaluation.comparison_results import SideBySide
from ..evaluation.comparison_sections import summarize_comparison
from ..io.terminal import wrapped
from ..metrics.shapes import ERRORS, Interval
from ..report.finding import Wording, groups_held, quoted
from ..report.formats import share, share_points, span_of, times
from ..report.group_rates import every_group_text
from ..report.provenance import causes, caveat_text
from ..report.table import Cell, Noted, Table
from ..stats.error_rates import GroupErrors
from .results import FOLDS, NO_CHANGE, Selection

_SHOWN_TRIALS = 6


def _worst_group(found: Selection) -> str:
    before, after = (own.assessment.every_group for own in (found.before, found.after))
    if not (found.choice and before and after):
        return "No group has pairs enough for a worst-group FNMR."
    (other,) = found.choice.against
    is_better, sureness = found.choice.best == found.after.name, "with no test of that"
    if other.interval:
        low, high = other.interval
        change = span_of(Interval(-high, -low) if is_better else other.interval, share_points)
        how = "better" if is_better else "WORSE"
        sureness = f"which is clearly {how}" if other.clear else "which could be chance"
        sureness += f" (95% interval of the change: {change} points)"
    return (
        f"With {groups_held(after)} held to {share(after.target)} false matches, the worst-group "
        f"FNMR went from {share(before.worst_fnmr)} to {share(after.worst_fnmr)}, {sureness}."
    )


def mitigation_in_words(found: Selection) -> Wording:
    words = _outcome(found)
    if doubt := caveat_text(found.before.assessment.embedding):
        return Wording(True, doubt, str(words))
    if cause := causes(found.corrected):
        doubt = (
            f"The file that was corrected may not hold the model's own vectors, since {cause}; the "
            "warnings say how to settle that."
        )
        return Wording(True, doubt, str(words))
    return words


def _outcome(found: Selection) -> Wording:
    if not found.helped:
        return Wording(
            False,
            "This did not help: no correction clearly beat the model as it is, so its scores are "
            "unchanged.",
            "That does not show that it is fair.",
        )
    best, plain = found.trials[0], next(own for own in found.trials if own.method == NO_CHANGE)
    rises = [
        f"{quoted(own.group)} ({share(own.before)} to {share(own.after)})"
        for own in found.more_misses
    ]
    sentences = [
        f"Chosen: {best.method}, on held-out training people ({FOLDS} folds).",
        _worst_group(found),
        "Over several thresholds, and with small groups damped, the highest group's rate of false "
        f"matches went from {times(plain.fmr_ratio)} to {times(best.fmr_ratio)} times the "
        "lowest's.",
        f"It has a price: at the shared threshold, more true matches are rejected for "
        f"{in_series(rises, len(rises))}." * bool(rises),
        "The same people chose it, so confirm it on people that it was not trained on: give both "
        "files to `fairverify compare`, with the reference that `split` held out.",
    ]
    return Wording.of(bool(rises), sentences)


def before_and_after_table(found: Selection) -> Table:
    before, after = (own.assessment.rates for own in (found.before, found.after))
    assert before and after

    def cell(own: GroupErrors) -> Cell:
        return Noted(share(own.rate), f"{own.errors:,}")

    rows = [
        [a.group, *(cell(own.errors[kind]) for kind in ERRORS for own in (a, b))]
        for a, b in zip(before.groups, after.groups, strict=True)
    ]
    caption = (
        "Each group's rates (and errors), at the threshold that accepts "
        f"{share(before.shared_threshold.fmr)} of same-group strangers before, and "
        f"{share(after.shared_threshold.fmr)} after."
    )
    return Table(["Group", "FMR before", "FMR after", "FNMR before", "FNMR after"], rows, caption)


def summarize_mitigation(found: Selection, before_and_after: SideBySide, details: bool) -> str:
    parts = [wrapped(str(mitigation_in_words(found)))]
    if found.helped:
        parts.append(before_and_after_table(found).captioned())
    else:
        parts.append(wrapped(every_group_text(found.before.assessment.every_group)))
    if not details:
        return "\n\n".join([*parts, "--details gives the rest."])
    rows = [
        [own.method, f"{own.misses:.2f}", times(own.fmr_ratio), "" if own.allowed else "worse"]
        for place, own in enumerate(found.trials)
        if place < _SHOWN_TRIALS or own.method == NO_CHANGE
    ]
    table = Table(["Candidate", "Missed matches, times", "Highest FMR over lowest", ""], rows)
    return "\n\n".join([*parts, table.text(), summarize_comparison(before_and_after)])
