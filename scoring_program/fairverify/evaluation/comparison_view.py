"""What `compare_all` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..io.outputs import PathLike, check_empty, check_free, write_text
from ..scoring import frames
from .comparison import Compared
from .comparison_sections import (
    comparison_in_words,
    comparison_page,
    summarize_comparison,
    write_comparison_paper,
)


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
        found = self._compared.side_by_side
        words = comparison_in_words(found)
        return {"finding": str(words) if words else None} | to_json(found)

    def text(self, details: bool = False) -> str:
        return summarize_comparison(self._compared.side_by_side, details)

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
        return self.text()
