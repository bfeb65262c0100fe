"""What `score` returns. Pages and papers load on use, so that plain scoring starts quickly."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..errors import FairverifyError
from ..io.outputs import PathLike, check_free, write_text
from . import frames
from .assessment import Assessed, with_details
from .sections import in_words
from .text import summarize


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One submission's scores. A bias is None where the reference has no groups."""

    _evaluation: Assessed
    _seed: int = 0
    _why_no_report: str = ""
    _prints_details: bool = False

    @property
    def accuracy(self) -> float:
        return self._evaluation.assessment.accuracy

    @property
    def bias_positive(self) -> float | None:
        return self._evaluation.assessment.bias_positive

    @property
    def bias_negative(self) -> float | None:
        return self._evaluation.assessment.bias_negative

    @property
    def scores(self) -> dict[str, float | None]:
        return to_json(self._evaluation.assessment.scores)

    @property
    def signature(self) -> str:
        return self._evaluation.assessment.signature

    @property
    def warnings(self) -> list[str]:
        return self._evaluation.assessment.warnings

    @cached_property
    def _detailed(self) -> Assessed:
        has_details = self._evaluation.assessment.rates is not None
        return self._evaluation if has_details else with_details(self._evaluation, self._seed)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each cell that has pairs."""
        return frames.cells(self._evaluation.measured)

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """A row for each group, at the shared threshold."""
        return frames.error_rates(self._detailed.assessment)

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify score --json` prints."""
        words = in_words(found := self._evaluation.assessment)
        return ({"finding": str(words)} if words else {}) | to_json(found)

    def text(self, details: bool = False) -> str:
        # Without inference there is no test to ask for, and the rates are all that can be added.
        shown = self._evaluation if self._evaluation.inference and not details else self._detailed
        return summarize(shown.assessment, details)

    def write_report(self, path: PathLike, *, subtitle: str = "", force: bool = False) -> None:
        """Write the full HTML report. It shows small cells, so it is not for participants."""
        from .pages import full_report

        if self._evaluation.inference is None:
            raise FairverifyError(self._why_no_report)
        check_free(Path(path), force)
        page = full_report(self._detailed.assessment, self._detailed.measured, subtitle)
        write_text(Path(path), page, force=force)

    def write_paper(self, folder: PathLike, *, name: str = "System") -> None:
        """Write LaTeX tables, CSV files and vector figures in a new folder."""
        from ..evaluation.comparison import set_side_by_side
        from ..evaluation.comparison_view import Comparison

        Comparison(set_side_by_side({name: self._detailed})).write_paper(folder)

    def _repr_html_(self) -> str:
        from .pages import notebook_view

        return notebook_view(self._evaluation.assessment)

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{key}={value!r}' for key, value in self.scores.items())})"

    def __str__(self) -> str:
        return self.text(self._prints_details)
