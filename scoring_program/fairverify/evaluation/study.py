"""Systems measured on every pair of some labelled images, and the choice between them."""

import operator
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..errors import Notice, count, first_few, quote
from ..io.annotations import Annotations
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher
from ..metrics.ranked import ShortTailError, cut_below
from ..metrics.shapes import NO_SCORES
from ..metrics.sweep.every_pair import EveryPair, every_pair
from ..metrics.sweep.population import Population, negative_pairs, positive_pairs
from ..metrics.sweep.tail import Tail, find_tail
from ..metrics.sweep.tiles import Sweep
from ..metrics.worst_group import left_out_warnings
from ..scoring.assessment import Assessed
from ..stats.bootstrap import Bootstrap
from ..stats.choice import Merits, choose
from ..stats.clusters import effective_people
from ..stats.concentration import miss_warnings, most_missed
from ..stats.finding import SmallGroup, conclude, small_group
from ..stats.performance import Performance
from ..stats.worst_group import overlooked_warnings
from .cautions import merged_warnings, pipeline_warnings, twin_warnings
from .drawn_list import DrawnList
from .entrants import Entrant
from .planning import Plan
from .points import identification_at, point_at, worst_pairs
from .results import Failures, GroupFailures, GroupSize, StudiedSystem, Study

_MANY_FAILURES = 0.02  # of a group's images


@dataclass(frozen=True, eq=False)
class _Outcome:
    system: StudiedSystem
    merits: Merits | None
    most_missed: list[int]  # people
    warnings: list[Notice]


@dataclass(frozen=True, eq=False)
class _Bench:
    """What all the systems share."""

    images: Annotations
    plan: Plan
    systems: int
    sweep: Sweep
    seed: int

    @property
    def population(self) -> Population:
        return self.plan.population

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.of(len(self.population.photos), self.seed)

    @cached_property
    def listed(self) -> DrawnList:
        return DrawnList.draw(self.images, self.seed)

    @cached_property
    def sizes(self) -> list[GroupSize]:
        population, sizes = self.population, []
        for name, photos in zip(population.group_names, population.group_photos, strict=True):
            people, paired, negatives = (
                (photos > 0).sum(),
                (photos > 1).sum(),
                negative_pairs(photos),
            )
            small = small_group(name, int(people), int(paired), negatives, self.plan.targets[0])
            counts = int(people), int(photos.sum()), positive_pairs(photos), negatives
            sizes.append(GroupSize(name, *counts, small.more_people if small else 0))
        return sizes

    def _failures(self, works: Array) -> Failures:
        population, failed = self.population, self.population.images_by_group(~works)
        rates = failed / population.images_by_group()
        rows = list(map(GroupFailures, population.group_names, failed.tolist(), rates.tolist()))
        ids = [self.images.ids[image] for image in np.flatnonzero(~works)]
        return Failures(len(ids), len(ids) / len(works), rows, ids)

    def _tail(self, name: str, matcher: Matcher, works: Array, room: float) -> Tail:
        plan, form = self.plan, "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        # The tiles' shares add up to 1 but for rounding, and a bar must not pass its total.
        with progress(None, f"Every pair of {name}", total=1.001, bar_format=form) as bar:
            where = plan.targets, plan.score_threshold, room
            return find_tail(matcher, self.population, works, *where, self.sweep, bar.update)

    def measure(self, name: str, entrant: Entrant) -> _Outcome:
        matcher, works, warnings = entrant.prepared(self.plan.by_distance)
        photos, on_list = self.population.photos, None
        # Draws of few people stray far from the threshold, and need more of the tail.
        room = 1.15 + 25 / effective_people(photos) ** 0.5
        with ThreadPoolExecutor(1) as beside:
            while True:
                try:
                    tail = self._tail(name, matcher, works, room)
                    # The sweep uses every core, and what follows it only one.
                    on_list = on_list or beside.submit(self._on_list, matcher, works)
                    pairs = every_pair(matcher, self.population, works, tail)
                    outcome = self._figures(name, pairs, works, on_list)
                except ShortTailError:
                    room *= 4
                else:
                    provenance, told = entrant.provenance()
                    system = replace(outcome.system, embedding=provenance)
                    return replace(
                        outcome, system=system, warnings=told + warnings + outcome.warnings
                    )

    def _on_list(self, matcher: Matcher, works: Array) -> Assessed | None:
        return self.listed.assess(matcher, works, self.seed, self.systems)

    def _figures(
        self, name: str, pairs: EveryPair, works: Array, listing: Future[Assessed | None]
    ) -> _Outcome:
        plan, images, ranked = self.plan, self.images, pairs.ranked
        cuts = [
            cut_below(plan.score_threshold or 0) if target is None else ranked.everyone.cut(target)
            for target in plan.points
        ]
        performance = Performance(ranked, cuts[plan.main], plan.targets, self.bootstrap)
        every_group, points = performance.every_group, []
        merits = performance.merits() if self.systems > 1 else None
        for target, cut in zip(plan.points, cuts, strict=True):
            threshold = plan.threshold if target is None else ranked.threshold(cut)
            points.append(point_at(pairs, performance.tallies(cut), cut, target, threshold or 0.0))
        searches = list(map(partial(identification_at, pairs), cuts, points))
        small = [SmallGroup(g.group, g.people, g.more_people) for g in self.sizes if g.more_people]
        on_list, failures = listing.result(), self._failures(works)
        tests, uncertainty = (
            on_list.score_tests if on_list else None,
            on_list and on_list.assessment.uncertainty,
        )
        system = StudiedSystem(
            name=name,
            worst_fnmr=every_group[0].worst_fnmr,
            gaps=conclude(performance, tests, small, bool(self.listed.given), self.systems),
            failures=failures,
            points=points,
            every_group=every_group,
            identification=searches,
            scores=on_list.assessment.scores if on_list else NO_SCORES,
            score_intervals=uncertainty.intervals if uncertainty else None,
            worst_pairs=worst_pairs(
                pairs, performance.cut, images.ids, images.subjects.words, plan.sign
            ),
        )
        warnings = plan.point_warnings(points) + _failure_warnings(failures)
        warnings += overlooked_warnings(every_group[0]) + [
            Notice(
                "threshold-set-by-small-group",
                f"The every-group threshold is set by {quote(group.group)}, which has only "
                f"{group.people:,} people, so it may be far off for others.",
            )
            for group in small
            if group.group == every_group[0].set_by
        ]
        return _Outcome(system, merits, most_missed(ranked.everyone, performance.cut), warnings)


def _failure_warnings(failures: Failures) -> list[Notice]:
    ids = (quote(name, 100) for name in failures.ids)
    text = (
        f"No face or no vector for {count(failures.images, 'image')}, whose pairs all count as "
        f"rejected: {first_few(ids, failures.images)}."
    )
    most = max(failures.groups, key=lambda group: group.rate, default=None)
    if most and most.rate >= _MANY_FAILURES:
        text += (
            f" They include {most.rate:.0%} of the images of {quote(most.group)}. That lowers its "
            "FMR too, which can flatter the gaps and the worst-group FNMR."
        )
    return [Notice("failures-to-acquire", text)] if failures.images else []


def study(
    images: Annotations, plan: Plan, entrants: Mapping[str, Entrant], sweep: Sweep, seed: int
) -> Study:
    bench, population = _Bench(images, plan, len(entrants), sweep, seed), plan.population
    outcomes = {name: bench.measure(name, entrant) for name, entrant in entrants.items()}
    systems = [outcome.system for outcome in outcomes.values()]
    merits = {name: outcome.merits for name, outcome in outcomes.items() if outcome.merits}
    warnings = merged_warnings({name: outcome.warnings for name, outcome in outcomes.items()})
    figures = {system.name: (system.points, system.worst_pairs) for system in systems}
    warnings += twin_warnings(figures, operator.eq, "give the same figures") + bench.listed.warnings
    warnings += pipeline_warnings({system.name: system.embedding for system in systems})
    missed = {name: outcome.most_missed for name, outcome in outcomes.items()}
    warnings += miss_warnings(missed, images.subjects.words)
    if len(systems) > 1:  # one system's finding names the small groups itself
        warnings += left_out_warnings(systems[0].every_group[0].left_out, plan.targets[0])
    return Study(
        warnings=images.warnings + plan.warnings + warnings,
        metric="euclidean" if plan.by_distance else "cosine",
        images=len(images.ids),
        people=len(population.photos),
        positive_pairs=positive_pairs(population.photos),
        negative_pairs=population.negatives,
        given=bench.listed.given,
        listed_pairs=len(bench.listed),
        seed=seed,
        main_point=plan.main,
        groups=bench.sizes,
        systems=systems,
        choice=choose(merits, plan.targets[0]) if merits else None,
    )
