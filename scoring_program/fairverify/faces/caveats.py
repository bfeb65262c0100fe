"""What a preprocessing search settles, and the caveats that are left when all is embedded.

A caveat is a warning whose code is one of `io.provenance.Caveat`.
"""

from dataclasses import replace

import numpy as np

from ..errors import Notice, count, in_series
from ..metrics.arrays import Array
from .alignment import has_eyes_in_place
from .cropping import Detection, Framing
from .d_prime import RECOGNISES
from .models import FaceModel
from .preprocessing import PIXEL_KEYS
from .search import PreprocessingSearch, Sample

# Non-mated cosines lie near 0 for a face model that gets the input it was trained on.
_SUSPICIOUS_COSINE, _ENOUGH_PHOTOS = 0.4, 50
_LOOKED_AT, _FEWEST_LOOKED_AT, _EYES_IN_PLACE = 64, 16, 0.6
_MANY_FACELESS = 0.1
UNALIGNED = Notice(
    "unaligned",
    "With --detector none, the faces must be aligned already, but in many of these the eyes are "
    "not where the model expects them. Leave out --detector none.",
)


def looks_unaligned(framing: Framing, sample: Sample, search: PreprocessingSearch | None) -> bool:
    """With no detector. A model of another size or zoom may have a layout of its own."""
    if framing.detector.kind != "none" or not framing.published:
        return False
    if (framing.size, framing.zoom) != (112, 1) and (not search or search.telling):
        return False
    crops, _ = sample.first(_LOOKED_AT, least=_FEWEST_LOOKED_AT)
    return sum(map(has_eyes_in_place, crops)) < _EYES_IN_PLACE * len(crops)


def settled(model: FaceModel, search: PreprocessingSearch | None) -> FaceModel:
    """With the best preprocessing, if that was left to us; and less assumed, where it is shown."""
    if not (search and model.space):
        return model
    pixels = model.space.present
    if model.space.chooses and search.best != pixels and search.separation >= RECOGNISES:
        pixels, model = search.best, model.with_pixels(search.best)
    if not search.telling:
        return model
    confirmed = [
        key
        for key in PIXEL_KEYS
        if all(getattr(leader, key) == getattr(pixels, key) for leader in search.leaders)
    ]
    return replace(model, assumed=[key for key in model.assumed if key not in confirmed])


def _guessed(search: PreprocessingSearch | None) -> Notice:
    if search is None:
        why = "there are too few photos with a face to try each way"
    elif not search.telling:
        why = "these photos show too few people, or it hardly tells them apart in any way"
    else:
        why = f"{in_series(search.leaders, len(search.leaders))} are too close to call"
    return Notice(
        "guessed",
        f"How the model is fed is a guess, so the choice is unsure: {why}. Look up what the model "
        "takes, and give --preprocess PRESET, or --mean, --std and --bgr.",
    )


def search_warnings(model: FaceModel, search: PreprocessingSearch | None) -> list[Notice]:
    """Of a model that is `settled`, on faces that are in place."""
    if not (space := model.space):
        return []
    # Whoever gives the scaling and no --bgr has most likely looked that up too.
    keys = PIXEL_KEYS if space.chooses else ("mean", "std")
    guesses = [_guessed(search)] if any(key in model.assumed for key in keys) else []
    if space.chooses or not (search and search.beaten(space.present)):
        return guesses
    if search.telling:
        text = (
            f"The model tells people apart clearly better when it is fed {search.best} than it "
            f"does as it was fed here. Embed the photos again with {search.best.as_options}, or "
            "with --preprocess auto alone."
        )
        return [Notice("outdone", text)]
    text = (
        f"The model told these photos apart better when it was fed {search.best} than as it was "
        "fed here, though they show too few people to be sure. Look up what it takes, or embed "
        "more people."
    )
    return guesses + [Notice("perhaps-outdone", text)] * (search.separation >= RECOGNISES)


def _typical_cosine(vectors: Array) -> float:
    others = np.random.default_rng(0).permutation(len(vectors))[:2000]
    return float(np.median((vectors[others[1:]] * vectors[others[:-1]]).sum(axis=1)))


def final_warnings(
    earlier: list[Notice],
    search: PreprocessingSearch | None,
    vectors: Array,
    faces: Detection,
    detector: str,
) -> list[Notice]:
    """With those that only all the photos can show."""
    if len(faces.no_face) > _MANY_FACELESS * faces.images:
        text = (
            f"No face was found in {count(len(faces.no_face), 'photo')}, so their middles were "
            "embedded. For faces that are aligned already, use --detector none."
        )
        return [Notice("faceless", text), *earlier]
    # Some models' cosines are all high. With the people known, the search has seen that it works.
    is_explained = any(notice.code in ("unaligned", "outdone") for notice in earlier)
    if is_explained or (search and search.people) or len(vectors) < _ENOUGH_PHOTOS:
        return earlier
    cause = "the model is probably fed wrongly: check --mean, --std, --bgr and --zoom"
    if detector == "none":
        cause = "the faces are probably not aligned: leave out --detector none"
    text = (
        "Two photos at random have a cosine over 0.4, where strangers should be near 0. Unless "
        f"they show few people, {cause}."
    )
    return earlier + [Notice("alike", text)] * (_typical_cosine(vectors) > _SUSPICIOUS_COSINE)
