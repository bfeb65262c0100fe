"""Results as text."""

from typing import Any

from ..kit.terminal import text_table
from ..metric.scores import SCORES
from .formats import SUMMARIES, TITLES, number, p_text, percent, span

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
        header += ["95% interval", "Effective people"]
        for row, group in zip(rows, side["groups"], strict=True):
            row += [span(group["interval"]), f"{group['effective_people']:.0f}"]
    return (
        f"{name.capitalize()} pairs: groups are compared in the {cover['complete_strata']:,} of "
        f"{cover['strata']:,} combinations of conditions that hold them all "
        f"({cover['pairs_in_complete_strata']:,} of {cover['pairs']:,} pairs).\n"
        + text_table(header, rows)
    )


def _rates(rates: dict[str, Any]) -> list[str]:
    def rate(entry: dict[str, Any]) -> list[str]:
        return [percent(entry["rate"]), " to ".join(map(percent, entry["interval"] or ()))]

    overall = [["EER", percent(rates["eer"])]]
    overall += [
        [f"TAR at FMR {row['target']:.0e}", percent(row["tar"])] for row in rates["tar_at_fmr"]
    ]
    shared = rates["shared_threshold"]
    groups = ([g["group"], *rate(g["fmr"]), *rate(g["fnmr"])] for g in rates["groups"])
    summaries = ([title, number(rates[key], 4), fair] for key, (title, fair) in SUMMARIES.items())
    return [
        text_table(["All pairs", "Rate"], overall),
        f"At the shared threshold {number(shared['threshold'])} (overall FMR "
        f"{percent(shared['fmr'])}):\n"
        + text_table(["Group", "FMR", "95% interval", "FNMR", "95% interval"], groups),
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
        [r["attribute"], r["condition"], number(r["auc"]), f"{r['pairs']:,}"]
        for r in found["by_condition"]
    )
    strata = ([number(r["contribution"]), r["stratum"]] for r in found["top_strata"])
    return [
        text_table([f"{name.capitalize()} pairs", "Bias", "95% interval", "p"], biases),
        text_table(["Attribute", "Condition", "AUC", "Pairs"], conditions),
        text_table(["Adds", f"Strata that add most to the {name} bias"], strata),
    ]


def summarize(result: dict[str, Any]) -> str:
    parts = [_scores(result), *(_side(name, result) for name in result["sides"]), _DEFINITION]
    if "rates" in result:
        parts += _rates(result["rates"])
        for name, found in result["breakdown"].items():
            parts += _breakdown(name, found)
    return "\n\n".join([*parts, f"Signature: {result['signature']}"])


def summarize_comparison(found: dict[str, Any]) -> str:
    rows = (
        [
            TITLES[key],
            number(found["a"][key]),
            number(found["b"][key]),
            f"{row['difference']:+.6f}",
            span(row["interval"]),
            row["better"] or "unclear",
        ]
        for key, row in found["differences"].items()
    )
    scores = text_table(["", "A", "B", "A - B", "95% interval", "Better"], rows)
    return f"{scores}\n\n{found['verdict']}\n\nSignature: {found['signature']}"
