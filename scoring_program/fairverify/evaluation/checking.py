"""A conclusion must hold with and without what is suspect. See docs/wrong-labels.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from ..errors import Notice, count, few_quoted
from ..io.annotations import Annotations
from ..io.columns import Column
from ..labels.corrections import LabelCorrection
from ..labels.relabelling import Relabelling
from ..labels.search import Kind, Suspect, find_suspects
from ..metrics.sweep.tiles import Sweep
from ..stats.recommended import HeldGroup
from .conclusions import Clauses, conclusions, gap_claims
from .entrants import Entrant
from .planning import Plan, population_of
from .study import StudiedSystem, Study, study


@dataclass(frozen=True)
class Checked:
    study: Study  # as labelled, less what cannot be concluded
    without: Study | None  # with every suspect put right, if there are any
    suspects: list[Suspect]
    conclusions: Clauses  # in those two
    exact_copies: list[str]
    rulings: list[LabelCorrection]

    @property
    def is_withheld(self) -> bool:
        return not _agree(self.conclusions)


def _agree(clauses: Clauses) -> bool:
    return all(one == other for one, other in clauses)


def _marked(suspects: list[Suspect], suffice: Callable[[list[Suspect]], bool]) -> list[Suspect]:
    """Each try is a study. So whole kinds are let off, and then the lesser half of the rest."""
    needed = suspects
    for kind in get_args(Kind)[::-1]:
        rest = [suspect for suspect in needed if suspect.kind != kind]
        needed = rest if 0 < len(rest) < len(needed) and suffice(rest) else needed
    while half := sum(suspect.weight > 0 for suspect in needed) // 2:
        if not suffice(rest := [s for at, s in enumerate(needed) if at < half or not s.weight]):
            break
        needed = rest
    remedies = {suspect.remedy for suspect in needed}
    others = [suspect for suspect in suspects if suspect.remedy not in remedies]
    return [replace(suspect, decisive=True) for suspect in needed] + others


def _withheld(system: StudiedSystem, without: StudiedSystem) -> StudiedSystem:
    groups = [HeldGroup(row.group) for row in system.recommended[0].groups]
    lacking = [row.group for row in groups]
    rows = [
        replace(row, threshold=None, set_by=None, fnmr=None, not_covered=lacking, groups=groups)
        for row in system.recommended
    ]
    holds = _agree([*gap_claims(system.gaps, without.gaps)])
    gaps = system.gaps if holds else replace(system.gaps, found=None)
    return replace(system, recommended=rows, gaps=gaps)


def checked_study(
    labels: Relabelling,
    entrants: Mapping[str, Entrant],
    plan_for: Callable[[Annotations], Plan],
    sweep: Sweep,
    seed: int,
) -> Checked:
    labels, copies = labels.without_copies([one.fingerprints() for one in entrants.values()])
    images, rows = labels.result()
    # As if those who have no image left had never been there.
    images = replace(images, subjects=Column.coded(images.subjects.tolist()))
    plan, entrants = plan_for(images), {name: one.only(rows) for name, one in entrants.items()}
    labelled, swept = study(images, plan, entrants, sweep, seed)
    text = f"{count(len(copies), 'exact copy', 'exact copies')} left out, so that each photo counts"
    labelled.warnings.extend(
        [Notice("exact-copies", f"{text} once: {few_quoted(copies)}.")] * bool(copies)
    )
    if not (suspects := find_suspects(images, list(swept.values()), labels)):
        return Checked(labelled, None, [], [], copies, labels.rulings)

    def without(some: list[Suspect]) -> Study:
        others, rows = Relabelling.of(images, [suspect.remedy for suspect in some]).result()
        narrow = replace(plan, population=population_of(others))
        left = rows, narrow.population, plan.targets, plan.score_threshold
        systems = {n: one.only(rows, partial(swept[n].only, *left)) for n, one in entrants.items()}
        return study(others, narrow, systems, sweep, seed)[0]

    def suffice(some: list[Suspect]) -> bool:
        reading = without(some)
        is_as = [_agree(conclusions(reading, end, swept)) for end in (labelled, other)]
        return is_as == [False, True]

    clauses = conclusions(labelled, other := without(suspects), swept)
    if not _agree(clauses):
        suspects = _marked(suspects, suffice)
        labelled = replace(labelled, systems=list(map(_withheld, labelled.systems, other.systems)))
    return Checked(labelled, other, suspects, clauses, copies, labels.rulings)
