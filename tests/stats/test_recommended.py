"""The recommended threshold, on simulated people whose population is known."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

import fairverify
from all_pairs import AllPairs, crowd, evaluated
from fairverify.cli.gates import Requirement, judge
from fairverify.metrics.design import People
from fairverify.metrics.ranked import RankedPairs, RankedSystem
from fairverify.metrics.sweep import every_pair
from fairverify.scoring.local.recommended import recommended_text
from fairverify.stats.bounds import group_bounds
from fairverify.stats.recommended import recommend
from fairverify.stats.tail_model import TailModel
from support import DEV, SAMPLE, run_cli, run_json

SPREAD = np.sqrt(2 * 0.15**2 + 0.7**2 + 0.7**2)  # of people, of couples and of pairs


def group(people, rng, shift=0.0, change=np.asarray, photos=3):
    """Its scores are normal, with this `SPREAD`, until they are changed."""
    person = np.arange(people).repeat(photos)
    a, b = (person[end] for end in np.nonzero(person[:, None] < person))
    effect, couple = 0.15 * rng.normal(size=people), 0.7 * rng.normal(size=(people, people))
    scores = change(shift + effect[a] + effect[b] + couple[a, b] + 0.7 * rng.normal(size=len(a)))
    order = np.argsort(-scores)
    ends, mated = People(a[order], b[order], people), np.full(people, 1e9)
    return RankedPairs(str(people), mated, scores[order], len(a), np.arange(people), ends)


def advised(groups, targets=(1e-3,)):
    system = RankedSystem(groups[0], groups, lambda cut: cut + 1e-9, None, -np.inf, {})
    bounds = group_bounds(system, max(targets))
    return [recommend(system, bounds, target) for target in targets]


@pytest.mark.parametrize(
    ("people", "basis", "least"), [(10, "model", 0), (30, "model", 0.1), (110, "count", 0.3)]
)
def test_it_holds_on_new_people_and_is_not_needlessly_strict(people, basis, least):
    rng = np.random.default_rng(people)
    rows = [advised([group(40, rng, -1), group(people, rng)])[0] for _ in range(100)]
    rows = [row for row in rows if row.groups[1].basis == basis]
    rates = norm.sf([row.threshold for row in rows], scale=SPREAD) / 1e-3
    assert len(rows) > 90 and np.mean(rates <= 1) >= 0.95 and np.median(rates) > least
    assert np.mean(rates * 1e-3 <= [row.groups[1].fmr_upper for row in rows]) >= 0.95
    assert np.mean([row.set_by == str(people) for row in rows]) > 0.9


def test_the_model_against_a_plain_jackknife():
    pairs = group(9, np.random.default_rng(0), photos=[2, 2, 3, 3, 3, 4, 5, 9, 2])
    model, (a, b) = TailModel.of(pairs), (pairs.people.first, pairs.people.second)
    met = np.bincount(np.append(a, b))
    for place, person in enumerate([None, *range(9)]):
        kept = (a != person) & (b != person)
        weights, scores = (met[a] * met[b])[kept] ** -0.5, pairs.non_mated[kept]
        share = np.average(above := scores > model.start, weights=weights)
        square = np.average((scores[above] - model.start) ** 2, weights=weights[above])
        start = norm.isf(share)
        usual = norm.expect(lambda z, start=start: (z - start) ** 2, lb=start, conditional=True)
        assert model.shares[place] == pytest.approx(share)
        assert model.spreads[place] == pytest.approx(np.sqrt(square / usual))


def test_normal_scores_are_of_heaviness_one():
    assert TailModel.of(group(200, np.random.default_rng(0))).heaviness == pytest.approx(
        1, abs=0.02
    )


def test_independent_pairs_get_clopper_and_pearsons_bound():
    scores, ends = np.linspace(1, 0, 20_000), np.arange(40_000).reshape(2, -1)
    pairs = RankedPairs("a", np.ones(1), scores, 20_000, np.zeros(1, int), People(*ends, 40_000))
    (row,) = advised([pairs])[0].groups
    errors = round(row.fmr * 20_000)
    bounds = [binomtest(n, 20_000).proportion_ci().high for n in (errors, errors + 1)]
    assert bounds[0] == pytest.approx(row.fmr_upper, 0.01) and bounds[0] <= 1e-3 < bounds[1]


@pytest.mark.parametrize(
    "change",
    [np.round, lambda s: s.clip(2), lambda s: s.clip(max=1), lambda s: np.exp(2 * s)],
    ids=["coarse", "floored", "capped", "as odds"],
)
def test_scores_that_the_model_does_not_fit_are_counted(change):
    rng = np.random.default_rng(0)
    (row,) = advised([group(size, rng, change=change) for size in (150, 30, 12)])
    assert row.not_covered[-2:] == ["30", "12"] and row.groups[1].fmr_upper is None
    assert [held.more_people for held in row.groups[1:]] == [71, 89]
    if row.threshold is not None:
        assert np.mean(change(rng.normal(0, SPREAD, 10**6)) >= row.threshold) <= 1e-3


def test_a_heavy_tail_in_one_group_is_not_modelled():
    rng = np.random.default_rng(0)
    (row,) = advised([group(80, rng), group(40, rng, change=lambda s: s + 0.1 * s**3)])
    assert row.not_covered == ["40"] and "\u201c40\u201d are too few, tied" in recommended_text(row)


def test_a_tail_too_heavy_to_model_gets_at_least_what_a_lighter_one_would():
    rng = np.random.default_rng(3)
    rows = [
        (advised([group(40, rng, -9), heavy])[0], heavy)
        for heavy in (group(20, rng, change=lambda s: s + 0.05 * s**3) for _ in range(20))
    ]
    margins = [row.threshold - heavy.cut(1e-3) for row, heavy in rows if row.groups[1].misfit]
    assert min(margins) > 0 and sum(margin > 0.05 for margin in margins) >= 3


def test_a_group_whose_count_bounds_nothing_is_modelled():
    pairs = group(16, np.random.default_rng(0))
    system = RankedSystem(pairs, [pairs], float, None, -np.inf, {})
    (bound,) = group_bounds(system, 0.05)
    assert bound.basis(0.05) == "count"
    bound._effects *= 100
    assert bound.basis(0.05) == "model" and bound.cut(0.05) >= pairs.non_mated[0]


@pytest.mark.parametrize(("people", "target"), [(5, 1e-3), (12, 1e-4), (30, 1e-5)])
def test_the_people_that_are_asked_for_are_enough(people, target):
    rng = np.random.default_rng(0)
    (row,) = advised([group(people, rng)], [target])
    assert row.threshold is None and row.not_covered == [str(people)]
    enough = people + row.groups[0].more_people
    assert advised([group(enough, rng)], [target])[0].groups[0].basis == "model"
    assert advised([group(enough - 3, rng)], [target])[0].not_covered


@pytest.mark.parametrize("seed", range(4))
def test_a_stricter_target_gives_no_looser_threshold_and_no_easier_gate(seed, monkeypatch):
    # The labels are right, and a threshold that was withheld would break the order.
    monkeypatch.setattr("fairverify.evaluation.checking.find_suspects", lambda *_: [])
    vectors, people, groups = crowd(seed, 260, 64, 1.2, shares=(0.6, 0.27, 0.08, 0.04, 0.01))
    systems = [
        evaluated(vectors, people, groups, fmr=target).to_dict()["systems"][0]
        for target in (0.1, 0.03, 0.011, 0.01, 0.003, 1e-3, 9e-4, 1e-4, 1e-5, 1e-6)
    ]
    uncovered = [set(system["recommended"][0]["not_covered"]) for system in systems]
    assert all(looser <= stricter for looser, stricter in pairwise(uncovered))
    for key, figure in (
        ("recommended", "threshold"),
        ("every_group", "threshold"),
        ("every_group", "worst_fnmr"),
    ):
        figures = [np.inf if (f := system[key][0][figure]) is None else f for system in systems]
        assert figures == sorted(figures) and figures[0] < figures[5] < figures[-1]


@pytest.mark.parametrize("coding", [np.asarray, np.sign])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_group_too_large_to_be_sampled_whole(coding, metric, monkeypatch):
    vectors, people, groups = crowd(0, 300, 96, shares=(0.6, 0.4))
    whole = evaluated(coding(vectors), people, groups, metric=metric).recommended
    monkeypatch.setattr(every_pair, "_SAMPLE", 300)
    sampled = evaluated(coding(vectors), people, groups, metric=metric)
    AllPairs(coding(vectors), people, groups, metric).check(sampled.to_dict()["systems"][0])
    counted = [frame.query("target == 0.001") for frame in (whole, sampled.recommended)]
    pd.testing.assert_frame_equal(*(c.drop(columns="fmr_upper") for c in counted))
    assert set(counted[0].basis) == {"count"}


@pytest.fixture
def few(tmp_path):
    """Too few people for an FMR of 0.001."""
    vectors, people, groups = crowd(0, 30, 32, 0.3, shares=(0.5, 0.5))
    ids = [
        f"{group}/{person}/{n}"
        for n, (group, person) in enumerate(zip(groups, people, strict=True))
    ]
    fairverify.Embeddings(ids, vectors).write(tmp_path / "few.npz")
    return ["evaluate", tmp_path / "few.npz", "--by", "kind"]


def test_the_default_target_is_not_loosened_behind_a_gate(few):
    assert run_json(*few)["systems"][0]["every_group"][0]["target"] == 0.01
    run_cli(*few, "--fmr", 0.01, "--require", "worst_fnmr<=1")
    gated = run_json(*few, "--require", "worst_fnmr<=1", status=1)
    assert gated["systems"][0]["every_group"][0]["target"] == 0.001
    assert (
        run_json(*few, "--require", "points.0.fnmr<=1")["systems"][0]["points"][0]["target"]
        == 0.001
    )
    command = ["score", SAMPLE, "--reference", DEV, "--details"]
    for gate, target in (("accuracy>0", 0.01), ("worst_fnmr<=1", 0.001)):
        assert run_json(*command, "--require", gate)["every_group"][0]["target"] == target


def test_a_gate_keeps_a_kits_stricter_target(tmp_path):
    shutil.copytree(DEV, kit := tmp_path / "kit")
    (kit / "phase.json").write_text('{"format": 1, "rule": "worst-group", "fmr": 0.0001}')
    gated = run_json("score", SAMPLE, "--reference", kit, "--require", "worst_fnmr<=1", status=1)
    assert gated["every_group"][0]["target"] == 0.0001


def test_a_system_whose_fmr_was_never_measured_wins_nothing():
    vectors, people, groups = crowd(0, 150, 32)
    few = np.where((people < 12)[:, None], vectors, np.nan)
    study = evaluated({"few": few, "all": vectors}, people, groups).to_dict()
    assert study["systems"][0]["worst_fnmr"] is None and study["choice"]["best"] == "all"


def test_a_group_that_is_not_covered_fails_a_gate(few):
    gate = ["--require", "recommended.0.groups.*.fmr_upper<=1"]
    run_cli(*few, *gate, "--fmr", 0.01)
    assert "more" in run_cli(*few, *gate, "--fmr", 1e-5, status=1).stdout


def test_failures_that_cost_a_group_its_cover_do_not_ease_the_gate(tmp_path):
    vectors, people, _ = crowd(0, 80, 64, 0.3)
    ids = [f"{'ab'[int(person < 10)]}/{person}/{n}" for n, person in enumerate(people)]
    gate = ["--by", "kind", "--require", "recommended.0.groups.*.fnmr<=1"]
    for failing, status in ((0, 0), (3, 1)):
        rows = np.where((people < failing)[:, None], np.nan, vectors)
        fairverify.Embeddings(ids, rows).write(path := tmp_path / f"{failing}.npz")
        (system,) = run_json("evaluate", path, *gate, status=status)["systems"]
        assert system["recommended"][0]["not_covered"] == ["b"] * status
        assert system["recommended"][0]["threshold"] is not None


def test_rows_of_one_name_are_all_judged():
    rows = [{"group": "a", "p_value": 0.04}, {"group": "a", "p_value": 0.01}]
    assert judge(Requirement.parse("scores.*.p_value<0.02"), {"scores": rows}).value == 0.04


def test_a_threshold_that_accepts_nearly_everyone_is_the_finding(few):
    for command in (few, ["score", SAMPLE, "--reference", DEV]):
        text = run_cli(*command, "--threshold", -99).stdout
        assert text.startswith("This threshold accepts 100% of non-mated pairs.")
    vectors, people, groups = crowd(0, 100, 32)
    both = evaluated({"a": vectors, "b": vectors + 9}, people, groups, threshold=0.5)
    assert both.finding.startswith("Do not choose yet: b accepts 100%")


def test_no_verdict_depends_on_the_seed():
    vectors, people, groups = crowd(0, 420, 32, shares=(0.5, 0.5))  # more pairs than a list holds
    systems = {"a": vectors, "b": vectors + np.random.default_rng(0).normal(0, 0.2, vectors.shape)}
    studies = [evaluated(systems, people, groups, seed=seed).to_dict() for seed in (0, 1)]
    scores = [[system.pop("scores") for system in study["systems"]] for study in studies]
    for study in studies:
        del (
            study["seed"],
            study["systems"][0]["score_intervals"],
            study["systems"][1]["score_intervals"],
        )
    assert scores[0] != scores[1] and json.dumps(studies[0]) == json.dumps(studies[1])
