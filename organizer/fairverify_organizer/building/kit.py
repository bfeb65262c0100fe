"""Writing a kit: splits, references, templates and photos."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from fairverify import Reference
from fairverify.errors import FairverifyError, FaultyReferenceError, count
from fairverify.io.annotations import Annotations
from fairverify.io.embeddings import Embeddings
from fairverify.io.outputs import atomic_folder, check_empty, sha256_of, write_json, write_text
from fairverify.io.pair_files import image_list, write_pairs
from fairverify.io.paths import IMAGES, PAIRS, RESERVE, RULES, SPLITS, Kit
from fairverify.io.photos import list_folder, require_photos
from fairverify.io.protocol import Protocol
from fairverify.io.rules import PhaseRules
from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array
from fairverify.metrics.shapes import PerSide

from .images import common_size, copy_photos
from .leaks import DESIGN
from .pages import write_pages
from .phases import draw_phase, phase_warnings, scorable, with_target
from .reserve import ENOUGH_PEOPLE, deal, dealt_pairs, write_batches
from .results import Build, LeakProbe, PhasePairs, SplitSize
from .secret import STRONG_SEED, WEAK_SEED, generator, renamed, write_key, write_left_out
from .splits import split_people


@dataclass(frozen=True)
class Plan:
    pairs: int
    shares: tuple[float, ...]
    seed: int | None
    title: str
    start: date
    test: PhaseRules = field(default_factory=lambda: PhaseRules(scores="blind"))
    reserve: float | None = None  # a share of all people. None: as large as the test phase
    keeps_sizes: bool = False


def _reserve_share(plan: Plan) -> tuple[float, float]:
    """Training's share of all people, and the reserve's, which is taken from it."""
    train, _, test = np.divide(plan.shares, sum(plan.shares)).tolist()
    # Just under half, so that an odd person stays in training.
    share = min(test, 0.49999 * train) if plan.reserve is None else plan.reserve
    if share > train:
        raise FairverifyError(
            f"--reserve is {share:g}, but it comes out of the training people, who are {train:g} "
            "of all. Lower it, or give train more with --split."
        )
    return train - share, share


def _write_phase(
    kit: Kit, phase: str, reference: Reference, rules: PhaseRules, rng: np.random.Generator
) -> Array:
    """Write the reference and its template. Returns the rows of the images that are in a pair."""
    template = reference.template
    rows = np.union1d(template.first, template.second)
    reference.images.write(kit.reference(phase) / IMAGES, rows)
    write_pairs(kit.reference(phase) / PAIRS, template)
    write_json(kit.reference(phase) / RULES, rules.to_dict())
    if phase == RESERVE:
        return rows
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
    shares, reserve, rng = _reserve_share(plan), None, generator(secret, RESERVE)
    if shares[1]:
        in_training = np.where(split == 0, groups.codes, -1)
        is_reserved = split_people(images.subjects.codes, in_training, shares, rng) == 1
        batch = deal(images, is_reserved, rng)
        try:
            reserve = scorable(images, partial(dealt_pairs, images, batch, plan.pairs, rng))
            split[is_reserved] = SPLITS.index(RESERVE)
        except FaultyReferenceError as problem:
            text = f"A reserve of {shares[1]:.0%} of the people cannot be scored. {problem}"
            if plan.reserve:
                raise FaultyReferenceError(f"{text} Raise --reserve, or make it 0.") from None
            warnings.append(f"{text} So this kit has no reserve, and should carry no prize.")
    test = replace(plan.test, prize="final") if reserve else plan.test
    stated = {
        "dev": replace(test, scores="live"),
        "test": test,
        RESERVE: replace(plan.test, submit="embeddings", scores="blind"),
    }
    splits: dict[str, SplitSize] = {}
    is_kept = np.zeros(len(split), bool)
    with atomic_folder(out) as draft:
        kit, copies = Kit(draft), dict[Path, Path]()
        kit.private.mkdir(mode=0o700)
        for number, name in enumerate(progress(SPLITS if reserve else SPLITS[:-1], "Building")):
            rows, phase = np.flatnonzero(split == number), None
            if name == "train":
                images.write(kit.training_annotations, rows)
            else:
                if reserve and name == RESERVE:
                    reference, probes = reserve, dict[str, LeakProbe]()
                    write_batches(kit.reserve, reference, batch)
                else:
                    shows_pairs, rng = not test.wants_embeddings, generator(secret, name)
                    reference, probes = draw_phase(
                        images, split == number, name, plan.pairs, shows_pairs, rng
                    )
                rules, doubts = with_target(stated[name], reference, name)
                rows = _write_phase(
                    kit, name, reference, rules, generator(secret, f"{name} scores")
                )
                strata = PerSide(*(len(cells.grid) for cells in reference.design.sides))
                phase = PhasePairs(len(reference), strata, probes)
                warnings += phase_warnings(name, reference, probes) + doubts
            is_kept[rows] = True
            people = len(np.unique(images.subjects.codes[rows]))
            splits[name] = SplitSize(people, len(rows), phase)
            if photos:
                folder = kit.photos_of(name)
                copies |= {folder / f"{images.ids[row]}.jpg": files[origin[row]] for row in rows}
        size = common_size(list(copies.values())) if copies and not plan.keeps_sizes else None
        copy_photos(copies, size)
        terms = replace(test, fmr=rules.fmr)  # the target of the last split, which decides
        write_pages(kit, plan.title, plan.start, protocol, splits, terms)
        write_key(kit, images, split, original, origin)
        left_out = write_left_out(kit, images, is_kept)
        record = {"format": 1, "seed": str(seed), "pairs": plan.pairs, "split": plan.shares}
        record |= {"reserve": shares[1] if reserve else 0, "design": DESIGN}
        write_json(kit.build_record, record | {"annotations_sha256": digest})
        secret_parts = (kit.private, kit.references, kit.photos)
        write_text(draft / ".gitignore", "".join(f"/{part.name}/\n" for part in secret_parts))
    if photos:
        unlisted = set(list_folder(photos).photos.values()).difference(files)
        left_out["it is not in the annotations"] = len(unlisted)
    if reserve and splits[RESERVE].people < ENOUGH_PEOPLE:
        warnings.append(
            f"The reserve has {splits[RESERVE].people} people, and a prize needs {ENOUGH_PEOPLE} "
            "or more. Raise --reserve, or add people."
        )
    return Build(out, splits, +left_out, size, terms.rule, terms.fmr, warnings)
