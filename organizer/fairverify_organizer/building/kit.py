"""Writing a kit: splits, references, templates and photos."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np

from fairverify import Reference
from fairverify.errors import FaultyReferenceError, count
from fairverify.inputs.annotations import Annotations
from fairverify.inputs.embeddings import Embeddings
from fairverify.inputs.protocol import Protocol
from fairverify.inputs.rules import PhaseRules
from fairverify.kit.outputs import (
    atomic_folder,
    check_empty,
    sha256_of,
    write_json,
    write_text,
)
from fairverify.kit.pair_files import image_list, write_pairs
from fairverify.kit.paths import IMAGES, PAIRS, RULES, SPLITS, Kit
from fairverify.kit.photos import require_photos
from fairverify.kit.terminal import progress
from fairverify.metric.arrays import Array
from fairverify.results.common import PerSide

from .images import copy_photos
from .leaks import DESIGN
from .pages import write_pages
from .phases import draw_phase, phase_warnings, with_target
from .results import Build, PhasePairs, SplitSize
from .secret import STRONG_SEED, WEAK_SEED, generator, renamed, write_key
from .splits import split_people


@dataclass(frozen=True)
class Plan:
    pairs: int
    shares: tuple[float, ...]
    seed: int | None
    title: str
    start: date
    test: PhaseRules = field(default_factory=lambda: PhaseRules(scores="blind"))


def _write_phase(
    kit: Kit, phase: str, reference: Reference, rules: PhaseRules, rng: np.random.Generator
) -> Array:
    """Write the reference and its template. Returns the rows of the images that are in a pair."""
    template = reference.template
    rows = np.union1d(template.first, template.second)
    reference.images.write(kit.reference(phase) / IMAGES, rows)
    write_pairs(kit.reference(phase) / PAIRS, template)
    write_json(kit.reference(phase) / RULES, rules.to_dict())
    if rules.wants_embeddings:
        ids = [template.ids[row] for row in rows]
        write_text(kit.template(phase), image_list(ids).decode())
        if phase == "dev":
            Embeddings(ids, rng.standard_normal((len(ids), 8), np.float32)).write(
                kit.sample_submission
            )
        return rows
    noise = rng.integers(0, 10_000, len(template)) / 10_000
    write_pairs(kit.template(phase), template, noise)
    if phase == "dev":
        write_pairs(kit.sample_submission, template, noise)
    return rows


def build_kit(
    source: Path, protocol: Protocol, photos: Path | None, out: Path, plan: Plan
) -> Build:
    check_empty(out)
    original = Annotations.load(source, protocol)
    files = require_photos(photos, original.ids) if photos else []
    warnings = list(original.warnings)
    seed = secrets.randbits(128) if plan.seed is None else plan.seed
    if seed < STRONG_SEED:
        warnings.append(WEAK_SEED)
    digest = sha256_of(source)
    secret = f"{seed}/{digest}"
    if plan.seed is not None:
        warnings.append(
            "A seed repeats a kit only from the very same file. If annotations_sha256 in the first "
            f"kit's build.json is not {digest[:12]}..., the ids and splits here are new, and its "
            "training people are among these test people. To correct a kit, use `fairverify amend`."
        )
    images, origin = renamed(original, generator(secret, "ids"))
    groups = images.classes(protocol.protected)
    if len(groups.labels) < 2:
        raise FaultyReferenceError(
            f"{source}: it has {count(len(groups.labels), 'protected group')}, and bias needs "
            "two. Choose other protected attributes."
        )
    split = split_people(
        images.subjects.codes, groups.codes, plan.shares, generator(secret, "split")
    )
    splits: dict[str, SplitSize] = {}
    with atomic_folder(out) as draft:
        kit, copies = Kit(draft), dict[Path, Path]()
        for number, name in enumerate(progress(SPLITS, "Building")):
            rows, phase = np.flatnonzero(split == number), None
            if name == "train":
                images.write(kit.training_annotations, rows)
            else:
                reference, probes = draw_phase(
                    images,
                    split == number,
                    name,
                    plan.pairs,
                    not plan.test.wants_embeddings,
                    generator(secret, name),
                )
                rules = replace(plan.test, scores="live") if name == "dev" else plan.test
                rules, doubts = with_target(rules, reference, name)
                rows = _write_phase(
                    kit, name, reference, rules, generator(secret, f"{name} scores")
                )
                strata = PerSide(*(len(cells.grid) for cells in reference.design.sides))
                phase = PhasePairs(len(reference), strata, probes)
                warnings += phase_warnings(name, reference, probes) + doubts
            people = len(np.unique(images.subjects.codes[rows]))
            splits[name] = SplitSize(people, len(rows), phase)
            if photos:
                folder = kit.photos / name
                copies |= {folder / f"{images.ids[row]}.jpg": files[origin[row]] for row in rows}
        copy_photos(copies)
        write_pages(kit, plan.title, plan.start, protocol, splits, rules)  # the test phase's
        kit.private.mkdir(mode=0o700)
        write_key(kit, images, split, original, origin)
        record = {"format": 1, "seed": str(seed), "pairs": plan.pairs, "split": plan.shares}
        write_json(kit.build_record, record | {"design": DESIGN, "annotations_sha256": digest})
        secret_parts = (kit.private, kit.references, kit.photos)
        write_text(draft / ".gitignore", "".join(f"/{part.name}/\n" for part in secret_parts))
    return Build(out, splits, rules.rule, rules.fmr, warnings)
