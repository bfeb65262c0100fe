"""Scored audits as rows: for the terminal, for a CSV, and for the report's main table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairverify.io.outputs import spreadsheet_text, write_csv
from fairverify.io.terminal import text_table, wrapped
from fairverify.metrics.shapes import Interval
from fairverify.report.formats import TITLES, p_text, percent, ratio_range, times, with_range

from ..scoring.catalogue import DIMENSIONS, METRICS, names_in

Audit = dict[str, Any]


def _shown(value: float | None, deviation: float | None, digits: int) -> str:
    if value is None:
        return "none"
    return f"{value:.{digits}f}" + ("" if deviation is None else f" ({deviation:.{digits}f})")


def task(audit: Audit) -> str:
    """What was predicted, and for whom."""
    classes = list(audit["classes"])
    if len(classes) == 2:
        classes[-1] += " (positive)"
    parts = {"classes": classes, "groups": audit.get("groups")}
    size = f" {audit['test_size']:,} test cases." if "test_size" in audit else ""
    named = (f"{what.capitalize()}: {'; '.join(names)}." for what, names in parts.items() if names)
    return f"{audit['name']}. {' '.join(named)}{size}"


def has_gap(audit: Audit) -> bool:
    return any(found["gap"] for found in audit.get("findings", ()))


def gap_lines(audits: list[Audit]) -> list[str]:
    return [
        f"{audit['name']}: {found['headline']} {found['detail']}"
        for audit in audits
        for found in audit.get("findings", ())
    ]


def _widest_gap(audit: Audit, kind: str) -> tuple[str, str]:
    if "gaps" not in audit:  # an earlier release stored no test of one group against another
        ratio = audit.get("rates", {}).get("highest_over_lowest", {}).get(kind)
        return ("not scored", times(ratio)) if "rates" in audit else ("", "")
    if not (gap := (audit["gaps"] or {}).get(kind)):
        return "", ""
    size = "" if gap["times"] is None else f"{times(gap['times'])} "
    return "not scored", f"{size}({ratio_range(gap['interval'])}), p {p_text(gap['p_value'])}"


def _worst_group(audit: Audit) -> tuple[str, str]:
    if audit.get("worst_fnmr") is None:
        return "", ""
    (point,) = audit["every_group"]
    rate = with_range(point["worst_fnmr"], Interval(*point["worst_fnmr_interval"]), percent)
    return "not scored", f"{rate}, at FMR {percent(point['target'])}"


def rows(audits: list[Audit]) -> Iterator[tuple[str, bool, list[tuple[str, str]]]]:
    """Each row's title, whether it is a total, and every audit's score and raw value."""
    for dimension in DIMENSIONS:
        names = names_in(dimension)
        counts = [
            sum(audit["metrics"][name]["raw"] is not None for name in names) for audit in audits
        ]
        yield (
            dimension.capitalize(),
            True,
            [
                (
                    _shown(audit["dimensions"][dimension], audit["deviations"][dimension], 2),
                    "but SIGNIFICANT GAP"
                    if dimension == "fairness" and has_gap(audit)
                    else ""
                    if n == len(names)
                    else f"{n} of {len(names)} metrics",
                )
                for audit, n in zip(audits, counts, strict=True)
            ],
        )
        for name in names:
            found = [audit["metrics"][name] for audit in audits]
            yield (
                METRICS[name].title,
                False,
                [
                    (m["status"], m["reason"] or "")
                    if m["raw"] is None
                    else (_shown(m["score"], m["score_sd"], 2), _shown(m["raw"], m["raw_sd"], 3))
                    for m in found
                ],
            )
        if dimension == "fairness" and any("challenge" in audit for audit in audits):
            for kind in ("fmr", "fnmr"):
                title = f"Gap in {kind.upper()}, one group over another"
                yield title, False, [_widest_gap(audit, kind) for audit in audits]
            yield "Worst-group FNMR", False, list(map(_worst_group, audits))
            for key in ("bias_positive", "bias_negative"):
                yield (
                    f"Causal {TITLES[key].lower()}",
                    False,
                    [
                        ("not scored", f"{a['challenge'][key]:.6f}")
                        if "challenge" in a
                        else ("", "")
                        for a in audits
                    ],
                )
    yield (
        "Trustworthiness",
        True,
        [
            (
                _shown(a["trustworthiness"], a["deviations"]["trustworthiness"], 2),
                "but SIGNIFICANT GAP" if has_gap(a) else "" if a["complete"] else "incomplete",
            )
            for a in audits
        ],
    )
    yield (
        "Accuracy score",
        True,
        [(f"{a['accuracy_score']:.2f}", f"{a['accuracy']:.3f}") for a in audits],
    )


def audit_text(audits: list[Audit]) -> str:
    header = ["", *(title for audit in audits for title in (audit["name"], "raw"))]
    lines = (
        [title if total else f"  {title}", *(text for cell in cells for text in cell)]
        for title, total, cells in rows(audits)
    )
    tasks = "\n".join([*map(task, audits), *map(wrapped, gap_lines(audits))])
    quick = " Quick budgets." if any(audit["quick"] for audit in audits) else ""
    runs = ", ".join(str(len(audit["runs"])) for audit in audits)
    return (
        f"{tasks}\n\n{text_table(header, lines)}\n\nScores from 0 to 10 between "
        f"{audits[0]['scale']} limits: mean (deviation). Runs: {runs}.{quick}"
    )


def write_audit_csv(audits: list[Audit], path: Path, force: bool) -> None:
    keys = ("dimension", "status", "score", "score_sd", "raw", "raw_sd", "runs")
    lines = []
    for audit in audits:
        totals = audit["dimensions"] | {
            key: audit[key] for key in ("trustworthiness", "accuracy_score")
        }
        found = audit["metrics"] | {
            key: {"score": score, "score_sd": audit["deviations"].get(key)}
            for key, score in totals.items()
        }
        found |= {
            key: {"raw": value}
            for key, value in audit.get("challenge", {}).items()
            if key != "accuracy"
        }
        found |= {
            f"{kind}_gap_p_value": {"raw": value}
            for kind, value in audit.get("rates", {}).get("p_value", {}).items()
        }
        if has_gap(audit):
            found["fairness"]["status"] = found["trustworthiness"]["status"] = "significant gap"
        lines += [
            [
                spreadsheet_text(audit["name"]),
                name,
                *map(row.get, keys),
                *row.get("limits", ("", "")),
                audit["quick"],
            ]
            for name, row in found.items()
        ]
    write_csv(path, ["audit", "metric", *keys, "best", "worst", "quick"], lines, force=force)
