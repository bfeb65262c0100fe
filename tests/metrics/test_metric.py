import json
import random

import numpy as np
import pandas as pd
import pytest

import fairverify
from support import DEV, SAMPLE, WORKED, literal_scores, put

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def random_rows(seed):
    rng = random.Random(seed)
    groups, strata = rng.randint(2, 4), rng.randint(1, 6)
    levels = rng.choice([2, 7, 1000])
    return [
        (
            rng.random() < 0.5,
            rng.randint(-levels, levels) / 8,
            rng.choice([*range(groups)] * 4 + [None]),
            rng.choice([*range(strata)] * 4 + [None]),
        )
        for _ in range(rng.randint(20, 140))
    ]


def fast_scores(rows, min_cell=1):
    labels, scores, groups, strata = map(list, zip(*rows, strict=True))
    try:
        return fairverify.score_arrays(
            labels=labels, scores=scores, groups=groups, strata=strata, min_cell=min_cell
        ).scores
    except fairverify.FaultyReferenceError:
        return None


def test_arrays_agree_with_the_literal_metric():
    defined = 0
    for seed in range(150):
        rows, min_cell = random_rows(seed), 1 + seed % 3
        expected, found = literal_scores(rows, min_cell), fast_scores(rows, min_cell)
        assert found == (expected and pytest.approx(expected, abs=1e-14)), seed
        defined += expected is not None
    assert 50 < defined < 150


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: random.Random(0).sample(rows, len(rows)),
        lambda rows: [(p, s, None if g is None else f"g{9 - g}", x) for p, s, g, x in rows],
        lambda rows: [(p, s, g, None if x is None else 9 - x) for p, s, g, x in rows],
        lambda rows: [(p, s**3 - 5, g, x) for p, s, g, x in rows],
        lambda rows: [(p, 1 + s * 2**-49, g, x) for p, s, g, x in rows],
    ],
    ids=["row order", "renamed groups", "renamed strata", "cubed", "last bits only"],
)
def test_changes_that_move_no_digit(change):
    for seed in range(25):
        assert fast_scores(change(random_rows(seed))) == fast_scores(random_rows(seed))


@pytest.mark.parametrize("seed", range(25))
def test_files_agree_with_the_literal_metric(seed, tmp_path):
    rng = random.Random(seed)
    images = {}
    for i in range(160):
        person = i % 8
        a = str(person % 2) if rng.random() < 0.9 else rng.choice(["0", "1", ""])
        legitimate = rng.choice(["u", "v"] * 8 + [""]), rng.choice("pq")
        images[f"i{i}"] = (f"s{person}", a, "xy"[person // 4], *legitimate)
    pairs = []
    for _ in range(400):
        first = rng.randrange(160)
        second = (first + rng.choice([8, 16, 24, 2, 10, 18, 1])) % 160
        pairs.append((f"i{first}", f"i{second}", rng.randint(0, 12)))
    rows = []
    for a, b, score in pairs:
        x, y = images[a], images[b]
        in_cell = x[1:3] == y[1:3] and "" not in x + y
        rows.append((x[0] == y[0], score, x[1:3] if in_cell else None, frozenset([x[3:], y[3:]])))
    put(
        tmp_path / "images.csv",
        "TEMPLATE_ID,SUBJECT_ID,A,B,C,D\n"
        + "".join(",".join((k, *v)) + "\n" for k, v in images.items()),
    )
    put(
        tmp_path / "pairs.csv",
        "TEMPLATE_ID1,TEMPLATE_ID2\n" + "".join(f"{a},{b}\n" for a, b, _ in pairs),
    )
    put(tmp_path / "protocol.json", json.dumps({"protected": ["A", "B"], "legitimate": ["C", "D"]}))
    rng.shuffle(pairs)
    swapped = [(a, b, s) if rng.random() < 0.5 else (b, a, s) for a, b, s in pairs]
    frame = pd.DataFrame(swapped, columns=["TEMPLATE_ID1", "TEMPLATE_ID2", "SCORE"])
    assert fairverify.score(frame, tmp_path).scores == pytest.approx(
        literal_scores(rows), abs=1e-14
    )


def test_constant_scores():
    rows = [(p, -0.0 if p else 0.0, g, x) for p in (True, False) for g in "ab" for x in "uv"]
    assert fast_scores(rows) == {"accuracy": 0.5, "bias_positive": 0, "bias_negative": 0}


@pytest.mark.parametrize(
    ("side", "harmed", "spared"), [(1, "positive", "negative"), (0, "negative", "positive")]
)
def test_harm_shows_under_the_right_title(side, harmed, spared):
    labels, groups = np.repeat([0, 1], 200), np.tile(np.repeat(["a", "b"], 100), 2)
    scores = np.tile(np.linspace(0, 1, 100), 4) + labels
    scores[(labels == side) & (groups == "b")] += -0.7 if side else 0.7
    result = fairverify.score_arrays(labels=labels, scores=scores, groups=groups).to_dict()
    assert result[f"bias_{harmed}"] > 0.2
    assert result[f"bias_{spared}"] == 0
    assert [g["discrimination"] > 0 for g in result["sides"][harmed]["groups"]] == [False, True]


def test_worked_example_and_its_cells(worked):
    result = fairverify.score(worked / "predictions.csv", worked / "reference")
    assert result.scores == WORKED
    cells = result.cells.query("side == 'positive'")
    assert cells.auc.tolist() == [0.8125, 1, 0.5, 0.875]
    assert cells.discrimination.tolist() == [0.1875, 0, 0.375, 0]
    assert result.cells.query("not complete").discrimination.isna().tolist() == [True]
    assert result.to_dict()["sides"]["negative"]["coverage"] == {
        "strata": 2,
        "complete_strata": 1,
        "pairs": 4,
        "pairs_in_cells": 3,
        "pairs_in_complete_strata": 2,
    }


def test_the_demo_finds_its_planted_bias():
    for side in fairverify.score(SAMPLE, DEV).to_dict()["sides"].values():
        assert max(side["groups"], key=lambda g: g["discrimination"])["group"] == "female, dark"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1, 2, 0, 0]}, "0 and 1"),
        ({"labels": [1, 1, 1, 1]}, "no negative pairs"),
        ({"scores": [1, 2, 3, np.nan]}, "finite"),
        ({"groups": ["a", "b"]}, "2 rows"),
        ({"groups": ["a"] * 4}, "1 protected group"),
        ({"strata": [0, 1, 0, 1]}, "No stratum"),
    ],
)
def test_bad_arrays(change, message):
    arrays = {"labels": [1, 1, 0, 0], "scores": [4, 3, 2, 1], "groups": ["a", "b", "a", "b"]}
    with pytest.raises(fairverify.FairverifyError, match=message):
        fairverify.score_arrays(**arrays | change)


@pytest.mark.parametrize("top", [5, 10**6, 2**62])
def test_scores_that_differ_in_their_last_bits_keep_their_order(top):
    rng = np.random.default_rng(0)
    keys = rng.integers(0, top, 100)
    scores = np.concatenate([keys.view(float), -keys.view(float), 1 + keys * 2.0**-52])
    rows = [(rng.random() < 0.5, score, n % 2, 0) for n, score in enumerate(scores.tolist())]
    assert fast_scores(rows) == pytest.approx(literal_scores(rows), abs=1e-14)
