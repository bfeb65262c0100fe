"""Failed comparisons count as rejections, or are dropped, and every later output says so."""

import json
from pathlib import Path

import numpy as np
import pytest
from known_pairs import SAMPLES, TABLE, TRIALS, advice, agrees, imported, refused, scored, write
from matplotlib.figure import Figure

import fairverify
from fairverify.evaluation.choice_sections import choice_drawing
from fairverify.evaluation.comparison import compare_systems
from fairverify.evaluation.comparison_tables import candidates
from fairverify.scoring.submission import read_predictions
from support import put, run_cli, run_json

FAILS = [(t["g"] == "f" and n % 3 == 0) or n == 1 for n, t in enumerate(TRIALS)]
WORKING = [t for t, fails in zip(TRIALS, FAILS, strict=True) if not fails]


def marked(**cells):
    return [t | {"c": 0} | (cells if fails else {}) for t, fails in zip(TRIALS, FAILS, strict=True)]


def bob():
    return [write("{p} {q} {b} {s}", trials=marked(s="nan")), *TABLE]


def frvt():
    header = "enrollTempl verifTempl simScore returnCode"
    return [write("{t}.template {u}.template {s} {c}", header, trials=marked(s=99, c=1)), *SAMPLES]


def array():
    np.save("scores.npy", [t["s"] for t in marked(s=np.nan)])
    return [write("{a} {b} {l}"), "--scores", "scores.npy", *TABLE]


def distances():
    return [write("{a},{b},{d}", "a,b,distance", trials=marked(d="NaN")), *TABLE]


@pytest.mark.parametrize("source", [bob, frvt, array, distances])
def test_failures_are_rejections_unless_dropped(source):
    found = imported("trials", *source())
    assert agrees(found, marked(s=-np.inf)) and found["left_out"] == {}
    rows = [
        {
            "group": f"sex={group}",
            "pairs": sum(t["g"] == group for t in TRIALS),
            "failed": sum(t["g"] == group and t["s"] is None for t in marked(s=None)),
            "positive": sum(t["l"] for t in marked(s=None) if t["g"] == group and t["s"] is None),
        }
        for group in "fm"
    ]
    assert found["failed"][0]["groups"] == rows and scored(found)["failed"] == found["failed"]
    found = imported("trials", *source(), "--failed", "drop")
    assert agrees(found, WORKING) and found["left_out"] == {"failed comparison": sum(FAILS)}
    assert scored(found)["failed"][0]["groups"] == rows


def test_a_blank_is_a_failure_only_if_the_user_says_so():
    error = refused("trials", write("{a},{b},{s}", trials=marked(s="")), *TABLE)
    reject, drop = advice(error, "--failed")
    assert agrees(imported("trials", "list.txt", *TABLE, *reject), marked(s=-np.inf))
    assert agrees(imported("trials", "list.txt", *TABLE, *drop), WORKING)


def test_return_codes_with_no_header_are_not_labels():
    write("{t}.template {u}.template {s} {c}", trials=marked(s=-1, c=1))
    option = advice(refused("trials", "list.txt", *SAMPLES), "--format")[0]
    assert agrees(imported("trials", "list.txt", *SAMPLES, *option), marked(s=-np.inf))


def test_the_finding_says_what_dropping_hides():
    found = imported("trials", *bob(), "--failed", "drop")
    finding = scored(found, "--details")["finding"]
    assert "left out, which can hide a gap" in finding and "% in “sex=f” against" in finding
    run_cli("score", found["predictions"], "--reference", "o/reference", "--report", "r.html")
    assert "which can hide a gap" in Path("r.html").read_text()


@pytest.mark.parametrize(("treatment", "told"), [("reject", [True, False]), ("drop", [True, True])])
def test_a_system_is_not_given_anothers_failures(treatment, told):
    write("{a},{b},{s},{n}", "a,b,our_score,their_score", trials=marked(s="nan"))
    found = imported("trials", "list.txt", *TABLE, "--failed", treatment)
    systems = run_json("compare", *found["systems"].values(), "--reference", "o/reference")[
        "systems"
    ]
    assert ["failed" in own for own in systems] == told
    assert {row["system"] for own in systems for row in own.get("failed", [])} == {"our_score"}


@pytest.mark.parametrize("change", [{"systems": [{}]}, {"fingerprints": 3}, {"format": 2}])
def test_a_damaged_record(change):
    found, path = imported("trials", *bob()), Path("o/reference/failed.json")
    put(path, json.dumps(json.loads(path.read_text()) | change))
    assert (
        "failed.json"
        in run_cli("score", found["predictions"], "--reference", "o/reference", status=2).stderr
    )


def test_a_stand_in_for_failures_is_pointed_out():
    for low, is_told in (({"s": -9}, True), ({}, False)):
        found = imported(
            "trials", write("{a} {b} {s}", trials=marked(**low)), *TABLE, "--format", "kaldi"
        )
        assert any("write nan in its place" in own for own in found["warnings"]) == is_told


def large(lost_share):
    """Simulated vectors of two groups that are alike, but that one's photos often fail."""
    rng, person = np.random.default_rng(0), np.arange(80).repeat(4)
    vectors = rng.normal(size=(80, 16))[person] + 0.4 * rng.normal(size=(320, 16))
    vectors[(person % 2 == 0) & (rng.random(320) < lost_share)] = np.nan
    return person, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def large_list():
    (person, vectors), noise = large(0.2), np.random.default_rng(1)
    whole = large(0)[1]
    trials = [
        {
            "a": f"{person[a]}/{a}",
            "b": f"{person[b]}/{b}",
            "l": int(person[a] == person[b]),
            "g": "fm"[person[a] % 2],
            "s": vectors[a] @ vectors[b],
            "w": whole[a] @ whole[b] + noise.normal(0, 0.15),
        }
        for a in range(320)
        for b in range(a)
        if person[a] == person[b] or (person[a] % 2 == person[b] % 2 and (a + b) % 5 == 0)
    ]
    return [
        "trials",
        write("{a},{b},{l},{g},{s},{w}", "a,b,label,sex,new_score,old_score", trials=trials),
        "--protected",
        "sex",
    ]


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_one_groups_failures_do_not_make_another_seem_nearer_to_false_matches():
    gaps = scored(imported(*large_list()), "--details")["gaps"]
    person, vectors = large(0.2)
    studied = fairverify.evaluate(vectors, people=person, groups=person % 2).to_dict()
    for own in (gaps, studied["systems"][0]["gaps"]):
        assert {gap["side"] for gap in own["scores"]} == {"positive"}
    assert "try another detector" in scored(imported(*large_list()), "--details")["finding"]


@pytest.mark.parametrize(
    ("treatment", "opening"),
    [("drop", "Do not choose yet: for new_score"), ("reject", "Choose old_score")],
)
def test_a_system_does_not_win_by_dropping_its_failures(treatment, opening):
    found = imported(*large_list(), "--failed", treatment)
    compared = run_json("compare", *found["systems"].values(), "--reference", "o/reference")
    assert compared["finding"].startswith(opening)
    reference = fairverify.Reference.load("o/reference")
    entries = {n: read_predictions(own, reference.template) for n, own in found["systems"].items()}
    both = compare_systems(entries, reference).side_by_side
    drawing = choice_drawing(both.choice, candidates(both))
    drawing.draw(figure := Figure())
    said = " ".join(own.get_text() for own in figure.axes[0].texts)
    assert ("failures left out" in said, "clearly worse" in said) == (
        treatment == "drop",
        treatment != "drop",
    )
    assert compared["choice"].get("failures_dropped", False) == (treatment == "drop")
    assert compared["verdict"].startswith("Without the pairs") == (treatment == "drop")
    assert compared["differences"]["bias_negative"]["basis"] != "ranks" or treatment == "drop"


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_false_matches_that_failures_explain_are_no_gap():
    person, vectors = large(0.5)
    found = fairverify.evaluate(vectors, people=person, groups=person % 2, fmr=0.05).to_dict()
    gaps = found["systems"][0]["gaps"]
    assert gaps["fmr"]["interval"][0] > 1 and not gaps["fmr"]["clear"] and gaps["fnmr"]["clear"]
