"""How the order would differ: on the re-runs' scores, before an erratum, or without a cheat."""

from typing import Any

from fairverify import Reference
from fairverify.inputs.baseline import Baseline
from fairverify.metric.scores import SCORES

from ..verification.probe import PASSING
from ..verification.records import Record
from .standings import is_ranked, positions
from .teams import Contender

Row = dict[str, Any]


def _scores(row: Row) -> dict[str, float]:
    return {key: row[key] for key in SCORES}


def winners(rows: list[Row], places: dict[str, int] | None = None) -> list[str]:
    """The first among those that can win a prize."""
    eligible: dict[str, Any] = {
        row["team"]: (places or {}).get(row["team"], row["position"])
        for row in rows
        if row["eligible"]
    }
    return [team for team, place in eligible.items() if place == min(eligible.values())]


def order_warnings(
    rows: list[Row], records: dict[str, Record], bar: Baseline | None, ties: str
) -> list[str]:
    """Also fills in each row's `rerun_position`."""
    ranked = [row for row in rows if row["position"]]
    again = {row["team"]: _scores(row) for row in ranked}
    for team, scores in again.items():
        record = records.get(team)
        if record and record.verdict == "reproduced" and record.rerun and record.scores:
            for key in SCORES:  # as a difference, since the labels may have been amended since
                scores[key] += record.rerun[key] - record.scores[key]
    places, warnings = positions(again, ties), []
    for row in rows:
        row["rerun_position"] = places.get(row["team"])
    if moved := [row for row in ranked if row["rerun_position"] != row["position"]]:
        moves = ", ".join(
            f"{r['team']} from {r['position']} to {r['rerun_position']}" for r in moved
        )
        warnings.append(
            f"The re-runs' scores, though within the tolerances, would change the order: {moves}."
        )
    warnings += [
        f"On its re-run's scores, {row['team']} would not beat the baseline."
        for row in ranked
        if bar and row["eligible"] and not all(bar.beaten(again[row["team"]]).values())
    ]
    sound = {
        row["team"]: _scores(row)
        for row in ranked
        if row["verification"] in (None, "reproduced") and row["probe"] in (None, *PASSING)
    }
    if (others := winners(rows, positions(sound, ties))) != winners(rows):
        warnings.append(
            "Entries that failed verification shift the others' ranks. Without them, the prize "
            f"would go to {' and '.join(others)}. To take one out, exclude it in --decisions."
        )
    return warnings


def add_history(
    rows: list[Row], entries: list[Contender], earlier: list[Reference], ties: str
) -> None:
    """Each row's position and scores before each amendment, under the baseline of that time."""
    for row in rows:
        row["before_errata"] = []
    for number, state in enumerate(earlier):
        scores = {e.team: own for e in entries if e.earlier and (own := e.earlier[number])}
        places = positions(
            {t: own for t, own in scores.items() if is_ranked(own, state.baseline)}, ties
        )
        for row in rows:
            then: Row = scores.get(row["team"]) or dict.fromkeys(SCORES)
            row["before_errata"].append({"position": places.get(row["team"]), **then})
