"""The verdict and the suspects, on real face models' embeddings of LFW."""

import re

import numpy as np
import pandas as pd
import pytest

import faces
from all_pairs import AllPairs
from support import put, run_cli, run_json

SCHUMACHER = "lfw-deepfunneled/Michael_Schumacher/Michael_Schumacher_0008"


@pytest.fixture(scope="module")
def phase(shared, tmp_path_factory):
    return faces.write_lfw_phase(tmp_path_factory.mktemp("faces") / "phase")


def test_the_gap_in_false_matches_leads(phase, tmp_path, browse):
    done = run_cli(
        "score", phase / "edgeface_xs.csv", "--reference", phase, "--report", tmp_path / "r.html"
    )
    for text in (" ".join(done.stdout.split()), browse(tmp_path / "r.html").inner_text(".finding")):
        assert text.startswith("\u201cfemale, non-White\u201d is worst off for false matches")
        assert re.search(r"18 times as often as in .male, White. \(0.\d+% against 0.0494%", text)
    assert re.search("comes from 2 people .* 'Michael_Schumacher'", done.stderr)


@pytest.fixture(scope="module")
def studied(phase):
    files = [faces.DATA / f"embeddings/{model}.npz" for model in faces.MODELS]
    by = ",".join(faces.lfw().protocol.protected)
    return run_json("evaluate", *files, "--labels", phase / "images.csv", "--by", by)


@pytest.mark.parametrize(("place", "worst_fnmr"), [(0, 0.047), (1, 0.069), (2, 0.405)])
def test_every_pair_of_a_real_model(place, worst_fnmr, studied):
    images, system = faces.lfw(), studied["systems"][place]
    groups, order = images.classes(images.protocol.protected), np.argsort(images.ids)
    names = np.array([*groups.labels, None])[groups.codes]
    columns = faces.vectors(system["name"]), images.subjects.codes, names
    AllPairs(*(own[order] for own in columns)).check(system)
    assert [point["target"] for point in system["points"]] == [1e-3, 1e-4, 1e-5, 1e-6]
    assert system["worst_fnmr"] == pytest.approx(worst_fnmr, abs=0.001)


def test_the_least_fair_model_is_clearly_worse(studied):
    assert studied["finding"].startswith("Choose edgeface_xs")
    assert "Clearly worse on that: mobilefacenet_casia" in studied["finding"]
    assert [own["clear"] for own in studied["choice"]["against"]] == [False, True]
    assert all(own["clear"] for own in studied["choice"]["overall"]["against"])


def test_compare_does_not_flatter_the_least_fair_model(phase):
    entries = [phase / f"{model}.csv" for model in reversed(faces.MODELS)]
    text = run_cli("compare", *entries, "--reference", phase).stdout
    rows = re.findall(r"(?m)^(\w+)  +\d.*%  +([\d.]+) \(", text)
    assert [name for name, _ in rows] == list(faces.MODELS)
    assert float(rows[2][1]) > 3 * float(rows[0][1]) and len(text.splitlines()) <= 34


@pytest.mark.parametrize("model", faces.MODELS)
def test_suspects_finds_planted_faults(model, phase, tmp_path):
    rng = np.random.default_rng(0)
    images, pairs = pd.read_csv(phase / "images.csv"), pd.read_csv(phase / "pairs.csv")
    row = pd.Series(images.index, images.TEMPLATE_ID)
    first, second = (row[pairs[name]].to_numpy() for name in pairs.columns[:2])
    wrong = rng.choice(np.unique(first), 5, replace=False)
    shown = np.arange(len(images))  # the photo that each id really shows
    shown[wrong] = rng.choice(len(images), 5)
    clinton = np.flatnonzero(images.SUBJECT_ID == "Bill_Clinton")
    images.loc[clinton[:4], "SUBJECT_ID"] = "William_Clinton"
    shown[clinton[-1]] = clinton[-2]
    put(tmp_path / "images.csv", images.to_csv(index=False))
    put(tmp_path / "protocol.json", (phase / "protocol.json").read_text())
    pairs.assign(SCORE=faces.cosines(model)[shown[first], shown[second]]).to_csv(
        tmp_path / "pairs.csv", index=False
    )
    found = run_json("suspects", tmp_path / "pairs.csv", "--reference", tmp_path)
    assert {*images.TEMPLATE_ID[wrong], SCHUMACHER} <= {r["id"] for r in found["images"][:15]}
    assert found["people"][0]["people"] == ["Bill_Clinton", "William_Clinton"]
    assert found["duplicates"][0]["ids"] == list(images.TEMPLATE_ID[clinton[-2:]])


def test_scores_without_the_suspects_and_the_contact_sheet(phase, tmp_path, browse):
    entries = [phase / f"{model}.csv" for model in faces.MODELS]
    sheet = ["--images", phase / "images", "--report", tmp_path / "s.html"]
    found = run_json("suspects", *entries, "--reference", phase, "--top", 2, *sheet)
    names = [row["id"] for row in found["images"]]
    assert SCHUMACHER in names and len(names) == 2
    assert browse(tmp_path / "s.html").locator(".suspect img").count() == 2
    assert "--force" in run_cli("suspects", *entries, "--reference", phase, *sheet, status=2).stderr
    kept = pd.read_csv(entries[0], dtype=str)
    kept[~kept.isin(names).any(axis=1)].to_csv(tmp_path / "pairs.csv", index=False)
    for name in ("images.csv", "protocol.json"):
        put(tmp_path / name, (phase / name).read_text())
    expected = run_json("score", tmp_path / "pairs.csv", "--reference", tmp_path)
    assert expected.items() >= found["submissions"][0]["without"]["images"]["scores"].items()
