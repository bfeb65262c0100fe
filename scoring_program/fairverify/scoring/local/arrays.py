"""Checking pairs that are already in memory, with one row for each."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...errors import FairverifyError, FaultyReferenceError, SubmissionError
from ...io.annotations import as_classes
from ...io.columns import Column, require_one_index
from ...io.signature import array_signature
from ...metrics.arrays import Array, from_tensor
from ...metrics.design import Design


def _encode(values: Any, name: str, size: int) -> tuple[Array, list[str]]:
    """Codes and names for the rows of one or several columns; -1 where a value is missing."""
    frame = pd.DataFrame(from_tensor(values)).reset_index(drop=True)
    if len(frame) != size:
        raise FairverifyError(f"{name} has {len(frame):,} rows, but labels has {size:,}.")
    known = (frame.notna() & ~frame.isin([""])).all(axis=1).to_numpy()
    codes = np.full(size, -1, np.int32)
    if not known.any():
        return codes, []
    codes[known], distinct = pd.MultiIndex.from_frame(frame[known]).factorize()
    for words in distinct.levels if name == "groups" else ():
        as_classes(name, Column.coded(list(map(str, words))), "", ())  # to refuse F beside female
    names = [", ".join(map(str, row)) for row in distinct]
    order = np.argsort(names, kind="stable")
    codes[known] = np.argsort(order)[codes[known]]
    return codes, [names[i] for i in order]


def check_arrays(
    labels: ArrayLike, scores: ArrayLike, groups: Any, strata: Any, min_cell: int
) -> tuple[Design, Array, str]:
    """The pairs' design, their scores, and the signature."""
    require_one_index(labels=labels, scores=scores, groups=groups, strata=strata)
    truth = np.asarray(from_tensor(labels))
    if truth.ndim != 1 or truth.dtype.kind in "US" or not np.isin(truth, (0, 1)).all():
        raise FaultyReferenceError("labels must be one column of 0 and 1, or of booleans.")
    try:
        values = np.asarray(from_tensor(scores), np.float64)
    except (TypeError, ValueError):
        raise SubmissionError("scores must be numbers.") from None
    if values.shape != truth.shape or not np.isfinite(values).all():
        raise SubmissionError(f"scores must be {len(truth):,} finite numbers, one for each label.")
    if min_cell < 1:
        raise FaultyReferenceError("min_cell must be 1 or more.")
    positive = truth.astype(bool)
    group, group_names = _encode(groups, "groups", len(truth))
    if strata is None:
        stratum, stratum_names = np.zeros(len(truth), np.int32), ["all"]
    else:
        stratum, stratum_names = _encode(strata, "strata", len(truth))
    design = Design.of(positive, group, stratum, group_names, stratum_names, min_cell)
    design.require_defined()
    return design, values, array_signature(positive, group, stratum, min_cell)
