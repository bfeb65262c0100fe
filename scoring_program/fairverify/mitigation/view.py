"""What `mitigate` returns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..encoding import to_json
from ..errors import FairverifyError
from ..evaluation.comparison import Compared
from ..evaluation.comparison_sections import comparison_page
from ..io.embeddings import Embeddings
from ..io.outputs import PathLike, check_free, write_text
from .results import Mitigation
from .sections import before_and_after_table, mitigation_in_words, summarize_mitigation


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
        selection = self._mitigation.selection
        words = {"finding": str(mitigation_in_words(selection))} if selection else {}
        return words | to_json(self._mitigation)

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
        lead, table = mitigation_in_words(selection), before_and_after_table(selection)
        shown = replace(compared.side_by_side, warnings=self._mitigation.warnings)
        page = comparison_page(shown, compared.measured, title, lead, table.captioned_html())
        write_text(Path(path), page, force=force)

    def text(self, details: bool = False) -> str:
        selection, compared = self._mitigation.selection, self._before_and_after
        if not (selection and compared):
            return f"Applied: {self.method}."
        return summarize_mitigation(selection, compared.side_by_side, details)

    def __str__(self) -> str:
        return self.text()
