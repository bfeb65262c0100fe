"""The list of pairs shows no label, and `check` and `bundle` see it when one does."""

import itertools
import json
import shutil
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairverify import Reference
from fairverify.io.annotations import Annotations
from fairverify.io.ids import IdIndex
from fairverify.io.protocol import Protocol
from fairverify.io.template import Template
from fairverify_organizer.building.leaks import block_size
from fairverify_organizer.building.pairing import choose_pairs
from support import DEV, ROOT, put, run_cli, run_json


def annotations(folder, person, group, kind="u"):
    table = pd.DataFrame({"SUBJECT_ID": person, "G": group, "L": kind})
    put(folder / "protocol.json", '{"protected": ["G"], "legitimate": ["L"]}')
    return put(folder / "images.csv", table.to_csv(index_label="TEMPLATE_ID"))


def drawn(path, pairs, seed=0):
    images = Annotations.load(path, Protocol(("G",), ("L",)))
    return choose_pairs(images, np.ones(len(images.ids), bool), pairs, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(40))
def test_the_list_is_every_pair_of_equal_blocks(seed, tmp_path):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(30), rng.choice([1, 2, 2, 3, 5, 9, 50], 30))
    group = (person + (rng.random(len(person)) < 0.02)) % 3
    path = annotations(tmp_path, person, group, rng.choice(["u", "u", "v", ""], len(person)))
    wanted = int(rng.choice([20, 100, 600, 100_000]))
    first, second = drawn(path, wanted, seed)
    partners = defaultdict(set)
    for a, b in zip(first, second, strict=True):
        partners[a] |= {a, b}
        partners[b] |= {a, b}
    blocks = {frozenset(block) for block in partners.values()}
    assert len({len(block) for block in blocks}) == 1
    assert sum(map(len, blocks)) == len(partners)
    every = [pair for block in blocks for pair in itertools.combinations(sorted(block), 2)]
    assert sorted(map(tuple, np.sort([first, second], axis=0).T)) == sorted(every)
    assert len(first) <= wanted
    assert (group[first] == group[second]).all() and set(group[first]) == {0, 1, 2}
    taken = Counter((person[image], group[image]) for image in partners)
    positive = first[person[first] == person[second]]
    served = set(zip(person[positive], group[positive], strict=True))
    assert served == {who for who, images in taken.items() if images > 1}


@pytest.mark.parametrize("pairs", [3000, 20_000, 1_000_000])
def test_two_photos_and_a_thousand_are_both_served(pairs, tmp_path):
    person = np.repeat(np.arange(403), [1000] * 4 + [2] * 399)
    first, second = drawn(annotations(tmp_path, person, person % 2), pairs)
    positives = np.bincount(person[first][person[first] == person[second]], minlength=403)
    assert (positives > 0).mean() > 0.98 and positives[:4].min() > 1
    assert np.bincount(person[np.union1d(first, second)]).max() <= 40
    assert len(first) > 0.75 * min(pairs, 200_000)


def test_rare_conditions_are_taken_first(tmp_path):
    person = np.repeat(np.arange(8), 300)
    kind = np.tile(["rare"] + ["common"] * 299, 8)
    first, second = drawn(annotations(tmp_path, person, person % 2, kind), 5000)
    assert (kind[np.union1d(first, second)] == "rare").sum() == 8


@pytest.mark.parametrize(
    "photos", [[40] * 100 + [2] * 1600, [2] * 200 + [1] * 600, [2] * 115 + [1] * 60]
)
def test_a_group_does_not_hint_at_the_label(photos, tmp_path):
    """With all their images, most positive pairs would be among the first 100 people."""
    person = np.repeat(np.arange(len(photos)), photos)
    path = annotations(tmp_path, person, person >= 100)
    run_cli("build", path, "--split", "0/40/60", "--seed", 1, "--out", tmp_path / "kit")
    design = Reference.load(tmp_path / "kit/reference_data/test").design
    of_positives, of_negatives = (design.group[design.positive == c].mean() for c in (True, False))
    assert 0.5 + abs(of_positives - of_negatives) / 2 <= 0.6


def test_a_hint_that_cannot_be_avoided_is_named(tmp_path):
    person = np.repeat(np.arange(800), [4] * 200 + [1] * 600)
    command = ["build", annotations(tmp_path, person, np.where(person < 200, person % 2, 2))]
    assert "Merge it with another, or" in str(run_json(*command, "--out", tmp_path / "a"))
    assert "Merge it" in run_json("check", tmp_path / "a/reference_data/test", status=1)["fix"]
    built = run_json(*command, "--submit", "embeddings", "--out", tmp_path / "b")
    assert "labels-leak" not in built["warning_codes"]


def test_a_tiny_group_is_named(tmp_path):
    person = np.repeat(np.arange(85), [4] * 80 + [1] * 5)
    path = annotations(tmp_path, person, np.where(person < 80, person % 2, 2))
    warnings = run_json("build", path, "--out", tmp_path / "kit")["warnings"]
    assert "no negative pairs of the group 'G=2'" in str(warnings)


@pytest.mark.parametrize(
    ("pairs", "size"),
    [
        ("01 02 12 34 35 45", 3),
        ("01 02 12 34", None),
        ("01 02 12 34 35", None),
        ("01 12 23 30", None),
        ("01 02 12 10", None),
        ("01 22", None),
    ],
)
def test_only_equal_complete_blocks_are_taken_for_blocks(pairs, size):
    ends = np.array([list(map(int, pair)) for pair in pairs.split()]).T
    assert block_size(Template(IdIndex(list("0123456")), *ends)) == size


@pytest.fixture
def mirrored(tmp_path):
    """Each image in one true cluster and one false one. No single pair looks unlike another."""
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(200), 5)
    place = rng.permutation(1000)
    swap = np.r_[rng.permutation(500), 500 + rng.permutation(500)]
    a, b = np.array([p for p in itertools.combinations(range(1000), 2) if np.ptp(p) < 5]).T
    a, b = (end[person[a] == person[b]] for end in (a, b))
    keep = person[swap[a]] != person[swap[b]]
    ends = place[np.c_[np.r_[a, swap[a][keep]], np.r_[b, swap[b][keep]]]]
    folder, owner = tmp_path / "mirrored", person[np.argsort(place)]
    annotations(folder, owner, owner // 100)
    table = pd.DataFrame(rng.permutation(ends), columns=["TEMPLATE_ID1", "TEMPLATE_ID2"])
    put(folder / "pairs.csv", table.to_csv(index=False))
    return folder


def test_check_two_colours_a_mirrored_list(mirrored):
    checked = run_json("check", mirrored, status=1)
    assert [name for name, probe in checked["probes"].items() if probe["leak"]] == ["list_shape"]
    assert checked["probes"]["list_shape"]["auc"] > 0.95
    put(mirrored / "phase.json", '{"submit": "embeddings"}')
    assert "no list of pairs" in run_cli("check", mirrored).stdout


def test_bundle_stops_an_earlier_releases_kit(tmp_path):
    kit = shutil.copytree(ROOT / "tests/promises/7017a11/kit", tmp_path / "kit")
    error = run_json("bundle", kit, "--out", tmp_path / "b.zip", status=1)["error"]
    for words in ("list_shape", "earlier release", "Before a launch", "After one", "--allow-leaks"):
        assert words in error
    assert not (tmp_path / "b.zip").exists()


def test_an_earlier_list_is_stopped_even_if_our_guesses_fail(tmp_path):
    run_cli("build", DEV / "images.csv", "--pairs", 2000, "--seed", 1, "--out", tmp_path / "kit")
    test, record = tmp_path / "kit/reference_data/test", tmp_path / "kit/private/build.json"
    put(test / "pairs.csv", pd.read_csv(test / "pairs.csv")[1:].to_csv(index=False))
    assert not run_json("check", test)["leak"]
    put(record, json.dumps({"format": 1, "seed": "1"}))
    assert run_json("check", test, status=1)["probes"]["list_shape"]["leak"]


@pytest.mark.parametrize("options", [["--share", 1], ["--folds", 2]])
def test_a_split_has_no_adversary_until_it_is_in_a_kit(options, tmp_path):
    person = np.repeat(np.arange(60), 5)
    source = annotations(tmp_path, person, person % 2)
    made = run_json("split", source, *options, "--out", tmp_path / "mine")["references"][0]
    checked = run_json("check", made["reference"])
    assert checked["probes"]["id_distance"]["auc"] > 0.9 and not checked["leak"]
    inside = shutil.copytree(made["reference"], tmp_path / "kit/reference_data/test")
    assert run_json("check", inside, status=1)["leak"]


@pytest.mark.parametrize("pairs", [20_000, 200_000])
def test_ids_play_no_part_in_which_images_are_taken_or_meet(pairs, tmp_path):
    person = np.random.default_rng(0).permutation(np.repeat(np.arange(400), [6, 60] * 200))
    first, second = drawn(annotations(tmp_path, person, person // 200), pairs)
    positive = person[first] == person[second]
    for guess in (np.abs(first - second), first + second):
        assert roc_auc_score(positive, guess) == pytest.approx(0.5, abs=0.02)
