import re
from contextlib import nullcontext

import numpy as np
import pytest

import fairverify
from fairverify.io.embeddings import Embeddings
from fairverify.mitigation.choosing import rank_candidates
from fairverify.mitigation.correction import Correction, memberships, preprocessing_of
from fairverify.mitigation.fitting import PARTS, TrainingVectors, candidates
from fairverify.report.formats import share
from support import put, run_cli, run_json

SUBJECT = np.arange(240).repeat(4)
GROUP = (SUBJECT % 3 == 0).astype(int)


def simulated(crowding, wrong_labels=0):
    """Simulated vectors, in which the smaller group's people are crowded around one direction."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(240, 48))[SUBJECT] + 0.9 * rng.normal(size=(960, 48))
    vectors[:, 0] += crowding * GROUP
    vectors[: 4 * wrong_labels : 4] = rng.normal(size=(wrong_labels, 48))
    return vectors


def mitigated(folder, vectors, *options):
    rows = "".join(f"{n},{SUBJECT[n]},{GROUP[n]}\n" for n in range(960))
    put(folder / "a.csv", f"TEMPLATE_ID,SUBJECT_ID,G\n{rows}")
    put(folder / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    run_cli("split", folder / "a.csv", "--share", 0.3, "--out", folder / "held")
    np.savez(folder / "e.npz", ids=np.arange(960), embeddings=vectors)
    training = ["--train", folder / "e.npz", "--annotations", folder / "held/train_annotations.csv"]
    report = run_json(
        "mitigate", folder / "e.npz", *training, "--out", folder / "fair.npz", *options
    )
    return report, *(
        fairverify.score(folder / name, folder / "held") for name in ("e.npz", "fair.npz")
    )


@pytest.mark.parametrize("wrong_labels", [0, 6])
def test_a_planted_bias_falls_for_unseen_people(wrong_labels, tmp_path):
    report, before, after = mitigated(
        tmp_path, simulated(6, wrong_labels), "--save", tmp_path / "c.npz"
    )
    assert report["helped"] and after.bias_negative < before.bias_negative / 2
    assert after.accuracy > before.accuracy
    run_cli(
        "mitigate",
        tmp_path / "e.npz",
        "--correction",
        tmp_path / "c.npz",
        "--out",
        tmp_path / "again.npz",
    )
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "fair.npz").read_bytes()
    for source, correction, seed, status, message in (
        ("fair", "c", 0, 1, "corrected already"),
        ("e", "e", 0, 2, "not a correction"),
        ("e", "c", 1, 2, "fitted already"),
    ):
        words = [tmp_path / f"{source}.npz", "--correction", tmp_path / f"{correction}.npz"]
        words += [*["--seed", seed] * seed, "--out", tmp_path / "x.npz"]
        assert message in run_cli("mitigate", *words, status=status).stderr


def test_the_worst_group_before_and_after_and_what_it_cost(tmp_path):
    report, *_ = mitigated(tmp_path, simulated(6), "--methods", "groups")
    before, after = (report[key]["worst_fnmr"] for key in ("before", "after"))
    training = [
        "--train",
        tmp_path / "e.npz",
        "--annotations",
        tmp_path / "held/train_annotations.csv",
    ]
    options = ["--methods", "groups", "--out", tmp_path / "again.npz"]
    screen = run_cli("mitigate", tmp_path / "e.npz", *training, *options).stdout
    text = " ".join(screen.split())
    assert f"worst-group FNMR went from {share(before)} to {share(after)}" in text
    low, high = map(float, re.search(r"change: (\S+) to (\S+) points", text).groups())
    assert low < 100 * (after - before) < high < 0
    assert [rise["group"] for rise in report["more_misses"]] == ["G=1"]
    assert "more true matches are rejected for \u201cG=1" in text and len(screen.splitlines()) <= 24


@pytest.mark.parametrize("wrong_labels", [0, 6])
def test_a_fair_model_is_left_alone(wrong_labels, tmp_path, browse):
    report, before, after = mitigated(
        tmp_path, simulated(0, wrong_labels), "--report", tmp_path / "r.html"
    )
    assert (report["method"], after.scores) == ("no change", before.scores)
    assert "This did not help" in browse(tmp_path / "r.html").inner_text("main")


def test_every_correction_treats_each_image_alone(tmp_path):
    vectors = simulated(6)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    methods = []
    for fitted in candidates(
        TrainingVectors(units, SUBJECT, GROUP).only(SUBJECT < 160), set(PARTS), 0
    ):
        fitted.save(tmp_path / "c.npz", force=True)
        correction = Correction.load(tmp_path / "c.npz")
        among = correction.apply(Embeddings(list(map(str, range(960))), vectors))
        alone = correction.apply(Embeddings(["900"], vectors[900:901]))
        assert alone.offsets[0] == pytest.approx(among.offsets[900], abs=1e-12)
        assert alone.vectors[0] == pytest.approx(among.vectors[900], abs=1e-7)
        methods.append(fitted.method)
        if fitted.method == "cohort 0.5":
            nearest = sorted(units[900] @ other for other in units[SUBJECT < 160])[-10:]
            assert alone.offsets[0] + fitted.shift == pytest.approx(np.mean(nearest) / 2, abs=1e-6)
    assert len(set(methods)) == 27 and "cohort 0.5" in methods


@pytest.fixture
def fitted():
    """Each candidate by name, and the unit vectors that they were fitted to."""
    vectors = simulated(6)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    corrections = candidates(TrainingVectors(units, SUBJECT, GROUP), set(PARTS), 0)
    return {correction.method: correction for correction in corrections}, units


def tail_gap(correction, units):
    """How far the crowded group's highest strangers' scores lie above the other group's."""
    moved = correction.moved(units)
    offsets = correction.offsets(moved)
    scores = moved @ moved.T - offsets - offsets[:, None]
    are_strangers = SUBJECT[:, None] != SUBJECT
    in_groups = (are_strangers & np.outer(g == GROUP, g == GROUP) for g in (0, 1))
    low, high = (np.quantile(scores[pairs], 0.99) for pairs in in_groups)
    return high - low


@pytest.mark.parametrize(
    ("method", "least", "most"),
    [
        ("groups", -0.35, 0.1),
        ("cohort 0.25+groups", -0.3, 0.1),
        ("clusters", -0.3, 0.3),
        ("cohort 0.5", 0.3, 0.7),
        ("centre", 0.3, 0.8),
        ("whiten", 0, 0.5),
    ],
)
def test_each_part_narrows_the_gap(method, least, most, fitted):
    corrections, units = fitted
    share = tail_gap(corrections[method], units) / tail_gap(corrections["no change"], units)
    assert least < share < most
    # So that a threshold keeps about its meaning. A training image is in its own cohort.
    moved = corrections[method].moved(units)
    assert abs(corrections[method].offsets(moved).mean()) < (0.07 if "cohort" in method else 1e-9)


def test_groups_are_told_from_the_vector_and_clusters_need_no_labels(fitted):
    corrections, units = fitted
    shares = memberships(units, corrections["groups"].directions, corrections["groups"].biases)
    assert shares[np.arange(960), GROUP].mean() > 0.95
    assert len(corrections["clusters"].levels) == 8
    assert corrections["centre"].moved(units)[0] == pytest.approx(
        (units[0] - units.mean(axis=0)) / np.linalg.norm(units[0] - units.mean(axis=0))
    )


@pytest.mark.parametrize(
    ("misses", "gap", "is_allowed", "is_chosen"),
    [
        (100, 2, True, True),
        (102, 1, True, True),
        (103, 1, False, False),  # however fair, it misses too many
        (50, 4.1, False, False),  # however accurate, it widens the gap
        (100, 3.9, True, False),  # it does not pay its price
        (90, 4, True, True),
    ],
)
def test_a_correction_must_do_no_harm_and_pay_for_itself(misses, gap, is_allowed, is_chosen):
    trials = rank_candidates({"groups": (misses, gap), "no change": (100, 4)})
    trial = trials[0 if is_chosen else 1]
    assert (trial.method, trial.allowed, trial.misses) == ("groups", is_allowed, misses / 100)


def test_a_gap_that_chance_explains_is_worth_no_correction():
    trials = rank_candidates({"groups": (100, 1), "centre": (80, 1.25), "no change": (100, 1.2)})
    assert [(trial.method, trial.allowed) for trial in trials] == [
        ("centre", True),
        ("no change", True),
        ("groups", True),
    ]


def test_the_held_out_figures_are_those_of_the_correction(tmp_path):
    report, before, after = mitigated(tmp_path, simulated(6), "--methods", "groups")
    gain = report["after"]["accuracy"] - report["before"]["accuracy"]
    assert 0.5 < gain / (after.accuracy - before.accuracy) < 2
    assert report["differences"]["accuracy"]["better"] == "B"
    assert report["trials"][0]["fmr_ratio"] < report["trials"][1]["fmr_ratio"] / 10


@pytest.mark.parametrize(
    ("trained", "given", "outcome"),
    [
        ({"std": [1]}, {"std": [1], "runs_on": "CUDA"}, "fits"),
        ({"std": [1]}, {"std": [2]}, "is refused"),
        ({"bgr": False}, {"bgr": True}, "is refused"),
        ({"size": 112}, {"size": 160}, "is refused"),
        ({"sha256": "a"}, {"sha256": "b", "graph_sha256": "a"}, "fits"),
        ({"sha256": "c", "graph_sha256": "a"}, {"sha256": "b", "graph_sha256": "a"}, "is refused"),
        ({"std": [1]}, {"std": [1], "alignment": "opencv-112x112"}, "is doubted"),
        ({"std": [1]}, {}, "is doubted"),
        ({}, {"std": [1]}, "is doubted"),
    ],
)
def test_vectors_must_be_made_as_the_training_ones_were(trained, given, outcome):
    correction = Correction("no change", 2, model=trained)
    vectors = Embeddings(["a"], [[1, 2]], about={"preprocessing": given})
    assert bool(correction.warnings(vectors)) == (outcome == "is doubted")
    with pytest.raises(fairverify.SubmissionError) if outcome == "is refused" else nullcontext():
        correction.apply(vectors)


def test_training_vectors_of_an_unknown_model_are_doubted(tmp_path):
    mitigated(tmp_path, vectors := simulated(0), "--methods", "centre")
    options = {"annotations": tmp_path / "a.csv", "methods": "centre"}
    with pytest.warns(fairverify.FairverifyWarning) as caught:
        fairverify.mitigate(tmp_path / "e.npz", train=Embeddings(range(960), vectors), **options)
    assert {"unknown-model", "corrected-training-images"} <= {w.message.code for w in caught}


@pytest.mark.parametrize(("ours", "theirs"), [("{}.jpg", "{}"), ("{}", "{}.jpg"), ("all/{}", "{}")])
def test_training_images_are_known_however_they_are_spelled(ours, theirs, tmp_path):
    rows = "".join(f"{theirs.format(n)},{SUBJECT[n]},{GROUP[n]}\n" for n in range(960))
    put(tmp_path / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    table = put(tmp_path / "a.csv", f"TEMPLATE_ID,SUBJECT_ID,G\n{rows}")
    Embeddings(list(map(ours.format, range(960))), simulated(0)).write(file := tmp_path / "e.zip")
    options = ["--annotations", table, "--methods", "centre", "--out", tmp_path / "fair.zip"]
    codes = run_json("mitigate", file, "--train", file, *options)["warning_codes"]
    assert "corrected-training-images" in codes

    Embeddings(list(map(ours.format, range(960))), simulated(0)[:, :1]).write(file, force=True)
    error = run_json("mitigate", file, "--train", file, *options, "--force", status=1)["error"]
    assert "1 number, which is too few" in error


def test_faces_that_an_earlier_release_never_looked_at_are_not_taken_for_aligned():
    about = {"preprocessing": {"detector": "none"}, "doubts": ["unaligned"]}
    new, earlier = Embeddings(["a"], [[1, 2]], about=about), {"detector": "none"}
    assert Correction("no change", 2, model=earlier).apply(new).ids == new.ids
    looked_at = Embeddings(["a"], [[1, 2]], about=about | {"doubts": []})
    with pytest.raises(fairverify.SubmissionError, match="another framing"):
        Correction("no change", 2, model=preprocessing_of(looked_at)).apply(new)


def test_unaligned_faces_on_one_side_are_refused():
    about = {"preprocessing": {"std": [1]}, "doubts": ["unaligned"]}
    with pytest.raises(fairverify.SubmissionError, match="another framing"):
        Correction("no change", 2, model={"std": [1]}).apply(
            Embeddings(["a"], [[1, 2]], about=about)
        )
