import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

import fairverify
from fairverify.metrics.design import Design
from fairverify.metrics.placements import Placements
from fairverify.metrics.rates import Curve, fairness_summaries
from fairverify.metrics.scores import measure
from fairverify.scoring.folds import fold_accuracy
from fairverify.stats.tallies import Tally, count_by_person
from support import DEV, SAMPLE, put


@pytest.fixture
def demo():
    reference = fairverify.Reference.load(DEV)
    scores = pd.read_csv(SAMPLE, dtype=str).SCORE.map(float).to_numpy()
    return reference.design, scores, fairverify.score(SAMPLE, reference, details=True).to_dict()


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_curves_agree_with_scikit_learn(decimals):
    rng = np.random.default_rng(decimals)
    labels = rng.random(900) < 0.4
    scores = (rng.standard_normal(900) + labels).round(decimals)
    curve = Curve.of(Placements.of(labels, scores), np.ones(900, bool))
    fpr, tpr, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert curve.fmr[::-1] == pytest.approx(fpr, abs=1e-14)
    assert curve.fnmr[::-1] == pytest.approx(1 - tpr, abs=1e-14)
    assert curve.eer() == pytest.approx(
        brentq(lambda x: 1 - x - np.interp(x, fpr, tpr), 0, 1), abs=1e-9
    )


def test_operating_points_and_group_rates(demo):
    design, scores, found = demo
    rates = found["rates"]
    fpr, tpr, _ = roc_curve(design.positive, scores, drop_intermediate=False)
    expected = [pytest.approx(tpr[fpr <= target].max()) for target in (1e-2, 1e-3)]
    assert [row["tar"] for row in rates["tar_at_fmr"]] == [*expected, None, None]
    accepted = scores >= rates["shared_threshold"]["threshold"]
    for code, row in enumerate(rates["groups"]):
        chosen = design.group == code
        matrix = confusion_matrix(design.positive[chosen], accepted[chosen], normalize="true")
        assert (row["fmr"]["rate"], row["fnmr"]["rate"]) == pytest.approx(
            (matrix[0, 1], matrix[1, 0])
        )
        assert row["fmr"]["interval"][0] < row["fmr"]["rate"] < row["fmr"]["interval"][1]


def per_thousand(*errors):
    return np.array(errors), np.full(len(errors), 1000)


def test_summaries_on_paper():
    found = fairness_summaries(per_thousand(10, 40), per_thousand(100, 900))
    assert vars(found) == pytest.approx(
        {
            "fdr": 1 - (0.03 + 0.8) / 2,
            "inequity_rate": 2 * 3,
            "garbe": (0.6 + 0.8) / 2,
            "max_geomean_fmr": 2,
            "max_geomean_fnmr": 3,
        }
    )
    one_zero = fairness_summaries(per_thousand(0, 0, 300), per_thousand(100, 100, 100))
    assert (one_zero.inequity_rate, one_zero.max_geomean_fmr) == (None, None)
    assert one_zero.garbe == pytest.approx(0.5)


@pytest.mark.parametrize("copies", [1, 50])
def test_rate_intervals_count_people(copies):
    # Fifty copies of each person's one trial carry nothing new.
    person = np.repeat(np.arange(1000), copies)
    (interval,) = Tally.of(
        ["a"], [count_by_person(np.bincount(person), np.bincount(person, person < 70))]
    ).intervals()
    assert interval == pytest.approx(binomtest(70, 1000).proportion_ci(method="exact"), rel=0.002)


def test_ratios_on_paper(demo):
    design, scores, found = demo
    rates, cells = found["rates"], design.sides[1]
    table = pd.DataFrame({"group": cells.group[cells.cell], "stratum": cells.stratum[cells.cell]})
    table["wrong"] = scores[cells.rows] >= rates["shared_threshold"]["threshold"]
    raw = table.groupby("group").wrong.mean() / table.wrong.mean()
    table = table[table.groupby("stratum").group.transform("nunique") > 1]
    table["due"] = table.groupby("stratum").wrong.transform("mean")
    totals = table.groupby("group").sum()
    rows = [group["fmr"] for group in rates["groups"]]
    assert [row["ratio"] for row in rows] == pytest.approx(raw.tolist())
    assert [row["adjusted_ratio"] for row in rows] == pytest.approx(list(totals.wrong / totals.due))
    assert all(row["ratio_interval"][0] < row["ratio"] < row["ratio_interval"][1] for row in rows)
    assert [step["target"] for step in rates["by_threshold"]] == [0.1, 0.01, 0.001]


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_a_group_with_no_errors_gets_a_bound(demo):
    design, scores, _ = demo
    spared = np.where((design.group == 0) & ~design.positive, -99, scores)
    found = fairverify.score(pd.read_csv(SAMPLE).assign(SCORE=spared), DEV, details=True)
    row = found.to_dict()["rates"]["groups"][0]["fmr"]
    assert (row["errors"], row["ratio"], row["ratio_interval"][0]) == (0, 0, 0)
    assert 3 / row["pairs"] < row["interval"][1] < 0.01 and 0 < row["ratio_interval"][1] < 1
    assert "which had none" in " ".join(str(found).split())


def test_coarse_scores_get_the_nearest_threshold(demo, cli, tmp_path):
    design, *_ = demo
    rng = np.random.default_rng(0)
    same, others = (
        rng.choice(4, len(design.group), p=p) for p in ([0, 0.05, 0.45, 0.5], [0.4, 0.4, 0.2, 0])
    )
    pd.read_csv(SAMPLE).assign(SCORE=np.where(design.positive, same, others)).to_csv(
        tmp_path / "p.csv"
    )
    command = ["score", tmp_path / "p.csv", "--reference", DEV, "--json"]
    rates = json.loads(cli(*command, "--details").stdout)["rates"]
    assert rates["shared_threshold"]["threshold"] == 2 and rates["garbe"] is not None
    assert "No threshold gives an FMR near 0.01" in cli(*command, "--fmr", 0.01).stderr


def test_the_strata_that_add_most_to_a_bias(demo):
    *_, found = demo
    cells = fairverify.score(SAMPLE, DEV).cells.query("side == 'positive' and complete")
    aucs = cells.pivot(index="stratum", columns="group", values="auc")
    adds = (aucs[aucs.mean().idxmax()] - aucs[aucs.mean().idxmin()]) / len(aucs)
    assert adds.sum() == pytest.approx(found["bias_positive"])
    rows = found["breakdown"]["positive"]["top_strata"]
    top = {row["stratum"]: row["contribution"] for row in rows}
    assert top == pytest.approx(adds.nlargest(5).to_dict())


def test_breakdown_equals_scoring_under_another_protocol(demo, tmp_path):
    design, scores, found = demo
    folder = shutil.copytree(
        DEV, tmp_path / "reference", ignore=shutil.ignore_patterns("baseline.json")
    )
    parts = found["breakdown"]["negative"]
    for protocol, row in (
        ({"legitimate": []}, parts["unadjusted"]),
        ({"protected": ["GENDER"]}, parts["by_protected"]["GENDER"]),
    ):
        put(folder / "protocol.json", json.dumps(protocol))
        assert fairverify.score(SAMPLE, folder).bias_negative == row["bias"]
    glasses = pd.read_csv(DEV / "images.csv", index_col=0).GLASSES
    both = pd.read_csv(DEV / "pairs.csv").apply(lambda side: side.map(glasses)).all(axis=1)
    chosen = both | design.positive
    row = next(row for row in parts["by_condition"] if row["condition"] == "both glasses")
    assert row["auc"] == pytest.approx(roc_auc_score(design.positive[chosen], scores[chosen]))


def test_folds_by_group():
    """Group a is right in one fold and half right in the other. b has one fold, and c one label."""
    positive = np.array([1, 0, 1, 0, 1, 0, 1, 1], bool)
    group, fold = np.array([0, 0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 0, 0, 0, 1])
    design = Design.of(positive, group, 0 * group, list("abc"), ["all"], 1)
    found = fold_accuracy(measure(design, np.array([9.0, 1, 4, 2, 9, 1, 9, 9])), fold)
    rows = [(row.group, *vars(row.folds).values()) for row in found.groups]
    assert rows == [("a", 2, 0.75, 0.25), ("b", 0, None, None), ("c", 0, None, None)]
    assert found.spread.std is None


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
@pytest.mark.parametrize(("threshold", "verb"), [(-99, "accepts"), (99, "rejects"), (2, None)])
def test_a_threshold_that_decides_all_pairs_alike_tests_nothing(threshold, verb):
    found = fairverify.score(SAMPLE, DEV, threshold=threshold).to_dict()
    warned = [text for text in found["warnings"] if "every pair" in text]
    assert [verb in text for text in warned] == [True] * bool(verb)
    assert (found["rates"]["p_value"]["fmr"] is None) == bool(verb)
    assert (found["rates"]["groups"][0]["fmr"]["ratio"] is None) == (verb == "rejects")


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_a_group_with_one_kind_of_pair_has_no_share_of_right_decisions():
    table = fairverify.score_arrays(
        labels=[1, 0, 1, 0, 1], scores=[9, 1, 8, 2, 7], groups=list("aabbc")
    ).error_rates
    assert table.accuracy.tolist() == pytest.approx([1, 1, np.nan], nan_ok=True)


def test_a_fine_score_reaches_its_target_without_a_warning(cli):
    assert "No threshold" not in cli("score", SAMPLE, "--reference", DEV, "--fmr", 0.01).stderr
