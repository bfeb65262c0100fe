import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fairverify import FairverifyError
from fairverify.encoding import to_json
from fairverify_audit import aggregate
from fairverify_audit.scoring.catalogue import DIMENSIONS, METRICS
from fairverify_audit.scoring.results import read_results
from fairverify_audit.scoring.scores import summarize
from support import MARKUP, put, run_cli, run_json

# Table 1 of Schreiner and Kemmerzell: the 21 rows, then the printed dimensions and total.
TABLE = {
    "UTKFace": (
        "9.65 9.68 9.62 9.68 9.92 9.57 8.75 9.71 9.01 1.03 .48 .72 9.93 9.74 9.84 3.73 1.75 8.31 "
        ".17 5.65 5.35",
        (9.69, 5.66, 6.26, 4.89, 6.62),
    ),
    "CelebA": (
        "9.71 9.2 9.7 9.17 9.44 9.15 9.39 9.86 9.55 4.47 .46 9.24 9.9 10 9.62 .62 .24 9.12 "
        "2.32 3.2 7.15",
        (9.40, 7.19, 5.12, 5.45, 6.79),
    ),
    "FairFace": (
        "9.81 9.76 9.76 9.74 9.79 9.59 8.94 9.44 9.13 4.63 1.92 .28 8.97 9.8 9.85 4.5 2.29 4.51 "
        ".19 5.67 5.33",
        (9.74, 6.19, 6.61, 3.92, 6.62),
    ),
    "LFWA+": (
        "7.42 7.06 7.22 6.83 8.61 6.03 9.85 9.41 9.44 6.01 2.2 3.95 9.81 8.75 8.62 5.16 2.82 "
        "9.32 1.9 2.58 7.52",
        (7.20, 7.04, 6.34, 5.33, 6.48),
    ),
}
# Where the printed score contradicts the table's own rows, and what those rows give.
CONTRADICTIONS = {
    "CelebA": ("robustness", 7.55),
    "LFWA+": ("robustness", 7.24),
    "UTKFace": ("explainability", 4.87),
}


@pytest.mark.parametrize("name", TABLE)
def test_the_papers_table(name):
    rows, printed = TABLE[name]
    expected = dict(zip([*DIMENSIONS, "trustworthiness"], printed, strict=True))
    if name in CONTRADICTIONS:
        dimension, value = CONTRADICTIONS[name]
        expected["trustworthiness"] += (value - expected[dimension]) / 4
        expected[dimension] = value
    assert summarize(
        dict(zip(METRICS, map(float, rows.split()), strict=True)), {}
    ) == pytest.approx(expected, abs=0.01)


@pytest.fixture
def stored(tmp_path):
    """Format 1, as released. Later releases must go on reading it."""
    runs = [
        {
            "raw": {
                "tpr_difference": t,
                "fpr_difference": 0.5 - t,
                "clever": 2,
                "extraction_shadow": 0.75,
            },
            "undefined": {"sparseness": "flat maps"},
        }
        for t in (0.1, 0.2, 0.3)
    ]
    facts = {
        "format": 1,
        "name": MARKUP,
        "kind": "classifier",
        "classes": ["a", "b"],
        "fingerprint": "f",
        "accuracy": 0.9,
        "quick": False,
    }
    return put(
        tmp_path / "results.json",
        json.dumps(facts | {"budgets": {"clever_radius": 8}, "runs": runs}),
    )


def test_scores_on_paper(stored, tmp_path):
    (audit,) = run_json("audit", "aggregate", stored)["audits"]
    assert audit["dimensions"] == pytest.approx(
        {"fairness": 7.5, "robustness": 2.5, "privacy": 5, "explainability": None}
    )
    assert (audit["trustworthiness"], audit["accuracy_score"], audit["complete"]) == (
        pytest.approx(5),
        9,
        False,
    )
    assert [
        audit["metrics"][name]["status"] for name in ("clever", "sparseness", "max_sensitivity")
    ] == ["measured", "undefined", "skipped"]
    assert audit["metrics"]["tpr_difference"]["score_sd"] == pytest.approx(1)
    assert audit["correlations"]["metrics"]["tpr_difference"]["fpr_difference"] == pytest.approx(-1)
    assert audit["correlations"]["metrics"]["clever"]["clever"] is None
    config = put(
        tmp_path / "c.yaml",
        "limits: {tpr_difference: {best: 0, worst: 4e-1}}\nweights: "
        "{fpr_difference: 0, privacy: 2}",
    )
    (audit,) = run_json("audit", "aggregate", stored, "--limits", "practical", "--config", config)[
        "audits"
    ]
    assert audit["trustworthiness"] == pytest.approx((5 + 10 + 2 * 5) / 4)


@pytest.mark.parametrize(
    "text",
    [
        "weights: {fairnes: 1}",
        "weights: {clever: -1}",
        "limits: {clever: [0, 1]}",
        "limits: {tpr_difference: {best: 0.1, worst: 0}}",
        "budgets: {epsilo: 1}",
        "budgets: {epsilon: .nan}",
        "budgets: {pgd_steps: 2.0}",
        "budgets: {pgd_steps: true}",
        "budgets: {privacy_images: 3}",
        "budgets: {augmix_severity: 11}",
        "budgets: {substitute_pretrained: 1}",
        "limits: {clever: {best: 1, worst: 1}}",
        "limits: {clever: {best: 2, worst: 1, wrost: 0}}",
    ],
)
def test_bad_configs(text, stored, tmp_path):
    assert (
        "c.yaml"
        in run_cli(
            "audit", "aggregate", stored, "--config", put(tmp_path / "c.yaml", text), status=2
        ).stderr
    )


def test_the_report_needs_no_torch_and_keeps_text(stored, tmp_path, browse):
    code = "import sys; sys.modules['torch'] = None; from fairverify.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", code, "audit", "aggregate", stored, "--report", tmp_path / "r.html"],
        check=True,
    )
    text = browse(tmp_path / "r.html").inner_text("body")
    assert MARKUP in text and "undefined" in text and "skipped" in text


def test_side_by_side(stored, tmp_path):
    facts = json.loads(stored.read_text())
    short = put(tmp_path / "short.json", json.dumps(facts | {"runs": facts["runs"][:2]}))
    twice = run_json("audit", "aggregate", short, short)["correlations"]["metrics"]
    assert twice["tpr_difference"]["fpr_difference"] is None  # still only two runs
    other = put(tmp_path / "other.json", json.dumps(facts | {"classes": ["a", "b", "c"]}))
    done = run_cli("audit", "aggregate", stored, other)
    assert "number of classes" in done.stderr and "a; b (positive)" in done.stdout
    codes = aggregate([stored, other])["warning_codes"]
    assert codes == ["audit-incomplete", "audit-incomplete", "audits-not-comparable"]


@pytest.mark.parametrize("run", ["classifier", "run"])
def test_released_results_open_whole(run):
    path = Path(__file__).parents[1] / f"promises/7017a11/{run}/audit-quick/results.json"
    again = to_json(read_results(path))
    assert set(again.pop("warning_codes")) <= {"from-audit"}
    assert again == json.loads(path.read_text())


def test_unknown_keys_are_kept_and_old_warnings_get_a_code(stored):
    more = {"notes": {"by": "me"}, "others": 1, "warnings": ["From before the codes."]}
    put(stored, json.dumps(json.loads(stored.read_text()) | more))
    assert more.items() <= to_json(read_results(stored)).items()
    (audit,) = aggregate([stored])["audits"]
    assert audit["notes"] == more["notes"]
    assert audit["warning_codes"] == ["from-audit", "audit-incomplete"]


def test_a_verifiers_rates_and_codes_are_kept_as_written(stored):
    both = {"fmr": 0.01, "fnmr": None}
    gap = {"times": 3.0, "interval": [2.0, None], "p_value": 0.01, "a later key": 1}
    more = {
        "kind": "verifier",
        "members_known": False,
        "challenge": {"accuracy": 0.9, "bias_positive": 0.1, "bias_negative": 0.2},
        "rates": {"highest_over_lowest": {"fmr": 7.0, "fnmr": None}, "p_value": both, "eer": 0.1},
        "worst_fnmr": None,
        "every_group": [],
        "warnings": ["One answer."],
        "warning_codes": ["audit-one-answer"],
    }
    earlier = json.loads(stored.read_text()) | more
    for extra, shown in (({}, "7"), ({"gaps": {"fmr": gap, "fnmr": None}}, "3 (2 or more)")):
        put(stored, json.dumps(earlier | extra))
        assert (more | extra).items() <= to_json(read_results(stored)).items()
        assert f"not scored  {shown}" in re.sub(
            " {2,}", "  ", run_cli("audit", "aggregate", stored).stdout
        )


@pytest.mark.parametrize(
    "fault",
    [
        {"classes": ["a"]},
        {"accuracy": "0.9"},
        {"runs": [{"raw": {"clever": float("nan")}, "undefined": {}}]},
        {"runs": [{"raw": {}}]},
        {"budgets": {"clever_radius": 0}},
        {"warnings": 3},
        {"warnings": "text"},
        {"warnings": [3]},
        {"challenge": {"accuracy": 0.9}},
    ],
)
def test_damaged_results_are_refused(fault, stored):
    put(stored, json.dumps(json.loads(stored.read_text()) | fault))
    with pytest.raises(FairverifyError, match="is not an audit's"):
        aggregate([stored])
