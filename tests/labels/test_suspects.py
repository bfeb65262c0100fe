"""Planted faults in simulated vectors. test_real_faces.py does the same on real ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fairverify
from support import put, run_json

PERSON = np.arange(120).repeat(4)
pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


@pytest.fixture
def case(tmp_path):
    """Photo 0 shows person 2, photo 41 a stranger, 30 and 32 are one person, and 203 copies 202."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(121, 96)) + 0.5
    centres[32] = centres[30]
    shown = PERSON.copy()
    shown[[0, 41]] = 2, 120
    vectors = centres[shown] + 0.5 * rng.normal(size=(480, 96))
    vectors[203] = vectors[202]
    first, second = np.triu_indices(480, 1)
    is_listed = (PERSON[first] % 2 == PERSON[second] % 2) & (second - first < 12)
    pairs = pd.DataFrame({"TEMPLATE_ID1": first, "TEMPLATE_ID2": second})[is_listed]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs["SCORE"] = (units[pairs.TEMPLATE_ID1] * units[pairs.TEMPLATE_ID2]).sum(axis=1)
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    images = pd.DataFrame({"SUBJECT_ID": PERSON, "G": PERSON % 2})
    images.to_csv(tmp_path / "images.csv", index_label="TEMPLATE_ID")
    put(tmp_path / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    np.savez(tmp_path / "e.npz", ids=np.arange(480), embeddings=vectors)
    pairs["same"] = PERSON[pairs.TEMPLATE_ID1] == PERSON[pairs.TEMPLATE_ID2]
    return pairs


@pytest.mark.parametrize(
    ("file", "searched"), [("pairs.csv", "listed pairs"), ("e.npz", "all images")]
)
def test_each_planted_fault_is_found(file, searched, case, tmp_path):
    found = run_json("suspects", tmp_path / file, "--reference", tmp_path)
    assert found["searched"] == searched
    swapped, stranger = found["images"]
    assert (swapped["id"], swapped["pairs"], swapped["compared_with"]) == ("0", 3, ["1", "2", "3"])
    assert int(swapped["looks_like"]) // 4 == 2
    assert (stranger["id"], stranger["person"], stranger["looks_like"]) == ("41", "10", None)
    low, high = (case.SCORE[case.same == side].quantile(0.5, "lower") for side in (False, True))
    typical = case.SCORE[case.same & (case.TEMPLATE_ID1 == 0)].median()
    assert swapped["likeness"] == pytest.approx((typical - low) / (high - low))
    same = case[case.same]
    lost = same.SCORE.map(lambda score: (case.SCORE[~case.same] > score).sum())
    assert swapped["share_of_loss"] == pytest.approx(
        lost[same.TEMPLATE_ID1 == 0].sum() / lost.sum()
    )
    (doubled,) = found["people"]
    assert (doubled["people"], doubled["pairs"]) == (["30", "32"], 16)
    assert sorted(int(image) // 4 for image in doubled["ids"]) == [30, 32]
    assert doubled["likeness"] == pytest.approx(1, abs=0.1) and doubled["share_of_loss"] > 0.2
    copy, *others = found["duplicates"]
    assert (copy["ids"], copy["same_person"]) == (["202", "203"], True) and len(others) < 10


def test_what_rests_on_the_suspects(case, tmp_path):
    found = run_json("suspects", tmp_path / "pairs.csv", "--reference", tmp_path)
    (entry,), copies = found["submissions"], [row["ids"] for row in found["duplicates"]]
    ends = case[["TEMPLATE_ID1", "TEMPLATE_ID2"]]
    dropped = {
        "images": ends.isin([0, 41]).any(axis=1),
        "people": (ends // 4 == [30, 32]).all(axis=1),
        "duplicates": ends.astype(str).apply(lambda pair: list(pair) in copies, axis=1),
    }
    dropped["all"] = pd.concat(dropped, axis=1).any(axis=1)
    whole = roc_auc_score(case.same, case.SCORE)
    for kind, rows in dropped.items():
        effect, auc = entry["without"][kind], roc_auc_score(case.same[~rows], case.SCORE[~rows])
        assert (effect["pairs"], effect["scores"]["accuracy"]) == (rows.sum(), pytest.approx(auc))
        assert effect["share"]["accuracy"] == pytest.approx(1 - (1 - auc) / (1 - whole))
        left = effect["scores"]["bias_positive"] / entry["scores"]["bias_positive"]
        assert effect["share"]["bias_positive"] == pytest.approx(1 - left)


def test_vectors_find_a_doubled_person_whom_no_listed_pair_shows(case, tmp_path):
    apart = case[(case.TEMPLATE_ID1 // 4 != 30) | (case.TEMPLATE_ID2 // 4 != 32)]
    apart.to_csv(tmp_path / "pairs.csv", index=False)
    files = [tmp_path / "e.npz", tmp_path / "pairs.csv"]
    (doubled,) = run_json("suspects", files[0], "--reference", tmp_path)["people"]
    assert (doubled["people"], doubled["pairs"], doubled["share_of_loss"]) == (["30", "32"], 16, 0)
    assert not run_json("suspects", *files, "--reference", tmp_path)["people"]


def test_a_few_people_who_hold_the_errors_are_named(case, tmp_path):
    def warned(scores):
        result = fairverify.score(case.assign(SCORE=scores), tmp_path, details=True)
        return [text for text in result.warnings if "of the AUC lost" in text]

    first = case.TEMPLATE_ID1 // 4
    perfect = case.same + np.linspace(0, 0.1, len(case))
    assert not warned(perfect)
    assert not warned(perfect + np.random.default_rng(0).normal(size=len(case)))
    (text,) = warned(perfect.where(~(case.same & first.isin([5, 6, 7])), -1))
    assert "67% of the AUC lost on same-person pairs comes from 2 people with 1.7% of" in text
    (text,) = warned(perfect.where(case.same | (first != 50), 2))
    assert "different-people pairs comes from 2 people with 1.7% of those pairs: '50', '52'" in text


def test_only_the_most_suspect_are_listed(case, tmp_path):
    found = run_json("suspects", tmp_path / "pairs.csv", "--reference", tmp_path, "--top", 1)
    assert [row["id"] for row in found["images"]] == ["0"] and len(found["duplicates"]) == 1
