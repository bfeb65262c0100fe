"""Several files, or folders of them, as one list; and labels or scores from other files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, count, few_quoted
from ..io.terminal import progress
from ..io.zips import is_litter
from ..metrics.arrays import Array
from .layouts import LAYOUTS
from .pair_list import PairList
from .recognition import read_list
from .source import Hints, Source, read_numbers


def _lists_in(folder: Path) -> tuple[list[Path], list[str]]:
    """And the folder's other files."""
    own = (layout.lists_in(folder) for layout in LAYOUTS.values() if layout.lists_in)
    files = [
        path for path in sorted(folder.rglob("*")) if path.is_file() and not is_litter(path.name)
    ]
    lists = next(filter(None, own), [p for p in files if p.parent == folder and p.name[0] != "."])
    if not lists:
        below = f", only folders, such as {files[0].parent}" if files else ""
        raise FairverifyError(
            f"{folder}: it holds no list{below}. Give the list, or its own folder."
        )
    used = set(lists)
    others = (path for path in files if path not in used and path.parent not in used)
    return lists, [str(path) for path in others if not path.name.startswith("Pair_list_")]


def read_lists(sources: Sequence[Path], hints: Hints) -> PairList:
    found = [_lists_in(source) if source.is_dir() else ([source], []) for source in sources]
    paths = [path for lists, _ in found for path in lists]
    if len({path.resolve() for path in paths}) < len(paths):
        raise FairverifyError(
            "One list is given twice, so its pairs would count twice. Give it once."
        )
    lists = [read_list(path, hints) for path in progress(paths, "Reading")]
    for other in lists[1:]:
        if other.read_as.format != lists[0].read_as.format:
            raise FairverifyError(
                f"{lists[0].name} has the layout {lists[0].read_as.format}, and {other.name} has "
                f"{other.read_as.format}. Import them apart, or say what both have with --columns."
            )
    pairs = PairList.join(lists)
    if len(lists) > 1:
        pairs.read_as = replace(pairs.read_as, files=list(map(str, paths)))
    if len(lists) > 2 and (pairs.read_as.format or "").startswith("pyeer"):
        pairs.warnings.append(
            f"All {len(lists)} files count as one system's scores. If they are of several systems "
            "or experiments, import each two apart."
        )
    if not pairs.has_ids and len(pairs.samples.words) < 2 * len(pairs):
        raise FairverifyError(
            f"{pairs.name}: the lists name no samples, so they go by their files' names, and two "
            "of those are the same. Rename one."
        )
    if others := [name for _, own in found for name in own]:
        pairs.warnings.append(
            f"{count(len(others), 'file')} not read as a list: {few_quoted(others)}."
        )
    return pairs


def _keys(first: Array, second: Array, size: int) -> Array:
    return first.astype(np.int64) * size + second


def with_labels(pairs: PairList, path: Path) -> PairList:
    """From a second list, as Kaldi keeps them. Its rows may be in any order."""
    other = read_lists([path], Hints(scores=()))
    if other.label is None:
        raise FairverifyError(f"{path}: it has no labels. Write two ids and target or nontarget.")
    size = len(other.samples.words) + 1
    keys, rows, same = np.unique(
        _keys(other.samples.codes[0], other.samples.codes[1], size),
        return_index=True,
        return_inverse=True,
    )
    if len(clashes := np.flatnonzero(other.label[rows][same] != other.label)):
        other.refuse(clashes, "a pair has a second, other label", "Keep one.")
    first, second = (
        pd.Index(other.samples.words).get_indexer(pd.Index(pairs.samples.words))[
            pairs.samples.codes
        ]
        % size
    )
    forward, backward = (
        pd.Index(keys).get_indexer(_keys(*ends, size))
        for ends in ((first, second), (second, first))
    )
    found = np.where(forward < 0, backward, forward)
    if len(lost := np.flatnonzero(found < 0)):
        pairs.refuse(lost, f"{path} has no label for the pair", "Give the trials that were scored.")
    label = other.label[rows[found]]
    if pairs.label is not None and len(clashes := np.flatnonzero(label != pairs.label)):
        pairs.refuse(clashes, f"{path} has another label", "Correct one, or leave out --labels.")
    unscored = len(keys) - len(np.unique(found))
    warning = (
        f"{count(unscored, 'pair')} of {path} have no score, and are left out. If those "
        "comparisons failed, add them to the scores with nan, so that they count."
    )
    return replace(
        pairs,
        label=label,
        read_as=replace(pairs.read_as, label=f"{other.read_as.label} of {path}"),
        doubts=[*pairs.doubts, *(replace(own, layout=False) for own in other.doubts)],
        warnings=pairs.warnings + [warning] * bool(unscored),
        left_out=pairs.left_out + Counter({"labelled, but not in the list": unscored}),
    )


def with_scores(pairs: PairList, paths: Sequence[Path], hints: Hints) -> PairList:
    """From files that hold one number for each pair, in the list's order, as IJB's do."""
    is_distinct = len({*pairs.scores, *(path.stem for path in paths)}) == len(pairs.scores) + len(
        paths
    )
    scores = dict(pairs.scores)
    for path in paths:
        own, _ = read_numbers(Source(path, hints))
        if len(own) != len(pairs):
            raise FairverifyError(
                f"{path}: it has {len(own):,} scores, for {len(pairs):,} pairs. Give the list that "
                "was scored."
            )
        scores[path.stem if is_distinct else str(path)] = own
    said = ", ".join(map(str, filter(None, [pairs.read_as.score, *paths]))) or None
    return replace(pairs, scores=scores, read_as=replace(pairs.read_as, score=said))
