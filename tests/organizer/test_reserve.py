"""The reserve: who is in it, what a run can learn from a batch, and that it is never given out."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from fairverify.io.annotations import Annotations
from fairverify.io.protocol import Protocol
from fairverify_organizer.building.reserve import deal, dealt_pairs
from support import DEV, TINY, draw_people, edit, put, run_cli, run_json

CORRECTIONS = "ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON\n"


@pytest.fixture
def kit(final_kit, tmp_path):
    return shutil.copytree(final_kit, tmp_path / "kit")


def labels(kit):
    table = pd.read_csv(kit / "private/reserve/images.csv", dtype=str)
    batches = json.loads((kit / "private/reserve/batches.json").read_text())["batches"]
    return table.assign(batch=table.TEMPLATE_ID.map(batches))


@pytest.mark.parametrize("seed", range(10))
def test_the_deal_against_trying_every_pair(seed, tmp_path):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(30), rng.choice([1, 2, 3, 5, 20], 30))
    group = np.where(rng.random(len(person)) < 0.05, "", (person % 2).astype(str))
    table = pd.DataFrame({"SUBJECT_ID": person, "G": group})
    path = put(tmp_path / "a.csv", table.to_csv(index_label="TEMPLATE_ID"))
    images = Annotations.load(path, Protocol(("G",), ()))
    batch = deal(images, person < 25, rng)
    dealt = np.flatnonzero(batch >= 0)
    seen = {(batch[row], person[row]) for row in dealt}
    assert len(seen) == len(dealt) and batch.max() < 12
    wanted = np.bincount(person[(person < 25) & (group != "")], minlength=30).clip(max=8)
    assert np.bincount(person[dealt], minlength=30).tolist() == wanted.tolist()
    expected = [
        (a, b)
        for a, b in itertools.combinations(dealt, 2)
        if group[a] == group[b]
        and (person[a] == person[b] or not {(batch[a], person[b]), (batch[b], person[a])} & seen)
    ]
    assert sorted(map(tuple, dealt_pairs(images, batch, 10**5, rng).T)) == expected
    few = set(map(tuple, dealt_pairs(images, batch, 40, rng).T))
    assert len(few) == 40 and few <= set(expected)


@pytest.mark.parametrize(
    ("options", "share"),
    [([], 0.2), (["--split", "30/10/60"], 0.15), (["--reserve", 0.4], 0.4), (["--reserve", 0], 0)],
)
def test_its_size_and_that_every_photo_is_accounted_for(options, share, tmp_path):
    built = run_json("build", DEV / "images.csv", *options, "--pairs", 9000, "--out", tmp_path)
    key = pd.read_csv(tmp_path / "private/key.csv")
    people = key.drop_duplicates("SUBJECT_ID").SPLIT
    assert (people == "reserve").mean() == pytest.approx(share, abs=0.005)
    assert (tmp_path / "private/reserve").exists() == bool(share)
    tables = [*tmp_path.glob("**/images.csv"), tmp_path / "starting_kit/train_annotations.csv"]
    left_out = pd.read_csv(tmp_path / "private/left_out.csv")
    listed = pd.concat([*map(pd.read_csv, tables), left_out]).TEMPLATE_ID
    assert sorted(listed) == sorted(key.TEMPLATE_ID)
    assert built["left_out"] == left_out.REASON.value_counts().to_dict() != {}
    for page in ("pages/terms.md", "pages/evaluation.md", "starting_kit/README.md"):
        text = (tmp_path / page).read_text()
        assert "clearly better for some group" in text and "<!--" not in text
    for page in ("pages/terms.md", "pages/overview.md", "starting_kit/README.md"):
        assert ("decides the prize" in " ".join((tmp_path / page).read_text().split())) == bool(
            share
        )
    assert "Do not train or tune" in (tmp_path / "pages/terms.md").read_text()
    assert ("embed:" in (tmp_path / "starting_kit/example_entry/entry.yaml").read_text()) == bool(
        share
    )


def test_a_reserve_that_cannot_be_had(photo_kit, tmp_path):
    build = ["build", photo_kit.parent / "labels/annotations.csv", "--out", tmp_path / "kit"]
    assert "Lower it" in run_json(*build, "--reserve", 0.8, status=2)["error"]
    build += ["--split", "6/44/50"]
    assert "Raise --reserve" in run_json(*build, "--reserve", 0.01, status=2)["error"]
    assert "no-reserve" in run_json(*build)["warning_codes"]
    assert "prize" not in (tmp_path / "kit/reference_data/test/phase.json").read_text()


def test_the_condition_can_be_left_out(photo_kit, tmp_path):
    build = ["build", photo_kit.parent / "labels/annotations.csv", "--out", tmp_path]
    assert "small-reserve" in run_json(*build, "--allow-levelling")["warning_codes"]
    for name in ("pages/terms.md", "private/reserve/phase.json"):
        text = (tmp_path / name).read_text()
        assert "clearly" not in text and "levelling" not in text


def test_bundle_searches_for_the_reserve(kit, tmp_path):
    bundle, reserve = (
        ["bundle", kit, "--force", "--out", tmp_path / "b.zip"],
        kit / "private/reserve",
    )
    run_cli(*bundle)
    extra, photos = kit / "starting_kit/extra", sorted(reserve.glob("images/*"))

    def refusal():
        error = run_json(*bundle, status=1)["error"]
        shutil.rmtree(extra)
        return error

    put(extra / "a.csv", labels(kit)[["TEMPLATE_ID", "SUBJECT_ID"]].to_csv(index=False))
    assert "images of private/reserve/" in refusal()
    put(extra / "one.jpg", photos[0].read_bytes())
    assert "one.jpg is a file from private/" in refusal()
    extra.mkdir()
    for photo in photos:
        Image.open(photo).save(extra / f"{photo.stem}.png")
    assert f"{len(photos)} of the reserve's photos" in refusal()
    edit(kit / "competition.yaml", "reference_data/test/", "private/reserve/")
    edit(kit / "reference_data/dev/phase.json", '"pairs"', '"embeddings"')
    assert "is the reserve" in run_json(*bundle, status=1)["error"]


def test_the_baseline_is_scored_on_it_and_follows_an_amendment(kit, tmp_path):
    scored = run_json("baseline", "run", kit, *TINY, "--steps", 2)["phases"]["reserve"]
    reserve, table = kit / "private/reserve", labels(kit)
    assert json.loads((reserve / "baseline.json").read_text())["accuracy"] == scored["accuracy"]
    first, second = next(rows for _, rows in table.groupby(["batch", "kind"]) if len(rows) > 1)[
        :2
    ].SUBJECT_ID
    corrections = put(tmp_path / "c.csv", f"{CORRECTIONS}merge,,{first},,{second},\n")
    amended = run_json("amend", kit, corrections)
    assert amended["splits"]["reserve"]["baseline"] == "redone"
    assert "withdrawn-too" in amended["warning_codes"]
    assert "Withdrawn: " in (kit / "pages/errata.md").read_text()
    table, gone = labels(kit), pd.read_csv(reserve / "withdrawn.csv", dtype=str).TEMPLATE_ID
    assert first not in set(table.SUBJECT_ID) and table.duplicated(
        ["SUBJECT_ID", "batch"]
    ).sum() == len(gone)
    assert not table[~table.TEMPLATE_ID.isin(gone)].duplicated(["SUBJECT_ID", "batch"]).any()
    run_cli("bundle", kit, "--out", tmp_path / "b.zip")


def test_the_photos_sizes_give_nothing_away(tmp_path):
    """Simulated cameras: each person's photos have a size and a shape of their own."""
    people, rng = draw_people(tmp_path / "photos"), np.random.default_rng(0)
    for folder in sorted(tmp_path.glob("photos/p*/")):
        size = rng.integers(40, 160, 2).tolist()
        for path in folder.iterdir():
            Image.open(path).resize(size).save(path)
    options = ["--labels", people, "--protected", "kind", "--out", tmp_path / "labels"]
    run_cli("import", "folder", tmp_path / "photos", *options)
    shutil.copy(path, tmp_path / "photos/unlisted.jpg")
    build = ["build", tmp_path / "labels/annotations.csv", "--images", tmp_path / "photos"]
    build += ["--split", "40/20/40", "--seed", 1, "--out"]
    built = run_json(*build, tmp_path / "kit")
    assert built["left_out"]["it is not in the annotations"] == 1
    for folder in ("images/test", "private/reserve/images"):
        files = list((tmp_path / "kit" / folder).iterdir())
        assert {Image.open(path).size for path in files} == {tuple(built["photo_size"])}
        assert len({path.stat().st_size for path in files}) == 1
    assert not run_json("check", tmp_path / "kit/reference_data/test")["leak"]

    run_cli(*build, kept := tmp_path / "kept", "--keep-sizes")
    probes = run_json("check", test := kept / "reference_data/test", status=1)["probes"]
    pairs = pd.read_csv(test / "pairs.csv")
    person = pd.read_csv(test / "images.csv", index_col=0).SUBJECT_ID
    sizes = pairs.map(lambda image: np.log((kept / f"images/test/{image}.jpg").stat().st_size))
    is_mated = pairs.TEMPLATE_ID1.map(person) == pairs.TEMPLATE_ID2.map(person)
    expected = roc_auc_score(is_mated, -abs(sizes.TEMPLATE_ID1 - sizes.TEMPLATE_ID2))
    assert probes["photo_bytes"] == {"auc": pytest.approx(expected, abs=1e-4), "leak": True}
    assert probes["photo_pixels"] == {"auc": 1, "leak": True}
    assert (
        "size in pixels" in run_json("bundle", kept, "--out", tmp_path / "b.zip", status=1)["error"]
    )
