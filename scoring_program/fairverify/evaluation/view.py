"""What `evaluate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..errors import Notice
from ..report.document import Document, Row
from ..report.result import Reported
from .results import Study
from .rows import study_rows
from .sections import study_document, study_in_words

_TEXTS = {"system", "group", "other", "worst_group", "set_by", "left_out", "measure", "best"}


def _frame(name: str) -> cached_property[pd.DataFrame]:
    def of(evaluation: "Evaluation") -> pd.DataFrame:
        frame = pd.DataFrame(evaluation._rows.get(name, []))
        figures = [column for column in frame if column not in _TEXTS]
        return frame.assign(**{column: pd.to_numeric(frame[column]) for column in figures})

    return cached_property(of)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reported):
    """One or more systems, on every pair. Each table is a DataFrame; see docs/evaluate.md."""

    _study: Study
    _photos: Mapping[str, Path] = field(default_factory=dict)

    groups = _frame("groups")
    points = _frame("points")
    error_rates = _frame("error_rates")
    cross = _frame("cross")
    every_group = _frame("every_group")
    identification = _frame("identification")
    failures = _frame("failures")
    scores = _frame("scores")
    choice = _frame("choice")

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        return study_rows(self._study)

    @property
    def finding(self) -> str:
        return str(study_in_words(self._study))

    @property
    def warnings(self) -> list[Notice]:
        return self._study.warnings

    @property
    def best(self) -> str:
        """The system with the lowest worst-group FNMR. `choice` says how sure that is."""
        return self._study.choice.best if self._study.choice else self._study.systems[0].name

    def document(self) -> Document:
        return study_document(self._study, self._photos)

    def to_dict(self) -> dict[str, Any]:
        return {"finding": self.finding} | to_json(self._study)

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(repr(system.name) for system in self._study.systems)}>"
