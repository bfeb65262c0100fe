"""From a participant's file to one score per template pair, or a refusal that says why.

Only the template is known here, so no message can reveal a label.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..errors import Notice, SubmissionError, count, few_quoted, quote
from ..io.columns import InputTable
from ..io.embeddings import CONVERT, SAVED_FORMS, Embeddings
from ..io.headers import Layout, places_of
from ..io.npz import holds_vectors
from ..io.numbers import is_decimal
from ..io.outputs import PathLike
from ..io.paths import EMBEDDINGS, PREDICTIONS
from ..io.provenance import Provenance, read_provenance
from ..io.tables import TableReader
from ..io.template import COLUMNS, PAIR_COLUMNS, SCORE, Template, zipped_pairs
from ..io.text import tidy
from ..io.zips import check_size, is_zip, open_archive, open_file, zipped_file
from ..metrics.arrays import Array
from .matching import SHEET_ROWS, match_pairs

Submission: TypeAlias = PathLike | pd.DataFrame | Embeddings
_FEW_VALUES = 20
_SHORTEN = "Write one row per pair of this template, with the two ids and the score only."
_VECTORS_ONLY = (
    f"no {EMBEDDINGS}. This challenge takes a vector for each image, and no scores for pairs. "
    "`fairverify embed` writes that file, and `fairverify pack` zips it."
)


def _why_not(names: list[str]) -> str:
    if "xl/workbook.xml" in names or "content.xml" in names:
        return (
            "this is a workbook, not CSV text. Renaming does not convert it: use Save As, choose "
            f"CSV, and name the file {PREDICTIONS}."
        )
    if not names:
        return f"it is empty. Put {PREDICTIONS} in it."
    return (
        f"no {PREDICTIONS}; it holds {few_quoted(names)}. Name your file {PREDICTIONS}, or "
        f"{EMBEDDINGS} for vectors, and zip it once, or use `fairverify pack`."
    )


def find_submission(
    path: Path, limit: int, name: str = "", vectors_only: bool = False
) -> Embeddings | tuple[bytes, str]:
    """In a zip, a folder or a bare file. Predictions come as bytes, with a name for messages."""
    where = name or str(path)
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return Embeddings.load(path, where)
    if not (path.is_dir() or is_zip(path)):
        with open_file(path, where) as stream:
            if vectors_only:
                raise SubmissionError(f"{where}: {_VECTORS_ONLY}")
            check_size(path.stat().st_size, limit, where, _SHORTEN, SubmissionError)
            data = stream.read(limit + 1)  # a pipe has no size to check first
        check_size(len(data), limit, where, _SHORTEN, SubmissionError)
        return data, where
    with open_archive(path, where, SubmissionError) as archive:
        names = [file.name for file in archive.files if file.name != "metadata"]
        scores = None if vectors_only else archive.named(PREDICTIONS)
        file = scores or archive.named(EMBEDDINGS)
        if file and archive.is_folder:
            where = file.base_name if name else str(path / file.name)
        elif file:
            where = f"{where}/{file.base_name}"
        elif "embeddings.npy" not in names:  # as in an .npz that was renamed, to be uploaded
            raise SubmissionError(f"{where}: {_VECTORS_ONLY if vectors_only else _why_not(names)}")
        if scores:
            return archive.read(scores, limit, _SHORTEN), where
    return Embeddings.load(path, where)


def predictions_layout(is_id: Callable[[str], bool]) -> Layout:
    """Two ids and a score. A wrong guess gives no wrong score: the pairs must still match."""

    def layout(row: list[str]) -> Sequence[str] | None:
        match row:
            case ["0", "1", "2"] if not (is_id("0") and is_id("1")):
                return None  # the header that pandas writes for unnamed columns
            case [index, a, b, _] if (
                index.isdigit()
                and is_id(a)
                and is_id(b)
                and (index in ("0", "1") or not is_id(index))
            ):
                return ["index", *COLUMNS]
            # A whole number in front is more likely the index of a file with no scores at all.
            case [score, a, b] if (
                is_decimal(score) and not score.isdigit() and is_id(a) and is_id(b)
            ):
                return [SCORE, *PAIR_COLUMNS]
            case [a, b, _, *_] if is_id(a) and is_id(b):
                return COLUMNS
            case [_, _, score] if is_decimal(score) and not is_id(score):
                return COLUMNS
        return None

    return layout


@dataclass(frozen=True)
class Predictions:
    """Finite scores in the template's order."""

    scores: Array
    warnings: list[Notice]
    embeddings: Embeddings | None = None  # what the scores were made from, if vectors
    provenance: Provenance | None = None  # if `embed` made those
    caveats: list[Notice] = field(default_factory=list)  # the warnings that came with them


def byte_limit(template: Template) -> int:
    """Room for UTF-16, quotes, an index column, and ids and scores in numpy's long form."""
    return (1 << 20) + len(template) * (192 + 4 * template.index.fields.itemsize)


def _row_limit(template: Template) -> int:
    return 2 * len(template) + SHEET_ROWS // 4


def _from_frame(frame: pd.DataFrame) -> InputTable:
    fields = {}
    for name in COLUMNS:
        places = places_of(name, list(frame.columns))
        if len(places) != 1:
            raise SubmissionError(
                f"The DataFrame needs exactly one column each of {', '.join(COLUMNS)}."
            )
        column = frame.iloc[:, places[0]]
        if name == SCORE and column.dtype == float and np.isfinite(column).all():
            fields[name] = column.to_numpy()
        else:  # as text, it takes the same checks as a file
            fields[name] = np.array([tidy(str(v)).encode() for v in column.tolist()], object)
    return InputTable("The DataFrame", np.arange(len(frame)), fields, SubmissionError, "row")


def _checked_scores(table: InputTable, template: Template) -> Array:
    if len(table) > _row_limit(template):
        raise SubmissionError(
            f"{table.name}: it has over {_row_limit(template):,} rows, but the template has "
            f"{count(len(template), 'pair')}. Write each pair of this phase's template once."
        )
    if template.withdrawn is not None:
        ends = [template.index.find(table.fields[name]) for name in PAIR_COLUMNS]
        table = table.only(np.flatnonzero(~np.isin(ends, template.withdrawn).any(axis=0)))
    scores, problems = table.decimals(SCORE)
    rows, mismatches = match_pairs(table, template)
    if problems or mismatches:
        raise SubmissionError("\n- ".join([f"{table.name} was refused.", *problems, *mismatches]))
    return scores[rows]


def _score_warnings(scores: Array) -> list[Notice]:
    sample = scores[:: max(len(scores) // 2000, 1)]
    if len(np.unique(sample)) > _FEW_VALUES:
        return []
    distinct = len(np.unique(scores))
    if distinct == 1:
        text = "Every score is the same. That gives accuracy 0.5 and no bias, and cannot win."
        return [Notice("constant-scores", text)]
    if distinct <= min(_FEW_VALUES, len(scores) // 4):
        text = (
            f"The scores take only {distinct} distinct values. Ties cost accuracy: "
            "submit unrounded similarities, not decisions."
        )
        return [Notice("few-distinct-scores", text)]
    return []


def _from_vectors(embeddings: Embeddings, template: Template) -> Predictions:
    scores, warnings = embeddings.pair_scores(template)
    ties = [] if template.images_only else _score_warnings(scores)
    provenance, caveats = read_provenance(embeddings.about, lambda: embeddings.used_by(template))
    if provenance and provenance.no_face:
        text = (
            f"No face was found in {count(len(provenance.no_face), 'image')}, so the middle of "
            f"each was scored: {few_quoted(provenance.no_face)}."
        )
        caveats.append(Notice("no-face", text))
    return Predictions(scores, warnings + ties, embeddings, provenance, caveats)


def _from_file(path: Path, template: Template, name: str, vectors_only: bool) -> Predictions:
    vectors_only |= template.images_only
    content = find_submission(path, byte_limit(template), name, vectors_only)
    if isinstance(content, Embeddings):
        return _from_vectors(content, template)
    layout = predictions_layout(template.index.__contains__)
    most = 3 * len(template) + SHEET_ROWS + 1
    reader = TableReader(*content, COLUMNS, error=SubmissionError, layout=layout, max_lines=most)
    warnings: list[Notice] = []
    if reader.header.is_guessed and reader.skipped:
        text = (
            f"{quote(reader.skipped[-1])} is not the header {','.join(COLUMNS)}. It was "
            "skipped, and the rows were read as two ids and a score."
        )
        warnings.append(Notice("title-skipped", text))
    table = reader.read(numeric=[SCORE], max_rows=_row_limit(template) + 1)
    del reader  # its copy of the text would add to the peak of memory
    scores = _checked_scores(table, template)
    return Predictions(scores, warnings + _score_warnings(scores))


def read_predictions(
    submission: Submission, template: Template, name: str = "", *, vectors_only: bool = False
) -> Predictions:
    """Read and check a submission. `name` stands for its path in messages."""
    if isinstance(submission, Embeddings):
        return _from_vectors(submission, template)
    if isinstance(submission, str | os.PathLike):
        try:
            return _from_file(path := Path(submission), template, name, vectors_only)
        except SubmissionError:
            if path.suffix.lower() not in SAVED_FORMS and not holds_vectors(path):
                raise
        raise SubmissionError(f"{name or path}: it is no CSV of scores. Is it vectors? {CONVERT}")
    if not (hasattr(submission, "iloc") and hasattr(submission, "columns")):
        raise TypeError(
            "A submission is a path, a DataFrame or fairverify.Embeddings(ids, vectors), not "
            f"{type(submission).__name__}."
        )
    if template.images_only:
        raise SubmissionError(f"The DataFrame: {_VECTORS_ONLY}")
    scores = _checked_scores(_from_frame(submission), template)
    return Predictions(scores, _score_warnings(scores))


def clean_zip(predictions: Predictions, template: Template) -> bytes:
    """What to upload: the checked scores, or the vectors of this phase's images alone."""
    if predictions.embeddings is None or template.pooling is not None:
        return zipped_pairs(template, predictions.scores)
    used = predictions.embeddings.select(sorted(template.images))
    return zipped_file(EMBEDDINGS, replace(used, about={}).to_bytes())
