"""What the second release, acddaf2, added: its commands' JSON, and a file of each new format.

Run under that commit, this file records all that `released.py` does about the public interface,
and these: `python tests/promises/released_later.py FOLDER`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

import fairverify
import released
from onnx_models import flattener
from support import DEV, ROOT, SAMPLE, put, run_json

PEOPLE = np.arange(120).repeat(4)
CORRECTIONS = "ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON\n"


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


def vector_outputs(folder):
    """The commands that work on embeddings."""
    simulated_vectors(folder)
    vectors, annotations, held = folder / "vectors.npz", folder / "annotations.csv", folder / "held"
    model, photos = flattener(folder / "flat.onnx", [1, 3, 32, 32]), plain_photos(folder / "photos")
    known = put(folder / "known.csv", "TEMPLATE_ID,SUBJECT_ID,kind\n0,p,a\n1,q,b\n9,q,b\n")
    fitting = ["--train", vectors, "--annotations", annotations, "--methods", "centre,groups"]
    saved, fair = folder / "correction.npz", folder / "fair.npz"
    embedding = ["--detector", "none", "--annotations", known, "--out", folder / "embeddings.npz"]
    commands = {
        "embed": [model, photos, *embedding],
        "split": [annotations, "--share", 0.4, "--pairs", 600, "--out", held],
        "mitigate": [vectors, *fitting, "--save", saved, "--out", fair],
        "mitigate --correction": [saved, vectors, "--out", folder / "again.npz"],
        "suspects": [vectors, "--reference", held],
        "compare --name": ["A", "--name", "B", "--name", "C", vectors, fair, vectors],
        "score --require": ["accuracy>0.5", SAMPLE, "--reference", DEV],
    }
    commands["compare --name"] += ["--reference", held]
    return {name: run_json(*name.split(), *words) for name, words in commands.items()}


def list_outputs(folder):
    """A list in folds whose people are unknown, and one of templates."""
    rng = np.random.RandomState(0)
    rows = [
        f"{n // 20},a{n},b{n},{n % 2},{rng.normal(2 * (n % 2)):.3f},{'xy'[n // 2 % 2]}\n"
        for n in range(80)
    ]
    scored = put(folder / "scored.csv", "fold,a,b,label,score,kind\n" + "".join(rows))
    members = "".join(f"{n} {n // 2} {n // 3}\n" for n in range(48))
    pairs = "".join(f"{n} {n + k} {int(k == 1)}\n" for n in range(0, 22, 2) for k in (1, 2))
    members, pairs = put(folder / "members.txt", members), put(folder / "pairs.txt", pairs)
    columns = ["--columns", "a,b,score,label", "--protected", "kind"]
    commands = {
        "import trials --out": [folder / "folds", scored, *columns],
        "score --reference": [folder / "folds/reference", folder / "folds/predictions.csv"],
        "import pairs": [pairs, "--templates", members, "--out", folder / "pooled"],
    }
    return {name: run_json(*name.split(), *words) for name, words in commands.items()}


def challenge_outputs(folder):
    """A blind challenge on embeddings, with a sealed run and an amendment."""
    released.photo_kit(folder)
    kit, runs = folder / "blind", folder / "runs"
    building = [folder / "labels/annotations.csv", "--images", folder / "photos", *released.BUILD]
    found = {"build --submit": run_json("build", "--submit", "embeddings", *building, "--out", kit)}
    test = ["--reference", kit / "reference_data/test"]
    running = ["--images", kit / "images/test", "--no-sandbox", "--out", runs / "ours"]
    found["run"] = run_json("run", ROOT / "starting_kit/example_embed_entry", *test, *running)
    images = (kit / "reference_data/test/images.csv").read_text().splitlines()
    image = images[1].split(",")[0]
    corrections = put(folder / "corrections.csv", f"{CORRECTIONS}withdraw,{image},,,,blurred\n")
    found["amend"] = run_json("amend", kit, corrections)
    rulings = put(folder / "decisions.csv", "team,decision,reason\nlate,exclude,too late\n")
    put(runs / "late.npz", (runs / "ours/embeddings.npz").read_bytes())
    ranking = [runs, runs, *test, "--decisions", rulings]
    return found | {"rank --verifications": run_json("rank", "--verifications", *ranking)}


def stored_scores(folder):
    """What the stored files give, from the public interface."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        vectors, fair = folder / "vectors/vectors.npz", work / "fair.npz"
        correction = ["--correction", folder / "vectors/correction.npz"]
        run_json("mitigate", vectors, *correction, "--out", fair)
        photos = plain_photos(work / "photos")
        run_json("embed", folder / "exported.onnx", photos, "--out", work / "e.npz")
        listed = put(work / "listed.csv", "TEMPLATE_ID1,TEMPLATE_ID2\n0,1\n")
        pooled = run_json("score", vectors, "--reference", folder / "lists/pooled/reference")
        test = folder / "challenge/blind/reference_data/test"
        amended = fairverify.score(folder / "challenge/runs/ours/embeddings.npz", test)
        return {
            "corrected": list(fairverify.score(fair, folder / "vectors/held").scores.values()),
            "exported": np.load(work / "e.npz")["embeddings"].ravel().tolist(),
            "embedded": [fairverify.validate(folder / "vectors/embeddings.npz", listed)],
            "pooled": [pooled["accuracy"], pooled["pairs"]],
            "amended": [*amended.scores.values(), amended.to_dict()["pairs"]],
        }


def _export_without_weights(path):
    """By the release's own exporter. The vector is the mean colour of each half of the image."""
    import torch

    from fairverify_baseline.networks.adapters import export_onnx

    class Halves(torch.nn.Module):
        size, zoom, detector = 32, 1.0, SimpleNamespace(kind="none", model=b"")

        def forward(self, pixels):
            means = torch.nn.functional.avg_pool2d(pixels, (32, 16))
            return torch.nn.functional.normalize(means.flatten(1) - 0.4, dim=1)

    export_onnx(Halves(), path, False)


def record(out):
    kept = (
        *("vectors/vectors.npz", "vectors/correction.npz", "vectors/embeddings.npz"),
        *("vectors/held/images.csv", "vectors/held/pairs.csv", "vectors/held/protocol.json"),
        *("challenge/runs/ours/embeddings.npz", "challenge/runs/ours/verification.json"),
        "challenge/corrections.csv",
    )
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        outputs = released.scoring_outputs(work / "scoring") | released.photo_kit(work)
        outputs |= released.verification_outputs(work) | released.network_outputs(work)
        outputs |= vector_outputs(work / "vectors") | list_outputs(work / "lists")
        outputs |= challenge_outputs(work / "challenge")
        unkept = shutil.ignore_patterns("images", "example_*", ".gitignore", "*.ipynb")
        for name in ("challenge/blind", "lists/pooled/reference"):
            shutil.copytree(work / name, out / name, ignore=unkept)
        for name in kept:
            content = (work / name).read_bytes()
            if name.endswith(".json"):
                for place in (work, ROOT, tempfile.gettempdir(), sys.prefix):
                    content = content.replace(str(place).encode(), b"...")
            put(out / name, content)
    _export_without_weights(out / "exported.onnx")
    pins = {
        "python": released.python_surface(),
        "commands": released.command_surface(),
        "json_keys": {name: released.key_paths(value) for name, value in outputs.items()},
        "values": stored_scores(out),
    }
    for name, value in pins.items():
        put(out / f"{name}.json", json.dumps(value, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
