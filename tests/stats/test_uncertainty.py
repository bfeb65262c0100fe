import json

import numpy as np
import pandas as pd
import pytest
from numpy.random import RandomState

import calibration
import fairverify
from fairverify.demo.simulate import Verifier
from fairverify.io.annotations import Annotations
from fairverify.io.protocol import Protocol
from fairverify.metrics.cells import Side
from fairverify.metrics.design import Design, People
from fairverify.metrics.placements import Placements
from fairverify.stats.clusters import Clusters
from fairverify.stats.influence import GroupMeans, accuracy_influence
from fairverify.stats.intervals import bias_uncertainty
from support import DEV, SAMPLE


def test_quick_calibration():
    """On the demo's people. benchmarks/ holds the calibrations on real ones, and real scores."""
    images = Annotations.load(DEV / "images.csv", Protocol())
    shares = calibration.simulate(images, runs=30, people=750, pairs=30_000)
    # Thirty runs catch gross faults only: treating pairs as independent fails these bounds.
    for word, low, high in (("false alarms", 0, 0.17), ("power", 0.6, 1), ("coverage", 0.83, 1)):
        found = {name: share for name, share in shares.items() if word in name}
        assert len(found) >= 2
        assert all(low <= share <= high for share in found.values()), found


def test_influence_is_the_derivative_of_a_weighted_all_pairs_auc():
    rng = RandomState(0)
    first = rng.randint(0, 12, 200)
    second = np.where(rng.rand(200) < 0.5, first, (first + 2) % 12)
    people, positive, group = People(first, second, 12), first == second, first % 2
    scores = np.round(rng.randn(200) + positive * (1 + group), 1)
    design = Design.of(positive, group, np.zeros(200, int), ["a", "b"], ["all"], 1)
    placements = Placements.of(positive, scores)

    def slopes(chosen):
        def auc(person_weight):
            weight = np.where(
                positive, person_weight[first], person_weight[first] * person_weight[second]
            )
            p, n = chosen & positive, chosen & ~positive
            wins = (np.sign(scores[p, None] - scores[n]) + 1) / 2
            return np.average(wins, weights=np.outer(weight[p], weight[n]))

        return [(auc(1 + step) - auc(1 - step)) / 2e-5 for step in np.eye(12) * 1e-5]

    assert accuracy_influence(placements, people) == pytest.approx(
        slopes(np.ones(200, bool)), abs=1e-9
    )
    for cells in design.sides:
        means = GroupMeans.of(Side.measure(cells, placements), placements, Clusters(cells, people))
        for g in (0, 1):
            assert means.influence[:, g] == pytest.approx(
                slopes((group == g) | (positive != cells.positive)), abs=1e-9
            )


@pytest.mark.parametrize("positive", [True, False])
def test_the_variance_sums_over_all_pairs_that_share_a_person(positive):
    rng = RandomState(1)
    first = rng.randint(0, 20, 150)
    second = first if positive else (first + 2 * rng.randint(1, 10, 150)) % 20
    design = Design.of(first == second, first % 2, first * 0, ["a", "b"], ["all"], 1)
    clusters = Clusters(design.sides[not positive], People(first, second, 20))
    effect = rng.randn(20)
    residuals = effect[first] + effect[second] + rng.randn(150)
    literal = [0.0, 0.0]
    for i, j in np.ndindex(150, 150):
        if {first[i], second[i]} & {first[j], second[j]}:
            literal[first[i] % 2] += residuals[i] * residuals[j]
    assert clusters.variances(residuals, clusters.by_group)[0] == pytest.approx(literal)


def test_p_values_ignore_the_scale_of_the_scores(reference):
    frame = pd.read_csv(SAMPLE)
    plain, bent = (
        fairverify.score(frame.assign(SCORE=scores), reference, details=True).to_dict()
        for scores in (frame.SCORE, np.exp(3 * frame.SCORE))
    )
    assert (plain["p_value"], plain["rates"]["p_value"]) == (
        bent["p_value"],
        bent["rates"]["p_value"],
    )


def test_no_evidence_never_reads_as_fair(reference):
    scores = Verifier().scores(reference.people, 0.0, RandomState(2))
    frame = pd.read_csv(SAMPLE).assign(SCORE=scores)
    plain, tested, detailed = (
        " ".join(str(fairverify.score(frame, reference, **options)).split())
        for options in ({}, {"intervals": True}, {"details": True})
    )
    assert "do not show whether the system is fair" in plain
    assert "does not show that there is none. The bias could be as large as 0.0" in tested
    assert "does not show that there is none. One group could still have up to" in detailed


def test_check_knows_the_smallest_gap(reference, cli):
    found = json.loads(cli("check", DEV, "--json").stdout)["sides"]["positive"]["groups"]
    harmed = (reference.design.group == 3) & reference.design.positive
    frame, shift = pd.read_csv(SAMPLE), found[3]["smallest_gap"]["shift"]

    def power(size):
        draws = (
            Verifier(person_share=0.4).scores(reference.people, size * harmed, RandomState(s))
            for s in range(20)
        )
        results = (
            fairverify.score(frame.assign(SCORE=d), reference, intervals=True) for d in draws
        )
        return np.mean([r.to_dict()["p_value"]["bias_positive"] <= 0.05 for r in results])

    assert power(shift / 2) < 0.5 < power(shift)


def test_glasses_explain_an_unadjusted_bias(reference):
    glasses = reference.images.attributes["GLASSES"].codes
    handicap = 1.2 * (glasses[reference.template.first] + glasses[reference.template.second])
    scores = Verifier(4.0).scores(reference.people, handicap, RandomState(0))
    found = fairverify.score(
        pd.read_csv(SAMPLE).assign(SCORE=scores), reference, details=True
    ).to_dict()
    for side, parts in found["breakdown"].items():
        assert parts["unadjusted"]["interval"][0] > 0
        assert found["p_value"][f"bias_{side}"] > 0.05
        assert found["intervals"][f"bias_{side}"][0] == 0
        by_glasses = [row["auc"] for row in parts["by_condition"] if row["attribute"] == "GLASSES"]
        assert by_glasses == sorted(by_glasses, reverse=True)


def test_the_seed_fixes_the_output(cli):
    runs = [
        cli("score", SAMPLE, "--reference", DEV, "--details", "--json", "--seed", s).stdout
        for s in (1, 1, 2)
    ]
    assert runs[0] == runs[1] != runs[2]
    found = json.loads(runs[0])
    assert all(low < found[key] < high for key, (low, high) in found["intervals"].items())
    assert set(found["p_value"]) == set(found["noise_floor"]) == {"bias_positive", "bias_negative"}


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_constant_scores_show_no_bias(reference):
    found = fairverify.score(pd.read_csv(SAMPLE).assign(SCORE=1), reference, details=True).to_dict()
    assert list(found["p_value"].values()) == [1, 1]
    assert found["rates"]["eer"] == 0.5
    assert found["rates"]["garbe"] is None


def test_few_people_get_a_warning(worked):
    with pytest.warns(fairverify.FairverifyWarning, match="Too few people"):
        found = fairverify.score(worked / "predictions.csv", worked / "reference", intervals=True)
    assert found.to_dict()["intervals"]["bias_positive"][0] == 0


def test_compare(reference, cli, tmp_path):
    frame = pd.read_csv(SAMPLE)
    same = fairverify.compare_all([frame, frame.assign(SCORE=frame.SCORE * 2)], reference).to_dict()
    for row in same["comparisons"][0]["differences"].values():
        assert row["interval"] == pytest.approx([0, 0], abs=1e-8) and row["better"] is None
    harmed = (reference.design.group == 3) & reference.design.positive
    frame.assign(SCORE=frame.SCORE - harmed).to_csv(tmp_path / "worse.csv")
    found = json.loads(
        cli("compare", tmp_path / "worse.csv", SAMPLE, "--reference", DEV, "--json").stdout
    )
    differences = found["comparisons"][0]["differences"]
    a, b = (system["bias_positive"] for system in found["systems"])
    assert differences["bias_positive"]["difference"] == a - b > 0
    assert differences["accuracy"]["better"] == differences["bias_positive"]["better"] == "B"
    assert (
        found["choice"]["against"][0]["clear"] and found["choice"]["overall"]["against"][0]["clear"]
    )
    other_way = cli("compare", SAMPLE, tmp_path / "worse.csv", "--reference", DEV, "--details")
    assert other_way.stdout.startswith("Choose sample_submission")


def test_a_system_with_no_errors_is_not_shown_to_be_fair():
    """Ten people in one group and forty in the other, with one positive pair each."""
    own, group = np.arange(50), (np.arange(50) >= 10).astype(int)
    stranger = np.where(group, 10 + (own - 9) % 40, (own + 1) % 10)
    people, positive = People(np.r_[own, own], np.r_[own, stranger], 50), np.arange(100) < 50
    design = Design.of(positive, np.r_[group, group], np.zeros(100, int), ["a", "b"], ["all"], 1)
    placements = Placements.of(positive, positive + np.linspace(0, 0.5, 100))
    side = Side.measure(design.sides[0], placements)
    means = GroupMeans.of(side, placements, Clusters(design.sides[0], people))
    found = bias_uncertainty(means, side.discrimination)
    assert found.interval == pytest.approx([0, 3 / 10])
    assert np.ravel(found.gap) == pytest.approx([0, 3 / 10, 0, 3 / 40])
