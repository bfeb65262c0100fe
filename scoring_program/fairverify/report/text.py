"""Results as text."""

from typing import Any

from ..kit.terminal import text_table, wrapped
from ..metric.scores import SCORES
from .finding import UNTESTABLE, UNTESTED, findings
from .formats import (
    SUMMARIES,
    TITLES,
    fold_table,
    loss,
    number,
    p_text,
    percent,
    points,
    span,
    spread_rows,
    with_range,
)
from .sections import threshold_text

_DEFINITION = (
    "A group's discrimination is how far its AUC falls below the best group's under the same\n"
    "conditions, on average. The bias is the largest discrimination less the smallest."
)


def _scores(result: dict[str, Any]) -> str:
    header = ["", "Score"]
    rows = {key: [TITLES[key], number(result[key], 10)] for key in SCORES}
    if "intervals" in result:
        header += ["95% interval", "Noise floor", "p"]
        for key, row in rows.items():
            row.append(span(result["intervals"][key]))
            row += (
                ["", ""]
                if key == "accuracy"
                else [number(result["noise_floor"][key]), p_text(result["p_value"][key])]
            )
    if baseline := result["baseline"]:
        header += ["Baseline", ""]
        for key, row in rows.items():
            row += [
                number(baseline[key], 10),
                "better" if baseline["beaten"][key] else "not better",
            ]
    return text_table(header, rows.values())


def _side(name: str, result: dict[str, Any]) -> str:
    side = result["sides"][name]
    cover = side["coverage"]
    header = ["Group", "Discrimination", "Pairs compared"]
    rows = [[g["group"], number(g["discrimination"]), f"{g['pairs']:,}"] for g in side["groups"]]
    if "intervals" in result:
        header += ["95% interval", "Effective people", "p"]
        for row, group in zip(rows, side["groups"], strict=True):
            row += [
                span(group["interval"]),
                f"{group['effective_people']:.0f}",
                p_text(group["p_value"]),
            ]
    return (
        f"{name.capitalize()} pairs: groups are compared in the {cover['complete_strata']:,} of "
        f"{cover['strata']:,} combinations of conditions that hold them all "
        f"({cover['pairs_in_complete_strata']:,} of {cover['pairs']:,} pairs).\n"
        + text_table(header, rows)
    )


def _error_gaps(rates: dict[str, Any], key: str) -> str:
    rows = (
        [
            name,
            f"{row['errors']:,} of {row['pairs']:,}",
            percent(row["rate"]),
            " to ".join(map(percent, row["interval"] or ())),
            with_range(row["ratio"], row["ratio_interval"]),
            with_range(row["adjusted_ratio"], row["adjusted_ratio_interval"]),
            p_text(row["p_value"]),
        ]
        for name, row in ((group["group"], group[key]) for group in rates["groups"])
    )
    header = ["Group", "Errors", key.upper(), "95% interval", "Times all groups'", "Adjusted", "p"]
    return text_table(header, rows)


def _by_threshold(sweep: list[dict[str, Any]], key: str) -> str:
    rows = (
        [steps[0]["group"], *(with_range(g[key]["ratio"], g[key]["ratio_interval"]) for g in steps)]
        for steps in zip(*(step["groups"] for step in sweep), strict=True)
    )
    return text_table(
        [
            f"{key.upper()}, times all groups'",
            *(f"At FMR {percent(step['fmr'])}" for step in sweep),
        ],
        rows,
    )


def _rates(rates: dict[str, Any]) -> list[str]:
    overall = [["EER", percent(rates["eer"])]]
    overall += [
        [f"TAR at FMR {row['target']:.0e}", percent(row["tar"])] for row in rates["tar_at_fmr"]
    ]
    summaries = ([title, number(rates[key], 4), fair] for key, (title, fair) in SUMMARIES.items())
    if len(rates["groups"]) < 2:
        shared = wrapped(threshold_text(rates["shared_threshold"]))
        return [text_table(["All pairs", "Rate"], overall), shared]
    right = [[group["group"], points(group["accuracy"], 3)] for group in rates["groups"]]
    return [
        text_table(["All pairs", "Rate"], overall),
        wrapped(threshold_text(rates["shared_threshold"])),
        *(_error_gaps(rates, key) for key in ("fmr", "fnmr")),
        text_table(["At the shared threshold", "Right decisions, %"], right + spread_rows(rates)),
        *(
            _by_threshold(rates["by_threshold"], key)
            for key in ("fmr", "fnmr")
            if rates["by_threshold"]
        ),
        text_table(["Summary", "Value", "If equal"], summaries),
    ]


def _breakdown(name: str, found: dict[str, Any]) -> list[str]:
    kinds = {"Unadjusted": found["unadjusted"]} | {
        f"{k} alone": v for k, v in found["by_protected"].items()
    }
    biases = (
        [k, number(v["bias"]), span(v["interval"]), p_text(v["p_value"])] for k, v in kinds.items()
    )
    conditions = (
        [r["attribute"], r["condition"], loss(r["auc"]), f"{r['pairs']:,}"]
        for r in found["by_condition"]
    )
    strata = ([number(r["contribution"]), r["stratum"]] for r in found["top_strata"])
    return [
        text_table([f"{name.capitalize()} pairs", "Bias", "95% interval", "p"], biases),
        text_table(["Attribute", "Condition", "1 - AUC", "Pairs"], conditions),
        text_table(["Adds", f"Strata that add most to the {name} bias"], strata),
    ]


def summarize(result: dict[str, Any]) -> str:
    tested = "p_value" in result
    parts = (
        [f"{wrapped(f.headline)}\n{wrapped(f.detail)}" for f in findings(result)] if tested else []
    )
    parts.append(_scores(result))
    if result["bias_positive"] is not None:
        parts += [*(_side(name, result) for name in result["sides"]), _DEFINITION]
        if not tested:
            parts.append(wrapped(UNTESTABLE if "rates" in result else UNTESTED))
    if "folds" in result:
        parts.append(text_table(*fold_table(result["folds"])))
    if "rates" in result:
        parts += _rates(result["rates"])
    for name, found in result.get("breakdown", {}).items():
        parts += _breakdown(name, found)
    return "\n\n".join([*parts, f"Signature: {result['signature']}"])
