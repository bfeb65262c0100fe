"""Each extra's main job, as a user runs it."""

import csv
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from failures import require
from install_samples import Samples

TINY = ["--backbone", "timm/test_resnet", "--weights", "none", "--size", 32, "--device", "cpu"]
YUNET_COMMIT = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"


def run(
    *words: object, folder: Path, status: int = 0, **settings: str
) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | settings
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile pandas anew
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    said = f"`{' '.join(command)}` ended with {done.returncode}:\n{done.stderr[-2500:]}"
    require(done.returncode == status and "Traceback" not in done.stderr, said)
    return done


@dataclass(frozen=True)
class Outcome:
    auc: float
    # Rows that no random draw decides, and how far each may lie from the other end's.
    rows: np.ndarray | None = None
    tolerance: float = 0
    exceptions: int = 0  # rows that may lie further


@dataclass(frozen=True)
class Installed:
    """An environment, and an empty folder to work in."""

    programs: Path
    folder: Path
    samples: Samples
    settings: dict[str, str] = field(default_factory=dict)  # environment variables

    def __call__(self, *words: object) -> dict:
        done = run(
            self.programs / "fairverify", *words, "--json", folder=self.folder, **self.settings
        )
        return json.loads(done.stdout)

    def lacks(self, extra: str, *words: object) -> None:
        said = run(self.programs / "fairverify", *words, folder=self.folder, status=2).stderr
        require(f'pip install ".[{extra}]"' in said, f"It did not ask for [{extra}]: {said}")

    def build_kit(self) -> None:
        options = ["--images", self.samples.photos, "--split", "50/25/25", "--seed", 1]
        self("build", self.samples.annotations, *options, "--out", "kit")

    def embed_and_score(self, name: str, *model: object) -> float:
        self("embed", model[0], "kit/images/test", *model[1:], "--out", f"{name}.npz")
        scoring = ["--reference", "kit/reference_data/test", "--report", f"{name}.html"]
        return self("score", f"{name}.npz", *scoring)["accuracy"]

    def check_model(self, *model: object) -> Outcome:
        auc = self.embed_and_score("published", *model)
        require(auc >= self.samples.least_auc, f"AUC {auc:.4f} is under {self.samples.least_auc}.")
        self("embed", model[0], self.samples.photos, *model[1:], "--out", "all.npz")
        with np.load(self.folder / "all.npz") as file:
            return Outcome(auc, file["embeddings"], tolerance=0.01)


def core(fairverify: Installed) -> Outcome:
    demo = fairverify("demo")
    fairverify.build_kit()
    fairverify("bundle", "kit", "--out", "bundle.zip")
    fairverify("rehearse", "bundle.zip", "kit/starting_kit/sample_submission.zip")
    fairverify.lacks("embed", "embed", *fairverify.samples.model, "kit/images", "--out", "e.npz")
    fairverify.lacks("baseline", "baseline", "run", "kit")
    fairverify.lacks("audit", "audit", "run", "kit")
    scores = [demo[key] for key in ("accuracy", "bias_positive", "bias_negative")]
    return Outcome(demo["accuracy"], np.array([scores]), tolerance=1e-12)


def embed(fairverify: Installed) -> Outcome:
    """With no network: the model and the real detector come by name, from the hub's cache."""
    samples, cache = fairverify.samples, fairverify.folder / "hub"
    model, *options = samples.model
    # As a download leaves them: the model under the main branch, and YuNet under its pinned commit.
    named, commit = cache / "models--ours--faces", "0" * 40
    for file, snapshot in (
        (model, named / "snapshots" / commit),
        (samples.detector, cache / "models--opencv--face_detection_yunet/snapshots" / YUNET_COMMIT),
    ):
        snapshot.mkdir(parents=True)
        shutil.copy(file, snapshot)
    (named / "refs").mkdir()
    (named / "refs/main").write_text(commit)
    if not samples.is_real:  # a stand-in has not the default detector's checksum
        options += ["--detector", samples.detector]
    offline = replace(fairverify, settings={"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"})
    offline.build_kit()
    return offline.check_model("ours/faces", *options)


def baseline(fairverify: Installed) -> Outcome:
    """With its default detector, and its default weights from the hub."""
    fairverify.build_kit()
    report = fairverify(
        "baseline", "run", "kit", "--steps", 2, "--precision", "fp32", "--out", "run"
    )
    counts = report["detection"]["counts"]
    require(counts["no_face"] <= counts["face"] / 10, f"MTCNN lost too many faces: {counts}.")
    pairs = ["--images", "kit/images/test", "--template", "kit/starting_kit/template_test.csv"]
    fairverify("baseline", "predict", "run", *pairs, "--out", "entry.zip")
    auc = fairverify("score", "entry.zip", "--reference", "kit/reference_data/test")["accuracy"]
    fairverify("baseline", "export", "run", "--out", "run.onnx")
    copy = fairverify.embed_and_score("exported", "run.onnx")
    require(abs(copy - auc) < 1e-3, f"The checkpoint has AUC {auc}, and its ONNX copy {copy}.")
    model = [fairverify.samples.weights] if fairverify.samples.weights else fairverify.samples.model
    # Where two of MTCNN's boxes tie, numpy's sort picks one, and its releases pick differently.
    return replace(fairverify.check_model(*model, "--detector", "mtcnn"), auc=auc, exceptions=4)


def audit(fairverify: Installed) -> Outcome:
    budgets = {"substitute": "test_resnet", "substitute_pretrained": False, "clever_images": 1}
    (fairverify.folder / "config.json").write_text(json.dumps({"budgets": budgets}))
    options = ["--quick", "--config", "config.json", "--device", "cpu"]
    with fairverify.samples.annotations.open(encoding="utf-8") as file:
        images = list(csv.reader(file))[1:]
    shutil.copytree(fairverify.samples.photos, fairverify.folder / "photos")
    # Odd and even photos stand in for a sensitive attribute.
    rows = [(f"photos/{image}.jpg", group, n % 2) for n, (image, _, group) in enumerate(images)]
    with (table := fairverify.folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "kind", "odd"), *rows])
    data = ["--dataset", "csv", "--data", table]
    task = ["--target", "kind", "--sensitive", "odd", "--size", 32, "--epochs", 1]
    fairverify(
        "audit", "train", *data, *task, "--model", "test_resnet", "--no-pretrained", "--out", "run"
    )
    classifier = fairverify("audit", "run", "run", *options)
    fairverify.build_kit()
    fairverify("baseline", "train", "kit", *TINY, "--steps", 0, "--out", "verifier")
    verifier = fairverify(
        "audit", "verifier", "verifier", "--kit", "kit", "--members-known", *options
    )
    for audited in (classifier, verifier):
        # On so few photos, a group can lack the predictions that a fairness metric is a share of.
        empty = [name for name, row in audited["metrics"].items() if row["raw"] is None]
        empty = [name for name in empty if not name.endswith("_difference")]
        require(not empty, f"The audit has no value for {', '.join(empty)}.")
    return Outcome(verifier["challenge"]["accuracy"])


JOBS = {job.__name__: job for job in (core, embed, baseline, audit)}
