"""Applying corrections to a kit: all of them or none, and with the earlier state kept."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from fairverify import FairverifyError, Reference
from fairverify.encoding import Inline, to_json
from fairverify.errors import Notice, quote
from fairverify.io import journal
from fairverify.io.annotations import Annotations
from fairverify.io.documents import read_json
from fairverify.io.journal import JOURNAL, NEW, OLD, SCRATCH, copy_whole
from fairverify.io.outputs import locked, write_json, write_text
from fairverify.io.paths import BASELINE, IMAGES, REFERENCE_FILES, WITHDRAWN, Kit, files_in
from fairverify.labels.corrections import LabelCorrection, read_corrections, write_corrections
from fairverify.metrics.scores import measure
from fairverify.metrics.shapes import SCORES
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.result import Reported
from fairverify.scoring.assessment import assess_entry, with_intervals
from fairverify.scoring.results import Assessment
from fairverify.scoring.submission import read_predictions

from ..building.leaks import earlier_states
from ..building.phases import image_list
from ..building.reserve import read_batches
from .errata import errata_page, list_errata
from .labels import SplitLabels

_SAME_SCORE = 1e-6  # a stored submission may be rounded


@dataclass(frozen=True)
class PhaseChange:
    pairs_before: int
    pairs: int
    signature_before: str
    signature: str
    baseline: str | None  # redone, unchanged or stale. None: the phase has no baseline


@dataclass(frozen=True)
class SplitChange:
    changes: dict[str, int]  # by action
    phase: Inline[PhaseChange | None]  # None: the training split


@dataclass(frozen=True)
class Amendment(Reported):
    format: int
    erratum: int
    splits: dict[str, SplitChange]
    applied: bool
    errata: Path
    warnings: list[Notice]

    def document(self) -> Document:
        rows = []
        for name, split in self.splits.items():
            row = [name, ", ".join(f"{action} {times}" for action, times in split.changes.items())]
            if phase := split.phase:
                row += [f"{phase.pairs_before:,} to {phase.pairs:,}", phase.baseline or ""]
            rows.append(row)
        step = "This was a dry run, and nothing was changed."
        if self.applied:
            step = (
                f"Erratum {self.erratum} is in {self.errata}. Next: bundle the kit "
                "again, and put its references and that page on the platform."
            )
        table = Table(["Split", "Changes", "Pairs", "Baseline"], rows)
        return Document("An amendment", [table, Paragraph(step, wrap=False)])


def _next_number(folders: Iterable[Path]) -> int:
    return max((int(path.name) for path in folders if path.name.isdecimal()), default=0) + 1


def _phase_labels(kit: Kit, split: str, reference: Reference) -> SplitLabels:
    pairs, path = reference.template, files_in(kit.reference(split))[IMAGES]
    gone = [] if pairs.withdrawn is None else [pairs.ids[code] for code in pairs.withdrawn]
    return SplitLabels(split, path, reference.images, gone)


def _apply(corrections: list[LabelCorrection], splits: list[SplitLabels]) -> None:
    for correction in corrections:
        name = correction.image or correction.person
        owners = [s for s in splits if (s.image if correction.image else s.person)(name)]
        if len(owners) != 1:
            what = "image" if correction.image else "person"
            places = " and ".join(owner.name for owner in owners)
            correction.refuse(
                f"the {what} {quote(name)} is in {places}. Give each split ids of its own."
                if owners
                else f"the kit has no {what} {quote(name)}. Use the kit's own ids: "
                "private/key.csv gives them for the original ones."
            )
        people = {p for labels in splits for p in labels.frame.SUBJECT_ID.unique()}
        unused = max((int(p) for p in people if p.isdecimal()), default=0) + 1
        owners[0].apply(correction, str(unused))
    for labels in splits:
        labels.check_people()


def _keep_apart(labels: SplitLabels, folder: Path, reference: Reference) -> None:
    """A move or a merge can put two images of one person into one of the reserve's batches."""
    if (batch := read_batches(folder, reference)) is None:
        return
    dealt = labels.frame[["SUBJECT_ID"]].assign(batch=batch).drop(list(labels.withdrawn))
    for image in dealt.index[dealt.duplicated()]:
        labels.apply(LabelCorrection("", "withdraw", image), "")
        text = f"{quote(image)} is withdrawn too: its batch now holds its person."
        labels.warnings.append(Notice("withdrawn-too", text))


def _redo_baseline(
    folder: Path, before: Reference, after: Reference, entries: Sequence[Path]
) -> Assessment | None:
    """Score the first of these submissions that gave the baseline's stored scores."""
    bar = before.baseline
    states = chain([before], map(Reference.load_with_groups, earlier_states(folder)))
    then = next((state for state in states if bar and bar.fits(state.signature)), None)
    if not (bar and then):
        return None
    for entry in entries:
        with suppress(FairverifyError):
            old = measure(then.design, read_predictions(entry, then.template).scores).scores
            if all(abs(old[key] - bar.scores[key]) < _SAME_SCORE for key in SCORES):
                predictions = read_predictions(entry, after.template)
                assessed = assess_entry(predictions, replace(after, baseline=None))
                return with_intervals(assessed, 0).assessment
    return None


def _draft_phase(
    kit: Kit, draft: Kit, labels: SplitLabels, before: Reference, entries: Sequence[Path]
) -> PhaseChange:
    old, new = kit.reference(labels.name), draft.reference(labels.name)
    kept = new / "earlier" / str(_next_number(earlier_states(old)))
    kept.mkdir(parents=True)
    files = {name: path for name, path in files_in(old).items() if name in REFERENCE_FILES}
    for name, path in files.items():
        shutil.copyfile(path, kept / name)
        shutil.copyfile(path, new / path.name)
    labels.write(new / files[IMAGES].name)
    if labels.withdrawn:
        name = files[WITHDRAWN].name if WITHDRAWN in files else WITHDRAWN
        write_text(new / name, image_list(labels.withdrawn), force=True)
    try:
        after = Reference.load_with_groups(new)
    except FairverifyError as problem:
        reason = str(problem).replace(str(new), str(old))
        raise FairverifyError(
            "These corrections would leave a phase that cannot be scored, so nothing was changed. "
            f"{reason}"
        ) from None
    state = None
    if bar := before.baseline:
        redone = _redo_baseline(old, before, after, [*entries, kit.baseline_entry(labels.name)])
        # With the old signature in it, every reader sees that it is stale. The rest stays as it
        # was stored, which may be from before warnings had codes.
        stale = read_json(files[BASELINE]) | {"signature": bar.signature or before.signature}
        stored = json.dumps(to_json(redone) or stale, indent=2)
        write_text(new / files[BASELINE].name, stored + "\n", force=True)
        still_fits = bar.signature and bar.fits(after.signature)
        state = "redone" if redone else "unchanged" if still_fits else "stale"
    if state == "stale":
        text = (
            f"No submission at hand gives the baseline's scores for {labels.name}, so they are "
            "now stale. Score its submission again with `fairverify score --json`, and replace "
            f"{files[BASELINE]}."
        )
        labels.warnings.append(Notice("stale-baseline", text))
    labels.warnings += [text for text in after.limits if text not in before.limits]
    return PhaseChange(len(before), len(after), before.signature, after.signature, state)


def _install(kit: Kit, draft: Path) -> None:
    """If this is cut short, whoever reads the kit next undoes it by the journal."""
    names, unfinished = journal.files_below(draft / NEW), kit.references / JOURNAL
    for name in names:
        if (kit.root / name).exists():
            copy_whole(kit.root / name, draft / OLD / name)
    try:
        draft.rename(unfinished)
        for name in names:
            copy_whole(unfinished / NEW / name, kit.root / name)
        journal.discard(unfinished)
    except BaseException:
        if unfinished.exists():
            journal.undo(kit)
        raise


@contextmanager
def _changing(kit: Kit, dry_run: bool) -> Iterator[Kit]:
    """Yield an empty draft of the kit. If the block succeeds, its files replace the kit's."""
    with locked(kit.references, kit.root):
        journal.recover(kit)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=kit.references) as scratch:
            draft = Path(scratch, "journal")
            yield Kit(draft / NEW)
            if not dry_run:
                kit.private.mkdir(mode=0o700, exist_ok=True)
                _install(kit, draft)


def amend(kit: Kit, source: Path, baseline_entries: Sequence[Path], dry_run: bool) -> Amendment:
    if not (phases := kit.scored_splits):
        raise FairverifyError(f"{kit.root} has no reference_data/. Give the kit's own folder.")
    corrections, warnings = read_corrections(source)
    with _changing(kit, dry_run) as draft:
        references = {name: Reference.load_with_groups(kit.reference(name)) for name in phases}
        splits = [_phase_labels(kit, name, reference) for name, reference in references.items()]
        if (training := kit.training_annotations).exists():
            splits.append(SplitLabels("train", training, Annotations.load(training), []))
        _apply(corrections, splits)
        if not (changed := [labels for labels in splits if labels.applied]):
            raise FairverifyError(f"{source} changes nothing. Has it been applied already?")
        number, changes = _next_number(kit.amendments.glob("*")), {}
        log = draft.amendments / str(number)
        log.mkdir(parents=True)
        for labels in changed:
            phase = None
            if labels.name in references:
                _keep_apart(labels, kit.reference(labels.name), references[labels.name])
                phase = _draft_phase(kit, draft, labels, references[labels.name], baseline_entries)
            else:
                shutil.copyfile(training, log / training.name)
                labels.frame = labels.frame.drop(list(labels.withdrawn))
                labels.write(draft.training_annotations)
            changes[labels.name] = SplitChange(Counter(c.action for c in labels.applied), phase)
        write_text(draft.errata, errata_page(kit, number, changed))
        if kit.manifest.exists():
            warnings += list_errata(kit, draft)
        write_corrections(log / "corrections.csv", corrections)
        write_json(log / "amendment.json", {"format": 1, "erratum": number, "splits": changes})
    warnings += [text for labels in splits for text in labels.warnings]
    return Amendment(1, number, changes, not dry_run, kit.errata, warnings)
