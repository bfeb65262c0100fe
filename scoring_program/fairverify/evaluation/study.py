"""Systems measured on every pair of some labelled images, and the choice between them.

A `Study` is what `fairverify evaluate --json` prints.
"""

import operator
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from ..encoding import Hidden, IfAny
from ..errors import Notice, count, first_few, quote
from ..io.annotations import Annotations
from ..io.provenance import Provenance
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher
from ..metrics.ranked import ShortTailError, cut_below, negative_pairs, positive_pairs
from ..metrics.shapes import NO_SCORES, Interval, PerScore
from ..metrics.sweep.every_pair import EveryPair, every_pair
from ..metrics.sweep.tail import find_tail
from ..metrics.sweep.tiles import Sweep
from ..scoring.assessment import Assessed
from ..stats.bootstrap import VERDICT_SEED, Bootstrap
from ..stats.changes import Change, changes
from ..stats.choice import Choice, Merits, choose
from ..stats.clusters import effective_people
from ..stats.finding import Finding, SmallGroup, conclude, small_group
from ..stats.performance import Performance
from ..stats.recommended import Recommendation
from ..stats.worst_group import EveryGroupPoint
from .cautions import merged_warnings, pipeline_warnings, twin_warnings
from .drawn_list import DrawnList
from .entrants import Entrant, Pending
from .planning import Plan
from .points import Identification, Point, WorstPairs, identification_at, point_at, worst_pairs
from .shelf import shelve

_MANY_FAILURES = 0.02  # of a group's images
_BLAS_LIMIT = threading.Lock()  # it is the whole process's, and must be put back in order


@dataclass(frozen=True)
class GroupSize:
    group: str
    people: int
    images: int
    positive_pairs: int
    negative_pairs: int
    more_people: int  # about how many more it needs, if it is too small to judge


@dataclass(frozen=True)
class GroupFailures:
    group: str
    images: int
    rate: float


@dataclass(frozen=True)
class Failures:
    """The images with no usable vector. Every pair with one is rejected."""

    images: int
    rate: float
    groups: list[GroupFailures]
    ids: list[str]


@dataclass(frozen=True, kw_only=True)
class StudiedSystem:
    name: str
    worst_fnmr: float | None  # that of the first of `every_group`
    gaps: Finding
    failures: Failures
    recommended: list[Recommendation]
    points: list[Point]
    every_group: list[EveryGroupPoint]
    identification: list[Identification]
    scores: PerScore[float | None]
    score_intervals: PerScore[Interval] | None
    worst_pairs: WorstPairs
    embedding: IfAny[Provenance] = None  # for vectors from `embed`


@dataclass(frozen=True, kw_only=True)
class Study:
    format: int = 1
    warnings: list[Notice]
    metric: str
    images: int
    people: int
    positive_pairs: int
    negative_pairs: int
    given: list[str]  # the conditions that `scores` are adjusted for
    listed_pairs: int  # that `scores` rest on
    seed: int
    main_point: int  # the place in `points` of the one that the finding is about
    groups: list[GroupSize]
    systems: list[StudiedSystem]
    choice: IfAny[Choice] = None
    against: IfAny[str] = None  # the old release
    changes: IfAny[list[Change]] = None
    regressions: Hidden[int | None] = None  # None: none was shown, but a new release fails


@dataclass(frozen=True, eq=False)
class _Outcome:
    system: StudiedSystem
    merits: Merits | None
    pairs: EveryPair
    performance: Performance | None  # it is large, so only the old release's is kept
    changes: list[Change]
    warnings: list[Notice]


@dataclass(frozen=True, eq=False)
class _Bench:
    """What all the systems share."""

    images: Annotations
    plan: Plan
    systems: int
    sweep: Sweep
    seed: int
    # Made before any thread starts, since it can deadlock with one that imports.
    blas: ThreadpoolController = field(default_factory=ThreadpoolController)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.of(len(self.plan.population.photos), VERDICT_SEED)

    @cached_property
    def listed(self) -> DrawnList:
        return DrawnList.draw(self.images, self.seed)

    @cached_property
    def tested(self) -> DrawnList:
        is_listed = self.seed == VERDICT_SEED
        return self.listed if is_listed else DrawnList.draw(self.images, VERDICT_SEED)

    def _assess(self, matcher: Matcher, works: Array) -> list[Assessed | None]:
        """On the list of the scores, and then on that of the finding, if it is another."""
        lists = dict.fromkeys([self.listed, self.tested])
        return [drawn.assess(matcher, works, self.seed, self.systems) for drawn in lists]

    @cached_property
    def sizes(self) -> list[GroupSize]:
        population, sizes = self.plan.population, []
        for name, photos in zip(population.group_names, population.group_photos, strict=True):
            people, paired = int((photos > 0).sum()), int((photos > 1).sum())
            small = small_group(name, people, paired)
            counts = people, int(photos.sum()), positive_pairs(photos), negative_pairs(photos)
            sizes.append(GroupSize(name, *counts, small.more_people if small else 0))
        return sizes

    def _swept(self, name: str, matcher: Matcher, works: Array, room: float) -> Pending:
        plan, form = self.plan, "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        # The tiles' shares add up to 1 but for rounding, and a bar must not pass its total.
        with progress(None, f"Every pair of {name}", total=1.001, bar_format=form) as bar:
            where = plan.targets, plan.score_threshold, room
            tail = find_tail(matcher, plan.population, works, *where, self.sweep, bar.update)
        return partial(every_pair, matcher, plan.population, works, *tail)

    def measure(self, name: str, entrant: Entrant, old: Performance | None) -> _Outcome:
        matcher, works, warnings = entrant.prepared(self.plan.by_distance)
        provenance, told = entrant.provenance()
        warnings = told + warnings
        population, on_list, earlier = self.plan.population, None, entrant.earlier
        # Draws of few people stray far from the threshold, and need more of the tail.
        room = 1.15 + 25 / effective_people(population.photos) ** 0.5
        with ThreadPoolExecutor(1) as beside:
            while True:
                try:
                    pairs = earlier or self._swept(name, matcher, works, room)
                    # The sweep uses every core, and what follows it only one.
                    on_list = on_list or beside.submit(self._assess, matcher, works)
                    # Idle BLAS threads spin, on the core that the list needs.
                    with _BLAS_LIMIT, self.blas.limit(limits=1, user_api="blas"):
                        outcome = self._outcome(name, pairs(), old, on_list, provenance, warnings)
                    break
                except ShortTailError:
                    room, earlier = 4 * room, None
        whole_tail = None if entrant.earlier else shelve(outcome.pairs.non_mated)
        return replace(outcome, pairs=outcome.pairs.shelved(whole_tail))

    def _outcome(
        self,
        name: str,
        pairs: EveryPair,
        old: Performance | None,
        assessing: Future[list[Assessed | None]],
        provenance: Provenance | None,
        warnings: list[Notice],
    ) -> _Outcome:
        plan = self.plan
        cuts = [
            cut_below(plan.score_threshold or 0) if target is None else pairs.everyone.cut(target)
            for target in plan.points
        ]
        performance = Performance(pairs.ranked, cuts[plan.main], plan.targets, self.bootstrap)
        every_group, points = performance.every_group, []
        merits = performance.merits() if self.systems > 1 else None
        for target, cut in zip(plan.points, cuts, strict=True):
            threshold = plan.threshold if target is None else pairs.threshold(cut)
            points.append(point_at(pairs, performance.tallies(cut), cut, target, threshold or 0.0))
        searches = list(map(partial(identification_at, pairs), cuts, points))
        small = [SmallGroup(g.group, g.people, g.more_people) for g in self.sizes if g.more_people]
        on_list, tested = assessing.result()[0], assessing.result()[-1]
        tests = tested.score_tests if tested else None
        uncertainty = on_list.assessment.uncertainty if on_list else None
        system = StudiedSystem(
            name=name,
            worst_fnmr=every_group[0].worst_fnmr,
            gaps=conclude(performance, tests, small, bool(self.tested.given), self.systems),
            failures=_failures(pairs, self.images.ids),
            recommended=performance.recommended,
            points=points,
            every_group=every_group,
            identification=searches,
            scores=on_list.assessment.scores if on_list else NO_SCORES,
            score_intervals=uncertainty.intervals if uncertainty else None,
            worst_pairs=worst_pairs(pairs, performance.cut, self.images),
            embedding=provenance,
        )
        warnings = warnings + plan.point_warnings(points) + _failure_warnings(system.failures)
        warnings += _ungrouped_warnings(pairs, points[plan.main].false_non_matches)
        return _Outcome(
            system,
            merits,
            pairs,
            performance if name == plan.against else None,
            changes(name, old, performance, self.systems - 1) if old else [],
            warnings,
        )


def _failures(pairs: EveryPair, ids: list[str]) -> Failures:
    population, failed = pairs.population, np.flatnonzero(~pairs.works)
    by_group = population.images_by_group(failed)
    rates = by_group / population.images_by_group()
    rows = list(map(GroupFailures, population.group_names, by_group.tolist(), rates.tolist()))
    return Failures(len(failed), len(failed) / len(ids), rows, [ids[image] for image in failed])


def _failure_warnings(failures: Failures) -> list[Notice]:
    ids = (quote(name, 100) for name in failures.ids)
    text = (
        f"No face or no vector for {count(failures.images, 'image')}, whose pairs all count as "
        f"rejected, and are in no FMR: {first_few(ids, failures.images)}."
    )
    most = max(failures.groups, key=lambda group: group.rate, default=None)
    if most and most.rate >= _MANY_FAILURES:
        text += f" They include {most.rate:.0%} of the images of {quote(most.group)}."
    return [Notice("failures-to-acquire", text)] if failures.images else []


def _ungrouped_warnings(pairs: EveryPair, rejected: int) -> list[Notice]:
    first, second = (pairs.population.group[end] for end in pairs.mated[:2])
    is_across = (first != second) & (np.minimum(first, second) >= 0)
    people = len(np.unique(pairs.population.person[pairs.mated.first[is_across]]))
    text = (
        f"The images of {count(people, 'person', 'people')} lie in several groups. So "
        f"{count(is_across.sum(), 'mated pair')}, with {is_across[:rejected].sum():,} of the "
        f"{rejected:,} false non-matches, count overall and in no group."
    )
    return [Notice("pairs-in-no-group", text)] * bool(people)


def study(
    images: Annotations, plan: Plan, entrants: Mapping[str, Entrant], sweep: Sweep, seed: int
) -> tuple[Study, dict[str, EveryPair]]:
    bench, population = _Bench(images, plan, len(entrants), sweep, seed), plan.population
    outcomes, old = dict[str, _Outcome](), None
    for name in sorted(entrants, key=lambda name: name != plan.against):  # the old release first
        outcomes[name] = bench.measure(name, entrants[name], old)
        old = old or outcomes[name].performance
    outcomes = {name: outcomes[name] for name in entrants}
    changed = [row for outcome in outcomes.values() for row in outcome.changes]
    systems = [outcome.system for outcome in outcomes.values()]
    is_lost = any(row.before is not None and row.after is None for row in changed)
    fails = any(s.gaps.advice in ("repair", "close") for s in systems if s.name != plan.against)
    merits = {name: outcome.merits for name, outcome in outcomes.items() if outcome.merits}
    warnings = merged_warnings({name: outcome.warnings for name, outcome in outcomes.items()})
    errors = {system.name: (system.points, system.worst_pairs) for system in systems}
    warnings += twin_warnings(errors, operator.eq, "give the same figures") + bench.listed.warnings
    warnings += pipeline_warnings({system.name: system.embedding for system in systems})
    figures = Study(
        warnings=images.warnings + plan.warnings + warnings,
        metric="euclidean" if plan.by_distance else "cosine",
        images=len(images.ids),
        people=int(np.count_nonzero(population.photos)),
        positive_pairs=positive_pairs(population.photos),
        negative_pairs=population.negatives,
        given=bench.listed.given,
        listed_pairs=len(bench.listed),
        seed=seed,
        main_point=plan.main,
        groups=bench.sizes,
        systems=systems,
        choice=choose(merits, plan.targets[0])
        if merits and any(s.worst_fnmr is not None for s in systems)
        else None,
        against=plan.against,
        changes=changed if old else None,
        regressions=sum(row.worse for row in changed) or (None if is_lost or fails else 0),
    )
    return figures, {name: outcome.pairs for name, outcome in outcomes.items()}
