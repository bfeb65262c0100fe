"""The figures that today's code gets from what a release stored."""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

import fairverify
from samples import plain_photos
from support import put, run_cli, run_json

# Each set of ids reaches another part of the signature's hash.
ID_FORMS = {
    "short": "{}",
    "nine bytes": "{:09}",
    "long": "id10001/1zcIwhmdeo4/" * 3 + "{:05}.wav",
    "longest": "x" * 509 + "{:03}",
    "not ASCII": "Zo\u00eb_\u674e\u96f7_\U0001f600_{}",
}


def identities(folder):
    """The signatures and fingerprints that stored files hold."""
    found = {}
    for name, form in ID_FORMS.items():
        ids = [form.format(n) for n in range(16)]
        images = "".join(f"{i},p{n // 2},\u00e9{n // 8},{n // 4 % 2}\n" for n, i in enumerate(ids))
        pairs = [(n, n + step) for n in range(0, 16, 4) for step in (1, 2, 3)]
        rows = "".join(f"{ids[a]},{ids[b]},{(a * 7 - b * 5) / 3}\n" for a, b in pairs)
        put(folder / name / "images.csv", "TEMPLATE_ID,SUBJECT_ID,Kind,light\n" + images)
        put(folder / name / "pairs.csv", "TEMPLATE_ID1,TEMPLATE_ID2,SCORE\n" + rows)
        put(folder / name / "protocol.json", '{"protected": ["Kind"], "legitimate": ["light"]}')
        found[name] = fairverify.Reference.load(folder / name).signature.partition("|")[2]
    rows = np.arange(40)
    columns = {"labels": rows % 2, "scores": rows % 7 + 5 * (rows % 2), "groups": rows // 20}
    for name, more in (
        ("score_arrays", {}),
        ("score_arrays, strata", {"strata": [None, *(rows[1:] // 5 % 2)], "min_cell": 2}),
    ):
        found[name] = fairverify.score_arrays(**columns, **more).signature.partition("|")[2]
    return found


def checkpoint_layouts(folder):
    """The metadata, and each tensor's shape and type, of the checkpoints in `runs.networks`."""
    from safetensors import safe_open

    found = {}
    for name in ("run/model", "run/last", "classifier/model"):
        with safe_open(folder / f"{name}.safetensors", "np") as file:
            tensors = {key: file.get_tensor(key) for key in sorted(file.keys())}
            found[name] = {
                "metadata": json.loads(file.metadata()["fairverify"]),
                "tensors": {key: f"{t.dtype} {list(t.shape)}" for key, t in tensors.items()},
            }
    return found


def write_checkpoint(path, layout):
    """A checkpoint with seeded weights, written without any of the product's code."""
    from safetensors.numpy import save

    rng, tensors = np.random.RandomState(0), {}
    for key, text in layout["tensors"].items():
        kind, shape = text.split(" ", 1)
        shape = json.loads(shape)
        values = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        if len(shape) < 2:  # small shifts, and scales near 1, let the image through
            values = values / 100 + (0 if key.endswith(("bias", "mean")) else 1)
        tensors[key] = np.asarray(values, kind)
    return put(path, save(tensors, {"fairverify": json.dumps(layout["metadata"])}))


def checkpoint_scores(folder, layout):
    """What a checkpoint of that layout predicts for six fixed pairs."""
    rng = np.random.RandomState(0)
    (folder / "plain").mkdir()
    for n in range(4):
        pixels = rng.randint(0, 256, (2, 2, 3)).astype(np.uint8)
        Image.fromarray(pixels).resize((48, 48)).save(folder / f"plain/{n}.png")
    pairs = "".join(f"{a},{b}\n" for a in range(4) for b in range(a))
    template = put(folder / "plain.csv", "TEMPLATE_ID1,TEMPLATE_ID2\n" + pairs)
    model = write_checkpoint(folder / "plain.safetensors", layout)
    inputs = ["--images", folder / "plain", "--template", template, "--device", "cpu"]
    run_cli("baseline", "predict", model, *inputs, "--out", folder / "plain.zip")
    rows = zipfile.ZipFile(folder / "plain.zip").read("predictions.csv").split()[1:]
    return [float(row.split(b",")[2]) for row in rows]


def vector_figures(folder):
    """From acddaf2's correction, exported model, embeddings, templates and amended kit."""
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


def list_figures(folder):
    """From 31a7aa5's `split.json` and `failed.json`, and the references that they lie in."""
    held = folder / "held"
    found = {
        "held": list(fairverify.score(folder / "vectors.npz", held).scores.values()),
        "held, given out": run_json("check", held)["given_out"],
    }
    for path in sorted(folder.glob("failed/*/predictions/*.csv")):
        scored = fairverify.score(path, path.parents[1] / "reference").to_dict()
        name = f"{path.parents[1].name}, {path.stem}"
        found[name] = [scored[key] for key in ("accuracy", "bias_positive", "bias_negative")]
        found[f"{name}, failed"] = [
            f"{row['system']}, {row['treatment']}: {row['failed']} of {row['pairs']}. "
            f"In {own['group']}: {own['failed']} of {own['pairs']}, {own['positive']} positive."
            for row in scored.get("failed", ())
            for own in row["groups"]
        ]
    return found


def ranking_figures(folder):
    """From 31a7aa5's kit with the worst-group rule."""
    found = run_json("rank", folder / "teams", "--reference", folder / "kit/reference_data/test")
    return {
        "rule": [found["rule"], found["fmr"]],
        "order": [team["team"] for team in found["teams"]],
        "worst_fnmr": [team["worst_fnmr"] for team in found["teams"]],
    }
