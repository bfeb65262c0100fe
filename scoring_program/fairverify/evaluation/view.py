"""What `evaluate` returns, with its figures as rows for DataFrames and for a paper's CSVs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..errors import Notice
from ..io.outputs import PathLike, atomic_folder
from ..labels.corrections import write_corrections
from ..metrics.ranked import Decisions
from ..metrics.shapes import ERRORS
from ..report.document import Document, Row, Rows
from ..report.page import write_page
from ..report.result import Reported
from ..scoring.local.frames import estimate, score_columns
from .checking import Checked
from .choice_sections import margin_rows
from .sections import Photos, study_blocks, study_in_words
from .study import Study
from .suspect_sections import suspects_page

_TEXTS = {"system", "group", "other", "worst_group", "set_by", "left_out", "measure", "best"}
_TEXTS |= {"error", "basis"}


def _flat(record: Any) -> Row:
    """A record's plain fields, and both ends of each interval."""
    row: Row = {}
    for name, value in vars(record).items():
        if (figure := name.removesuffix("_interval")) != name:
            row |= estimate(figure, getattr(record, figure), value)
        elif value is None or isinstance(value, str | int | float):
            row[name] = value
        elif isinstance(value, Decisions):
            row |= vars(value)
    row.pop("decisions", None)
    return row


def _rows(checked: Checked) -> Iterator[tuple[str, Row]]:
    """Each with the name of its table."""
    study = checked.study
    for suspect in checked.suspects:
        names = {"people": "; ".join(suspect.people), "images": "; ".join(suspect.images)}
        yield "suspects", {"kind": suspect.kind} | names | {"decisive": suspect.decisive}
    yield from (("groups", _flat(group)) for group in study.groups)
    yield from (
        ("choice", row) for row in margin_rows(None if checked.is_withheld else study.choice)
    )
    for change in study.changes or ():
        low, high = change.interval or (None, None)
        figures = {
            key: value for key, value in vars(change).items() if key not in ("interval", "chance")
        }
        yield "changes", figures | {"change_low": low, "change_high": high}
    for system in study.systems:
        name: Row = {"system": system.name}
        for point, search in zip(system.points, system.identification, strict=True):
            at = name | {"target": point.target, "threshold": point.threshold}
            summaries = product(ERRORS, ("highest_over_lowest", "highest_over_geomean", "gini"))
            row = {f"{kind}_{key}": getattr(point, key)[kind] for kind, key in summaries}
            yield "points", at | _flat(point) | row | {"fpir": search.fpir, "fnir": search.fnir}
            yield from (("error_rates", at | _flat(part)) for part in point.groups)
            yield from (("identification", at | _flat(part)) for part in search.groups)
            for group, others in point.cross.items():
                for other, rate in others.items():
                    yield "cross", at | {"group": group, "other": other, "fmr": rate}
        for held in system.every_group:
            yield "every_group", name | _flat(held) | {"left_out": "; ".join(held.left_out)}
        for advised in system.recommended:
            at = name | {"target": advised.target, "threshold": advised.threshold}
            yield from (("recommended", at | _flat(part)) for part in advised.groups)
        yield from (("failures", name | _flat(part)) for part in system.failures.groups)
        yield "scores", name | score_columns(system.scores, system.score_intervals)


def _json(study: Study) -> dict[str, Any]:
    return to_json(study) | ({"regressions": study.regressions} if study.changes else {})


def _frame(name: str) -> cached_property[pd.DataFrame]:
    def of(evaluation: "Evaluation") -> pd.DataFrame:
        frame = pd.DataFrame(evaluation._tables.get(name, []))
        figures = [column for column in frame if column not in _TEXTS and name != "suspects"]
        return frame.assign(**{column: pd.to_numeric(frame[column]) for column in figures})

    return cached_property(of)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reported):
    """One or more systems, on every pair. Each table is a DataFrame; see docs/evaluate.md."""

    _checked: Checked
    _photos: Photos = field(default_factory=dict)
    _shows_photos: bool = False  # in the report

    groups = _frame("groups")
    points = _frame("points")
    error_rates = _frame("error_rates")
    cross = _frame("cross")
    recommended = _frame("recommended")
    every_group = _frame("every_group")
    identification = _frame("identification")
    failures = _frame("failures")
    scores = _frame("scores")
    choice = _frame("choice")
    changes = _frame("changes")
    suspects = _frame("suspects")

    @property
    def _study(self) -> Study:
        return self._checked.study

    @cached_property
    def _tables(self) -> dict[str, list[Row]]:
        tables: dict[str, list[Row]] = {}
        for name, row in _rows(self._checked):
            tables.setdefault(name, []).append(row)
        return tables

    @property
    def finding(self) -> str:
        return str(study_in_words(self._checked))

    @property
    def warnings(self) -> list[Notice]:
        return self._study.warnings

    @property
    def best(self) -> str | None:
        """By the worst-group FNMR or, where that is level, the overall one. See `choice`."""
        if self._checked.is_withheld:
            return None
        return self._study.choice.best if self._study.choice else self._study.systems[0].name

    def document(self) -> Document:
        title = (
            "Which system to choose"
            if self._study.choice
            else f"Errors by group: {self._study.systems[0].name}"
        )
        title = "Who got worse" if self._study.changes else title
        digits = (Rows(name, rows) for name, rows in self._tables.items())
        return Document(
            title,
            [*study_blocks(self._checked, self._photos if self._shows_photos else {}), *digits],
        )

    def write_suspects(self, folder: PathLike) -> None:
        """A new folder with a page of the suspects, and a table for the rulings on them."""
        checked = self._checked
        with atomic_folder(Path(folder)) as draft:
            write_page(suspects_page(checked, self._photos), draft / "suspects.html")
            rows = [*checked.rulings, *(suspect.remedy for suspect in checked.suspects)]
            write_corrections(draft / "corrections.csv", rows)

    def to_dict(self) -> dict[str, Any]:
        checked = self._checked
        figures: dict[str, Any] = {"finding": self.finding} | _json(checked.study)
        if checked.is_withheld and "choice" in figures:
            figures["choice"]["best"] = figures["choice"]["overall"]["best"] = None
        figures |= {"suspects": to_json(checked.suspects), "exact_copies": checked.exact_copies}
        return figures | ({"without_suspects": _json(checked.without)} if checked.without else {})

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(repr(system.name) for system in self._study.systems)}>"
