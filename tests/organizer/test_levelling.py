"""The condition against levelling down, and that the code's own scores are the ones ranked."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.io.template import write_pairs
from fairverify.metrics.design import Design, People
from fairverify.metrics.placements import Placements
from fairverify_organizer.leaderboard.levelling import GroupAreas, leavers, outclassed_by
from support import DEV, put, run_json


def literal_area(mated, non_mated, mated_weights, non_mated_weights):
    above = (non_mated > mated[:, None]) + (non_mated == mated[:, None]) / 2
    fmr = np.average(above, axis=1, weights=non_mated_weights)
    return np.average(-np.log(fmr[:, None] + [0.001, 0.1]), axis=0, weights=mated_weights)


@pytest.mark.parametrize("seed", range(5))
def test_areas_and_influence_against_weighing_each_person(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 12, (2, 300))
    second = np.where(rng.random(300) < 0.3, first, second)
    positive, group = first == second, rng.choice([-1, 0, 1, 2], 300)
    group[(group == 2) & positive] = -1  # with one kind of pair, a group has no area
    scores = (rng.normal(size=300) + positive).round(1)
    design = Design.of(positive, group.copy(), 0 * group, list("abc"), ["all"], 1)
    measured = GroupAreas.of(design, People(first, second, 12), Placements.of(positive, scores))

    def areas(weights):
        weight = weights[first] * np.where(positive, 1, weights[second])

        def area(mated, non_mated):
            return literal_area(scores[mated], scores[non_mated], weight[mated], weight[non_mated])

        members = (group == code for code in (0, 1))
        return (
            np.array(
                [
                    area(member & positive, ~positive) + area(positive, member & ~positive)
                    for member in members
                ]
            )
            / 2
        )

    assert measured.area[:2] == pytest.approx(areas(np.ones(12)))
    assert measured.area[2] == pytest.approx(
        np.average(measured.area[:2], 0, measured.people[:2, 0])
    )
    slopes = [(areas(1 + 1e-7 * person) - measured.area[:2]) / 1e-7 for person in np.eye(12)]
    assert measured.influence[:2] == pytest.approx(np.moveaxis(slopes, 0, -1), abs=1e-4)


@pytest.mark.parametrize(
    ("gains", "people", "others", "is_outclassed"),
    [
        ([2.1, 0], 1000, 0, True),
        ([1.9, 1.9], 1000, 0, False),
        ([9, -1.9], 1000, 0, True),
        ([9, -2.1], 1000, 0, False),
        ([2.1, 0], 5, 0, False),
        ([2.1, 0], 1000, 1, False),
        ([2.3, 0], 1000, 1, True),
    ],
)
def test_clearly_better_for_some_and_worse_for_none(gains, people, others, is_outclassed):
    """The gains are in standard errors. What moves both entries alike does not count."""
    plain = GroupAreas(np.zeros(2), np.full((2, 2), 50.0), np.full(2, people))
    rival = GroupAreas(np.array(gains), plain.influence + np.eye(2), plain.people)
    better = outclassed_by({"plain": plain, "rival": rival} | dict.fromkeys("x" * others, plain))
    assert (better["plain"], better["rival"]) == (["rival"] * is_outclassed, [])


@pytest.mark.parametrize(("gain", "is_clear"), [(0.0009, False), (0.0011, True)])
def test_a_steady_gain_must_have_some_size(gain, is_clear):
    plain = GroupAreas(np.zeros(2), np.zeros((2, 2)), np.full(2, 99))
    assert replace(plain, area=plain.area + gain).outclasses(plain, 1) == is_clear


@pytest.mark.parametrize(
    ("better", "left"),
    [
        ({"a": "", "b": "a", "c": "b"}, {"b": ["a"]}),
        ({"a": "", "b": "a", "c": "ab"}, {"b": ["a"], "c": ["a"]}),
        ({"a": "", "b": "a", "c": "b", "d": "c"}, {"b": ["a"], "d": ["c"]}),
        ({"a": "c", "b": "a", "c": "b"}, {}),
    ],
)
def test_only_an_entry_that_stays_takes_another_out(better, left):
    assert leavers({team: list(rivals) for team, rivals in better.items()}) == left


@pytest.fixture
def bar(tmp_path):
    return put(tmp_path / "bar.json", '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}')


def test_the_terms_decide_whether_a_levelled_copy_is_first(bar, tmp_path):
    """Simulated: `level` makes three groups as badly off as the fourth is."""
    folder, rng = shutil.copytree(DEV, tmp_path / "reference"), np.random.default_rng(0)
    reference = fairverify.Reference.load(folder)
    design, noise = reference.design, rng.normal(size=(2, len(reference)))
    sound = 4 * design.positive + noise[0] * np.where(design.group == 3, 1.7, 1)
    level = sound + noise[1] * np.where(design.group == 3, 0, 1.37)
    for name, scores in {"sound": sound, "level": level}.items():
        write_pairs(tmp_path / f"teams/{name}.csv", reference.template, scores)
    for terms, order in (
        ({}, ["level", "sound"]),
        ({"levelling": "barred"}, ["sound"]),
        ({"levelling": "barred", "prize": "final"}, ["level", "sound"]),
    ):
        put(folder / "phase.json", json.dumps(terms))
        ranking = run_json("rank", tmp_path / "teams", "--reference", folder, "--baseline", bar)
        assert [row["team"] for row in ranking["teams"] if row["position"]] == order
    put(folder / "phase.json", '{"levelling": "barred"}')
    table = put(tmp_path / "t.csv", "team,accuracy,bias_positive,bias_negative\na,0.9,0,0\n")
    (row,) = run_json("rank", table, "--reference", folder, "--baseline", bar)["teams"]
    assert "needs its submission" in str(row["reasons"])


def test_an_edited_upload_is_ranked_by_its_rerun(photo_kit, submission, entry, bar, tmp_path):
    test, table = photo_kit / "reference_data/test", pd.read_csv(submission)
    positive = fairverify.Reference.load(test).design.positive
    table.loc[table.SCORE[positive].idxmin(), "SCORE"] = 1
    put(tmp_path / "teams/edited/1.csv", table.to_csv(index=False))
    put(tmp_path / "teams/plain/1.csv", submission.read_text())
    rank = ["rank", tmp_path / "teams", "--reference", test, "--baseline", bar]
    edited, plain = run_json(*rank)["teams"]
    assert edited["accuracy"] > plain["accuracy"]
    for team in ("edited", "plain"):
        inputs = [
            "--submission",
            tmp_path / f"teams/{team}/1.csv",
            "--images",
            photo_kit / "images/test",
        ]
        loose = ["--accuracy-tolerance", 0.1, "--bias-tolerance", 0.1, "--no-probe", "--no-sandbox"]
        run_json(
            "verify", entry, *inputs, "--reference", test, *loose, "--out", tmp_path / "v" / team
        )
    for row in run_json(*rank, "--verifications", tmp_path / "v")["teams"]:
        assert (row["position"], row["accuracy"]) == (1, plain["accuracy"])
        assert row["chance_first"] == pytest.approx(0.5, abs=0.03)  # from the re-run's own pairs
    table.assign(SCORE=positive * 1).to_csv(tmp_path / "v/edited/rerun.csv", index=False)
    rows = run_json(*rank, "--verifications", tmp_path / "v")["teams"]
    assert [row["accuracy"] for row in rows] == pytest.approx([plain["accuracy"]] * 2)
