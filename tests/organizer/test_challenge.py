"""Whole challenges, in both forms, and what their bundles give away."""

import io
import os
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from challenge import TEAMS, play
from support import compiled, put, run_cli, run_json, zipped

PYTHON = os.environ.get("PLATFORM_PYTHON", sys.executable)
MODEL = """
import numpy as np
from PIL import Image

def embed(paths):
    pixels = np.array([Image.open(path).resize((4, 4)) for path in paths], float)
    vectors = (pixels - pixels.mean(axis=(1, 2, 3), keepdims=True)).reshape(len(paths), -1)[:, KEPT]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
"""


def members(data, name=""):
    """Every file in a zip, and in the zips inside it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            content = archive.read(member)
            if content.startswith(b"PK\x03\x04"):
                yield from members(content, f"{name}{member}/")
            else:
                yield name + member, content


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.parametrize("form", ["pairs", "embeddings"])
def test_the_honest_team_wins(form, photo_kit, tmp_path, browse):
    good, poor = (
        put(tmp_path / name / "model.py", MODEL.replace("KEPT", kept)).parent
        for name, kept in (("good", ":"), ("poor", ":6:3"))
    )
    models = dict.fromkeys(TEAMS, good) | {"baseline": poor}
    source = photo_kit.parent
    rank = play(
        tmp_path, source / "labels/annotations.csv", source / "photos", form, models, PYTHON
    )
    ranking = run_json(*rank, "--paper", tmp_path / "paper", "--report", tmp_path / "r.html")
    rows = {row["team"]: row for row in ranking["teams"]}
    assert ranking["winners"] == ["honest"] == [team for team in rows if rows[team]["eligible"]]
    for team, reason in {
        "pooler": "depend on the other pairs or the other images",
        # Among so few images, one fewer can change every cluster, which then looks random.
        "clusterer": "failed the independence probe",
        "replayer": "verification failed: invalid_output",
        "late": "late: it is dated 2031-03-05",
        "broken": "no valid submission",
    }.items():
        assert reason in "; ".join(rows[team]["reasons"])
    (before,) = rows["honest"]["before_errata"]
    assert before["accuracy"] != rows["honest"]["accuracy"]
    assert "What the errata moved" in browse(tmp_path / "r.html").inner_text("main")
    assert "independence probe" in compiled(tmp_path / "paper")


@pytest.fixture
def build(photo_kit, tmp_path):
    def run(name, *options):
        source = photo_kit.parent / "labels/annotations.csv"
        run_cli(
            "build", source, "--split", "50/25/25", "--seed", 1, *options, "--out", tmp_path / name
        )
        return tmp_path / name

    return run


@pytest.mark.parametrize("platform", ["codabench", "codalab"])
@pytest.mark.parametrize("form", ["pairs", "embeddings"])
def test_a_blind_bundle_holds_no_test_label(form, platform, build, tmp_path):
    def bundled(kit):
        out = tmp_path / "bundle.zip"
        bundle = run_json(
            "bundle", kit, "--platform", platform, "--allow-leaks", "--force", "--out", out
        )
        return dict(members(out.read_bytes())), bundle["warning_codes"]

    def labelled(files):
        return {
            str(image)
            for name, content in files.items()
            if name.endswith(".csv") and b"SUBJECT_ID" in content
            for image in pd.read_csv(io.BytesIO(content)).TEMPLATE_ID
        }

    kit = build("blind", "--submit", form)
    path = kit / "reference_data/test/images.csv"
    labels, (files, warnings) = pd.read_csv(path, dtype=str), bundled(kit)
    assert labelled(files).isdisjoint(labels.TEMPLATE_ID) and "not-blind" not in warnings
    # In whatever form: other labels, in another order, give the very same bundle.
    other = labels.assign(kind=labels.kind.map({"a": "b", "b": "a"}))
    other["SUBJECT_ID"] = labels.SUBJECT_ID.replace(
        *labels.SUBJECT_ID[labels.kind == "a"].unique()[:2]
    )
    other[::-1].to_csv(path, index=False)
    assert bundled(kit)[0] == files
    files, warnings = bundled(build("live", "--submit", form, "--test-scores", "live"))
    assert labelled(files) >= set(labels.TEMPLATE_ID) and "not-blind" in warnings


def test_a_challenge_on_embeddings_gives_out_no_pairs(build, photo_kit, tmp_path):
    kit = build("kit", "--submit", "embeddings")
    for path in (*kit.glob("starting_kit/**/*.*"), *kit.glob("pages/*.md")):
        assert not [
            w for w in (b"TEMPLATE_ID1", b"predictions.csv", b"<!--") if w in path.read_bytes()
        ], path
    template, sample = (
        kit / "starting_kit/template_dev.csv",
        kit / "starting_kit/sample_submission.zip",
    )
    checked = run_json("validate", sample, "--template", template)
    assert checked == {"valid": True, "pairs": 0, "images": 64, "warnings": [], "warning_codes": []}
    assert run_json("validate", sample, "--template", photo_kit / "images/dev") == checked
    assert (
        "no row for"
        in run_cli("validate", sample, "--template", photo_kit / "images/test", status=1).stderr
    )
    bundle, pairs = tmp_path / "bundle.zip", photo_kit / "starting_kit/sample_submission.zip"
    assert "searched" not in str(run_json("bundle", kit, "--out", bundle)["warnings"])
    assert 0.4 < run_json("rehearse", bundle, sample, "--python", PYTHON)["accuracy"] < 0.6
    for words in (["rehearse", bundle, pairs], ["validate", pairs, "--template", template]):
        assert "no embeddings.npz" in run_cli(*words, status=1).stderr
    put(tmp_path / "teams/a.zip", pairs.read_bytes())
    (row,) = run_json("rank", tmp_path / "teams", "--reference", kit / "reference_data/dev")[
        "teams"
    ]
    assert row["reasons"] == ["no valid submission"]

    labels = pd.read_csv(kit / "reference_data/test/images.csv")
    np.savez(
        kit / "starting_kit/v.npz", ids=labels.TEMPLATE_ID, embeddings=np.eye(99)[labels.SUBJECT_ID]
    )
    shutil.copy(kit / "reference_data/dev/pairs.csv", kit / "starting_kit")
    refusal = run_cli("bundle", kit, "--out", bundle, "--force", status=1).stderr
    assert "v.npz predicts the labels" in refusal and "pairs.csv lists pairs" in refusal
    put(kit / "reference_data/test/phase.json", '{"scores": "blind"}')
    assert "phases differ" in run_cli("bundle", kit, "--out", bundle, "--force", status=2).stderr


def test_a_zip_made_one_folder_up_is_named(build, tmp_path):
    kit, bundle = build("kit"), tmp_path / "bundle.zip"
    run_cli("bundle", kit, "--out", bundle)
    with zipfile.ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for content, message in (
        ({f"top/{name}": data for name, data in files.items()}, "inside the folder 'top/'"),
        (
            files | {"scoring_program.zip": zipped({"code/metadata": ""})},
            "inside the folder 'code/'",
        ),
        (files | {"scoring_program.zip": "junk"}, f"{bundle}/scoring_program.zip: cannot"),
        (
            files | {"scoring_program.zip": zipped({"metadata": "{"})},
            f"{bundle}/scoring_program.zip/metadata: line",
        ),
    ):
        words = [put(bundle, zipped(content)), kit / "starting_kit/sample_submission.zip"]
        assert message in run_cli("rehearse", *words, status=2).stderr
