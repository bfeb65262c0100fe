"""Several files, or folders of them, as one list; and labels or scores from other files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.numbers import integer_spelling
from ..io.terminal import progress
from ..io.zips import is_litter
from ..labels.image_ids import match_images
from ..metrics.arrays import Array
from .cells import names_a_distance
from .layouts import cfp, rfw
from .pair_list import PairList, with_slash
from .recognition import read_labelled, read_list
from .source import ListOptions, Source, read_numbers, score_columns

_FEW_CLASHES = 0.1  # of the rows. With more, samples are numbered within each person


def _lists_in(folder: Path) -> tuple[list[Path], list[str]]:
    """And the folder's other files."""
    files = [p for p in sorted(folder.rglob("*")) if p.is_file() and not is_litter(p.name)]
    at_top = [path for path in files if path.parent == folder and path.name[0] != "."]
    if not (lists := rfw.lists_in(folder) or cfp.lists_in(folder) or at_top):
        below = f", only folders, such as {files[0].parent}" if files else ""
        raise FairverifyError(
            f"{folder}: it holds no list{below}. Give the list, or its own folder."
        )
    used = set(lists)
    others = (path for path in files if path not in used and path.parent not in used)
    return lists, [str(path) for path in others if not path.name.startswith("Pair_list_")]


def _joined(given: Sequence[Path], options: ListOptions) -> PairList:
    contents = [_lists_in(path) if path.is_dir() else ([path], []) for path in given]
    paths = [path for lists, _ in contents for path in lists]
    if len({path.resolve() for path in paths}) < len(paths):
        raise FairverifyError("One list is given twice, and would count twice. Give it once.")
    pairs = PairList.join([read_list(path, options) for path in progress(paths, "Reading")])
    if len(paths) > 1:
        pairs.read_as = replace(pairs.read_as, files=list(map(str, paths)))
    if len(paths) > 2 and (pairs.read_as.format or "").startswith("pyeer"):
        text = (
            f"All {len(paths)} files count as one system's scores. If they are of several systems "
            "or experiments, import each two apart."
        )
        pairs.warnings.append(Notice("files-as-one-system", text))
    if not pairs.has_ids and len(pairs.samples.words) < 2 * len(pairs):
        raise FairverifyError(
            f"{pairs.name}: the lists name no samples, so they go by their files' names, and two "
            "of those are the same. Rename one."
        )
    if others := [name for _, names in contents for name in names]:
        text = f"{count(len(others), 'file')} not read as a list: {few_quoted(others)}."
        pairs.warnings.append(Notice("files-not-read", text))
    return pairs


def _with_labels(pairs: PairList, path: Path) -> PairList:
    """From a second list, as Kaldi keeps them. Its rows may be in any order."""
    other = read_labelled(path)
    if other is None or other.label is None:
        raise FairverifyError(f"{path}: it has no labels. Write two ids and target or nontarget.")
    size = len(other.samples.words) + 1
    labelled = np.ravel_multi_index(tuple(other.samples.codes), (size, size))
    keys, rows, same = np.unique(labelled, return_index=True, return_inverse=True)
    if len(clashes := np.flatnonzero(other.label[rows][same] != other.label)):
        other.refuse(clashes, "a pair has a second, other label", "Keep one.")
    codes = pd.Index(other.samples.words).get_indexer(pd.Index(pairs.samples.words)) % size
    first, second = codes[pairs.samples.codes]
    forward = pd.Index(keys).get_indexer(np.ravel_multi_index((first, second), (size, size)))
    backward = pd.Index(keys).get_indexer(np.ravel_multi_index((second, first), (size, size)))
    places = np.where(forward < 0, backward, forward)
    if len(lost := np.flatnonzero(places < 0)):
        pairs.refuse(lost, f"{path} has no label for the pair", "Give the trials that were scored.")
    label = other.label[rows[places]]
    if pairs.label is not None and len(clashes := np.flatnonzero(label != pairs.label)):
        pairs.refuse(clashes, f"{path} has another label", "Correct one, or leave out --labels.")
    if unscored := len(keys) - len(np.unique(places)):
        text = (
            f"{count(unscored, 'pair')} of {path} have no score, and are left out. If those "
            "comparisons failed, add them to the scores with nan, so that they count."
        )
        pairs.warnings.append(Notice("labelled-pairs-unscored", text))
    return replace(
        pairs,
        label=label,
        read_as=replace(pairs.read_as, label=f"{other.read_as.label} of {path}"),
        if_no_people=other.if_no_people,
        left_out=pairs.left_out + Counter({"labelled, but not in the list": unscored}),
    )


def _require_same_order(pairs: PairList, file: Source) -> None:
    """Scores are joined by row, so a column that names the samples must name each row's own."""
    sheet, sides = file.sheet, pairs.samples.codes
    samples = [integer_spelling(sample) or sample for sample in pairs.samples.words]

    def places(words: Sequence[str]) -> Array:
        return match_images([integer_spelling(word) or word for word in words], samples).rows

    for name, kind in sheet.kinds.items():
        if (places(list(set(sheet.cells(name)))) < 0).any():
            continue
        column = sheet.read([name])[name]
        named = places(column.words)[column.codes]
        # Any small whole numbers may pass for samples, but not each as often as on one side.
        names_samples = kind == "text" or (np.sort(named) == np.sort(sides)).all(axis=1).any()
        if names_samples and not (named == sides).any(axis=0).all():
            raise FairverifyError(
                f"{file.path}: its column {quote(name)} shows that its rows are not in the order "
                f"of {pairs.name}. Give {file.path} as the list, and any labels with --labels."
            )


def _with_scores(pairs: PairList, files: Sequence[Source]) -> PairList:
    """From files that have a row for each pair, in the list's order, as IJB's do."""
    stems = {*pairs.scores, *(file.path.stem for file in files)}
    are_distinct = len(stems) == len(pairs.scores) + len(files)
    said = [pairs.read_as.score] if pairs.read_as.score else []
    for file in files:
        columns = [""] if file.has_scores_alone else score_columns(file)
        for column in columns:
            scores, _ = read_numbers(file, column)
            if len(scores) != len(pairs):
                raise FairverifyError(
                    f"{file.path}: it has {len(scores):,} scores, for {len(pairs):,} pairs. Give "
                    "the list that was scored."
                )
            name = file.path.stem if are_distinct else str(file.path)
            name = f"{name} {column}" if len(columns) > 1 else name
            pairs.scores[name] = scores
            pairs.distances.update([name] if names_a_distance(column) else [])
            said.append(f"{column} of {file.path}" if column else str(file.path))
        if any(columns) and pairs.has_ids:
            _require_same_order(pairs, file)
    return replace(pairs, read_as=replace(pairs.read_as, score=", ".join(said) or None))


def _refuse_unused(options: ListOptions, pairs: PairList) -> None:
    no_ids = f"the layout {pairs.read_as.format} reads no ids. If there are some, give --columns"
    nameless = not (pairs.has_ids or pairs.photos) and no_ids
    depth, parts = options.person_depth, 1 + max(name.count("/") for name in pairs.samples.words)
    causes = {
        "key per": not options.subjects and "it is about --subjects, which is not given",
        "failed": not options.scored and "`import pairs` reads no scores",
        "labels samples person_depth templates images": nameless,
        "subjects": not pairs.people and nameless,
        "people person_depth": options.samples and "--samples names the people",
        "people": depth and "--person-depth names the people",
        "person_depth": depth and depth > parts and f"no id of {pairs.name} has {depth} parts",
    }
    for names, cause in causes.items():
        if cause and (given := list(filter(vars(options).get, names.split()))):
            raise FairverifyError(f"Leave out --{given[0].replace('_', '-')}, as {cause}.")


def read_lists(paths: Sequence[Path], options: ListOptions) -> PairList:
    files = [Source(path, options) for path in options.scores]
    texts = [file for file in files if file.is_text]
    if any(not file.has_scores_alone or all(map(file.sheet.find, options.score)) for file in texts):
        options = replace(options, score=())  # it names their columns
    pairs = _with_scores(_joined(paths, options), files)
    _refuse_unused(options, pairs)
    if options.labels:
        pairs = _with_labels(pairs, options.labels)
    if pairs.people and len(clashes := pairs.differing(pairs.people)):
        if pairs.shares_ids and len(clashes) < _FEW_CLASHES * len(pairs):
            fix = "Correct it or, if each person numbers their samples, give --columns with A+B."
            pairs.refuse(clashes, "a sample has another person than elsewhere", fix)
        pairs = replace(pairs, samples=with_slash(pairs.people, pairs.samples))
    return pairs
