"""`evaluate` as a command and as a function: its outputs, its gates, and the hints to it."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import fairverify
from all_pairs import AllPairs, crowd, evaluated
from fairverify import FairverifyError, FairverifyWarning
from onnx_models import flattener
from support import DEV, MARKUP, SAMPLE, compiled, draw_people, put, run_cli, run_json

VECTORS, PEOPLE, GROUPS = crowd(0, 150)
IDS = [f"{row:04}" for row in range(len(PEOPLE))]


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The arguments for one system. A worse one lies beside it."""
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(0, 1, VECTORS.shape)
    np.savez("ours.npz", ids=IDS, embeddings=VECTORS)
    np.savez("theirs.npz", ids=IDS[::-1], embeddings=(VECTORS + noise)[::-1])
    table = {
        "image": IDS,
        "SUBJECT_ID": PEOPLE,
        "kind": GROUPS,
        "light": np.resize(["x", "y"], len(IDS)),
    }
    pd.DataFrame(table).to_csv("labels.csv", index=False)
    return ["evaluate", "ours.npz", "--labels", "labels.csv", "--by", "kind"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    draw_people(folder / "photos")
    flattener(folder / "model.onnx", [1, 3, 8, 8])
    return folder


def test_the_command_and_the_function_agree(given):
    report = run_json(*given, "--fmr", 0.01, "--fmr", 0.002)
    evaluation = evaluated(
        {"ours": fairverify.Embeddings(IDS, VECTORS)}, PEOPLE, GROUPS, fmr=[0.01, 0.002]
    )
    assert report == json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))
    AllPairs(VECTORS, PEOPLE, GROUPS).check(report["systems"][0])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_vectors_in_any_order_among_others_that_have_no_label(kind, metric, given):
    expected = VECTORS.astype(kind)
    expected[3] = np.nan
    others = np.outer([np.inf, 0, np.nan], np.ones(expected.shape[1])).astype(kind)
    ids, vectors = np.array([*IDS, "p", "q", "r"]), np.vstack([expected, others])
    kept = np.random.default_rng(0).permutation(len(ids))
    kept = kept[kept != 7]
    np.savez("ours.npz", ids=ids[kept], embeddings=np.asfortranarray(vectors[kept]))
    expected[7] = np.nan
    AllPairs(expected, PEOPLE, GROUPS, metric).check(
        run_json(*given, "--metric", metric)["systems"][0]
    )


def test_the_scores_are_those_on_the_list_that_split_draws(given, tmp_path):
    put(
        tmp_path / "labels.csv",
        (tmp_path / "labels.csv").read_text().replace("image", "TEMPLATE_ID"),
    )
    put(tmp_path / "protocol.json", '{"protected": ["kind"], "legitimate": ["light"]}')
    run_cli("split", "labels.csv", "--share", 1, "--out", "reference")
    listed = run_json("score", "ours.npz", "--reference", "reference")
    adjusted, plain = (
        run_json(*given, *more)["systems"][0]["scores"] for more in (["--given", "light"], [])
    )
    assert adjusted == pytest.approx({key: listed[key] for key in adjusted}, abs=1e-12)
    assert plain["bias_negative"] != adjusted["bias_negative"]


def test_one_screen_and_the_details(given):
    short, long = (run_cli(*given, *more).stdout for more in ([], ["--details"]))
    assert len(short.splitlines()) <= 24 and short.startswith("\u201cc\u201d is worst off")
    for words in ("FPIR", "Gini", "between"):
        assert words in long and words not in short


def test_the_advised_threshold_holds_every_group(given):
    assert "that \u201cc\u201d needs would reject" in " ".join(run_cli(*given).stdout.split())
    given = [*given, "--fmr", 0.01]
    (threshold,) = re.findall(r"Recommended threshold: (\S+)\.", run_cli(*given).stdout)
    _, point = run_json(*given, "--threshold", threshold)["systems"][0]["points"]
    assert 0.001 < max(row["fmr"] for row in point["groups"]) <= 0.01


def test_gates(given):
    both = [*given, "theirs.npz"]
    ours, theirs = run_json(*both)["systems"]
    between = (ours["worst_fnmr"] + theirs["worst_fnmr"]) / 2
    run_cli(*given, "--require", f"worst_fnmr<{between}")
    run_cli(*both, "--require", f"systems.ours.worst_fnmr<{between}")
    assert "as systems.theirs.worst_fnmr is" in (
        run_cli(*both, "--require", f"worst_fnmr<{between}", status=1).stderr
    )
    rates = [row["fmr"] for row in ours["points"][0]["groups"]]
    for bound, status in ((f"<={max(rates)}", 0), (f"<{max(rates)}", 1), (f">{min(rates)}", 1)):
        run_cli(*given, "--require", f"points.0.groups.*.fmr{bound}", status=status)
    run_cli(*given, "--require", f"points.0.groups.a.fmr<{max(rates)}")


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("worst_fmnr<0.1", "Did you mean worst_fnmr?"),
        ("points.0.groups.*.frm<0.1", "Did you mean points.0.groups.*.fmr?"),
        ("points.0.groups<1", "is not a figure"),
        ("images>=1,000", "could be 1000 or 1.000"),
    ],
)
def test_a_gate_that_is_misspelt_is_wrong_usage(gate, message, given):
    assert message in run_cli(*given, "--require", gate, status=2).stderr


def test_a_group_with_no_figure_does_not_pass_a_gate_on_every_group(given):
    table = pd.read_csv("labels.csv", dtype=str)
    table.loc[table.SUBJECT_ID == "0", "kind"] = "single"
    table.to_csv("labels.csv", index=False)
    done = run_cli(*given, "--require", "points.0.groups.*.fmr<1", status=1)
    assert "single.fmr is undefined" in done.stderr


def test_a_gate_on_the_deployed_threshold_does_not_move_with_the_targets(given):
    gate = ["--require", "points.deployed.groups.*.fmr<0.05"]
    for targets in ([], ["--fmr", 0.001]):
        run_cli(*given, *gate, *targets, "--threshold", 0.5, status=1)
        run_cli(*given, *gate, *targets, "--threshold", 0.95)
    run_cli(*given, *gate, status=2)
    assert (
        "theirs: At the threshold 0.5," in run_cli(*given, "theirs.npz", "--threshold", 0.5).stdout
    )


def test_a_gate_on_compare():
    both = ["compare", SAMPLE, SAMPLE, "--name", "a", "--name", "b", "--reference", DEV]
    assert "systems.a.worst_fnmr" in run_cli(*both, "--require", "worst_fnmr<0.01", status=1).stderr


def test_a_default_target_that_is_looser_than_usual_is_warned_of():
    for fmr, is_warned in ((None, True), (0.01, False)):
        evaluation = evaluated(*crowd(0, 20), fmr=fmr)
        assert any("so the target is 0.01" in text for text in evaluation.warnings) == is_warned


def test_the_photos_in_which_embed_found_no_face_have_failed():
    stored = fairverify.Embeddings(IDS, VECTORS, about={"no_face": IDS[:2]})
    (system,) = evaluated(stored, PEOPLE, GROUPS).to_dict()["systems"]
    assert system["failures"]["ids"] == IDS[:2]
    AllPairs(np.r_[VECTORS[:2] * np.nan, VECTORS[2:]], PEOPLE, GROUPS).check(system)


def test_score_refuses_several_targets():
    done = run_cli("score", SAMPLE, "--reference", DEV, "--fmr", 0.01, "--fmr", 0.1, status=2)
    assert "Give --fmr once" in done.stderr


@pytest.mark.parametrize("others", [[], ["theirs.npz"]])
def test_the_page_and_the_paper(others, given, tmp_path, browse):
    table = pd.read_csv("labels.csv", dtype=str).replace({"kind": {"c": f"={MARKUP}"}})
    table.to_csv("labels.csv", index=False)
    report = run_json(*given, *others, "--report", "r.html", "--paper", "paper")
    page = browse(tmp_path / "r.html")
    assert page.locator(".finding").first.text_content() == report["finding"]
    assert MARKUP in report["finding"] and "faces" not in page.inner_text("body")[:500]
    assert page.locator("h1 + .finding + figure").count() == 1
    assert "Worst-group FNMR" in " ".join(compiled(tmp_path / "paper").split())
    rates = pd.read_csv(tmp_path / "paper/error_rates.csv")
    assert rates.group[0] == f"' ={MARKUP}"
    assert rates.fmr[0] == pytest.approx(report["systems"][0]["points"][0]["groups"][0]["fmr"])
    assert "--force" in run_cli(*given, "--report", "r.html", status=2).stderr


def test_from_a_model_and_photos(photos, tmp_path, browse):
    model, folder, feed = photos / "model.onnx", photos / "photos", ["--detector", "none"]
    run_cli("embed", model, folder, *feed, "--out", tmp_path / "stored.npz")
    labels = ["--images", folder, "--labels", folder / "people.csv", "--by", "kind"]
    command = ["evaluate", model, tmp_path / "stored.npz", *labels, *feed, "--force"]
    fresh, stored = run_json(*command, "--report", tmp_path / "r.html")["systems"]
    assert fresh["points"] == stored["points"] and fresh["name"] == "model"
    page = browse(tmp_path / "r.html")
    assert page.locator(".photos img").count() > 30 and "holds photos" in page.inner_text("body")
    run_cli(*command, "--report", tmp_path / "r.html", "--no-photos")
    assert not re.search("image/jpeg|holds photos", (tmp_path / "r.html").read_text())


def test_a_photo_that_cannot_be_read_is_rejected_and_not_dropped(photos, tmp_path):
    folder = tmp_path / "photos"
    labels = draw_people(folder, 12)
    put(folder / "p1/0.jpg", b"not a photo")
    options = ["--images", folder, "--labels", labels, "--by", "kind", "--threshold", -1]
    report = run_json("evaluate", photos / "model.onnx", *options, "--detector", "none")
    (system,) = report["systems"]
    assert (report["images"], system["failures"]["ids"]) == (48, ["p1/0"])
    assert [row["false_non_matches"] for row in system["points"][0]["groups"]] == [0, 3]


def test_the_hints_lead_to_every_person(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def hint(*command):
        return shlex.split(re.search("Next: fairverify (.*)", run_cli(*command).stdout)[1])

    folder = photos / "photos"
    run_cli("embed", photos / "model.onnx", folder, "--detector", "none", "--out", "embeddings.npz")
    columns = ["--protected", "kind", "--legitimate", "light", "--out", "my labels"]
    report = run_json(
        *hint("import", "folder", folder, "--labels", folder / "people.csv", *columns)
    )
    assert (report["people"], report["images"], report["given"]) == (60, 240, ["light"])
    listed = run_json(*hint("split", "my labels/annotations.csv", "--share", 1, "--out", "ref"))
    assert listed["accuracy"] == pytest.approx(report["systems"][0]["scores"]["accuracy"])
    assert listed["gaps"]["tested"]


def test_labels_in_any_container():
    expected = evaluated(VECTORS, PEOPLE, GROUPS).error_rates
    index = np.arange(len(PEOPLE))[::-1]
    for vectors, people, groups in (
        (VECTORS.tolist(), PEOPLE.tolist(), GROUPS.tolist()),
        (
            pd.DataFrame(VECTORS, index),
            pd.Series(PEOPLE, index, float),
            pd.Series(GROUPS, index, "category"),
        ),
        (VECTORS, PEOPLE.astype(bytes), pd.DataFrame({"kind": GROUPS})),
    ):
        pd.testing.assert_frame_equal(evaluated(vectors, people, groups).error_rates, expected)
    two = evaluated(VECTORS, PEOPLE, {"kind": GROUPS, "old": PEOPLE % 2})
    assert two.groups.group.tolist()[:2] == ["a, old=0", "a, old=1"]


def test_the_tables_and_the_notebook():
    evaluation = evaluated(VECTORS, PEOPLE, GROUPS, fmr=0.01, threshold=0.9)
    assert evaluation.points.target.isna().tolist() == [False, True] and evaluation.choice.empty
    tables = evaluation.error_rates, evaluation.cross, evaluation.identification
    assert list(map(len, tables)) == [6, 18, 6]
    assert (evaluation.error_rates.fmr_low <= evaluation.error_rates.fmr).all()
    assert evaluation.scores.accuracy[0] == evaluation.to_dict()["systems"][0]["scores"]["accuracy"]
    assert "is worst off" in evaluation._repr_html_()
    assert repr(evaluation) == "<Evaluation of 'system'>"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"people": PEOPLE[1:]}, "rows, but there are"),
        ({"people": "person"}, "must have a row for each image"),
        ({"people": [None, *PEOPLE[1:]]}, "people is blank in 1 row: 0"),
        ({"people": IDS}, "No person has two images"),
        ({"embeddings": {"a": VECTORS, "b": VECTORS[1:]}}, "differ in their number of vectors"),
        ({"embeddings": VECTORS * ([np.nan] + [1] * 7)}, "make the whole row NaN"),
        ({"metric": "l2"}, "Use cosine or euclidean"),
        ({"metric": "euclidean", "threshold": -1}, "cannot be negative"),
        ({"fmr": [0.1, 2]}, "fmr"),
    ],
)
def test_refused_arrays(change, message):
    with pytest.raises(FairverifyError, match=message):
        fairverify.evaluate(**{"embeddings": VECTORS, "people": PEOPLE, "groups": GROUPS} | change)


def test_doubtful_labels_are_warned_of():
    with pytest.warns(FairverifyWarning) as said:
        fairverify.evaluate(
            VECTORS, people=["Ann", "ann", *PEOPLE[2:]], groups=["unknown", None, *GROUPS[2:]]
        )
    codes = {warning.message.code for warning in said}
    assert codes >= {"spelled-twice", "stray-value", "images-in-no-group"}
