"""The same pairs as a list and as a sweep give the same figures, and each claim has one p-value."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import fairverify
from all_pairs import crowd, evaluated
from support import DEV, SAMPLE, put

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
KINDS = ("fmr", "fnmr")


def listed(folder, people, groups, light=None, swapped=False):
    """A reference with every pair."""
    images = pd.DataFrame({"TEMPLATE_ID": range(len(people)), "SUBJECT_ID": people, "kind": groups})
    put(folder / "images.csv", images.assign(light=light).to_csv(index=False))
    ends = np.triu_indices(len(people), 1)[:: -1 if swapped else 1]
    pairs = pd.DataFrame({"TEMPLATE_ID1": ends[0], "TEMPLATE_ID2": ends[1]})
    put(folder / "pairs.csv", pairs.to_csv(index=False))
    protocol = {
        "protected": ["kind"],
        "legitimate": [] if light is None else ["light"],
        "names": {"kind": {name: name for name in set(groups)}},
    }
    put(folder / "protocol.json", json.dumps(protocol))
    return pairs


def scored(vectors, folder, **options):
    return fairverify.score(fairverify.Embeddings(range(len(vectors)), vectors), folder, **options)


def figures(value):
    """All that a piece of JSON holds, in order."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [figure for part in inner for figure in figures(part)]
    return [value]


@pytest.mark.parametrize("seed", range(4))
def test_rates_intervals_the_worst_group_and_the_finding(seed, tmp_path):
    vectors, people, groups = crowd(seed, 100, shares=(0.5, 0.3, 0.16, 0.04))
    light = np.arange(len(people)) % 2 if seed % 2 else None
    listed(tmp_path, people, groups, light)
    on_list = scored(vectors, tmp_path, fmr=0.01).to_dict()
    (swept,) = evaluated(vectors, people, groups, given=light, fmr=0.01).to_dict()["systems"]
    for row, other in zip(on_list["rates"]["groups"], swept["points"][0]["groups"], strict=True):
        for kind in KINDS:
            assert row[kind]["rate"] == other[kind]
            assert row[kind]["interval"] == pytest.approx(other[f"{kind}_interval"], rel=1e-9)
    for kind in KINDS:
        assert figures(on_list["gaps"][kind]) == pytest.approx(figures(swept["gaps"][kind]))
    # A list's threshold is the lowest score accepted, and a sweep's lies just above its cut.
    for key in ("every_group", "recommended"):
        ours, theirs = (one[key][0] | {"threshold": 0} for one in (on_list, swept))
        assert figures(ours) == pytest.approx(figures(theirs))


@pytest.mark.parametrize(("coding", "width"), [(np.asarray, 96), (np.sign, 96), (np.sign, 250)])
def test_the_choice(coding, width, tmp_path):
    vectors, people, groups = crowd(0, 70, width, noise=2)
    noisy = vectors + np.random.default_rng(0).normal(0, 2, vectors.shape)
    listed(tmp_path, people, groups)
    systems = {"noisy": coding(noisy), "plain": coding(vectors)}
    entries = {name: fairverify.Embeddings(range(len(people)), v) for name, v in systems.items()}
    on_list = fairverify.compare_all(entries, tmp_path, fmr=0.01).to_dict()["choice"]
    swept = evaluated(systems, people, groups, fmr=0.01).to_dict()["choice"]
    assert figures(on_list) == pytest.approx(figures(swept)) and swept["best"] == "plain"


def test_the_order_of_a_pairs_two_images_changes_nothing(tmp_path):
    drawn = crowd(1, 150, 32, shares=(0.5, 0.44, 0.06))
    vectors, people, groups = (column[np.argsort(drawn[1], kind="stable")] for column in drawn)
    # One person of the small group, who is last in every pair, resembles all of its others.
    small = np.flatnonzero(groups == "c")
    vectors[people == people[small[-1]]] = 3 * vectors[small].mean(axis=0)
    results = []
    for swapped in (False, True):
        listed(folder := tmp_path / str(swapped), people, groups, swapped=swapped)
        results.append(scored(vectors, folder, fmr=0.001).to_dict())
    assert results[0]["every_group"][0]["set_by"] == "c"
    assert results[0] == results[1]


@pytest.mark.parametrize("bits", [24, 100, 512])
def test_the_ties_of_binary_codes_stay_ties(bits, tmp_path):
    vectors, people, groups = crowd(0, 60, bits, noise=2)
    codes, pairs = np.where(vectors > 0, 1, -1), listed(tmp_path, people, groups)
    exact = pairs.assign(SCORE=(codes @ codes.T)[pairs.TEMPLATE_ID1, pairs.TEMPLATE_ID2])
    expected = fairverify.score(exact, tmp_path).scores
    for same in (codes, codes[:, ::-1], codes.astype(np.int8), codes / np.sqrt(bits)):
        assert scored(same, tmp_path).scores == expected


@pytest.mark.parametrize("squeeze", [1, 1e-8], ids=["spread out", "crowded below 1"])
@pytest.mark.parametrize("fmr", [0.1, 0.03, 0.01])
def test_a_printed_threshold_gives_the_printed_errors(fmr, squeeze, tmp_path):
    vectors, people, groups = crowd(0, 90, 96, noise=2)
    codes, pairs = np.sign(vectors), listed(tmp_path, people, groups)
    cosines = (codes @ codes.T)[pairs.TEMPLATE_ID1, pairs.TEMPLATE_ID2] / 96
    scores = cosines if squeeze == 1 else 1 - squeeze * (1 - cosines)
    is_mated = people[pairs.TEMPLATE_ID1] == people[pairs.TEMPLATE_ID2]
    result = fairverify.score(pairs.assign(SCORE=scores), tmp_path, fmr=fmr)
    text, full = " ".join(str(result).split()), result.to_dict()
    shared, (advised,) = full["rates"]["shared_threshold"], full["recommended"]
    typed = float(re.search(r"threshold at (\S+),", text)[1])
    assert np.mean(scores[~is_mated] >= typed) == pytest.approx(shared["fmr"])
    assert np.mean(scores[is_mated] >= typed) == pytest.approx(shared["tar"])
    typed = float(re.search(r"Recommended threshold: (\S+)\.", text)[1])
    assert np.mean(scores[is_mated] < typed) == pytest.approx(advised["fnmr"])


def test_a_group_with_no_mated_pairs_leaves_the_others_bounded(tmp_path):
    vectors, people, groups = crowd(0, 200, shares=(0.5, 0.5))
    alone = np.random.default_rng(0).normal(size=(2, vectors.shape[1]))
    listed(tmp_path / "without", people, groups)
    listed(tmp_path / "with", np.append(people, [1000, 1001]), np.append(groups, ["z", "z"]))
    without, joined = (
        scored(rows, tmp_path / name, threshold=0.5).to_dict()
        for name, rows in (("without", vectors), ("with", np.vstack([vectors, alone])))
    )
    assert joined["rates"]["ratio_bound"]["fnmr"] == without["rates"]["ratio_bound"]["fnmr"] > 1


def test_a_result_can_go_to_another_process():
    result = fairverify.score(SAMPLE, DEV, details=True)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_small_p_value_says_which_way_the_group_differs():
    lines = str(fairverify.score(SAMPLE, DEV, intervals=True)).splitlines()
    better, worse = (
        {line.split("  ")[0] for line in lines if way in line} for way in ("(better)", "(worse)")
    )
    assert worse == {"female, dark"} and better and not better & worse


def test_each_claim_has_one_p_value():
    full = fairverify.score(SAMPLE, DEV, details=True).to_dict()
    rates, gaps = full["rates"], full["gaps"]
    for kind in KINDS:
        (named,) = (row[kind] for row in rates["groups"] if row["group"] == gaps[kind]["group"])
        carried = named["p_value"], rates["p_value"][kind], rates["unadjusted_p_value"][kind]
        assert set(carried) == {gaps[kind]["p_value"]}
    for side, scores in full["sides"].items():
        p_values = {row["group"]: row["p_value"] for row in scores["groups"]}
        clear = {gap["group"]: gap["p_value"] for gap in gaps["scores"] if gap["side"] == side}
        assert clear == {group: p for group, p in p_values.items() if p <= 0.05} != {}
        assert full["p_value"][f"bias_{side}"] == min(p_values.values())
    assert "p_value" not in json.dumps([full["breakdown"], rates["by_threshold"]])
    brief = fairverify.score(SAMPLE, DEV, intervals=True).to_dict()
    assert (brief["p_value"], brief["gaps"]["scores"]) == (full["p_value"], gaps["scores"])
