"""The text and tables of a submission's report, from `Result.to_dict()`."""

from collections.abc import Callable
from typing import Any

from ..metric.cells import SIDES
from ..metric.scores import SCORES
from ..result import Facts
from .finding import findings
from .formats import SUMMARIES, TITLES, loss, number, p_text, percent, span, times
from .markup import Html, card, grid, join, small, table, tag

SIDE_TITLES = {"positive": "Same-person pairs", "negative": "Different-people pairs"}
SHOWN_GROUPS = 30
_HEAT_GROUPS = 12


def finding(facts: Facts, least: int) -> Html:
    parts = (
        tag("p", tag("strong", found.headline), " ", found.detail, cls="gap" if found.gap else "")
        for found in findings(facts, least)
    )
    return tag("div", *parts, cls="finding")


def worst_of(groups: list[Facts], most: int, badness: Callable[[Facts], Any]) -> list[Facts]:
    """At most `most` groups, in their own order."""
    chosen = sorted(range(len(groups)), key=lambda place: badness(groups[place]))[-most:]
    return [groups[place] for place in sorted(chosen)]


def by_shift(group: Facts) -> tuple[float, float]:
    """The surest harms rank highest."""
    harmed = group["p_value"] is not None and group["worse"]
    return 1 - group["p_value"] if harmed else 0, group["shift"]


def by_rate(group: Facts) -> float:
    return float(max((group[key]["ratio_interval"] or [0])[0] for key in ("fmr", "fnmr")))


def left_out(shown: int, total: int) -> Html:
    text = f"These are the {shown} worst served of {total:,} groups. The JSON has them all."
    return tag("p", text, cls="small") if shown < total else Html()


def cards(facts: Facts) -> Html:
    found = []
    for key in SCORES:
        notes = ["Higher is better." if key == "accuracy" else "Lower is better."]
        if "intervals" in facts:
            notes.append(f"95% interval: {span(facts['intervals'][key])}")
            if key != "accuracy":
                notes.append(f"Noise floor: {number(facts['noise_floor'][key])}")
        if baseline := facts["baseline"]:
            standing = "beaten" if baseline["beaten"][key] else "not beaten"
            notes.append(f"Baseline: {number(baseline[key])}, {standing}")
        found.append(card(TITLES[key], number(facts[key]), *notes))
    return tag("div", *found, cls="cards")


def _with(value: str, interval: str) -> Html:
    return join([value, small(interval)])


def group_table(groups: list[Facts]) -> Html:
    if "interval" not in groups[0]:
        return table(
            ["Group", "Discrimination", "Pairs"],
            ([g["group"], number(g["discrimination"]), f"{g['pairs']:,}"] for g in groups),
        )
    rows = (
        [
            g["group"],
            _with(number(g["discrimination"]), span(g["interval"], 4)),
            _with(number(g["gap"]), span(g["gap_interval"], 4)),
            p_text(g["p_value"]),
            f"{g['pairs']:,}",
        ]
        for g in worst_of(groups, SHOWN_GROUPS, by_shift)
    )
    header = ["Group", "Discrimination", "Behind the best", "p", "Pairs"]
    return join([table(header, rows), left_out(SHOWN_GROUPS, len(groups))])


def threshold_text(shared: Facts) -> str:
    where = "above every score" if shared["threshold"] is None else f"at {shared['threshold']:.6g}"
    return (
        f"With the shared threshold {where}, {percent(shared['fmr'])} of strangers are accepted "
        f"and {percent(1 - shared['tar'])} of true matches are rejected."
    )


def rate_table(groups: list[Facts], key: str) -> Html:
    def ranged(value: float | None, ends: list[float] | None, form: Callable[[Any], str]) -> Html:
        return _with(form(value), " to ".join(map(form, ends or ())))

    rows = (
        [
            _with(name, f"{row['errors']:,} of {row['pairs']:,}"),
            ranged(row["rate"], row["interval"], percent),
            ranged(row["ratio"], row["ratio_interval"], times),
            ranged(row["adjusted_ratio"], row["adjusted_ratio_interval"], times),
            p_text(row["p_value"]),
        ]
        for name, row in ((g["group"], g[key]) for g in worst_of(groups, SHOWN_GROUPS, by_rate))
    )
    header = ["Group, errors", key.upper(), "Times all", "Adjusted", "p"]
    return join([table(header, rows), left_out(SHOWN_GROUPS, len(groups))])


def overall_rates(found: Facts) -> Html:
    overall = [["Equal error rate (EER)", percent(found["eer"])]] + [
        [
            f"True matches accepted (TAR) at FMR {percent(row['target'])}",
            "too few pairs" if row["tar"] is None else percent(row["tar"]),
        ]
        for row in found["tar_at_fmr"]
    ]
    summaries = ([title, number(found[key], 4), fair] for key, (title, fair) in SUMMARIES.items())
    return grid(
        [
            table(["All pairs", "Rate"], overall),
            table(["Summary of the groups' rates", "Value", "If equal"], summaries),
        ]
    )


def sources(facts: Facts, side: str) -> Html:
    key, found = f"bias_{side}", facts["breakdown"][side]
    official = {
        "bias": facts[key],
        "interval": facts["intervals"][key],
        "p_value": facts["p_value"][key],
    }
    kinds = {"Adjusted (the score)": official, "Unadjusted": found["unadjusted"]}
    if len(found["by_protected"]) > 1:
        kinds |= {f"{name} alone, adjusted": row for name, row in found["by_protected"].items()}
    rows = (
        [name, _with(number(row["bias"]), span(row["interval"], 4)), p_text(row["p_value"])]
        for name, row in kinds.items()
    )
    return join([tag("h3", SIDE_TITLES[side]), table(["", "Bias", "p"], rows)])


def top_strata(facts: Facts, side: str) -> Html:
    rows = (
        [
            row["stratum"],
            number(row["contribution"]),
            f"{row['pairs_worst']:,}",
            f"{row['pairs_best']:,}",
        ]
        for row in facts["breakdown"][side]["top_strata"]
    )
    return join(
        [
            tag("h3", SIDE_TITLES[side]),
            table(["Conditions", "Adds", "Pairs, worst", "Pairs, best"], rows),
        ]
    )


def heat_map(facts: Facts, side: str, least: int, public: bool) -> Html:
    conditions = [row for row in facts["breakdown"][side]["by_condition"] if row["pairs"] >= least]
    groups = facts["sides"][side]["groups"]
    named = [g for g in groups if not public or g["pairs"] >= least]
    drawn = {g["group"] for g in worst_of(named, _HEAT_GROUPS, by_shift)}
    shown = [i for i, group in enumerate(groups) if group["group"] in drawn]
    aucs = [
        [row["groups"][i]["auc"] if row["groups"][i]["pairs"] >= least else None for i in shown]
        for row in conditions
    ]
    if public:  # shading must not show what rounding hides
        aucs = [[auc and round(auc, 3) for auc in row] for row in aucs]
    known = [[auc for auc in row if auc is not None] for row in aucs]
    widest = max((max(row) - min(row) for row in known if row), default=0)
    # Never stretch the colours over less than chance alone would give.
    scale = max(widest, 2 * (facts["noise_floor"][f"bias_{side}"] or 0), 0.02 if public else 1e-9)
    rows: list[list[object]] = []
    for i, (condition, values) in enumerate(zip(conditions, aucs, strict=True)):
        if not i or conditions[i - 1]["attribute"] != condition["attribute"]:
            rows.append([condition["attribute"]])
        # The total would give away a single hidden cell by subtraction.
        hidden = condition["pairs"] - sum(
            g["pairs"]
            for j, g in enumerate(condition["groups"])
            if j in shown and g["pairs"] >= least
        )
        overall = loss(round(condition["auc"], 3) if public else condition["auc"])
        if public and 0 < hidden < least:
            overall = "\u2013"
        cells = [
            "\u2013"
            if auc is None
            else tag(
                "td",
                loss(auc),
                style=f"background:rgba(230,130,0,{0.75 * (max(known[i]) - auc) / scale:.2f})",
            )
            for auc in values
        ]
        rows.append(
            [condition["condition"].replace(f"{condition['attribute']}=", ""), overall, *cells]
        )
    header = ["Condition", "All", *(groups[i]["group"] for i in shown)]
    return join(
        [tag("h3", SIDE_TITLES[side]), table(header, rows), left_out(len(shown), len(named))]
    )


def coverage(facts: Facts, least: int) -> Html:
    sides = [facts["sides"][side]["coverage"] for side in SIDES]
    rows = [
        [
            title,
            *(
                f"{c[key]:,}" if c[key] >= least or "pairs" not in key else f"under {least}"
                for c in sides
            ),
        ]
        for key, title in (
            ("pairs", "Pairs"),
            ("pairs_in_cells", "Pairs with one group and known conditions"),
            ("pairs_in_complete_strata", "Pairs that the bias rests on"),
            ("strata", "Combinations of conditions (strata)"),
            ("complete_strata", "Strata that hold every group"),
        )
    ]
    return table(["", *SIDE_TITLES.values()], rows)


def method(facts: Facts) -> Html:
    paragraphs = (
        "Accuracy is the AUC-ROC: the chance that a same-person (positive) pair scores above a "
        "different-people (negative) pair. A tie counts one half.",
        "Groups are compared only under the same conditions, such as age, pose or glasses. In each "
        "combination of conditions that holds every group, a group's discrimination is how far its "
        "AUC falls below the best group's. That is averaged over the combinations, and "
        "the bias is the largest average less the smallest.",
        "Even a fair system scores some bias by chance. The noise floor is the bias that a fair "
        "system would stay under 95% of the time on these pairs.",
        "The p-values come from another measure, which stays sharp when the AUC is near 1: where "
        "each pair ranks among the pairs of its own kind, both on average and in the worst 2%. A "
        "p-value is how often a fair system would show a gap as clear, allowing for the number of "
        "groups. So a gap can be real while the bias's interval starts at 0. All of these treat "
        "people, and not pairs, as the sample.",
        "A gap that could be chance is no proof of fairness. Nothing here covers groups or "
        "conditions that were not labelled.",
    )
    return join(
        [
            *(tag("p", text) for text in paragraphs),
            tag("p", f"Signature: {facts['signature']}; seed {facts['seed']}", cls="small"),
        ]
    )
