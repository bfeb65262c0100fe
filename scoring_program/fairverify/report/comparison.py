"""Several systems side by side: as text, as a page, and as files for a paper."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..kit.terminal import text_table, wrapped
from ..metric.cells import SIDES
from ..metric.rates import Curve
from ..metric.scores import SCORES
from ..result import Facts
from ..statistics.comparison import Comparison
from .finding import findings
from .formats import TITLES, number, p_text, percent, points, span, times, with_range
from .latex import PaperTable, write_paper
from .markup import grid, join, page, table, tag, warning_notes

_KINDS = ("fmr", "fnmr")
_SHORT = {"accuracy": "AUC", "bias_positive": "Bias, positive", "bias_negative": "Bias, negative"}


def _worst_ratio(system: Facts, kind: str) -> str:
    rows = [g[kind] for g in system["rates"]["groups"] if g[kind]["ratio"] is not None]
    return times(max((row["ratio"] for row in rows), default=None))


def _tar(system: Facts, target: float) -> float | None:
    return next(row["tar"] for row in system["rates"]["tar_at_fmr"] if row["target"] == target)


def _has_groups(facts: Facts) -> bool:
    return facts["systems"][0]["bias_positive"] is not None


def _systems_table(facts: Facts) -> PaperTable:
    first = facts["systems"][0]
    columns: dict[str, Callable[[Facts], str]] = {
        "System": lambda s: s["name"],
        "AUC": lambda s: number(s["accuracy"]),
        "EER": lambda s: percent(s["rates"]["eer"]),
    }
    if target := next((t for t in (1e-3, 1e-2) if _tar(first, t) is not None), None):
        columns[f"TAR at {percent(target)}"] = lambda s: percent(_tar(s, target or 0))
    caption = "Accuracy and bias."
    if _has_groups(facts):
        columns |= {
            _SHORT["bias_positive"]: lambda s: number(s["bias_positive"]),
            _SHORT["bias_negative"]: lambda s: number(s["bias_negative"]),
            "Worst FMR": lambda s: _worst_ratio(s, "fmr"),
            "Worst FNMR": lambda s: _worst_ratio(s, "fnmr"),
        }
        caption += " Worst is the highest group's rate over all groups', with conditions ignored."
    if "p_value" in first:
        columns |= {
            "p, FMR": lambda s: p_text(s["rates"]["p_value"]["fmr"]),
            "p, FNMR": lambda s: p_text(s["rates"]["p_value"]["fnmr"]),
        }
        caption += " p tests whether any group's rate differs under like conditions."
        caption += " A high p does not show fairness."
    rows = [[cell(system) for cell in columns.values()] for system in facts["systems"]]
    return PaperTable(caption, list(columns), rows)


def _accuracy_table(facts: Facts) -> PaperTable:
    """As in papers on RFW: over folds where there are any, and else at the shared threshold."""
    key = "folds" if "folds" in facts["systems"][0] else "rates"

    def cell(row: Facts) -> str:
        deviation = row.get("deviation")
        return points(row["accuracy"]) + (
            "" if deviation is None else f" \u00b1 {points(deviation)}"
        )

    groups = [g["group"] for g in facts["systems"][0][key]["groups"]] if _has_groups(facts) else []
    rows = []
    for system in facts["systems"]:
        found = system[key]
        row = [system["name"], *([cell(found)] if key == "folds" else [])]
        if groups:
            row += [
                *map(cell, found["groups"]),
                points(found["sample_std"]),
                number(found["ser"], 2),
            ]
        rows.append(row)
    header = ["System", *(["All"] if key == "folds" else []), *groups]
    how = (
        "over folds, at thresholds chosen on the other folds"
        if key == "folds"
        else "at the shared threshold"
    )
    caption = f"Right decisions in %, {how}."
    if groups:
        header += ["STD", "SER"]
        caption += (
            " STD is the groups' sample deviation, and SER their highest error over their lowest."
        )
    return PaperTable(caption, header, rows)


def _rates_table(facts: Facts) -> PaperTable:
    rows = [
        [
            "" if place else system["name"],
            "" if place else percent(system["rates"]["shared_threshold"]["fmr"]),
            group["group"],
            *(
                text
                for row in (group[kind] for kind in _KINDS)
                for text in (percent(row["rate"]), with_range(row["ratio"], row["ratio_interval"]))
            ),
        ]
        for system in facts["systems"]
        for place, group in enumerate(system["rates"]["groups"])
    ]
    header = ["System", "Overall FMR", "Group", "FMR", "Times all", "FNMR", "Times all"]
    ranges = ", with 95% intervals over people" if "p_value" in facts["systems"][0] else ""
    return PaperTable(f"Error rates at one threshold for each system{ranges}.", header, rows, 3)


def _winner(pair: Facts, row: Facts) -> str:
    if not row["better"]:
        return "unclear"
    return pair[row["better"].lower()] + (", by ranks" if row["basis"] == "ranks" else "")


def _differences_table(facts: Facts) -> PaperTable:
    rows = [
        [
            pair["a"],
            pair["b"],
            _SHORT[key],
            f"{row['difference']:+.6f}",
            span(row["interval"]),
            _winner(pair, row),
        ]
        for pair in facts["comparisons"]
        for key, row in pair["differences"].items()
    ]
    caption = "Differences between systems, with 95% intervals"
    if len(facts["systems"]) > 2:
        caption += f" that hold for all {len(rows)} at once"
    header = ["A", "B", "Score", "A - B", "Interval", "Better"]
    return PaperTable(f"{caption}. Unclear does not mean equal.", header, rows, 3)


def tables(facts: Facts) -> dict[str, PaperTable]:
    found = {"systems": _systems_table(facts)}
    if _has_groups(facts) or "folds" in facts["systems"][0]:
        found["accuracy"] = _accuracy_table(facts)
    if _has_groups(facts):
        found["rates"] = _rates_table(facts)
    if facts["comparisons"]:
        found["differences"] = _differences_table(facts)
    return found


def _headlines(facts: Facts) -> list[tuple[str, str]]:
    return [
        (
            system["name"],
            " ".join(f.headline if f.gap else f"{f.headline} {f.detail}" for f in findings(system)),
        )
        for system in facts["systems"]
        if "p_value" in system
    ]


def summarize_comparison(facts: Facts) -> str:
    parts = [
        f"{wrapped(found.caption)}\n{text_table(found.header, found.rows)}"
        for found in tables(facts).values()
    ]
    parts += [wrapped(f"{name}: {text}") for name, text in _headlines(facts)]
    if "verdict" in facts:
        a, b = (system["name"] for system in facts["systems"])
        parts.append(f"A: {a}\nB: {b}\n{facts['verdict']}")
    return "\n\n".join([*parts, f"Signature: {facts['signature']}"])


def _figures(comparison: Comparison) -> dict[str, tuple[str, Callable[[Any], None]]]:
    from .figures import draw_det, draw_trade_off

    placed = {name: system.measured.placements for name, system in comparison.systems.items()}
    curves = {name: Curve.of(own.positives, own.negatives) for name, own in placed.items()}
    negatives = next(iter(placed.values())).opponents(True)
    caption = "Each curve runs through all thresholds. Nearer the lower left is better."
    found: dict[str, tuple[str, Callable[[Any], None]]] = {
        "det": (caption, partial(draw_det, curves=curves, negatives=negatives))
    }
    systems = comparison.facts["systems"]
    for key in (f"bias_{side}" for side in SIDES if _has_groups(comparison.facts)):
        bars = " The bars are 95% intervals." if "intervals" in systems[0] else ""
        caption = f"{TITLES[key]} against accuracy. Nearer the lower left is better.{bars}"
        found[key] = caption, partial(draw_trade_off, systems=systems, key=key)
    return found


def comparison_page(comparison: Comparison, title: str = "Systems compared", lead: str = "") -> str:
    from .drawing import as_image, canvas

    facts, pictures = comparison.facts, []
    for caption, draw in _figures(comparison).values():
        with canvas(4.4, 4.4) as figure:
            draw(figure)
            pictures.append(as_image(figure, caption, caption))
    lines = [tag("p", tag("strong", f"{name}: "), text) for name, text in _headlines(facts)]
    first, *others = (
        join([tag("p", found.caption), table(found.header, found.rows)])
        for found in tables(facts).values()
    )
    return page(
        title,
        tag("p", lead) if lead else "",
        tag("div", *lines, cls="finding") if lines else "",
        warning_notes(facts["warnings"]),
        first,
        grid(pictures),
        *others,
        tag("p", f"Signature: {facts['signature']}", cls="small"),
    )


def _ends(name: str, interval: list[float] | None) -> Facts:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (None, None), strict=True))


def _data(facts: Facts) -> dict[str, list[Facts]]:
    """The tables' figures with all their digits."""
    found: dict[str, list[Facts]] = {"systems": [], "rates": [], "differences": []}
    for system in facts["systems"]:
        rates, row = system["rates"], {"system": system["name"]}
        for key in SCORES:
            row |= {key: system[key], **_ends(key, system.get("intervals", {}).get(key))}
        row |= {key: value for key, value in rates.items() if not isinstance(value, list | dict)}
        row |= {f"p_{kind}": rates["p_value"][kind] for kind in _KINDS}
        row |= {f"shared_{key}": rates["shared_threshold"][key] for key in ("threshold", "fmr")}
        folds = system.get("folds", {})
        row |= {f"folds_{key}": value for key, value in folds.items() if key != "groups"}
        found["systems"].append(row)
        by_fold = {group["group"]: group for group in folds.get("groups", ())}
        for group in rates["groups"]:
            row = {"system": system["name"], "group": group["group"], "accuracy": group["accuracy"]}
            for kind in _KINDS:
                own = group[kind]
                row |= {kind: own["rate"], **_ends(kind, own["interval"])}
                row |= {f"{kind}_{key}": own[key] for key in ("errors", "pairs", "ratio")}
                row |= _ends(f"{kind}_ratio", own["ratio_interval"])
            if folds:
                row |= {f"folds_{k}": by_fold[group["group"]][k] for k in ("accuracy", "deviation")}
            found["rates"].append(row)
    found["differences"] = [
        {"a": pair["a"], "b": pair["b"], "score": key, "difference": row["difference"]}
        | _ends("difference", row["interval"])
        | {"better": _winner(pair, row)}
        for pair in facts["comparisons"]
        for key, row in pair["differences"].items()
    ]
    return {name: rows for name, rows in found.items() if rows}


def write_comparison_paper(comparison: Comparison, folder: Path) -> None:
    write_paper(folder, tables(comparison.facts), _data(comparison.facts), _figures(comparison))
