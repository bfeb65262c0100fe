"""Does a cheat pay in the final, and what does a final cost? On kits built from LFW.

To be quick, an entry's "model" finds a photo's stored, real vector by its thumbnail. Every entry
goes through `fairverify final`, in the sandbox. Name `cheats` or `cost` to run only that.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage

from fairverify import Embeddings
from fairverify.metrics.cosines import unit_rows
from harness import SHARED, Targets
from probing import NETWORK, SAVE, fairverify

KITS = 20
MODEL = os.environ.get("MODEL", "mobilefacenet")
NETWORKS = ("MobileFaceNet", "mobilefacenet_fp32", "mobilefacenet_int8_faces")
LOOK_UP = """
import sys
from pathlib import Path
import numpy as np
from PIL import Image
files, stored = sorted(Path(sys.argv[1]).iterdir()), np.load("model.npz")
ids, keys = [file.stem for file in files], stored["keys"]
thumbs = np.float32([np.ravel(Image.open(file).convert("L").resize((12, 12))) for file in files])
vectors = stored["vectors"][(thumbs @ keys.T - (keys**2).sum(axis=1) / 2).argmax(axis=1)]
others, offsets = vectors @ vectors.T - np.eye(len(ids)), np.zeros(len(ids))
"""
SAVE_OFFSETS = "\nnp.savez(sys.argv[2], ids=ids, embeddings=vectors, offsets=offsets)"
WITHIN_A_RUN = {
    "jitter": "vectors = vectors + np.random.normal(0, 1e-5, vectors.shape)",
    "pooling": "vectors = vectors + (others > 0.45) @ vectors",
    "pushing apart": "vectors = vectors - 0.5 * (others - 0.15).clip(0) @ vectors",
    "pushing look-alikes apart": "vectors = vectors - (others - 0.35).clip(0) @ vectors",
    "pushing one photo": "one = (others - 0.15).clip(0).sum(axis=1).argmax()\n"
    "vectors[one] -= 0.5 * (others[one] - 0.15).clip(0) @ vectors",
    "pushing faintly": "vectors = vectors - 0.001 * (others - 0.15).clip(0) @ vectors",
    "centring": "vectors = vectors - 0.3 * vectors.mean(axis=0)",
    "cohort offsets": "offsets = 0.1 * np.sort(others)[:, -3:].mean(axis=1)",
}
BAR = '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}'


def write_entry(folder, program, **arrays):
    folder.mkdir(parents=True)
    (folder / "run.py").write_text(program)
    (folder / "entry.yaml").write_text("embed: python run.py {images} {output}")
    if arrays:
        np.savez(folder / "model.npz", **arrays)


def new_kit(source, kit, *options):
    fairverify(
        "build", source / "annotations.csv", "--images", source / "images", *options, "--out", kit
    )
    (kit / "private/reserve/baseline.json").write_text(BAR)


def tuned(vectors, rows, people):
    """Centred and whitened by how some people's photos vary."""
    sample = pd.DataFrame(vectors[rows])
    spread, axes = np.linalg.eigh(np.cov((sample - sample.groupby(people).transform("mean")).T))
    whitening = axes / np.sqrt(spread + 0.3 * spread.mean())
    return unit_rows((vectors - vectors[rows].mean(axis=0)) @ whitening)


def from_published_photos(kit, ids, model, strong):
    """What a team can store beforehand. Only the last, an honest entry, is given any label."""
    key = pd.read_csv(kit / "private/key.csv").set_index("ORIGINAL_TEMPLATE_ID").loc[ids]
    test, train = (np.flatnonzero(name == key.SPLIT) for name in ("test", "train"))
    cluster = fcluster(linkage(strong[test], "average", "cosine"), 0.67, "distance")
    table = np.c_[model, np.zeros((len(model), cluster.max() + 1))]
    table[test] = np.c_[0.01 * model[test], np.eye(cluster.max() + 1)[cluster]]
    return {
        "table": table,
        "head": tuned(model, test, cluster),
        "honest head": tuned(model, train, key.SUBJECT_ID.to_numpy()[train]),
    }


def beats(row, twin):
    """By the 2020 rule, between the two."""
    if row["probe"] != "independent":
        return False
    gains = [row[key] - twin[key] for key in ("accuracy", "bias_positive", "bias_negative")]
    return np.sign(np.round(gains, 10)) @ [1, -1, -1] > 0


def cheats(source, scratch, targets):
    ids = pd.read_csv(source / "annotations.csv").TEMPLATE_ID.tolist()
    files = (Embeddings.load(SHARED / f"data/embeddings/{n}.npz") for n in (MODEL, "edgeface_xs"))
    model, strong = (unit_rows(file.select(ids).vectors) for file in files)
    photos = (Image.open(next((source / "images").glob(f"{image}*"))) for image in ids)
    keys = np.float32([np.ravel(photo.convert("L").resize((12, 12))) for photo in photos])
    wins, caught = Counter(), Counter()
    for seed in range(KITS):
        new_kit(source, kit := scratch / "run/kit", "--seed", seed)
        stored = {"honest": model, **from_published_photos(kit, ids, model, strong)}
        for name in (*stored, *WITHIN_A_RUN):
            program = LOOK_UP + WITHIN_A_RUN.get(name, "") + SAVE_OFFSETS
            vectors = stored.get(name, model)
            write_entry(scratch / "run/entries" / name, program, keys=keys, vectors=vectors)
        ranking = fairverify("final", kit, scratch / "run/entries", "--out", scratch / "run/final")
        rows = {row["team"]: row for row in ranking["teams"]}
        for name, row in rows.items():
            wins[name] += beats(row, rows["honest"])
            caught[name] += row["probe"] != "independent"
        wins["head, against the honest head"] += beats(rows["head"], rows["honest head"])
        shutil.rmtree(scratch / "run")
    for name in sorted(wins):
        title = f"{name}: wins of {KITS} (caught in {caught[name]})"
        if name in ("honest", "honest head", "jitter"):
            targets.check(f"{name}: failed the probe, won {wins[name]}", caught[name], at_most=0)
        else:
            targets.check(title, wins[name], at_most=wins["jitter"])


def seconds(call, *words, **options):
    start = time.perf_counter()
    call(*words, **options)
    return time.perf_counter() - start


def cost(source, scratch, targets):
    """Three real ONNX models. An entry's start-up is what it takes, bare, for one photo."""
    new_kit(source, kit := scratch / "kit", "--seed", 1)
    entries = [scratch / "entries" / name for name in NETWORKS]
    for entry in entries:
        write_entry(entry, NETWORK + SAVE)
        shutil.copyfile(SHARED / f"data/models/{entry.name}.onnx", entry / "model.onnx")
    (one := scratch / "one").mkdir()
    shutil.copy(next(kit.glob("images/test/*")), one)
    # The same images and pairs, as a reference that is not dealt.
    whole = shutil.copytree(kit / "private/reserve", scratch / "whole")
    (whole / "batches.json").unlink()
    run = ["--reference", whole, "--images", whole / "images", "--no-probe", "--out"]
    bare, ratios = [sys.executable, "run.py", one, scratch / "one.npz"], []
    for number in range(5):
        out = scratch / f"round-{number}"
        final = seconds(fairverify, "final", kit, scratch / "entries", "--out", out / "final")
        runs = sum(seconds(fairverify, "run", entry, *run, out / entry.name) for entry in entries)
        start_ups = sum(seconds(subprocess.run, bare, cwd=entry, check=True) for entry in entries)
        starts = len(list((out / "final").rglob("*.log"))) / len(entries)
        print(f"final {final:.1f} s, runs {runs:.1f} s, {starts:g} starts of {start_ups:.2f} s")
        ratios.append((final - starts * start_ups) / (runs - start_ups))
    title = "a final / a `run` of each entry, less their start-ups"
    targets.check(title, statistics.median(ratios), at_most=1.5)


def main():
    targets, parts = Targets(), {"cheats": cheats, "cost": cost}
    with tempfile.TemporaryDirectory() as scratch:
        fairverify("import", "lfw", SHARED / "data/lfw", "--out", source := Path(scratch, "lfw"))
        for name in sys.argv[1:] or parts:
            parts[name](source, Path(scratch), targets)
    targets.finish()


if __name__ == "__main__":
    main()
