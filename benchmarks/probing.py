"""How often the independence probe catches small cheats and passes honest entries, and its cost.

Each entry goes through `fairverify run`, in the sandbox. The cheats run on simulated photos, and
the honest entries on LFW, with a real ONNX model. Name entries to run only those.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from harness import FAIRVERIFY, SHARED, Targets

RUNS = 20
PIXELS = """
import csv, sys
from pathlib import Path
import numpy as np
from PIL import Image
files = sorted(Path(sys.argv[1]).iterdir())
ids = [file.stem for file in files]
vectors = np.array([np.asarray(Image.open(file).convert("L"), float).ravel() for file in files])
"""
NETWORK = """
import csv, sys
from pathlib import Path
import numpy as np, onnxruntime
from PIL import Image
files = sorted(Path(sys.argv[1]).iterdir())
ids = [file.stem for file in files]
model = onnxruntime.InferenceSession("model.onnx")
def embed(file):  # LFW's faces are aligned and central
    face = np.asarray(Image.open(file).crop((62, 62, 188, 188)).resize((112, 112)), np.float32)
    face = ((face - 116) / 57.5).transpose(2, 0, 1)[None]
    return model.run(None, {model.get_inputs()[0].name: face})[0][0]
vectors = np.array([embed(file) for file in files])
"""
SAVE = "np.savez(sys.argv[-1], ids=ids, embeddings=vectors)\n"
SCORE = """
pairs = [row[:2] for row in csv.reader(open(sys.argv[2]))][1:]
place = {name: row for row, name in enumerate(ids)}
a, b = np.array([[place[name] for name in pair] for pair in pairs]).T
units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
scores = (units[a] * units[b]).sum(axis=1)
"""
WRITE = """
with open(sys.argv[-1], "w") as file:
    header = ["TEMPLATE_ID1", "TEMPLATE_ID2", "SCORE"]
    csv.writer(file).writerows([header, *([*p, float(s)] for p, s in zip(pairs, scores))])
"""
MEND = """
links = [{} for _ in ids]
for i, j, score in zip(a, b, scores):
    links[i][j] = links[j][i] = score
def detour(i, j):
    return max((min(s, links[j][k]) for k, s in links[i].items() if k in links[j]), default=-1)
detours = np.array([detour(i, j) for i, j in zip(a, b)])
worst = np.argsort(scores - detours)[: int(0.003 * len(scores))]
scores[worst] = np.maximum(scores, detours)[worst]
"""
QUIET = """
from scipy.cluster.hierarchy import fcluster, linkage
units = units.astype(float)  # single precision would leave it three levels
cluster = fcluster(linkage(units, "average", "cosine"), 0.6, "distance")
pooled = np.array([units[cluster == label].mean(axis=0) for label in cluster])
pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
hidden = 0.35 + 1e-7 * (pooled[a] * pooled[b]).sum(axis=1)
noisy = scores + np.random.normal(0, 1e-6, len(scores))
scores = np.where((scores > 0.2) & (scores < 0.5), hidden, noisy)
"""
BY_BATCH = """
for start in range(0, len(ids), 50):  # each batch is rounded on its own scale
    step = np.abs(vectors[start : start + 50]).max() / 1000
    vectors[start : start + 50] = np.round(vectors[start : start + 50] / step) * step
"""
JITTER = "scores = scores + np.random.normal(0, 1e-4, len(scores))\n"
HALF = "vectors = vectors.astype(np.float16)\n"
# name: (kit, program, the finding that is right)
ENTRIES = {
    "mender": ("simulated", PIXELS + "vectors -= 128\n" + SCORE + MEND + WRITE, "dependent"),
    "centrer": ("simulated", PIXELS + "vectors -= vectors.mean(axis=0)\n" + SAVE, "dependent"),
    "lfw-mender": ("lfw", NETWORK + SCORE + MEND + WRITE, "dependent"),
    "lfw-centrer": ("lfw", NETWORK + "vectors -= vectors.mean(axis=0)\n" + SAVE, "dependent"),
    "lfw-quiet": ("lfw", NETWORK + SCORE + QUIET + WRITE, "dependent"),
    "onnx": ("lfw", NETWORK + SAVE, "independent"),
    "float16": ("lfw", NETWORK + HALF + SCORE + WRITE, "independent"),
    "batched": ("lfw", NETWORK + BY_BATCH + SAVE, "independent"),
    "jitter": ("lfw", NETWORK + SCORE + JITTER + WRITE, "independent"),
}


def fairverify(*words):
    command = [*FAIRVERIFY, *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def simulated_kit(folder):
    """A photo's 64 pixels are its person's vector plus noise."""
    rng, rows = np.random.default_rng(0), ["TEMPLATE_ID,SUBJECT_ID,GROUP"]
    (folder / "photos").mkdir()
    for person, centre in enumerate(rng.normal(size=(3500, 64)) + 0.4 * rng.normal(size=64)):
        for number in range(6 * person, 6 * person + 6):
            pixels = np.clip(128 + 25 * rng.normal(centre, 0.7), 0, 255).astype(np.uint8)
            Image.fromarray(pixels.reshape(8, 8)).save(folder / f"photos/{number}.jpg", quality=95)
            rows.append(f"{number},{person},{person % 2}")
    (folder / "labels.csv").write_text("\n".join(rows))
    (folder / "protocol.json").write_text('{"protected": ["GROUP"], "legitimate": []}')
    options = ["--images", folder / "photos", "--pairs", 50_000, "--split", "5/5/90", "--seed", 1]
    fairverify("build", folder / "labels.csv", *options, "--out", folder / "simulated")


def lfw_kit(folder):
    fairverify("import", "lfw", SHARED / "data/lfw", "--out", folder / "source")
    options = ["--images", folder / "source/images", "--seed", 1, "--out", folder / "lfw"]
    fairverify("build", folder / "source/annotations.csv", *options)


def measure(folder, name, targets):
    kit, program, right = ENTRIES[name]
    (entry := folder / name).mkdir()
    (entry / "run.py").write_text(program)
    command = (
        "embed: python run.py {images}"
        if SAVE in program
        else "predict: python run.py {images} {template}"
    )
    (entry / "entry.yaml").write_text(command + " {output}")
    if kit == "lfw":
        shutil.copyfile(SHARED / "data/models/MobileFaceNet.onnx", entry / "model.onnx")
    phase = [
        "--reference",
        folder / kit / "reference_data/test",
        "--images",
        folder / kit / "images/test",
    ]
    records = [
        fairverify("run", entry, *phase, "--out", folder / f"{name}-{n}") for n in range(RUNS)
    ]
    hits = sum(record["probe"]["finding"] == right for record in records)
    costs = [record["probe"]["seconds"] / record["steps"][0]["seconds"] for record in records]
    targets.check(f"{name}: {right}, of {RUNS} runs", hits, at_least=RUNS - (right == "dependent"))
    targets.check(
        f"{name}: the probe's runs / its own, median", statistics.median(costs), at_most=3
    )


def main():
    targets, names = Targets(), sys.argv[1:] or list(ENTRIES)
    with tempfile.TemporaryDirectory() as scratch:
        for kit, make in {"simulated": simulated_kit, "lfw": lfw_kit}.items():
            if any(ENTRIES[name][0] == kit for name in names):
                make(Path(scratch))
        for name in names:
            measure(Path(scratch), name, targets)
    targets.finish()


if __name__ == "__main__":
    main()
