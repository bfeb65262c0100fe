"""Which files below a folder are photos, and what is said of the rest."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from fairverify import Embeddings, FairverifyWarning
from fairverify.faces.detection import choose_subject
from fairverify.labels.photos import find_photos, list_folder, list_photos
from fairverify.labels.pixels import open_photo
from onnx_models import flattener
from support import draw_people, put, run_json


def test_each_file_is_a_photo_or_is_named(tmp_path):
    photos = ["a/1.JPG", "a/2.HEIC", "a/3.jpg", "thumbnails128/1.png"]
    skipped = ["a/3.heic", "a/4.dng", "a/5", "notes.txt"]
    aside = [".trash/a/1.jpg", "a/.trashed-7-1.jpg", "Thumbnails/1.jpg", "a/@eaDir/1.JPG/small.jpg"]
    litter = ["a/Thumbs.db", "a/._1.JPG", ".gitkeep", ".git/HEAD", "__MACOSX/a/1.jpg"]
    for name in (*photos, *skipped, *aside, *litter):
        put(tmp_path / name, "x")
    made = list_folder(tmp_path)
    assert (list(made.photos), list(made.skipped)) == (photos, skipped)
    assert made.passed_over == [".trash", "Thumbnails", "a/.trashed-7-1.jpg", "a/@eaDir"]
    with pytest.warns(FairverifyWarning, match="Passed over.*'a/@eaDir'"):
        assert list(list_photos(tmp_path)) == photos
    assert find_photos(tmp_path, ["Thumbnails/1"]) == [tmp_path / "Thumbnails/1.jpg"]


@pytest.mark.parametrize("name", ["a.heic", "renamed.jpg"])
def test_a_phones_photo_opens_upright(name, tmp_path):
    """The sensor's pixels lie on their side, with a note to turn them."""
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[:48, :32, 0] = upright[48:, :, 2] = 220
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = pillow_heif.from_bytes("RGB", (96, 64), np.rot90(upright).tobytes())
    sideways.save(tmp_path / name, quality=95, exif=exif.tobytes())
    assert np.abs(np.asarray(open_photo(tmp_path / name), float) - upright).mean() < 5


@pytest.mark.parametrize(
    ("other", "has_rival"),
    [
        ((110, 70, 168, 128), True),
        ((130, 90, 160, 120), False),  # half as large
        ((145, 0, 200, 55), False),  # in a corner
        ((34, 74, 90, 130), False),  # a second box on the same face
    ],
)
def test_two_faces_of_about_equal_claim(other, has_rival):
    boxes = np.array([other, (32, 70, 92, 130)], float)
    assert choose_subject(boxes, np.array([0.9, 0.92]), 200, 200) == (1, has_rival)


@pytest.fixture
def mixed(tmp_path):
    """Group b's camera writes a format that is not read. One person has nothing else."""
    table = draw_people(tmp_path / "photos", people=20)
    for name in ("p1/9.dng", "p3/9.cr2", "p0/9.mov", "readme.txt", "p20/0.dng", ".cache/0.jpg"):
        put(tmp_path / "photos" / name, "x")
    put(table, table.read_text() + "\np20,b,day")
    return flattener(tmp_path / "m.onnx", [1, 3, 32, 32]), tmp_path / "photos", table


def test_embed_names_what_it_skipped_by_group(mixed, tmp_path):
    model, photos, table = mixed
    columns = ["--labels", table, "--protected", "kind"]
    imported = run_json("import", "folder", photos, *columns, "--out", tmp_path / "labels")
    assert any("5 files skipped" in text for text in imported["warnings"])
    put(photos / "p0/new.jpg", (photos / "p0/0.jpg").read_bytes())
    command = ["embed", model, photos, "--detector", "none", "--out", photos / "e.npz", "--force"]
    made = run_json(*command)
    skipped = ["p0/9.mov", "p1/9.dng", "p20/0.dng", "p3/9.cr2", "people.csv", "readme.txt"]
    assert (made["skipped"], made["passed_over"], made["images"]) == (skipped, [".cache"], 81)
    made = run_json(*command, "--annotations", tmp_path / "labels/annotations.csv")
    assert (made["skipped"], made["passed_over"], made["unlisted"]) == (skipped, [".cache"], 1)
    assert sorted(made["skipped_by_group"].values()) == [1, 2]


def test_a_hidden_photo_that_the_annotations_name_is_not_called_passed_over(mixed, tmp_path):
    model, photos, _ = mixed
    for name in (".a.jpg", ".all/1.jpg", ".some/1.jpg", ".some/2.jpg"):
        put(photos / name, (photos / "p0/0.jpg").read_bytes())
    put(tmp_path / "protocol.json", '{"protected": ["kind"], "legitimate": []}')
    table = put(tmp_path / "a.csv", "TEMPLATE_ID,SUBJECT_ID,kind\n.a,1,a\n.all/1,1,a\n.some/1,2,b")
    options = ["--annotations", table, "--detector", "none", "--out", tmp_path / "e.npz"]
    made = run_json("embed", model, photos, *options)
    assert (made["counts"]["face"], made["passed_over"]) == (3, [".cache", ".some"])


@pytest.mark.parametrize("is_stored", [False, True])
def test_evaluate_names_them_too(is_stored, mixed, tmp_path):
    system, photos, table = mixed
    options = ["--detector", "none"]
    if is_stored:
        run_json("embed", system, photos, *options, "--out", tmp_path / "e.npz")
        system, options = tmp_path / "e.npz", []
    options += ["--images", photos, "--labels", table, "--by", "kind", "--fmr", 0.01]
    warnings = run_json("evaluate", system, *options)["warnings"]
    (said,) = (text for text in warnings if "5 files skipped" in text)
    assert "By group: 3 of 'b', 1 of 'a'." in said
    assert sum("Passed over" in text for text in warnings) == 1


def test_an_unreadable_photo_fails_with_or_without_the_folder(mixed, tmp_path):
    model, photos, table = mixed
    put(photos / "p1/broken.jpg", "x")
    run_json("embed", model, photos, "--detector", "none", "--out", tmp_path / "e.npz")
    command = ["evaluate", tmp_path / "e.npz", "--labels", table, "--by", "kind", "--fmr", 0.01]
    (alone,), (beside,) = (
        run_json(*command, *more)["systems"] for more in ([], ["--images", photos])
    )
    assert alone["failures"]["ids"] == ["p1/broken"] and alone["points"] == beside["points"]


@pytest.mark.parametrize("suffix", ["", ".jpg"])
def test_an_unreadable_photo_counts_once_and_a_stray_file_not_at_all(suffix, tmp_path):
    people = np.arange(40).repeat(3)
    ids = [f"{'ab'[person % 2]}/p{person}/{n}{suffix}" for n, person in enumerate(people)]
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 16))[people] + rng.normal(0, 0.3, (120, 16))
    about = {"unreadable": [ids[0], f"cover{suffix}"]}
    Embeddings(ids[1:], vectors[1:], about=about).write(tmp_path / "part.npz")
    Embeddings(ids, vectors).write(tmp_path / "whole.npz")
    made = run_json("evaluate", *sorted(tmp_path.glob("*.npz")), "--by", "kind", "--fmr", 0.01)
    assert sum(row["images"] for row in made["groups"]) == 120
    assert [len(row["failures"]["ids"]) for row in made["systems"]] == [1, 0]


@pytest.mark.parametrize("name", ["e.npz.partial", "e.npz.partial/0.npz"])
def test_an_empty_journal_blocks_nothing(name, mixed, tmp_path):
    put(tmp_path / name, "")
    assert (
        run_json("embed", *mixed[:2], "--detector", "none", "--out", tmp_path / "e.npz")["images"]
        == 80
    )
