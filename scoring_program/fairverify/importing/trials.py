"""From a list of pairs, with or without scores, to a reference and predictions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, FaultyReferenceError, Notice, count, few_quoted
from ..io.annotations import BANDS, Annotations
from ..io.failures import FailedComparisons, FailureRecord, failure_warning
from ..io.ids import IdIndex
from ..io.outputs import atomic_folder, check_empty, write_csv, write_json
from ..io.paths import FAILED, IMAGES, PAIRS, POOLING, PREDICTIONS
from ..io.protocol import Protocol
from ..io.reference import Reference
from ..io.signature import fingerprint
from ..io.template import Template, write_pairs
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.shapes import PerSide
from .annotating import write_annotations
from .attributes import Attributes
from .lists import read_lists
from .pair_list import coded
from .people import find_people, readings_of
from .results import Account, Census, ImportedList
from .sample_files import photo_ids, read_members
from .scored import as_rejections, failures, oriented
from .source import ListOptions

_PHOTOS = "images"


class _Import:
    """A list, and all that is known of its samples. Each step may leave some pairs out."""

    def __init__(self, paths: Sequence[Path], options: ListOptions, protocol: Protocol) -> None:
        # Beside a table of subjects, a number is a column of that table.
        titles = (BANDS.sub("", name) for name in protocol.attributes)
        in_list = [title for title in titles if not (options.subjects and title.isdecimal())]
        pairs = read_lists(paths, replace(options, attributes=tuple(in_list)))
        self.path, self.options = paths[0], options
        if not protocol.protected:
            if options.subjects or protocol.legitimate:
                raise FairverifyError("Say which columns define the groups, with --protected.")
            protocol = replace(protocol, protected=(pairs.group,) if pairs.group else ())
        readings = readings_of(pairs, options)
        self.attributes = known = Attributes(pairs, protocol, readings, options)
        self.people = find_people(pairs, readings, known.table, known.values, protocol)
        if pairs.if_no_people and not self.people.are_known:
            raise pairs.if_no_people
        unknown = {"people": not self.people.are_known, "groups": not protocol.protected}
        self.protocol = replace(protocol, unknown=tuple(what for what in unknown if unknown[what]))
        self.warnings = self.people.warnings + known.warnings(
            self.people, pairs.samples.words, protocol.protected
        )
        self.pairs, self.ids = pairs, pairs.samples.words
        self.members = read_members(options.templates, self.ids) if options.templates else None

    @property
    def positive(self) -> Array:
        return self.pairs.same(self.people.names)

    @property
    def templates(self) -> str | None:
        if self.members is None:
            return None
        lengths = "their own lengths" if self.protocol.pooling == "raw" else "length 1"
        images = count(len(self.members), "image")
        return f"{images} in {self.options.templates}, pooled at {lengths}"

    def drop_self_pairs(self) -> None:
        """They would flatter a system. But some lists name people, and not samples."""
        first, second = self.pairs.samples.codes
        if not self.pairs.shares_ids or not (is_self := first == second).any():
            return
        if (is_self != self.positive).any():
            text = f"{count(int(is_self.sum()), 'pair')} of a sample with itself left out."
            self.warnings.append(Notice("self-pairs-left-out", text))
            self.pairs = self.pairs.leave_out(is_self, "a sample with itself")
        elif self.pairs.label is None and re.search(r"\.[a-z]{3,4}$", self.ids[0], re.I):
            raise FairverifyError(
                f"{self.pairs.name}: with the people taken from {self.people.how}, every pair of "
                "one person is a file with itself. Give each sample's person with --samples."
            )
        else:
            text = (
                "Every pair of one person has the same id twice, so the ids were taken to name "
                "people. If they name samples, those pairs compare a sample with itself, and "
                "prove nothing."
            )
            self.warnings.append(Notice("ids-name-people", text))

    def drop_absent(self) -> PerSide[int]:
        """The pairs that lack a photo."""
        if not (folder := self.options.images):
            return PerSide(0, 0)
        names, members = self.pairs.samples.words, self.members
        if members is None:
            self.ids = photo_ids(names, folder)
            has_photo = np.array(list(map(bool, self.ids)))
        else:
            members = members.assign(IMAGE=photo_ids(members.IMAGE.tolist(), folder))
            if lost := int((members.IMAGE == "").sum()):
                text = f"{count(lost, 'image')} of the templates are not in {folder}."
                self.warnings.append(Notice("template-photos-absent", text))
            self.members = members = members[members.IMAGE != ""]
            has_photo = pd.Index(names).isin(members.TEMPLATE_ID)
        (first, second), positive = has_photo[self.pairs.samples.codes], self.positive
        is_absent = ~(first & second)
        absent = PerSide(int((positive & is_absent).sum()), int((~positive & is_absent).sum()))
        text = (
            f"{absent.positive:,} positive and {absent.negative:,} negative pairs, of "
            f"{len(is_absent):,}, have a photo that is not in {folder}: "
            f"{few_quoted([names[n] for n in np.flatnonzero(~has_photo)])}."
        )
        if is_absent.all():
            raise FairverifyError(f"{text} Give the benchmark's own folder of photos.")
        if is_absent.any():
            text += " They are left out, so figures will differ from published ones."
            self.warnings.append(Notice("pair-photos-absent", text))
        self.pairs = self.pairs.leave_out(is_absent, "no photo")
        return absent

    def settle_failures(self) -> list[FailedComparisons]:
        """All the systems keep the same pairs, so one's failure drops the pair for all."""
        pairs, given, names = self.pairs, self.options.failed, self.protocol.protected
        has_failed = np.any([np.isnan(scores) for scores in pairs.scores.values()], axis=0)
        if not has_failed.any():
            return []
        columns = {name: coded(self.attributes.values[name]).sorted() for name in names}
        images = Annotations(self.ids, coded(self.people.names), columns, self.protocol, [])
        failed = list(failures(pairs, self.positive, images.classes(names), given or "reject"))
        if given == "drop":
            self.pairs = pairs.leave_out(has_failed, "failed comparison")
        else:
            pairs.scores = {name: as_rejections(scores) for name, scores in pairs.scores.items()}
        self.warnings += map(failure_warning, failed)
        return failed

    def write_reference(self, folder: Path) -> tuple[Census, Reference]:
        pairs, ids, known = self.pairs, self.ids, self.attributes
        template = Template(IdIndex(ids), *pairs.samples.codes)
        used = sorted(template.used.tolist(), key=ids.__getitem__)
        columns = [ids, self.people.names, *known.values.values()]
        rows = [[column[sample] for column in columns] for sample in used]
        census, caveats = write_annotations(folder / IMAGES, rows, self.protocol, quiet=known.table)
        folds = np.array(pairs.fold.words, object)[pairs.fold.codes] if pairs.fold else None
        write_pairs(folder / PAIRS, template, folds=folds)
        if (members := self.members) is not None:
            members = members[members.TEMPLATE_ID.isin([ids[sample] for sample in used])]
            write_csv(folder / POOLING, list(members), members.itertuples(index=False))
        try:
            reference = Reference.load(folder)
        except FaultyReferenceError as problem:
            reason = str(problem).replace(str(folder), str(self.path))
            if lost := ", ".join(f"{why}: {size:,}" for why, size in pairs.left_out.items()):
                reason += f" That is after some rows were left out ({lost})."
            reason += "".join(f" {note}" for note in self.warnings if note.code == "no-row")
            ours, theirs = "its images have the same SUBJECT_ID", "both samples show one person"
            raise FairverifyError(reason.replace(ours, theirs)) from None
        self.warnings += caveats + reference.limits
        return census, reference


def _system_files(out: Path, names: Sequence[str]) -> dict[str, Path]:
    if len(names) == 1:
        return {names[0]: out / PREDICTIONS}
    stems = [re.sub(r"[^\w-]+", "_", name).strip("_")[:80] or "score" for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]
    return {name: out / f"predictions/{stem}.csv" for name, stem in zip(names, stems, strict=True)}


def import_list(
    paths: Sequence[Path], options: ListOptions, protocol: Protocol, out: Path
) -> ImportedList:
    check_empty(out)
    steps = progress(None, "Importing", total=3)
    work = _Import(paths, options, protocol)
    work.drop_self_pairs()
    work.pairs = oriented(work.pairs, work.positive, options.distances, work.people.are_known)
    absent, failed, pairs = work.drop_absent(), work.settle_failures(), work.pairs
    steps.update()
    with steps, atomic_folder(out) as draft:
        census, reference = work.write_reference(draft / "reference")
        steps.update()
        for name, path in _system_files(draft, list(pairs.scores)).items():
            write_pairs(path, reference.template, pairs.scores[name])
        if failed:
            prints = [fingerprint(pairs.scores[row.system]) for row in failed]
            write_json(draft / "reference" / FAILED, FailureRecord(failed, prints))
        for name, data in pairs.photos.items():
            (path := draft / _PHOTOS / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    systems = {name: str(path) for name, path in _system_files(out, list(pairs.scores)).items()}
    table, people = work.attributes.table, work.people
    rows = len(pairs) * pairs.rows_per_pair + pairs.extra_rows
    return ImportedList(
        reference=str(out / "reference"),
        predictions=next(iter(systems.values()), None),
        systems=systems or None,
        layout=pairs.layout,
        people_from=people.how,
        unknown=work.protocol.unknown,
        pairs=len(pairs),
        folds=0 if reference.folds is None else len(np.unique(reference.folds)),
        absent_pairs=absent,
        census=census,
        warnings=pairs.warnings + work.warnings,
        account=Account.of(rows, pairs.left_out, "row"),
        read_as=replace(
            pairs.read_as,
            person=people.how if people.are_known else None,
            key=f"{table.key} of {table.path}" if table else None,
            attributes=work.attributes.sources,
            templates=work.templates,
        ),
        failed=failed or None,
        image_folder=str(out / _PHOTOS) if pairs.photos else None,
    )
