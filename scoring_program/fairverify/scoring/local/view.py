"""What `score` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ...encoding import to_json
from ...errors import FairverifyError, Notice
from ...io.outputs import PathLike
from ...report.document import DETAILS, SCREEN, Document
from ...report.page import write_page
from ...report.paper import write_paper
from ...report.result import Reported
from ...report.text import as_text
from ..assessment import Assessed, with_details
from ..sections import in_words
from . import frames
from .sections import full_document


@dataclass(frozen=True, eq=False, repr=False)
class Result(Reported):
    """One submission's scores. A bias is None where the reference has no groups.

    The details are worked out when a report, a paper or `error_rates` first needs them.
    """

    _assessed: Assessed
    _seed: int = 0
    _why_no_report: str = ""
    _prints_details: bool = False

    @property
    def accuracy(self) -> float:
        return self._assessed.assessment.accuracy

    @property
    def bias_positive(self) -> float | None:
        return self._assessed.assessment.bias_positive

    @property
    def bias_negative(self) -> float | None:
        return self._assessed.assessment.bias_negative

    @property
    def scores(self) -> dict[str, float | None]:
        return to_json(self._assessed.assessment.scores)

    @property
    def signature(self) -> str:
        return self._assessed.assessment.signature

    @property
    def warnings(self) -> list[Notice]:
        return self._assessed.assessment.warnings

    @cached_property
    def _detailed(self) -> Assessed:
        has_details = self._assessed.assessment.rates is not None
        return self._assessed if has_details else with_details(self._assessed, self._seed)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each cell that has pairs."""
        return frames.cells(self._assessed.measured)

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """A row for each group, at the shared threshold."""
        return frames.error_rates(self._detailed.assessment)

    def document(self) -> Document:
        return full_document(self._assessed)

    def to_dict(self) -> dict[str, Any]:
        words = in_words(self._assessed.assessment)
        return ({"finding": str(words)} if words else {}) | to_json(self._assessed.assessment)

    def text(self, details: bool = False) -> str:
        # Without inference there is no test to ask for, and the rates are all that can be added.
        shown = self._assessed if self._assessed.inference and not details else self._detailed
        return as_text(full_document(shown), DETAILS if details else SCREEN)

    def write_report(self, path: PathLike, *, subtitle: str = "", force: bool = False) -> None:
        """Write the full HTML report. It shows small cells, so it is not for participants."""
        if self._assessed.inference is None:
            raise FairverifyError(self._why_no_report)
        write_page(full_document(self._detailed, subtitle), Path(path), force)

    def write_paper(self, folder: PathLike, *, name: str = "System") -> None:
        write_paper(full_document(self._detailed, name=name), Path(folder))

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{key}={value!r}' for key, value in self.scores.items())})"

    def __str__(self) -> str:
        return self.text(self._prints_details)
