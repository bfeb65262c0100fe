"""The text and tables of a submission's report, from `Result.to_dict()`."""

from ..metric.cells import SIDES
from ..metric.scores import SCORES
from ..result import Facts
from .formats import SUMMARIES, TITLES, number, p_text, percent, span
from .markup import Html, card, grid, join, small, table, tag

SIDE_TITLES = {"positive": "Same-person pairs", "negative": "Different-people pairs"}
_TASKS = {"positive": "recognising the same person", "negative": "telling different people apart"}


def finding(facts: Facts, least: int) -> Html:
    """Groups with fewer than `least` pairs are not named."""
    clear, unclear, unknown = [], [], []
    for side in SIDES:
        p_value = facts["p_value"][f"bias_{side}"]
        worst = max(facts["sides"][side]["groups"], key=lambda group: group["gap_interval"][0])
        if p_value is None:
            unknown.append(_TASKS[side])
        elif worst["gap_interval"][0] > 0:
            who = (
                f"the group \u201c{worst['group']}\u201d"
                if worst["pairs"] >= least
                else "one group"
            )
            clear.append((who, _TASKS[side]))
        else:
            unclear.append(_TASKS[side])
    clauses = []
    if len(clear) == 2 and clear[0][0] == clear[1][0]:
        harms = f"for {clear[0][0]}, both at {clear[0][1]} and at {clear[1][1]}"
    else:
        harms = " and ".join(f"for {who} at {task}" for who, task in clear)
    if clear:
        clauses.append(f"it does worse {harms}, by more than chance explains")
    if unclear:
        clauses.append(
            f"the gaps between groups at {' and at '.join(unclear)} are small enough to be chance"
        )
    if unknown:
        clauses.append(f"there are too few people to judge bias at {' or at '.join(unknown)}")
    digits = 2 if facts["accuracy"] < 0.9999 else 5
    return tag(
        "p",
        "This system scores a true match above a pair of strangers "
        f"{facts['accuracy']:.{digits}%} of the time. "
        f"Under like conditions, {'; '.join(clauses)}.",
        cls="finding",
    )


def cards(facts: Facts) -> Html:
    found = []
    for key in SCORES:
        notes = ["Higher is better." if key == "accuracy" else "Lower is better."]
        if "intervals" in facts:
            notes.append(f"95% interval: {span(facts['intervals'][key])}")
            if key != "accuracy":
                notes.append(
                    f"Noise floor: {number(facts['noise_floor'][key])}; p: "
                    f"{p_text(facts['p_value'][key])}"
                )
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
            f"{g['pairs']:,}",
        ]
        for g in groups
    )
    return table(["Group", "Discrimination", "Behind the best", "Pairs"], rows)


def rates(found: Facts) -> Html:
    shared = found["shared_threshold"]

    def rate(entry: Facts) -> object:
        if entry["rate"] is None:
            return "undefined"
        return _with(percent(entry["rate"]), " to ".join(map(percent, entry["interval"])))

    groups = table(
        ["Group", "Strangers accepted (FMR)", "True matches rejected (FNMR)"],
        ([g["group"], rate(g["fmr"]), rate(g["fnmr"])] for g in found["groups"]),
    )
    overall = [["Equal error rate (EER)", percent(found["eer"])]] + [
        [
            f"True matches accepted (TAR) at FMR {percent(row['target'])}",
            "too few pairs" if row["tar"] is None else percent(row["tar"]),
        ]
        for row in found["tar_at_fmr"]
    ]
    summaries = ([title, number(found[key], 4), fair] for key, (title, fair) in SUMMARIES.items())
    where = "above every score" if shared["threshold"] is None else f"at {shared['threshold']:.6g}"
    return join(
        [
            tag("h3", "Errors at one shared threshold"),
            tag(
                "p",
                f"With the threshold {where}, {percent(shared['fmr'])} of strangers are "
                "accepted overall. "
                "These rates are not adjusted for conditions. The ranges are 95% intervals.",
            ),
            groups,
            grid(
                [
                    table(["All pairs", "Rate"], overall),
                    table(["Summary of the groups' rates", "Value", "If equal"], summaries),
                ]
            ),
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
    shown = [i for i, group in enumerate(groups) if not public or group["pairs"] >= least]
    aucs = [
        [row["groups"][i]["auc"] if row["groups"][i]["pairs"] >= least else None for i in shown]
        for row in conditions
    ]
    if public:  # shading must not show what the three printed decimals hide
        aucs = [[auc and round(auc, 3) for auc in row] for row in aucs]
    known = [[auc for auc in row if auc is not None] for row in aucs]
    widest = max((max(row) - min(row) for row in known if row), default=0)
    # Never stretch the colours over less than chance alone would give.
    scale = max(widest, 2 * (facts["noise_floor"][f"bias_{side}"] or 0), 0.02 if public else 1e-9)
    digits = 3 if public or scale > 0.02 else 4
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
        overall = "\u2013" if public and 0 < hidden < least else number(condition["auc"], digits)
        cells = [
            "\u2013"
            if auc is None
            else tag(
                "td",
                number(auc, digits),
                style=f"background:rgba(230,130,0,{0.75 * (max(known[i]) - auc) / scale:.2f})",
            )
            for auc in values
        ]
        rows.append(
            [condition["condition"].replace(f"{condition['attribute']}=", ""), overall, *cells]
        )
    header = ["Condition", "All", *(groups[i]["group"] for i in shown)]
    return join([tag("h3", SIDE_TITLES[side]), table(header, rows)])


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
        "system would stay under 95% of the time on these pairs. The p-value is how often a fair "
        "system would show a gap as clear as this one. Both, like the intervals, treat people and "
        "not pairs as the sample.",
        "A gap that could be chance is no proof of fairness: the interval shows how large the true "
        "bias might be. Nothing here covers groups or conditions that were not labelled.",
    )
    return join(
        [
            *(tag("p", text) for text in paragraphs),
            tag("p", f"Signature: {facts['signature']}; seed {facts['seed']}", cls="small"),
        ]
    )
