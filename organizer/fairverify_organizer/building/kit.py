"""Writing a kit: splits, references, templates and photos."""

import secrets
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from fairverify.errors import FairverifyError, FaultyReferenceError, Notice, count
from fairverify.io.annotations import Annotations
from fairverify.io.embeddings import Embeddings
from fairverify.io.outputs import atomic_folder, check_empty, sha256_of, write_json, write_text
from fairverify.io.paths import IMAGES, PAIRS, PHASES, RESERVE, RULES, SPLITS, Kit
from fairverify.io.protocol import Protocol
from fairverify.io.rules import PhaseRules
from fairverify.io.template import Template, write_pairs
from fairverify.io.terminal import progress
from fairverify.labels.photos import list_folder, require_photos
from fairverify.metrics.shapes import PerSide
from fairverify.report.document import Block, Document, Paragraph, Table
from fairverify.report.result import Reported

from .images import common_size, copy_photos
from .leaks import DESIGN, LeakProbe
from .pages import write_data_page, write_pages
from .phases import SplitSize, draw_phase, image_list, phase_warnings, scorable, split_people
from .reserve import ENOUGH_PEOPLE, deal, dealt_pairs, write_batches
from .secret import generator, renamed, seed_warnings, write_key, write_left_out
from .target import with_target


@dataclass(frozen=True)
class KitSettings:
    pairs: int
    split: tuple[float, ...]  # the shares of train, dev and test
    seed: int | None
    title: str
    start: date
    test: PhaseRules
    reserve: float | None  # a share of all people. None: as large as the test phase
    keep_sizes: bool = False


@dataclass(frozen=True)
class Build(Reported):
    kit: Path
    splits: dict[str, SplitSize]
    left_out: dict[str, int]  # photos, by reason
    photo_size: tuple[int, int] | None  # None: there are no photos, or each kept its size
    rule: str
    fmr: float | None
    warnings: list[Notice]

    def document(self) -> Document:
        header = ["Split", "People", "Images", "Pairs", "Complete strata (positive / negative)"]
        rows = []
        for name, split in self.splits.items():
            rows.append(row := [name, f"{split.people:,}", f"{split.images:,}"])
            if split.complete_strata:
                row += [f"{split.pairs:,}", " / ".join(map(str, split.complete_strata.values()))]
        blocks: list[Block] = [Table(header, rows)]
        if self.left_out:
            total = count(sum(self.left_out.values()), "photo")
            heading = f"Left out, {total}. private/left_out.csv lists the annotated ones."
            reasons = "".join(f"\n- {n:,}: {why}" for why, n in self.left_out.items())
            blocks.append(Paragraph(heading + reasons, wrap=False))
        if size := self.photo_size:
            blocks.append(f"Every photo was scaled and cut to {size[0]} by {size[1]} pixels.")
        if self.fmr:
            blocks.append(f"The terms rank by the worst-group FNMR at an FMR of {self.fmr:g}.")
        steps = (
            f"Wrote {self.kit}. Keep its private/ and reference_data/ secret.\n"
            "Next: edit its competition.yaml and pages/, then run `fairverify bundle`."
        )
        return Document("A new kit", [*blocks, Paragraph(steps, wrap=False)])


def _reserve_share(settings: KitSettings) -> tuple[float, float]:
    """Training's share of all people, and the reserve's, which is taken from it."""
    train, _, test = np.divide(settings.split, sum(settings.split)).tolist()
    # Just under half, so that an odd person stays in training.
    share = min(test, 0.49999 * train) if settings.reserve is None else settings.reserve
    if share > train:
        raise FairverifyError(
            f"--reserve is {share:g}, but it comes out of the training people, who are {train:g} "
            "of all. Lower it, or give train more with --split."
        )
    return train - share, share


def _write_downloads(kit: Kit, phase: str, pairs: Template, rules: PhaseRules, secret: str) -> None:
    """A phase's template and, for the first, a sample submission. Their scores are noise."""
    rng = generator(secret, f"{phase} scores")
    if rules.wants_embeddings:
        ids = [pairs.ids[row] for row in pairs.used]
        write_text(kit.template(phase), image_list(ids))
        if phase == "dev":
            vectors = rng.standard_normal((len(ids), 8), np.float32)
            Embeddings(ids, vectors).write(kit.sample_submission)
    else:
        noise = rng.integers(0, 10_000, len(pairs)) / 10_000
        write_pairs(kit.template(phase), pairs, noise)
        if phase == "dev":
            write_pairs(kit.sample_submission, pairs, noise)


def build_kit(
    source: Path, protocol: Protocol, photos: Path | None, out: Path, settings: KitSettings
) -> Build:
    check_empty(out)
    original = Annotations.load(source, protocol)
    files = require_photos(photos, original.ids) if photos else []
    seed = secrets.randbits(128) if settings.seed is None else settings.seed
    digest = sha256_of(source)
    secret, warnings = f"{seed}/{digest}", original.warnings + seed_warnings(settings.seed, digest)
    images, origin = renamed(original, generator(secret, "ids"))
    groups = images.classes(protocol.protected)
    if len(groups.labels) < 2:
        raise FaultyReferenceError(
            f"{source}: it has {count(len(groups.labels), 'protected group')}, and bias needs "
            "two. Choose other protected attributes."
        )
    person = images.subjects.codes
    split = split_people(person, groups.codes, settings.split, generator(secret, "split"))
    shares, reserve, rng = _reserve_share(settings), None, generator(secret, RESERVE)
    if shares[1]:
        in_training = np.where(split == 0, groups.codes, -1)
        is_reserved = split_people(person, in_training, shares, rng) == 1
        batch = deal(images, is_reserved, rng)
        try:
            reserve = scorable(images, partial(dealt_pairs, images, batch, settings.pairs, rng))
            split[is_reserved] = SPLITS.index(RESERVE)
        except FaultyReferenceError as problem:
            text = f"A reserve of {shares[1]:.0%} of the people cannot be scored. {problem}"
            if settings.reserve:
                raise FaultyReferenceError(f"{text} Raise --reserve, or make it 0.") from None
            text += " So this kit has no reserve, and should carry no prize."
            warnings.append(Notice("no-reserve", text))
    test = replace(settings.test, prize="final") if reserve else settings.test
    stated = {
        "dev": replace(test, scores="live"),
        "test": test,
        RESERVE: replace(settings.test, submit="embeddings", scores="blind"),
    }
    kept = {"train": (training := np.flatnonzero(split == 0))}  # the rows of each split's images
    splits = {"train": SplitSize(len(set(person[training])), len(training))}
    with atomic_folder(out) as draft:
        kit = Kit(draft)
        kit.private.mkdir(mode=0o700)
        images.write(kit.training_annotations, training)
        for name in progress([*PHASES, RESERVE] if reserve else PHASES, "Building"):
            if reserve and name == RESERVE:
                reference, probes = reserve, dict[str, LeakProbe]()
                write_batches(kit.reserve, reference, batch)
            else:
                chosen = split == SPLITS.index(name)
                reference, probes = draw_phase(images, chosen, name, settings.pairs, test, secret)
                _write_downloads(kit, name, reference.template, test, secret)
            rules, caveats = with_target(stated[name], reference, name)
            warnings += phase_warnings(name, reference, probes) + caveats
            kept[name] = rows = reference.template.used
            images.write(kit.reference(name) / IMAGES, rows)
            write_pairs(kit.reference(name) / PAIRS, reference.template)
            write_json(kit.reference(name) / RULES, rules.to_dict())
            strata = PerSide(*(len(cells.grid) for cells in reference.design.sides))
            people = len(set(person[rows]))
            splits[name] = SplitSize(people, len(rows), len(reference), strata, probes)
        copies = {
            kit.photos_of(name) / f"{images.ids[row]}.jpg": files[origin[row]]
            for name in (kept if photos else ())
            for row in kept[name]
        }
        size = common_size(list(copies.values())) if copies and not settings.keep_sizes else None
        copy_photos(copies, size)
        terms = replace(test, fmr=rules.fmr)  # the target of the last split, which decides
        write_pages(kit, settings.title, settings.start, terms)
        write_data_page(kit, protocol, splits)
        write_key(kit, images, split, original, origin)
        left_out = write_left_out(kit, images, np.concatenate(list(kept.values())))
        record = {"format": 1, "seed": str(seed), "pairs": settings.pairs, "split": settings.split}
        record |= {"reserve": shares[1] if reserve else 0, "design": DESIGN}
        write_json(kit.build_record, record | {"annotations_sha256": digest})
        secret_parts = (kit.private, kit.references, kit.photos)
        write_text(draft / ".gitignore", "".join(f"/{part.name}/\n" for part in secret_parts))
    if photos:
        unlisted = set(list_folder(photos).photos.values()).difference(files)
        left_out["it is not in the annotations"] = len(unlisted)
    if reserve and splits[RESERVE].people < ENOUGH_PEOPLE:
        text = (
            f"The reserve has {splits[RESERVE].people} people, and a prize needs {ENOUGH_PEOPLE} "
            "or more. Raise --reserve, or add people."
        )
        warnings.append(Notice("small-reserve", text))
    return Build(out, splits, +left_out, size, terms.rule, terms.fmr, warnings)
