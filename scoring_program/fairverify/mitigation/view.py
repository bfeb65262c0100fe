"""What `mitigate` returns, in words and tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..encoding import to_json
from ..errors import FairverifyError, in_series
from ..evaluation.choice_sections import share_points
from ..evaluation.comparison import comparison_blocks
from ..io.embeddings import Embeddings
from ..io.outputs import PathLike
from ..metrics.shapes import ERRORS, Interval
from ..report.document import (
    DETAILS,
    EVERYWHERE,
    FULL,
    PAGE,
    SCREEN,
    Document,
    Noted,
    Paragraph,
    Table,
    Wording,
    only,
)
from ..report.finding import quoted
from ..report.formats import share, span_of, times
from ..report.provenance import caveat_text
from ..report.result import Reported
from ..scoring.local.group_rates import every_group_text
from .choosing import FOLDS, Selection
from .fitting import NO_CHANGE

_SHOWN_CANDIDATES = 6


def _worst_group(selection: Selection) -> str:
    before, after = (
        system.assessment.every_group for system in (selection.before, selection.after)
    )
    if not (selection.choice and before and after):
        return "No group has pairs enough for a worst-group FNMR."
    (other,) = selection.choice.against
    is_better, sureness = selection.choice.best == selection.after.name, "with no test of that"
    if other.interval:
        low, high = other.interval
        change = span_of(Interval(-high, -low) if is_better else other.interval, share_points)
        how = "better" if is_better else "WORSE"
        sureness = f"which is clearly {how}" if other.clear else "which could be chance"
        sureness += f" (95% interval of the change: {change} points)"
    return (
        f"With every group held to {share(after.target)} false matches, the worst-group "
        f"FNMR went from {share(before.worst_fnmr)} to {share(after.worst_fnmr)}, {sureness}."
    )


def _in_words(selection: Selection) -> Wording:
    caveat = caveat_text(selection.before.assessment.embedding) or caveat_text(
        selection.corrected, "The file that was corrected may not hold the model's own vectors"
    )
    return Wording(True, caveat, str(_outcome(selection))) if caveat else _outcome(selection)


def _outcome(selection: Selection) -> Wording:
    if not selection.helped:
        return Wording(
            False,
            "This did not help: no correction clearly beat the model as it is, so its scores are "
            "unchanged.",
            "That does not show that it is fair.",
        )
    best = selection.trials[0]
    plain = next(candidate for candidate in selection.trials if candidate.method == NO_CHANGE)
    rises = [
        f"{quoted(rise.group)} ({share(rise.before)} to {share(rise.after)})"
        for rise in selection.more_misses
    ]
    sentences = [
        f"Chosen: {best.method}, on held-out training people ({FOLDS} folds).",
        _worst_group(selection),
        "Over several thresholds, and with small groups damped, the highest group's rate of false "
        f"matches went from {times(plain.fmr_ratio)} to {times(best.fmr_ratio)} times the "
        "lowest's.",
        f"It has a price: at the shared threshold, more true matches are rejected for "
        f"{in_series(rises, len(rises))}." * bool(rises),
        "The same people chose it, so confirm it on people that it was not trained on: give both "
        "files to `fairverify compare`, with the reference that `split` held out.",
    ]
    return Wording.of(bool(rises), sentences)


def _before_and_after_table(selection: Selection) -> Table:
    before, after = (system.assessment.rates for system in (selection.before, selection.after))
    assert before and after
    rows: list[list[str | Noted]] = []
    for old, new in zip(before.groups, after.groups, strict=True):
        each = (group.errors[kind] for kind in ERRORS for group in (old, new))
        rows.append([old.group, *(Noted(share(at.rate), f"{at.errors:,}") for at in each)])
    caption = (
        "Each group's rates (and errors), at the threshold that accepts "
        f"{share(before.shared_threshold.fmr)} of same-group strangers before, and "
        f"{share(after.shared_threshold.fmr)} after."
    )
    header = ["Group", "FMR before", "FMR after", "FNMR before", "FNMR after"]
    return Table(header, rows, caption, name="correction")


def _candidates_table(selection: Selection) -> Table:
    rows = [
        [row.method, f"{row.misses:.2f}", times(row.fmr_ratio), "" if row.allowed else "worse"]
        for place, row in enumerate(selection.trials)
        if place < _SHOWN_CANDIDATES or row.method == NO_CHANGE
    ]
    header = ["Candidate", "Missed matches, times", "Highest FMR over lowest", ""]
    return Table(header, rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mitigated(Embeddings, Reported):
    """Corrected embeddings, with how the correction was chosen."""

    method: str
    _out: Path | None
    _selection: Selection | None  # None: a saved correction was applied

    def document(self) -> Document:
        if not (selection := self._selection):
            return Document("", [Paragraph(f"Applied: {self.method}.", wrap=False)])
        blocks = (
            _in_words(selection),
            only(EVERYWHERE if selection.helped else PAGE, _before_and_after_table(selection)),
            None if selection.helped else every_group_text(selection.before.assessment.every_group),
            only(SCREEN, "--details gives the rest."),
            only(DETAILS, _candidates_table(selection), selection.comparison.words),
            only(FULL, *comparison_blocks(selection.comparison, self.warnings)),
        )
        return Document("Before and after the correction", blocks)

    def to_dict(self) -> dict[str, Any]:
        made = {"out": self._out, "images": len(self.ids), "warnings": self.warnings}
        figures = to_json(made | {"method": self.method})
        if not (selection := self._selection):
            return figures
        return {"finding": str(_in_words(selection))} | figures | to_json(selection)

    def _require_comparison(self) -> None:
        if not self._selection:
            raise FairverifyError(
                "A saved correction was not tried on anyone here, so there is nothing to report. "
                "Compare the vectors before and after it on a reference."
            )

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        """Before and after, on held-out training people."""
        self._require_comparison()
        super().write_report(path, force=force)

    def write_paper(self, folder: PathLike) -> None:
        self._require_comparison()
        super().write_paper(folder)
