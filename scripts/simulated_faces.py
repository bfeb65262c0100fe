"""Drawn faces. Both detectors find them, and a network can learn to tell them apart."""

import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 200


def draw_face(person: int, photo: int) -> Image.Image:
    """The person decides the colours and the shape; the photo, the light and the pose."""
    looks, chance = np.random.default_rng(person), np.random.default_rng([person, photo, 1])

    def colour(usual: tuple[int, int, int], spread: int) -> tuple[int, ...]:
        return tuple((usual + looks.integers(-spread, spread, 3)).tolist())

    skin, hair = colour((195, 150, 120), 35), colour((65, 50, 45), 40)
    half, eyes, mouth = looks.integers((44, 18, 14), (53, 23, 22)).tolist()
    background = tuple(chance.integers(90, 150, 3).tolist())
    image = Image.new("RGB", (SIDE, SIDE), background)
    pen = ImageDraw.Draw(image)
    pen.ellipse((93 - half, 20, 107 + half, 130), hair)
    pen.ellipse((100 - half, 40, 100 + half, 170), skin)
    for x in (100 - eyes, 100 + eyes):
        pen.line((x - 12, 80, x + 12, 80), hair, 4)
        pen.ellipse((x - 10, 88, x + 10, 98), (235, 230, 225))
        pen.ellipse((x - 5, 88, x + 5, 98), (40, 30, 25))
    pen.polygon([(100, 98), (90, 122), (110, 122)], tuple(value - 32 for value in skin))
    pen.ellipse((100 - mouth, 136, 100 + mouth, 146), colour((150, 70, 70), 30))
    shift = chance.integers(-6, 7, 2).tolist()
    image = image.rotate(chance.uniform(-8, 8), translate=shift, fillcolor=background)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(1.5))) * chance.uniform(0.8, 1.1)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_annotations(folder: Path, rows: list[tuple[str, str, str]]) -> Path:
    """Each row has an image's id, its person and its group."""
    with (folder / "annotations.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("TEMPLATE_ID", "SUBJECT_ID", "GROUP"), *rows])
    (folder / "protocol.json").write_text(json.dumps({"protected": ["GROUP"], "legitimate": []}))
    return folder / "annotations.csv"


def write_people(folder: Path, people: int, photos: int) -> Path:
    """Writes `photos/`, and returns the annotations beside it. The two groups do not differ."""
    (folder / "photos").mkdir(parents=True)
    rows = []
    for person in range(people):
        for photo in range(photos):
            draw_face(person, photo).save(folder / f"photos/p{person}_{photo}.jpg", quality=92)
            rows.append((f"p{person}_{photo}", f"p{person}", "ab"[person % 2]))
    return write_annotations(folder, rows)
