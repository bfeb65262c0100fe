"""Which files below a folder are photos, and what is said of the rest."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from fairverify import FairverifyWarning
from fairverify.faces.detection import choose_subject
from fairverify.kit.photos import find_photos, list_folder, list_photos, open_photo
from support import put


def test_each_file_is_a_photo_or_is_named(tmp_path):
    photos = ["a/1.JPG", "a/2.HEIC", "a/3.jpg", "thumbnails128/1.png"]
    skipped = ["a/3.heic", "a/4.dng", "a/5", "notes.txt"]
    aside = [".trash/a/1.jpg", "Thumbnails/1.jpg", "a/@eaDir/1.JPG/small.jpg"]
    litter = ["a/Thumbs.db", "a/._1.JPG", ".gitkeep", ".git/HEAD", "__MACOSX/a/1.jpg"]
    for name in (*photos, *skipped, *aside, *litter):
        put(tmp_path / name, "x")
    found = list_folder(tmp_path)
    assert (list(found.photos), list(found.skipped)) == (photos, skipped)
    assert found.passed_over == [".trash", "Thumbnails", "a/@eaDir"]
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
