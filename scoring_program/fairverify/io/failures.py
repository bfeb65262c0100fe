"""`failed.json`: the comparisons that failed when a scored list was imported.

Scores must be finite, so without this record nothing after the import would know of them.
"""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ..encoding import Hidden
from ..errors import FaultyReferenceError, Notice, count, first_few, quote
from ..metrics.arrays import Array
from .documents import read_reference_json
from .signature import fingerprint

Treatment: TypeAlias = Literal["reject", "drop"]


@dataclass(frozen=True)
class GroupFailed:
    group: str | None  # None: the pairs that are mixed, or in no group
    pairs: int
    failed: int
    positive: int  # of those that failed

    @property
    def rate(self) -> float:
        return self.failed / self.pairs


@dataclass(frozen=True)
class FailedComparisons:
    system: str
    treatment: Treatment
    pairs: int
    failed: int
    groups: list[GroupFailed]
    is_own: Hidden[bool] = True  # False: another system's, whose dropped pairs this one lacks too


@dataclass(frozen=True)
class FailureRecord:
    systems: list[FailedComparisons]
    fingerprints: list[str]  # of each one's scores, as they were written
    format: int = 1

    @classmethod
    def load(cls, path: Path) -> "FailureRecord":
        given = read_reference_json(path)

        def group(row: Any) -> GroupFailed:
            name, *counts = (row[field.name] for field in fields(GroupFailed))
            if (counted := GroupFailed(name and str(name), *map(int, counts))).pairs < 1:
                raise ValueError
            return counted

        def system(row: Any) -> FailedComparisons:
            treatment: Any = {"reject": "reject", "drop": "drop"}[row["treatment"]]
            groups = list(map(group, row["groups"]))
            pairs, failed = sum(one.pairs for one in groups), sum(one.failed for one in groups)
            return FailedComparisons(str(row["system"]), treatment, pairs, failed, groups)

        try:
            rows = list(zip(given["systems"], given["fingerprints"], strict=True))
            return cls([system(row) for row, _ in rows], [str(digest) for _, digest in rows])
        except (LookupError, TypeError, ValueError, OverflowError):
            raise FaultyReferenceError(f"{path}: it is damaged. Import the list again.") from None

    def behind(self, scores: Array) -> list[FailedComparisons]:
        """Those of the system with these scores. Dropped pairs are missing for any other too."""
        if (digest := fingerprint(scores)) in self.fingerprints:
            return [self.systems[self.fingerprints.index(digest)]]
        return [replace(row, is_own=False) for row in self.systems if row.treatment == "drop"]


def failure_warning(system: FailedComparisons) -> Notice:
    groups = sorted((row for row in system.groups if row.group), key=lambda row: -row.rate)
    rates = (
        f"{group.failed:,} of {group.pairs:,} ({group.rate:.1%}) in {quote(group.group)}"
        for group in groups
    )
    effect = "They count as rejections in the FNMR, and are left out of the FMR."
    if system.treatment == "drop":
        effect = "Those pairs are left out, so no figure shows whom the system fails to see."
    failed = f"{count(system.failed, 'comparison')} of {system.pairs:,}"
    return Notice(
        "failed-comparisons",
        f"{failed} failed for {quote(system.system)}"
        + f": {first_few(rates, len(groups))}" * bool(groups)
        + f". {effect}",
    )
