"""What a trial settles about a model's input, and what is left in doubt when all is embedded."""

from dataclasses import replace

import numpy as np

from ..io.provenance import Caveat
from ..metrics.arrays import Array
from .alignment import has_eyes_in_place
from .cropping import Framing
from .models import FEEDING, FaceModel
from .results import Detection, FeedingTrial
from .sample import Sample
from .separation import RECOGNISES

# Strangers' cosines lie near 0 for a face model that gets the input it was trained on.
_SUSPICIOUS_COSINE, _ENOUGH_PHOTOS = 0.4, 50
_LOOKED_AT, _FEWEST_LOOKED_AT, _EYES_IN_PLACE = 64, 16, 0.6
_MANY_FACELESS = 0.1


def looks_unaligned(framing: Framing, sample: Sample, trial: FeedingTrial | None) -> bool:
    """With no detector. A model of another size or zoom may have a layout of its own."""
    if framing.detector.kind != "none" or not framing.published:
        return False
    if (framing.size, framing.zoom) != (112, 1) and (not trial or trial.telling):
        return False
    crops, _ = sample.first(_LOOKED_AT, least=_FEWEST_LOOKED_AT)
    return sum(map(has_eyes_in_place, crops)) < _EYES_IN_PLACE * len(crops)


def settled(model: FaceModel, trial: FeedingTrial | None) -> FaceModel:
    """Fed in the best way, if that was left to us; and with less assumed, if the trial shows it."""
    if not (trial and model.feedings):
        return model
    feeding = model.feedings.present
    if model.feedings.chooses and trial.best != feeding and trial.separation >= RECOGNISES:
        feeding, model = trial.best, model.fed_with(trial.best)
    if not trial.telling:
        return model
    possible = [trial.best, *trial.close]
    confirmed = [
        key
        for key in FEEDING
        if all(getattr(own, key) == getattr(feeding, key) for own in possible)
    ]
    return replace(model, assumed=[key for key in model.assumed if key not in confirmed])


def typical_cosine(vectors: Array) -> float:
    others = np.random.default_rng(0).permutation(len(vectors))[:2000]
    return float(np.median((vectors[others[1:]] * vectors[others[:-1]]).sum(axis=1)))


def feeding_doubts(
    model: FaceModel, trial: FeedingTrial | None, is_unaligned: bool
) -> list[Caveat]:
    """Of a model that is `settled`. On faces that are out of place, a trial proves nothing."""
    if is_unaligned:
        return ["unaligned"]
    if not (feedings := model.feedings):
        return []
    if trial and trial.telling and not feedings.chooses and trial.beaten(feedings.present):
        return ["outdone"]
    # Whoever gives the scaling and no --bgr has most likely looked that up too.
    keys = FEEDING if feedings.chooses else ("mean", "std")
    return ["guessed"] if any(key in model.assumed for key in keys) else []


def is_questioned(model: FaceModel, trial: FeedingTrial | None) -> bool:
    """The user's way clearly lost, in a trial on too few people to prove anything."""
    if not (trial and model.feedings) or model.feedings.chooses or trial.telling:
        return False
    return bool(trial.beaten(model.feedings.present) and trial.separation >= RECOGNISES)


def final_doubts(
    earlier: list[Caveat], trial: FeedingTrial | None, vectors: Array, detection: Detection
) -> list[Caveat]:
    if len(detection.no_face) > _MANY_FACELESS * detection.images:
        return ["faceless", *earlier]
    # Some models' cosines are all high. With the people known, the trial has seen that it works.
    is_explained = {"unaligned", "outdone"} & set(earlier) or (trial and trial.people)
    if is_explained or len(vectors) < _ENOUGH_PHOTOS:
        return earlier
    return [*earlier, "alike"] if typical_cosine(vectors) > _SUSPICIOUS_COSINE else earlier
