"""Systems measured on every pair of some labelled images, and the choice between them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from ..errors import count, first_few, quote
from ..io.annotations import Annotations
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.every_pair import EveryPair, cut_below, every_pair
from ..metrics.matcher import Matcher
from ..metrics.population import Population, positive_pairs
from ..metrics.ranked import ShortTailError
from ..metrics.shapes import NO_SCORES
from ..metrics.sweep import Sweep
from ..metrics.tail import Tail, find_tail
from ..scoring.results import Assessment
from ..stats.bootstrap import Draws
from ..stats.choice import Merits, choose
from ..stats.concentration import miss_warnings, most_missed
from ..stats.finding import Errors, SmallGroup, conclude, small_group
from ..stats.worst_group import every_group_point, left_out_warnings, overlooked_warnings
from .cautions import merged_warnings, pipeline_warnings
from .drawn_list import PairList
from .entrants import Entrant
from .planning import Plan
from .points import errors_by_stratum, identification_at, point_at, tallies_at, worst_pairs
from .results import Failures, GroupFailures, GroupSize, StudiedSystem, Study

_MANY_FAILURES = 0.02  # of a group's images


@dataclass(frozen=True, eq=False)
class _Outcome:
    system: StudiedSystem
    merits: Merits | None
    most_missed: list[int]  # people
    warnings: list[str]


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
    def draws(self) -> Draws:
        return Draws.of(len(self.population.photos), self.seed)

    @cached_property
    def listed(self) -> PairList:
        return PairList.draw(self.images, self.seed)

    @cached_property
    def too_small(self) -> list[SmallGroup]:
        own = self.population
        groups = (
            small_group(name, int((n > 0).sum()), int((n > 1).sum()), pairs, self.plan.targets[0])
            for name, n, pairs in zip(
                own.group_names, own.group_photos, own.group_negatives, strict=True
            )
        )
        return [group for group in groups if group]

    def sizes(self) -> list[GroupSize]:
        own, more = self.population, {group.group: group.more_people for group in self.too_small}
        return [
            GroupSize(
                name, int((n > 0).sum()), int(n.sum()), positive_pairs(n), pairs, more.get(name, 0)
            )
            for name, n, pairs in zip(
                own.group_names, own.group_photos, own.group_negatives, strict=True
            )
        ]

    def _failures(self, works: Array) -> Failures:
        group, names = self.population.group + 1, self.population.group_names
        failed, sizes = (
            np.bincount(own, minlength=len(names) + 1)[1:] for own in (group[~works], group)
        )
        rows = list(map(GroupFailures, names, failed.tolist(), (failed / sizes).tolist()))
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
        room = 1.15 + 25 * float(np.sqrt(photos @ photos) / photos.sum())
        with ThreadPoolExecutor(1) as beside:
            while True:
                try:
                    tail = self._tail(name, matcher, works, room)
                    # The sweep uses every core, and what follows it only one.
                    on_list = on_list or beside.submit(self._on_list, matcher, works)
                    pairs = every_pair(matcher, self.population, works, tail)
                    found = self._figures(name, pairs, works, on_list)
                except ShortTailError:
                    room *= 4
                else:
                    origin, told = entrant.origin()
                    system = replace(found.system, embedding=origin)
                    return replace(found, system=system, warnings=told + warnings + found.warnings)

    def _on_list(self, matcher: Matcher, works: Array) -> Assessment | None:
        return self.listed.assess(matcher, works, self.seed)

    def _figures(
        self, name: str, pairs: EveryPair, works: Array, listing: Future[Assessment | None]
    ) -> _Outcome:
        plan, images = self.plan, self.images
        ranked, merits = pairs.ranked, None
        drawn = self.draws.worst_fnmr(ranked, plan.targets)
        cuts = [
            cut_below(plan.score_threshold or 0) if target is None else ranked.everyone.cut(target)
            for target in plan.points
        ]
        tallies, points = [tallies_at(pairs, cut) for cut in cuts], []
        for target, cut, own in zip(plan.points, cuts, tallies, strict=True):
            threshold = plan.threshold if target is None else ranked.threshold(cut)
            points.append(point_at(pairs, own, cut, target, threshold or 0.0))
        main, main_cut = points[plan.main], cuts[plan.main]
        every_group = [
            every_group_point(ranked, target, own, main_cut)
            for target, own in zip(plan.targets, drawn, strict=True)
        ]
        if self.systems > 1:
            merits = Merits.of(ranked, every_group[0], drawn[0], self.draws)
        by_stratum = partial(errors_by_stratum, pairs, main_cut, plan.conditions)
        failed = [g.name or "" for g in ranked.groups if 2 * g.misses(-np.inf) > g.misses(main_cut)]
        people, failures = images.subjects.words, self._failures(works)
        compared = {own.group: (1 - own.rate) ** 2 for own in failures.groups}
        errors = Errors(tallies[plan.main], main.fnmr, every_group[0], by_stratum, failed, compared)
        searches = list(map(partial(identification_at, pairs), cuts, points))
        on_list = listing.result()
        system = StudiedSystem(
            name=name,
            worst_fnmr=every_group[0].worst_fnmr,
            gaps=conclude(errors, on_list, self.too_small, bool(self.listed.given), self.systems),
            failures=failures,
            points=points,
            every_group=every_group,
            identification=searches,
            scores=on_list.scores if on_list else NO_SCORES,
            score_intervals=on_list.uncertainty.intervals
            if on_list and on_list.uncertainty
            else None,
            worst_pairs=worst_pairs(pairs, main_cut, images.ids, people, plan.sign),
        )
        warnings = plan.point_warnings(points) + _failure_warnings(failures)
        warnings += overlooked_warnings(every_group[0]) + [
            f"The every-group threshold is set by {quote(own.group)}, which has only "
            f"{own.people:,} people, so it may be far off for others."
            for own in self.too_small
            if own.group == every_group[0].set_by
        ]
        return _Outcome(system, merits, most_missed(ranked.everyone, main_cut), warnings)


def _failure_warnings(failures: Failures) -> list[str]:
    ids = (quote(name, 100) for name in failures.ids)
    text = (
        f"No face or no vector for {count(failures.images, 'image')}, whose pairs all count as "
        f"rejected: {first_few(ids, failures.images)}."
    )
    most = max(failures.groups, key=lambda own: own.rate, default=None)
    if most and most.rate >= _MANY_FAILURES:
        text += (
            f" They include {most.rate:.0%} of the images of {quote(most.group)}. That lowers its "
            "FMR too, which can flatter the gaps and the worst-group FNMR."
        )
    return [text] if failures.images else []


def _twin_warnings(systems: Sequence[StudiedSystem]) -> list[str]:
    return [
        f"{a.name} and {b.name} give the same figures, so they may be one system given twice."
        for a, b in combinations(systems, 2)
        if (a.points, a.worst_pairs) == (b.points, b.worst_pairs)
    ]


def study(
    images: Annotations, plan: Plan, entrants: Mapping[str, Entrant], sweep: Sweep, seed: int
) -> Study:
    bench, population = _Bench(images, plan, len(entrants), sweep, seed), plan.population
    outcomes = {name: bench.measure(name, entrant) for name, entrant in entrants.items()}
    systems = [own.system for own in outcomes.values()]
    merits = {name: own.merits for name, own in outcomes.items() if own.merits}
    warnings = merged_warnings({name: own.warnings for name, own in outcomes.items()})
    warnings += _twin_warnings(systems) + bench.listed.warnings
    warnings += pipeline_warnings({own.name: own.embedding for own in systems})
    missed = {name: own.most_missed for name, own in outcomes.items()}
    warnings += miss_warnings(missed, images.subjects.words)
    if len(systems) > 1:  # one system's finding names the small groups itself
        warnings += left_out_warnings(systems[0].every_group[0])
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
        groups=bench.sizes(),
        systems=systems,
        choice=choose(merits, plan.targets[0]) if merits else None,
    )
