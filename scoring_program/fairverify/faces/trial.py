"""Finding how a model takes its pixels: each way is tried, and the worst drop out first."""

from collections.abc import Sequence

import numpy as np

from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.cosines import unit_rows
from .feeding import Scaling
from .models import Feedings
from .results import Feeding, FeedingTrial, Rival
from .sample import Sample
from .separation import RECOGNISES, Pairing, margin, views_of

ROUNDS = (8, 16, 32, 64, 128)  # photos
_ENOUGH_TO_CHECK = 32  # where the user's own way leads by then, no other is clearly better
# One-sided. The first is met by every feeding in every round, so it is the stricter.
_DROPS_OUT, _IS_WORSE = 0.005, 0.01
_SAME_VECTORS = 0.998  # a cosine


class _Field:
    """The feedings that are still in the trial, with their vectors so far."""

    def __init__(self, feedings: Feedings, sample: Sample) -> None:
        self._feedings, self._sample, self.photos = feedings, sample, 0
        self.vectors: dict[Feeding, list[Array]] = {own: [] for own in feedings.possible}
        self.unusable: list[Feeding] = []

    def grow(self, crops: list[Array]) -> None:
        views = [views_of(crop) for crop in crops[self.photos :]]
        label, self.photos = f"Trying each way to feed it, on {len(crops)} photos", len(crops)
        for feeding in progress(list(self.vectors), label):
            found = np.array(list(self._sample.pool.map(self._feedings.network(feeding), views)))
            if np.isfinite(found).all() and found.any(axis=2).all():
                self.vectors[feeding] += [unit_rows(own) for own in found]
            else:  # half precision overflows on pixels that are far too large
                self.unusable.append(feeding)
                del self.vectors[feeding]

    def distinct(self) -> dict[Feeding, Array]:
        """A model may even out its input. Of feedings with one result, the first counts."""
        kept: dict[Feeding, Array] = {}
        for feeding, rows in self.vectors.items():
            own = np.array(rows)
            if not any(_agree(own[:, 0], other[:, 0]) for other in kept.values()):
                kept[feeding] = own
        return kept


def _agree(first: Array, second: Array) -> bool:
    # Less their mean, since a model that is fed very wrongly gives much the same vector for all.
    a, b = (own - own.mean(axis=0) for own in (first, second))
    return bool((a * b).sum() > _SAME_VECTORS * np.linalg.norm(a) * np.linalg.norm(b))


def _rivals(
    found: dict[Feeding, Array], best: Feeding, photos: int, alpha: float
) -> dict[Feeding, Rival]:
    rivals, top = {}, found[best][0]
    for feeding in (own for own in found if own != best):
        gap = margin(found[best], found[feeding])
        is_hopeless = top >= RECOGNISES and gap.value > top / 2
        is_worse = bool(is_hopeless or gap.is_clear(alpha))
        rivals[feeding] = Rival(feeding, photos, gap.value, gap.error, is_worse)
    return rivals


def _best(found: dict[Feeding, Array]) -> Feeding:
    return max(found, key=lambda own: found[own][0])


def _as_the_graph_shows(
    found: dict[Feeding, Array], shown: Sequence[Scaling]
) -> dict[Feeding, Array]:
    """Where the graph agrees with the leader, that rules out the other scalings."""
    agreed = {own: found[own] for own in found if any(own == s.feeding(own.bgr) for s in shown)}
    return agreed if _best(found) in agreed else found


def try_feedings(feedings: Feedings, sample: Sample) -> FeedingTrial | None:
    """None where the photos are too few, or no feeding gives usable vectors."""
    field, rivals = _Field(feedings, sample), dict[Feeding, Rival]()
    for size in ROUNDS:
        crops, people = sample.first(size, least=ROUNDS[0])
        if not crops:
            return None
        field.grow(crops)
        if not (vectors := field.distinct()):
            return None
        pairing = Pairing.of(people, list(vectors.values()))
        found = {feeding: pairing.separations(own) for feeding, own in vectors.items()}
        is_last = size == ROUNDS[-1] or len(sample.first(size + 1)[0]) <= size
        if not feedings.chooses and size >= _ENOUGH_TO_CHECK:
            is_last |= _best(found) == feedings.present
        if is_last:
            found = _as_the_graph_shows(found, feedings.shown)
        best = _best(found)
        now = _rivals(found, best, len(crops), _IS_WORSE if is_last else _DROPS_OUT)
        rivals = {own: rival for own, rival in rivals.items() if rival.clearly_worse} | now
        for feeding in (own for own in now if now[own].clearly_worse):
            del field.vectors[feeding]
        if is_last or all(own.clearly_worse for own in now.values()):
            break
    nearest = sorted(rivals.values(), key=lambda own: (own.clearly_worse, -own.photos, own.behind))
    nearest += [Rival(own, len(crops), None, None, True) for own in field.unusable]
    is_telling = bool(pairing.is_varied and found[best][0] >= RECOGNISES)
    return FeedingTrial(
        len(crops), pairing.people, best, float(found[best][0]), is_telling, nearest
    )
