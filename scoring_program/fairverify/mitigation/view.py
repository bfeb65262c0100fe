"""What `mitigate` returns."""

from dataclasses import dataclass
from typing import Any

from ..encoding import to_json
from ..errors import FairverifyError
from ..evaluation.comparison import Compared
from ..io.embeddings import Embeddings
from ..io.outputs import PathLike
from ..report.document import Document, Paragraph
from ..report.result import Reported
from .results import Mitigation
from .sections import mitigation_document, mitigation_in_words


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mitigated(Embeddings, Reported):
    """Corrected embeddings, with how the correction was chosen."""

    _mitigation: Mitigation
    _before_and_after: Compared | None  # None: a saved correction was applied

    @property
    def method(self) -> str:
        return self._mitigation.method

    def document(self) -> Document:
        selection, compared = self._mitigation.selection, self._before_and_after
        if not (selection and compared):
            return Document("", [Paragraph(f"Applied: {self.method}.", wrap=False)])
        return mitigation_document(selection, compared, self._mitigation.warnings)

    def to_dict(self) -> dict[str, Any]:
        selection = self._mitigation.selection
        words = {"finding": str(mitigation_in_words(selection))} if selection else {}
        return words | to_json(self._mitigation)

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        """Before and after, on held-out training people."""
        if not self._before_and_after:
            raise FairverifyError(
                "A saved correction was not tried on anyone here, so there is nothing to report. "
                "Compare the vectors before and after it on a reference."
            )
        super().write_report(path, force=force)
