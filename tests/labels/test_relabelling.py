"""Right rulings give the right labels, whichever way those went wrong."""

import numpy as np
import pytest

from fairverify import FairverifyError
from fairverify.evaluation.entrants import labelled_images
from fairverify.labels.corrections import LabelCorrection
from fairverify.labels.relabelling import Relabelling


@pytest.mark.parametrize("goes_with_name", [False, True])
def test_moves_in_any_order_restore_every_group_or_ask(goes_with_name):
    asked = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        person = np.repeat(np.arange(60), rng.integers(1, 5, 60))
        group, filed = rng.choice(["A", "B", "C"], 60), person.copy()
        rows = rng.permutation(16)[: rng.integers(2, 9)]
        filed[rows] = np.roll(person[rows], 1)
        ids, names = [f"i{row}" for row in range(len(person))], [f"p{n}" for n in filed]
        given = {"group": group[filed if goes_with_name else person].tolist()}
        images = labelled_images(ids, names, given, {}, {}, [])
        rulings = [LabelCorrection("a", "move", ids[r], value=f"p{person[r]}") for r in rows]
        try:
            labels = Relabelling.of(images, rulings)
        except FairverifyError as problem:
            asked += 1
            unclear = [n for n in range(60) if f"'p{n}'" in str(problem)]
            assert all(set(np.flatnonzero(filed == n)) <= set(rows) for n in unclear)
            rulings += [
                LabelCorrection("b", "set", "", f"p{n}", "group", group[n]) for n in unclear
            ]
            labels = Relabelling.of(images, rulings)
        assert labels.frame.SUBJECT_ID.tolist() == [f"p{n}" for n in person]
        assert labels.frame.group.tolist() == group[person].tolist(), seed
    assert 0 < asked < 40
