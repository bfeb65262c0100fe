"""The command's `evaluate`, which takes files and models where the function takes arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FairverifyError, FairverifyWarning, warn
from ..faces.photo_set import PhotoSet
from ..io.arguments import rates
from ..io.paths import PROTOCOL
from ..labels.photos import list_folder
from ..labels.relabelling import Relabelling
from ..labels.table import Labelling
from ..metrics.sweep import gpu as gpu_sweep
from .checking import checked_study
from .entrants import Entrant, is_distance
from .planning import Plan
from .roster import Roster, open_systems
from .view import Evaluation


def _embedded(model: str, roster: Roster, **options: Any) -> Entrant:
    """Its warnings go with its vectors, so that they come out under the system's name."""
    from ..faces.api import embed_photo_set  # slow to import, and stored vectors need none of it

    assert roster.photos
    people = dict(zip(roster.photo_ids, roster.images.subjects.tolist(), strict=True))
    with warnings.catch_warnings(record=True, action="always") as said:
        vectors = embed_photo_set(model, replace(roster.photos, people=people), None, **options)
    told = [w.message.args[0] for w in said or () if isinstance(w.message, FairverifyWarning)]
    row_of = {name: row for row, name in enumerate(vectors.ids)}  # an unreadable photo has none
    rows = np.array([row_of.get(name, -1) for name in roster.photo_ids])
    return Entrant(replace(vectors, name=model, warnings=told, copy=False), rows)


def evaluate_files(
    labelling: Labelling,
    report: Path | None,
    shows_photos: bool,
    *,
    systems: Sequence[str],
    against: str | None,
    is_gated: bool,
    images: Path | None,
    corrections: Path | None,
    fmr: Sequence[float],
    threshold: float | None,
    metric: str,
    device: str,
    seed: int,
    **embedding: Any,
) -> Evaluation:
    """All that can be refused is checked before any model runs."""
    if against is not None:  # it comes last, whether or not it was among them
        systems = [
            *(one for one in systems if Path(one).resolve() != Path(against).resolve()),
            against,
        ]
    named, photos = open_systems(systems, bool(images)), None
    models = {name: system for name, system in named.items() if isinstance(system, str)}
    if images:
        tables = labelling.tables  # the command's other files may lie among the photos
        ours = [
            *tables,
            *(t.with_name(PROTOCOL) for t in tables),
            report,
            corrections,
            *map(Path, systems),
        ]
        listing = list_folder(images).without(ours)
        skipped = dict.fromkeys(listing.skipped)
        photos = PhotoSet(images, listing.by_id(), {}, None, skipped, listing)
    if not models and (unused := [k for k, v in embedding.items() if v is not None]):
        raise FairverifyError(f"--{unused[0]} is for a model, and no SYSTEM is one. Leave it out.")
    roster = Roster.of(named, photos, labelling)
    targets, old = rates("fmr", fmr), None if against is None else list(named)[-1]
    plan_for = partial(Plan.of, targets, threshold, is_distance(metric), named, old, is_gated)
    labels = Relabelling.read(roster.images, corrections)
    plan_for(labels.result()[0])
    ids = roster.images.ids
    sweep = gpu_sweep.pick_sweep("auto" if models and device == "cuda" else device, len(ids))
    entrants = {
        name: roster.stored.get(name) or _embedded(models[name], roster, device=device, **embedding)
        for name in named
    }
    checked = checked_study(labels, entrants, plan_for, sweep, seed)
    told = checked.study.warnings
    if roster.photos and not models:  # or their vectors bring these along
        # What `embed` said of the same files is dropped. Its code would match other files too.
        passed = roster.photos.warnings
        openings = [text.partition(". ")[0] for text in passed]
        told[:] = passed + [text for text in told if not any(start in text for start in openings)]
    warn(told)
    shown = zip(ids, roster.photo_ids, strict=False)  # there may be no photos
    paths = {image: photos.paths[name] for image, name in shown if photos and name}
    return Evaluation(checked, paths, shows_photos)
