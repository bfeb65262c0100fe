"""What the Python interface returns: a typed result, with the ways to show it and keep it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import FairverifyError
from .inputs.embeddings import Embeddings
from .kit.outputs import PathLike, check_empty, check_free, write_text
from .report import frames
from .report.comparison import comparison_page, summarize_comparison, write_comparison_paper
from .report.embedding import describe_detection
from .report.mitigation import lead, summarize_mitigation
from .report.pages import full_report, notebook_view
from .report.text import summarize
from .results.embedding import EmbeddingRun
from .results.encoding import to_json
from .results.mitigation import Mitigation
from .statistics.comparison import Compared, set_side_by_side
from .statistics.evaluation import Evaluation, with_details


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One submission's scores. A bias is None where the reference has no groups."""

    _evaluation: Evaluation
    _seed: int = 0
    _why_no_report: str = ""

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
    def _detailed(self) -> Evaluation:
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
        return to_json(self._evaluation.assessment)

    def write_report(self, path: PathLike, *, subtitle: str = "", force: bool = False) -> None:
        """Write the full HTML report. It shows small cells, so it is not for participants."""
        if self._evaluation.inference is None:
            raise FairverifyError(self._why_no_report)
        check_free(Path(path), force)
        page = full_report(self._detailed.assessment, self._detailed.measured, subtitle)
        write_text(Path(path), page, force=force)

    def write_paper(self, folder: PathLike, *, name: str = "System") -> None:
        """Write LaTeX tables, CSV files and vector figures in a new folder."""
        Comparison(set_side_by_side({name: self._detailed})).write_paper(folder)

    def _repr_html_(self) -> str:
        return notebook_view(self._evaluation.assessment)

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{key}={value!r}' for key, value in self.scores.items())})"

    def __str__(self) -> str:
        # Without inference there is no test to ask for, and the rates are all that can be added.
        shown = self._evaluation if self._evaluation.inference else self._detailed
        return summarize(shown.assessment)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several systems on the same pairs."""

    _compared: Compared

    @property
    def warnings(self) -> list[str]:
        return self._compared.side_by_side.warnings

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """A row for each system and group, at that system's shared threshold."""
        systems = self._compared.side_by_side.systems
        each = {system.name: frames.error_rates(system.assessment) for system in systems}
        return pd.concat(each, names=["system"])

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify compare --json` prints."""
        return to_json(self._compared.side_by_side)

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        check_free(Path(path), force)
        page = comparison_page(self._compared.side_by_side, self._compared.measured)
        write_text(Path(path), page, force=force)

    def write_paper(self, folder: PathLike) -> None:
        """Write LaTeX tables, CSV files and vector figures in a new folder."""
        check_empty(Path(folder))
        write_comparison_paper(self._compared.side_by_side, self._compared.measured, Path(folder))

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(map(repr, self._compared.measured))}>"

    def __str__(self) -> str:
        return summarize_comparison(self._compared.side_by_side)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedded(Embeddings):
    """Embeddings, with an account of the photos."""

    _run: EmbeddingRun

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify embed --json` prints."""
        return to_json(self._run)

    def __str__(self) -> str:
        return describe_detection(self._run.detection)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mitigated(Embeddings):
    """Corrected embeddings, with how the correction was chosen."""

    _mitigation: Mitigation
    _before_and_after: Compared | None  # None: a saved correction was applied

    @property
    def method(self) -> str:
        return self._mitigation.method

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify mitigate --json` prints."""
        return to_json(self._mitigation)

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        """Before and after, on held-out training people."""
        selection, compared = self._mitigation.selection, self._before_and_after
        if not (selection and compared):
            raise FairverifyError(
                "A saved correction was not tried on anyone here, so there is nothing to report. "
                "Compare the vectors before and after it on a reference."
            )
        check_free(Path(path), force)
        title = "Before and after the correction"
        page = comparison_page(compared.side_by_side, compared.measured, title, lead(selection))
        write_text(Path(path), page, force=force)

    def __str__(self) -> str:
        selection, compared = self._mitigation.selection, self._before_and_after
        if not (selection and compared):
            return f"Applied: {self.method}."
        return summarize_mitigation(selection, compared.side_by_side)
