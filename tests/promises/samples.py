"""Simulated inputs. Stored figures rest on some of them, so their values must stay as they are."""

import io
import pickle

import numpy as np
import pandas as pd
from PIL import Image

from support import put

PEOPLE = np.arange(120).repeat(4)
CORRECTIONS = "ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON\n"
BUILD = ["--split", "50/25/25", "--seed", 1, "--start", "2030-01-01"]


def simulated_vectors(folder):
    """Every third person is in a group whose vectors are crowded around one direction."""
    rng, group = np.random.RandomState(0), PEOPLE % 3 == 0
    vectors = rng.normal(size=(120, 12))[PEOPLE] + 0.6 * rng.normal(size=(480, 12))
    vectors[:, 0] += 4 * group
    rows = "".join(f"{n},p{PEOPLE[n]},{'ab'[int(group[n])]}\n" for n in range(480))
    put(folder / "annotations.csv", f"TEMPLATE_ID,SUBJECT_ID,kind\n{rows}")
    put(folder / "protocol.json", '{"protected": ["kind"], "legitimate": []}')
    np.savez(folder / "vectors.npz", ids=np.arange(480), embeddings=vectors.astype(np.float16))


def plain_photos(folder):
    rng = np.random.RandomState(0)
    folder.mkdir(parents=True)
    for number in range(4):
        pixels = rng.randint(0, 256, (4, 4, 3)).astype(np.uint8)
        photo = Image.fromarray(pixels).resize((32, 32), Image.Resampling.NEAREST)
        photo.save(folder / f"{number}.png")
    return folder


def labelled_systems(folder):
    """`evaluate`'s arguments. One group is crowded, and one is too small and often missed."""
    rng, people = np.random.RandomState(0), np.arange(126).repeat(4)
    kinds = np.repeat(["a", "b", "c"], [240, 240, 24])
    centres = rng.normal(size=(126, 24))[people] + np.outer(kinds == "b", rng.normal(size=24))
    rows = "".join(f"i{n},p{people[n]},{kinds[n]},{n % 2}\n" for n in range(504))
    labels = put(folder / "labels.csv", f"TEMPLATE_ID,SUBJECT_ID,kind,light\n{rows}")
    for name, usual, small in (("uneven", 0.4, 3), ("even", 0.55, 0.3)):
        noise = np.where(kinds == "c", small, usual)[:, None] * rng.normal(size=centres.shape)
        np.savez(folder / name, ids=[f"i{n}" for n in range(504)], embeddings=centres + noise)
    return [folder / "uneven.npz", folder / "even.npz", "--labels", labels, "--by", "kind"]


def failing_trials(folder):
    """`import trials`' arguments, for two systems. One fails on some pairs of one group."""
    rng, rows = np.random.RandomState(0), ["img1,img2,label,ours,theirs"]
    for person in range(40):
        for step in (0, 2, 4):
            ours, theirs = rng.normal(2 * (step == 0), size=2).round(3)
            ours = "nan" if person % 8 == 0 and step < 4 else ours
            rows.append(f"p{person}/1,p{(person + step) % 40}/2,{int(step == 0)},{ours},{theirs}")
    people = "".join(f"p{n},{'xy'[n % 2]}\n" for n in range(40))
    return [
        *(put(folder / "trials.csv", "\n".join(rows)), "--score", "ours,theirs"),
        *("--subjects", put(folder / "people.csv", f"id,kind\n{people}"), "--protected", "kind"),
    ]


def list_in_folds(folder):
    rng = np.random.RandomState(0)
    rows = [
        f"{n // 20},a{n},b{n},{n % 2},{rng.normal(2 * (n % 2)):.3f},{'xy'[n // 2 % 2]}\n"
        for n in range(80)
    ]
    return put(folder / "scored.csv", "fold,a,b,label,score,kind\n" + "".join(rows))


def insightface_bin(folder):
    images = [io.BytesIO() for _ in range(4)]
    for shade, image in enumerate(images):
        Image.new("L", (8, 8), shade).save(image, "PNG")
    return put(folder / "set.bin", pickle.dumps(([i.getvalue() for i in images], [True, False])))


def lfw_layout(folder):
    """Empty photos, since the import does not open them."""
    names = [f"P_{person}/P_{person}_000{n}.jpg" for person in range(4) for n in (1, 2)]
    for name in names:
        put(folder / name, "")
    for gender, own in (("female", names[:4]), ("male", names[4:])):
        put(folder / f"{gender}_names.txt", "\n".join(name.partition("/")[2] for name in own))
    rows = "".join(f"{name},1,0,0,0,0,0,0\n" for name in names)
    titles = "name,White,Black,Asian,Indian,Eyeglasses,Sunglasses,Senior"
    return put(folder / "lfw_att_73.csv", f"{titles}\n{rows}").parent


def two_teams(test, folder):
    """One system favours a group. The other has less bias, but is worse for both."""
    rng, images = np.random.RandomState(0), pd.read_csv(test / "images.csv", dtype=str)
    person, is_favoured = pd.factorize(images.SUBJECT_ID)[0], images.kind.to_numpy() == "b"
    centres, noise = rng.normal(size=(len(images), 12))[person], rng.normal(size=(len(images), 12))
    folder.mkdir()
    for team, spreads in (("uneven", (0.2, 1.25)), ("levelled", (1.3, 1.3))):
        vectors = (centres + noise * np.where(is_favoured, *spreads)[:, None]).astype(np.float16)
        np.savez(folder / team, ids=images.TEMPLATE_ID.astype(int), embeddings=vectors)
