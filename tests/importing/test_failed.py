"""Failed comparisons count as rejections, or are dropped, and every later output says so."""

import json
from pathlib import Path

import numpy as np
import pytest
from known_pairs import (
    SAMPLES,
    TABLE,
    TRIALS,
    advice,
    agrees,
    imported,
    offers,
    refused,
    scored,
    write,
)
from matplotlib.figure import Figure

import fairverify
from fairverify.evaluation.comparing import compare_systems
from fairverify.evaluation.comparison import comparison_blocks
from fairverify.scoring.submission import read_predictions
from support import put, run_cli, run_json

FAILS = [(t["g"] == "f" and n % 3 == 0) or n == 1 for n, t in enumerate(TRIALS)]
WORKING = [t for t, fails in zip(TRIALS, FAILS, strict=True) if not fails]


def marked(**cells):
    return [t | {"c": 0} | (cells if fails else {}) for t, fails in zip(TRIALS, FAILS, strict=True)]


def bob():
    return [write("{p} {q} {b} {s}", trials=marked(s="nan")), *TABLE, "--format", "bob"]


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
    made = imported("trials", *source())
    assert agrees(made, marked(s=-np.inf)) and made["left_out"] == {}
    rows = [
        {
            "group": f"sex={group}",
            "pairs": sum(t["g"] == group for t in TRIALS),
            "failed": sum(t["g"] == group and t["s"] is None for t in marked(s=None)),
            "positive": sum(t["l"] for t in marked(s=None) if t["g"] == group and t["s"] is None),
        }
        for group in "fm"
    ]
    assert made["failed"][0]["groups"] == rows and scored(made)["failed"] == made["failed"]
    made = imported("trials", *source(), "--failed", "drop")
    assert agrees(made, WORKING) and made["left_out"] == {"failed comparison": sum(FAILS)}
    assert scored(made)["failed"][0]["groups"] == rows


def test_a_blank_is_a_failure_only_if_the_user_says_so():
    error = refused("trials", write("{a},{b},{s}", "a,b,score", trials=marked(s="")), *TABLE)
    reject, drop = advice(error, "--failed")
    assert agrees(imported("trials", "list.txt", *TABLE, *reject), marked(s=-np.inf))
    assert agrees(imported("trials", "list.txt", *TABLE, *drop), WORKING)


def test_return_codes_with_no_header_are_not_labels():
    write("{t}.template {u}.template {s} {c}", trials=marked(s=-1, c=1))
    option = ["--format", "frvt"]
    assert option in offers(refused("trials", "list.txt", *SAMPLES))
    assert agrees(imported("trials", "list.txt", *SAMPLES, *option), marked(s=-np.inf))


def test_the_finding_says_what_dropping_hides():
    made = imported("trials", *bob(), "--failed", "drop")
    finding = scored(made, "--details")["finding"]
    assert "left out, which can hide a gap" in finding and "% in “sex=f” against" in finding
    run_cli("score", made["predictions"], "--reference", "o/reference", "--report", "r.html")
    assert "which can hide a gap" in Path("r.html").read_text()


@pytest.mark.parametrize(("treatment", "told"), [("reject", [True, False]), ("drop", [True, True])])
def test_a_system_is_not_given_anothers_failures(treatment, told):
    write("{a},{b},{s},{n}", "a,b,our_score,their_score", trials=marked(s="nan"))
    made = imported("trials", "list.txt", *TABLE, "--failed", treatment)
    systems = run_json("compare", *made["systems"].values(), "--reference", "o/reference")[
        "systems"
    ]
    assert ["failed" in system for system in systems] == told
    assert {row["system"] for system in systems for row in system.get("failed", [])} == {
        "our_score"
    }


@pytest.mark.parametrize("change", [{"systems": [{}]}, {"fingerprints": 3}, {"format": 2}])
def test_a_damaged_record(change):
    made, path = imported("trials", *bob()), Path("o/reference/failed.json")
    put(path, json.dumps(json.loads(path.read_text()) | change))
    assert (
        "failed.json"
        in run_cli("score", made["predictions"], "--reference", "o/reference", status=2).stderr
    )


def test_a_stand_in_for_failures_is_pointed_out():
    for low, is_told in (({"s": -9}, True), ({}, False)):
        made = imported(
            "trials", write("{a} {b} {s}", trials=marked(**low)), *TABLE, "--format", "kaldi"
        )
        assert ("failure-stand-in" in made["warning_codes"]) == is_told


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
    for system in (gaps, studied["systems"][0]["gaps"]):
        assert {gap["side"] for gap in system["scores"]} == {"positive"}
    assert "try another detector" in scored(imported(*large_list()), "--details")["finding"]


@pytest.mark.parametrize(
    ("treatment", "opening"),
    [("drop", "Do not choose yet: for new_score"), ("reject", "Choose old_score")],
)
def test_a_system_does_not_win_by_dropping_its_failures(treatment, opening):
    made = imported(*large_list(), "--failed", treatment)
    compared = run_json("compare", *made["systems"].values(), "--reference", "o/reference")
    assert compared["finding"].startswith(opening)
    reference = fairverify.Reference.load("o/reference")
    entries = {n: read_predictions(path, reference.template) for n, path in made["systems"].items()}
    drawing, *_ = comparison_blocks(compare_systems(entries, reference), [])
    drawing.draw(figure := Figure())
    said = " ".join(text.get_text() for text in figure.axes[0].texts)
    assert ("failures left out" in said, "clearly worse" in said) == (
        treatment == "drop",
        treatment != "drop",
    )
    assert compared["choice"].get("failures_dropped", False) == (treatment == "drop")
    differences = compared["comparisons"][0]["differences"]
    assert differences["bias_negative"]["basis"] != "ranks" or treatment == "drop"


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_failures_make_no_gap_in_false_matches():
    person, vectors = large(0.5)
    made = fairverify.evaluate(vectors, people=person, groups=person % 2, fmr=0.05).to_dict()
    gaps = made["systems"][0]["gaps"]
    assert gaps["fmr"]["times"] < 1.5 and not gaps["fmr"]["clear"] and gaps["fnmr"]["clear"]
