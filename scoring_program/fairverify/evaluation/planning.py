"""Before any sweep: which targets these images can show, and whether the work is within limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.annotations import Annotations
from ..metrics.ranked import FEWEST_FALSE_MATCHES, USUAL_FMR, can_show, positive_pairs
from ..metrics.sweep.population import Population
from ..metrics.sweep.tail import MOST_MATCHES
from ..scoring.rates import NEAR_TARGET
from ..stats.worst_group import usual_target
from .points import Point

MOST_IMAGES, MOST_POSITIVES = 1_000_000, 50_000_000
MOST_GROUPS, MOST_CONDITIONS = 200, 1000
_POWERS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def population_of(images: Annotations) -> Population:
    groups, conditions = map(
        images.classes, (images.protocol.protected, images.protocol.legitimate)
    )
    if len(set(groups.labels)) < len(groups.labels):
        raise FairverifyError("Two groups would have one name. Take the commas out of the values.")
    people = images.subjects
    return Population(people.codes, groups.codes, groups.labels, conditions, len(people.words))


def _require_within_limits(population: Population) -> None:
    positives = positive_pairs(population.photos)
    if (images := len(population.person)) > MOST_IMAGES:
        problem = (
            f"There are {images:,} images, over the limit of {MOST_IMAGES:,}. Use fewer people."
        )
    elif (groups := len(population.group_names)) > MOST_GROUPS:
        problem = (
            f"There are {groups:,} groups, over the limit of {MOST_GROUPS}. Name fewer columns in "
            "--by, or merge their values."
        )
    elif not positives:
        problem = (
            "No person has two images, so no match can be missed. Exact copies count once. Check "
            "which column or folder is the person."
        )
    elif not population.negatives:
        problem = (
            "All the images show one person, so no match can be false. Check which column or "
            "folder is the person."
        )
    elif positives > MOST_POSITIVES:
        problem = (
            f"There are {positives:,} same-person pairs, over the limit of {MOST_POSITIVES:,}. One "
            f"person has {population.photos.max():,} images. Keep fewer of each."
        )
    else:
        return
    raise FairverifyError(problem)


def _default_targets(population: Population, is_gated: bool) -> list[float]:
    first = usual_target(population.group_negatives) or usual_target([population.negatives])
    first = USUAL_FMR if is_gated else first
    stricter = [power for power in _POWERS if first and power < first]
    return [first or _POWERS[0], *(t for t in stricter if can_show(population.negatives, t))]


def _can_choose(population: Population, target: float) -> bool:
    has_pairs = can_show(max(population.group_negatives, default=0), target)
    return has_pairs and any(map(positive_pairs, population.group_photos))


def _target_warnings(population: Population, targets: list[float], is_given: bool) -> list[Notice]:
    warnings: list[Notice] = [
        Notice(
            "target-too-strict",
            f"An FMR of {target:g} allows under {FEWEST_FALSE_MATCHES} false matches among these "
            f"{population.negatives:,} negative pairs, so its figures are mostly luck.",
        )
        for target in targets
        if not can_show(population.negatives, target)
    ]
    if not is_given and targets[0] > USUAL_FMR:
        text = (
            f"These pairs are too few for the usual FMR of {USUAL_FMR:g}, so the target is "
            f"{targets[0]:g}, at which there are fewer misses."
        )
        warnings.append(Notice("target-loosened", text))
    return warnings


def _group_warnings(population: Population) -> list[Notice]:
    names, warnings = population.group_names, []
    if len(names) == 1:
        text = f"There is only one group, {quote(names[0])}. Check --by and --labels."
        warnings.append(Notice("one-group", text))
    if ungrouped := int((population.group < 0).sum()):
        text = f"{count(ungrouped, 'image')} in no group: counted in overall rates only."
        warnings.append(Notice("images-in-no-group", text))
    return warnings


@dataclass(frozen=True, eq=False)
class Plan:
    population: Population
    targets: list[float]  # of the every-group thresholds. A choice is made at the first
    points: list[float | None]  # each one's target, or None for `threshold`
    threshold: float | None
    by_distance: bool
    against: str | None  # the old release
    warnings: list[Notice]

    @classmethod
    def of(
        cls,
        fmr: Sequence[float],
        threshold: float | None,
        by_distance: bool,
        systems: Collection[str],
        against: str | None,
        is_gated: bool,
        images: Annotations,
    ) -> "Plan":
        """Behind a gate, the default target is not loosened to suit the pairs."""
        if against is not None and (against not in systems or len(systems) < 2):
            raise FairverifyError(
                f"To test for regressions against {quote(against)}, give it and a new release. The "
                f"systems are: {few_quoted(systems)}."
            )
        chooses = len(systems) > 1 and against is None
        population = population_of(images)
        _require_within_limits(population)
        if (conditions := len(population.conditions.labels)) > MOST_CONDITIONS:
            raise FairverifyError(
                f"--given has {conditions:,} combinations of values, over the limit of "
                f"{MOST_CONDITIONS:,}. Put numbers, such as ages, into a few bands."
            )
        if by_distance and threshold is not None and threshold < 0:
            raise FairverifyError("--threshold is a distance here, so it cannot be negative.")
        targets = list(fmr) or _default_targets(population, is_gated)
        negatives = population.negatives
        if threshold is not None and not fmr:
            targets = [next(t for t in (*targets, _POWERS[-1]) if t * negatives <= MOST_MATCHES)]
        if max(targets) * negatives > MOST_MATCHES:
            enough = next(power for power in _POWERS if power * negatives <= MOST_MATCHES)
            raise FairverifyError(
                f"An FMR of {max(targets):g} allows {max(targets) * negatives:,.0f} false matches "
                f"here, over the limit of {MOST_MATCHES:,}. Give --fmr {enough:g}, or lower."
            )
        if chooses and not _can_choose(population, targets[0]):
            raise FairverifyError(
                f"To choose at an FMR of {targets[0]:g}, a group needs "
                f"{FEWEST_FALSE_MATCHES / targets[0]:,.0f} negative pairs and a positive one. The "
                f"largest has {max(population.group_negatives, default=0):,} negative pairs. Give "
                "a higher --fmr first, or add people."
            )
        warnings = _target_warnings(population, targets, bool(fmr)) + _group_warnings(population)
        if threshold is not None and chooses:
            text = (
                "Each model has a scale of its own, so one threshold may suit one and not another. "
                f"The choice is made at an FMR of {targets[0]:g}."
            )
            warnings.append(Notice("one-threshold-for-several", text))
        points: list[float | None] = [*targets] if threshold is None else [*fmr, None]
        return cls(population, targets, points, threshold, by_distance, against, warnings)

    @property
    def main(self) -> int:
        """The point that the finding is about: the deployed threshold, or else the first."""
        return 0 if self.threshold is None else len(self.points) - 1

    @property
    def score_threshold(self) -> float | None:
        """Distances are negated, so that a higher score is always a closer match."""
        return -self.threshold if self.threshold and self.by_distance else self.threshold

    def point_warnings(self, points: Sequence[Point]) -> list[Notice]:
        warnings = []
        for point in points:
            if point.target is None and (point.fmr, point.fnmr) in ((0, 1), (1, 0)):
                text = (
                    f"The threshold {point.threshold:g} {'accepts' if point.fmr else 'rejects'} "
                    "every pair. Check it, and --metric."
                )
                warnings.append(Notice("threshold-out-of-range", text))
            elif (
                point.target
                and can_show(self.population.negatives, point.target)
                and point.fmr < NEAR_TARGET * point.target
            ):
                text = (
                    f"No threshold gives an FMR near {point.target:g}, since scores are tied or "
                    f"images failed. The nearest one below it gives {point.fmr:.3g}."
                )
                warnings.append(Notice("target-not-reached", text))
        return warnings
