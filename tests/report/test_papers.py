"""Folds, thresholds, gates, many systems, and the files for a paper."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.metrics.folds import fold_accuracies
from support import DEV, MARKUP, SAMPLE, compiled, put, run_cli, run_json

AWKWARD = r"[a]_b & 5% \input{x} $^~# <|> Müller 李 --"


def slow_fold_accuracies(positive, scores, fold):
    accuracies = []
    for code in sorted(set(fold)):
        values = sorted(set(scores[fold != code]))
        options = [
            -np.inf,
            *(a / 2 + b / 2 for a, b in pairwise(values)),
            np.inf,
        ]
        best = max(options, key=lambda t: ((scores >= t) == positive)[fold != code].sum())
        accuracies.append(((scores >= best) == positive)[fold == code].mean())
    return accuracies


@pytest.mark.parametrize("seed", range(10))
def test_folds_equal_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    positive, fold = rng.random(80) < 0.5, rng.integers(0, 5, 80)
    scores = (rng.normal(size=80) + positive * rng.uniform(-1, 3)).round(seed % 3)
    assert fold_accuracies(positive, scores, fold).tolist() == slow_fold_accuracies(
        positive, scores, fold
    )


def test_a_deployed_threshold(worked):
    command = [
        "score",
        worked / "predictions.csv",
        "--reference",
        worked / "reference",
        "--threshold",
    ]
    shared = run_json(*command, 0.5)["rates"]["shared_threshold"]
    assert (shared["threshold"], shared["fmr"], shared["tar"]) == pytest.approx((0.5, 2 / 4, 5 / 6))
    assert "rejects every pair" in run_cli(*command, 7).stderr
    both = run_json(*command, 0.5, "--fmr", 0.1)
    assert (both["rates"]["shared_threshold"], both["recommended"][0]["target"]) == (shared, 0.1)


@pytest.mark.parametrize(
    ("wanted", "status"),
    [
        ("accuracy>=0.8125", 0),
        ("accuracy > 0.8125", 1),
        ("bias_negative<=.25", 0),
        ("rates.eer<0.5", 0),
        ("rates.groups.0.fmr.pairs>0", 0),
        ("rates.tar_at_fmr.3.tar>=0", 1),
        ("acuracy>0", 2),
        ("signature>0", 2),
        ("accuracy=1", 2),
        ("accuracy>nan", 2),
    ],
)
def test_gates(wanted, status, worked):
    command = [
        "score",
        worked / "predictions.csv",
        "--reference",
        worked / "reference",
        "--require",
        "pairs>0",
    ]
    done = run_cli(*command, "--require", wanted, "--json", status=status)
    if status < 2:
        assert [row["met"] for row in json.loads(done.stdout)["requirements"]] == [True, not status]


@pytest.fixture
def systems(tmp_path):
    table = pd.read_csv(SAMPLE)
    noise = np.random.default_rng(0).normal(0, table.SCORE.std(), len(table))
    return [
        put(
            tmp_path / f"{name}.csv",
            table.assign(SCORE=table.SCORE + size * noise).to_csv(index=False),
        )
        for name, size in (("good", 0), ("twin", 1e-9), ("poor", 1))
    ]


def test_many_systems(systems, tmp_path, browse):
    printed = run_json(
        "compare",
        *systems,
        "--reference",
        DEV,
        "--report",
        tmp_path / "r.html",
        *(w for n in (MARKUP, "twin", "poor") for w in ("--name", n)),
    )
    for system, path in zip(printed["systems"], systems, strict=True):
        assert system["accuracy"] == fairverify.score(path, DEV).accuracy
    rows = [pair["differences"]["accuracy"] for pair in printed["comparisons"]]
    assert [row["better"] for row in rows] == [None, "A", "A"]
    (pair,) = fairverify.compare_all(systems[::2], DEV).to_dict()["comparisons"]
    alone = pair["differences"]["accuracy"]
    # Bonferroni for nine differences: the normal quantiles are 2.773 and 1.960.
    assert np.ptp(rows[1]["interval"]) / np.ptp(alone["interval"]) == pytest.approx(
        2.773 / 1.960, 1e-3
    )
    assert MARKUP in browse(tmp_path / "r.html").inner_text("main")


def test_a_paper_compiles_and_keeps_names_as_text(systems, tmp_path):
    names = (w for name in (AWKWARD, "=1+1", "poor") for w in ("--name", name))
    printed = run_json("compare", *systems, "--reference", DEV, "--paper", tmp_path / "p", *names)
    table = pd.read_csv(tmp_path / "p/systems.csv", dtype=str)
    assert table.system.tolist() == [AWKWARD, "' =1+1", "poor"]
    assert list(map(float, table.accuracy)) == [system["accuracy"] for system in printed["systems"]]
    run_cli("score", systems[0], "--reference", DEV, "--paper", tmp_path / "p", status=2)
    text = compiled(tmp_path / "p")
    assert "\\input{x}" in text and "5%" in text and "[U+674E]" in text


@pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")
def test_a_saved_correction_has_no_paper_and_no_report(tmp_path):
    rng, ids = np.random.default_rng(0), [f"i{place}" for place in range(320)]
    person = np.arange(320) // 4
    vectors = rng.normal(size=(80, 16))[person] + rng.normal(0, 0.5, (320, 16))
    table = pd.DataFrame({"TEMPLATE_ID": ids, "SUBJECT_ID": person, "GENDER": person % 2})
    labels = put(tmp_path / "annotations.csv", table.to_csv(index=False))
    put(tmp_path / "protocol.json", json.dumps({"protected": ["GENDER"], "legitimate": []}))
    given, saved = fairverify.Embeddings(ids, vectors), tmp_path / "saved.npz"
    fairverify.mitigate(given, train=given, annotations=labels, methods=["centre"], save=saved)
    applied = fairverify.mitigate(given, correction=saved)
    for write in (applied.write_paper, applied.write_report):
        with pytest.raises(fairverify.FairverifyError, match="nothing to report"):
            write(tmp_path / "out")
    assert not (tmp_path / "out").exists()
