"""What `evaluate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..io.outputs import PathLike, check_empty, check_free, write_text
from ..report.table import Row
from .results import Study

_TEXTS = {"system", "group", "other", "worst_group", "set_by", "left_out", "measure", "best"}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """One or more systems, on every pair. Each table is a DataFrame; see docs/evaluate.md."""

    _study: Study
    _photos: Mapping[str, Path] = field(default_factory=dict)

    @property
    def finding(self) -> str:
        from .sections import study_in_words

        return str(study_in_words(self._study))

    @property
    def warnings(self) -> list[str]:
        return self._study.warnings

    @property
    def best(self) -> str:
        """The system with the lowest worst-group FNMR. `choice` says how sure that is."""
        return self._study.choice.best if self._study.choice else self._study.systems[0].name

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        from .rows import study_rows

        return study_rows(self._study)

    def _frame(self, name: str) -> pd.DataFrame:
        frame = pd.DataFrame(self._rows.get(name, []))
        figures = [column for column in frame if column not in _TEXTS]
        return frame.assign(**{column: pd.to_numeric(frame[column]) for column in figures})

    @cached_property
    def groups(self) -> pd.DataFrame:
        return self._frame("groups")

    @cached_property
    def points(self) -> pd.DataFrame:
        return self._frame("points")

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        return self._frame("error_rates")

    @cached_property
    def cross(self) -> pd.DataFrame:
        return self._frame("cross")

    @cached_property
    def every_group(self) -> pd.DataFrame:
        return self._frame("every_group")

    @cached_property
    def identification(self) -> pd.DataFrame:
        return self._frame("identification")

    @cached_property
    def failures(self) -> pd.DataFrame:
        return self._frame("failures")

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._frame("scores")

    @cached_property
    def choice(self) -> pd.DataFrame:
        return self._frame("choice")

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify evaluate --json` prints."""
        return {"finding": self.finding} | to_json(self._study)

    def text(self, details: bool = False) -> str:
        from .sections import summarize_study

        return summarize_study(self._study, details)

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        from .pages import study_page

        check_free(Path(path), force)
        write_text(Path(path), study_page(self._study, self._photos), force=force)

    def write_paper(self, folder: PathLike) -> None:
        """Write LaTeX tables, CSV files and vector figures in a new folder."""
        from .pages import write_study_paper

        check_empty(Path(folder))
        write_study_paper(self._study, Path(folder))

    def _repr_html_(self) -> str:
        from .pages import study_in_notebook

        return study_in_notebook(self._study)

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(repr(own.name) for own in self._study.systems)}>"

    def __str__(self) -> str:
        return self.text()
