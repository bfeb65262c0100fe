"""The base of every result that is shown."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from ..encoding import to_json
from ..io.outputs import PathLike
from .document import DETAILS, SCREEN, Document
from .page import as_fragment, write_page
from .paper import write_paper
from .text import as_text


class Reported(ABC):
    """A frozen dataclass that gives its `document`. Its `warnings` are one of its own fields."""

    @abstractmethod
    def document(self) -> Document: ...

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        return to_json(self)

    def text(self, details: bool = False) -> str:
        return as_text(self.document(), DETAILS if details else SCREEN)

    def write_report(self, path: PathLike, *, force: bool = False) -> None:
        """Write a self-contained HTML page."""
        write_page(self.document(), Path(path), force)

    def write_paper(self, folder: PathLike) -> None:
        """Write LaTeX tables, CSV files and vector figures in a new folder."""
        write_paper(self.document(), Path(folder))

    def _repr_html_(self) -> str:
        return as_fragment(self.document())

    def __str__(self) -> str:
        return self.text()
