"""Looking for labels in the parts of a bundle that participants can download."""

import contextlib
import hashlib
import io
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from fairverify import FairverifyError, Reference, SubmissionError
from fairverify.errors import Notice
from fairverify.io.columns import Column, InputTable
from fairverify.io.documents import read_json
from fairverify.io.embeddings import Embeddings
from fairverify.io.headers import header_key, ids_layout
from fairverify.io.ids import IdIndex, is_photo, without_suffix
from fairverify.io.outputs import sha256_of
from fairverify.io.paths import PROTOCOL, RESERVE, TRAINING, Kit
from fairverify.io.tables import TableReader, read_table
from fairverify.io.template import PAIR_COLUMNS
from fairverify.io.text import TextError, decode
from fairverify.io.zips import open_archive
from fairverify.metrics.arrays import Array, unordered_key

from ..building.leaks import LeakProbe, probe
from ..building.secret import STRONG_SEED, WEAK_SEED

_NESTING = 3
_FEW_ROWS = 20
_RECORDS, _MANY_VALUES = (".json", ".jsonl", ".yaml", ".yml"), 200


def _stem(name: str) -> str:
    return without_suffix(PurePosixPath(name).name)


def _names(path: str) -> set[str]:
    """A photo's name, alone and with its folder. New ids are numbers, so a number tells nothing."""
    stem, folder = _stem(path), PurePosixPath(path).parent.name
    return {name for name in (stem, f"{folder}/{stem}".lstrip("/")) if not name.isdecimal()}


def _folders(paths: Sequence[str]) -> Array:
    return np.unique([path.rpartition("/")[0] for path in paths], return_inverse=True)[1]


def _find_text(index: IdIndex, text: str) -> int:
    """An id as it stands, or as the name of its image."""
    code = index.find_text(text)
    return index.find_text(_stem(text)) if code < 0 and is_photo(text) else code


def _find(index: IdIndex, fields: Array) -> Array:
    column = Column.of(fields)
    return np.array([_find_text(index, word) for word in column.words])[column.codes]


def _table(data: bytes, required: Sequence[str], index: IdIndex) -> InputTable | None:
    """A table with these id columns: by its header, or because its rows start with such ids."""
    for before in (0, 1):  # one other column may come first
        layout = ids_layout(
            required, lambda field: _find_text(index, field) >= 0, others=True, others_before=before
        )
        try:
            reader = TableReader(data, "", required, layout=layout)
        except FairverifyError:
            continue
        if not reader.header.is_guessed:
            return reader.read(None)
        with contextlib.suppress(FairverifyError):
            table = reader.read(None)
            known = ((_find(index, table.fields[name]) >= 0).mean() for name in required)
            # Any table of small numbers starts with a few ids by chance.
            if len(table) > _FEW_ROWS and min(known) > 0.9:
                return table
    return None


def _groups_by_person(reference: Reference, rows: Array, codes: Array) -> bool:
    """Do images with equal codes tend to be one person? A row is an image's place, or -1."""
    template = reference.template
    value = -1 - np.arange(len(template.index))
    value[rows[rows >= 0]] = codes[rows >= 0]
    same = value[template.first] == value[template.second]
    return bool(probe(reference.design.positive, same).leak)


class Inspector:
    def __init__(self, kit: Kit, references: dict[str, Reference], practice: str | None) -> None:
        """`references` are by folder name. Even a model's scores are secret, but for `practice`."""
        self.references, self.practice = references, practice
        self.problems: list[str] = []
        self.warnings: list[Notice] = []
        self.templates: set[str] = set()  # the references whose full template was seen
        self.pictured: set[tuple[str, str]] = set()  # a part, and a reference with images in it
        self._private = {
            sha256_of(path)
            for path in kit.private.rglob("*")
            if path.is_file()
            and path.stat().st_size
            and path.name not in (TRAINING, PROTOCOL)  # copies of public files
        }
        self._seed, self._old_names = b"", set()
        if kit.build_record.exists():
            seed = str(read_json(kit.build_record).get("seed", ""))
            if seed.isdecimal() and int(seed) < STRONG_SEED:
                self.warnings.append(WEAK_SEED)
            else:
                self._seed = seed.encode()
        if kit.key.exists():
            key = read_table(kit.key, ["SPLIT", "ORIGINAL_TEMPLATE_ID"])
            old = key["ORIGINAL_TEMPLATE_ID"].tolist()
            public = {name for row in key["SPLIT"].rows_of("train") for name in _names(old[row])}
            self._old_names = {name for image in old for name in _names(image)} - public

    def _skip(self, name: str, why: str) -> None:
        text = f"{name} {why}, so it was not searched for labels. Check it yourself."
        self.warnings.append(Notice("not-searched", text))

    def inspect(self, name: str, data: bytes, depth: int = 0) -> None:
        is_zip = data.startswith(b"PK\x03\x04") and not name.endswith((".xlsx", ".ods", ".npz"))
        is_records = name.lower().endswith(_RECORDS)
        try:
            if hashlib.sha256(data).hexdigest() in self._private:
                self.problems.append(f"{name} is a file from private/.")
            elif is_zip and depth < _NESTING:
                self._inspect_zip(name, data, depth)
            elif name.endswith(".npz"):
                self.problems += self._embeddings(name, Embeddings.load(io.BytesIO(data), name))
            elif self._seed and self._seed in data:
                self.problems.append(f"{name} holds the kit's secret seed.")
            elif is_records and data.count(b",") + data.count(b":") > _MANY_VALUES:
                self._skip(name, "is not a table")
            elif not is_photo(name):
                decode(data)
                self.problems += self._annotations(name, data)
                self.problems += self._pairs(name, data)
        except (TextError, SubmissionError, ValueError, OverflowError):
            self._skip(name, "cannot be read as text, a zip or embeddings")
        except FairverifyError as problem:
            if name.lower().endswith((".csv", ".tsv", ".txt")):  # code and prose only mention ids
                self.problems.append(f"{name} cannot be searched for labels{problem}")

    def _inspect_zip(self, name: str, data: bytes, depth: int) -> None:
        source, error = io.BytesIO(data), SubmissionError  # no table's fault, so only a warning
        with open_archive(source, name, error, many_files=True, any_method=True) as archive:
            self.problems += self._photos(name, [file.name for file in archive.files])
            for file in archive.files:
                with file.open() as stream:
                    self.inspect(f"{name}/{file.name}", stream.read(), depth + 1)

    def _embeddings(self, name: str, given: Embeddings) -> Iterator[str]:
        for phase, reference in self.references.items():
            pairs, ids = reference.template, set(map(_stem, given.ids))
            has = np.array([_stem(image) in ids for image in pairs.ids])
            rows = np.flatnonzero(has[pairs.first] & has[pairs.second])
            positive = reference.design.positive[rows]
            if len(rows) <= _FEW_ROWS or positive.all() or not positive.any():
                continue
            try:
                probed = probe(positive, given.pair_scores(pairs.only(rows))[0])
            except SubmissionError:
                self._skip(name, "cannot be scored")
            else:
                yield from self._predictive(name, phase, probed, is_sample=True)

    def _predictive(
        self, what: str, phase: str, probed: LeakProbe, is_sample: bool
    ) -> Iterator[str]:
        if not probed.leak:
            return
        text = f"{what} predicts the labels of {phase} with AUC {probed.auc:.3f}."
        if is_sample and phase == self.practice and 0.001 < probed.auc < 0.999:
            text += " That is fine for a sample entry, if you mean to share it."
            self.warnings.append(Notice("sample-predicts-labels", text))
        else:
            yield text

    def _photos(self, name: str, members: list[str]) -> Iterator[str]:
        photos = [member for member in members if is_photo(member)]
        if len(photos) <= _FEW_ROWS:
            return
        if old := [photo for photo in photos if _names(photo) & self._old_names]:
            yield f"{name} has {len(old):,} of the phases' images under their old names: {old[0]}."
        folders = _folders(photos)
        for phase, reference in self.references.items():
            rows = np.array([_find_text(reference.template.index, photo) for photo in photos])
            if (rows >= 0).sum() > _FEW_ROWS:
                self.pictured.add((name, phase))
                if PurePosixPath(phase).name == RESERVE:
                    yield f"{name} has {(rows >= 0).sum():,} of the reserve's photos."
                elif _groups_by_person(reference, rows, folders):
                    yield f"{name}: its folders sort the images of {phase} by person."

    def _annotations(self, name: str, data: bytes) -> Iterator[str]:
        for phase, reference in self.references.items():
            template = reference.template
            if not (table := _table(data, ["TEMPLATE_ID"], template.index)):
                continue
            rows = _find(template.index, table.fields["TEMPLATE_ID"])
            if reference.rules.wants_embeddings and np.isin(template.used, rows).all():
                self.templates.add(phase)
            secret = set(map(header_key, ["SUBJECT_ID", *reference.images.attributes]))
            columns = {title: table[title].codes for title in table.fields}
            columns["of folders"] = _folders(table["TEMPLATE_ID"].tolist())
            listed = (rows >= 0).sum()
            for title, codes in columns.items() if listed else ():
                # Under any name, a column that groups the images by person is a label.
                if header_key(title) in secret or _groups_by_person(reference, rows, codes):
                    yield f"{name}: its column {title} labels {listed:,} images of {phase}."

    def _pairs(self, name: str, data: bytes) -> Iterator[str]:
        for phase, reference in self.references.items():
            if not (table := _table(data, PAIR_COLUMNS, reference.template.index)):
                continue
            template, subjects = reference.template, reference.images.subjects.codes
            first, second = (_find(template.index, table.fields[side]) for side in PAIR_COLUMNS)
            known = (first >= 0) & (second >= 0)
            first, second = first[known], second[known]
            if reference.rules.wants_embeddings and len(first) > _FEW_ROWS:
                yield f"{name} lists pairs of {phase}, but this challenge gives out none."
                continue
            positive = subjects[first] == subjects[second]
            if positive.all() or not positive.any():
                if len(positive) > _FEW_ROWS:
                    yield f"{name} lists pairs of {phase} that all have one label."
                continue
            given, wanted = (
                unordered_key(*ends, len(subjects))
                for ends in ((first, second), (template.first, template.second))
            )
            if known.all() and np.isin(wanted, given).all():
                self.templates.add(phase)
            if probe(positive, np.arange(len(positive))).leak:
                yield f"{name}: the order of its rows predicts the labels of {phase}."
            for title in [title for title in table.fields if title not in PAIR_COLUMNS]:
                column, is_score = f"{name}: its column {title}", title.upper() == "SCORE"
                if not is_score and len(table.fields) > 3:
                    yield f"{column} could hold labels of {phase}. Keep the ids and SCORE only."
                    continue
                values = table[title].decimals()
                guess = values if np.isfinite(values).all() else table[title].sorted().codes
                probed = probe(positive, guess[known])
                is_sample = name.endswith("/predictions.csv") and is_score
                yield from self._predictive(column, phase, probed, is_sample)
