"""One submission's scores, as plain data."""

import copy
import os
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import pandas as pd

Facts: TypeAlias = dict[str, Any]  # as printed with --json


class Views(Protocol):
    """The ways to show a result. Whoever makes a `Result` supplies them."""

    def text(self) -> str: ...
    def html(self) -> str: ...
    def write_report(self, path: str | os.PathLike[str], subtitle: str, force: bool) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    accuracy: float
    bias_positive: float
    bias_negative: float
    signature: str
    warnings: list[str]
    # A row for each cell that has pairs. `discrimination` is NaN in a stratum that lacks a group.
    cells: pd.DataFrame
    _facts: Facts
    _views: Views

    @property
    def scores(self) -> dict[str, float]:
        return {
            "accuracy": self.accuracy,
            "bias_positive": self.bias_positive,
            "bias_negative": self.bias_negative,
        }

    def to_dict(self) -> Facts:
        """What `fairverify score --json` prints."""
        return copy.deepcopy(self._facts)

    def write_report(
        self, path: str | os.PathLike[str], *, subtitle: str = "", force: bool = False
    ) -> None:
        """Write the full HTML report. It shows small cells, so it is not for participants."""
        self._views.write_report(path, subtitle, force)

    def _repr_html_(self) -> str:
        return self._views.html()

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{key}={value!r}' for key, value in self.scores.items())})"

    def __str__(self) -> str:
        return self._views.text()
