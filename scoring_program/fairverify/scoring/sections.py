"""The parts of a submission's page."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..metrics.shapes import (
    BIAS_OF,
    SCORES,
    ErrorName,
)
from ..report.finding import (
    Wording,
    Writer,
)
from ..report.formats import (
    TITLES,
    number,
    span,
)
from ..report.markup import Html, card, join, tag
from ..stats.error_rates import GroupRates, Rates
from .results import Assessment, GroupScore
from .tables import group_table, rate_table


def writer_for(found: Assessment, least: int = 0) -> Writer | None:
    if found.gaps is None:
        return None
    fnmr = 1 - found.rates.shared_threshold.tar if found.rates else None
    bias = found.uncertainty.intervals if found.uncertainty else None
    return Writer(
        found.gaps,
        found.every_group,
        fnmr,
        False,
        least,
        bias,
        found.accuracy,
        found.embedding,
        found.failed or (),
    )


def in_words(found: Assessment, least: int = 0) -> Wording | None:
    """Groups with fewer than `least` pairs are not named. None: nothing was tested."""
    writer = writer_for(found, least)
    return writer.wording() if writer else None


T = TypeVar("T")
_SHOWN_GROUPS = 30
_BIAS = (
    "A group's discrimination is how far its AUC falls below the best group's, and the bias is "
    "the largest discrimination."
)
_BIAS_UNDER_CONDITIONS = (
    "The bias compares groups only under the same conditions, such as age, pose or glasses. In "
    "each combination of conditions that holds every group, a group's discrimination is how far "
    "its AUC falls below the best group's. That is averaged over the combinations, and the bias "
    "is the largest average less the smallest."
)


def worst_of(groups: Sequence[T], most: int, badness: Callable[[T], Any]) -> list[T]:
    """At most `most` groups, in their own order."""
    chosen = sorted(range(len(groups)), key=lambda place: badness(groups[place]))[-most:]
    return [groups[place] for place in sorted(chosen)]


def by_shift(group: GroupScore) -> tuple[float, float]:
    """The surest harms rank highest. Without a test, the discrimination must do."""
    if not (test := group.test):
        return 0, group.discrimination
    return 1 - test.p_value if test.worse and test.p_value is not None else 0, test.shift


def by_rate(group: GroupRates) -> float:
    return max(own.ratio_interval.low if own.ratio_interval else 0 for own in group.errors.values())


def left_out(shown: int, total: int) -> Html:
    text = f"These are the {shown} worst served of {total:,} groups. The JSON has them all."
    return tag("p", text, cls="small") if shown < total else Html()


def groups(every: list[GroupScore], public: bool = False) -> Html:
    shown = worst_of(every, _SHOWN_GROUPS, by_shift)
    return join([group_table(shown, public).html(), left_out(len(shown), len(every))])


def rates(found: Rates, kind: ErrorName, has_conditions: bool) -> Html:
    shown = worst_of(found.groups, _SHOWN_GROUPS, by_rate)
    return join(
        [rate_table(shown, kind, has_conditions).html(), left_out(len(shown), len(found.groups))]
    )


def cards(found: Assessment) -> Html:
    notes = {
        key: ["Higher is better." if key == "accuracy" else "Lower is better."] for key in SCORES
    }
    if tests := found.uncertainty:
        for key in SCORES:
            notes[key].append(f"95% interval: {span(tests.intervals[key])}")
        for side, key in BIAS_OF.items():
            notes[key].append(f"Noise floor: {number(tests.noise_floor[side])}")
    if bar := found.baseline:
        for key in SCORES:
            standing = "beaten" if bar.beaten[key] else "not beaten"
            notes[key].append(f"Baseline: {number(bar.scores[key])}, {standing}")
    each = (card(TITLES[key], number(found.scores[key]), *notes[key]) for key in SCORES)
    return tag("div", *each, cls="cards")


def method(found: Assessment) -> Html:
    paragraphs = (
        "Accuracy is the AUC-ROC: the chance that a same-person (positive) pair scores above a "
        "different-people (negative) pair. A tie counts one half.",
        _BIAS_UNDER_CONDITIONS if found.has_conditions else _BIAS,
        "Even a fair system scores some bias by chance. The noise floor is the bias that a fair "
        "system would stay under 95% of the time on these pairs.",
        "The p-values come from another measure, which stays sharp when the AUC is near 1: where "
        "each pair ranks among the pairs of its own kind, both on average and in the worst 2%. A "
        "p-value is how often a fair system would show a gap as clear, allowing for the number of "
        "groups. So a gap can be real while the bias's interval starts at 0. All of these treat "
        "people, and not pairs, as the sample. The finding makes its own tests, of one group "
        "against another, and allows for all of them. So its p-values differ from the tables'.",
        "A gap that could be chance is no proof of fairness. Nothing here covers groups or "
        "conditions that were not labelled.",
    )
    seed = f"; seed {found.uncertainty.seed}" if found.uncertainty else ""
    signature = tag("p", f"Signature: {found.signature}{seed}", cls="small")
    return join([*(tag("p", text) for text in paragraphs), signature])
