"""The figures of `evaluate` with all their digits: rows for DataFrames and for a paper's CSVs."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ..metrics.shapes import ERRORS, SCORES
from ..report.document import Row
from ..scoring.local.frames import ends
from .choice_sections import margin_rows
from .results import Study


def _flat(record: Any) -> Row:
    """A record's plain fields, and both ends of each interval."""
    row: Row = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if field.name.endswith("_interval"):
            row |= ends(field.name.removesuffix("_interval"), value)
        elif value is None or isinstance(value, str | int | float):
            row[field.name] = value
    return row


def _rows(study: Study) -> Iterator[tuple[str, Row]]:
    for system in study.systems:
        name: Row = {"system": system.name}
        for point, search in zip(system.points, system.identification, strict=True):
            at = name | {"target": point.target, "threshold": point.threshold}
            summaries = {
                f"{kind}_{key}": getattr(point, key)[kind]
                for kind in ERRORS
                for key in ("highest_over_lowest", "highest_over_geomean", "gini")
            }
            yield (
                "points",
                at | _flat(point) | summaries | {"fpir": search.fpir, "fnir": search.fnir},
            )
            yield from (("error_rates", at | _flat(part)) for part in point.groups)
            yield from (("identification", at | _flat(part)) for part in search.groups)
            for group, others in point.cross.items():
                for other, rate in others.items():
                    yield "cross", at | {"group": group, "other": other, "fmr": rate}
        for held in system.every_group:
            row = name | _flat(held) | {"left_out": "; ".join(held.left_out)}
            del row["is_stricter"]
            yield "every_group", row
        yield from (("failures", name | _flat(part)) for part in system.failures.groups)
        row, intervals = dict(name), system.score_intervals
        for key in SCORES:
            row |= {key: system.scores[key]} | ends(key, intervals[key] if intervals else None)
        yield "scores", row


def study_rows(study: Study) -> dict[str, list[Row]]:
    tables = {"groups": list(map(_flat, study.groups)), "choice": margin_rows(study.choice)}
    for name, row in _rows(study):
        tables.setdefault(name, []).append(row)
    return tables
