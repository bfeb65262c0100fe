"""Runs what the docs give keys for, and returns each JSON object under a name.

The inputs are chosen so that each documented list has a row, and each optional object is there.
"""

import json
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

import numpy as np
import pandas as pd
import torch

import fairverify
import fairverify_audit
import samples
from onnx_models import flattener
from organizer.test_submit import TOKEN, Site
from support import DEV, EXAMPLE, ROOT, SAMPLE, TINY, draw_people, put, run_cli, run_json

AUDIT_BUDGETS = {
    "substitute": "test_resnet",
    "substitute_pretrained": False,
    "substitute_epochs": 1,
    "clever_images": 1,
    "robustness_images": 8,
    "explained_images": 4,
    "pgd_steps": 1,
}


def _run_all(commands):
    """A name is the command's first words, and perhaps a remark after a comma."""
    return {
        name: run_json(*name.partition(",")[0].split(), *words) for name, words in commands.items()
    }


def scoring(folder):
    dev, template = ["--reference", DEV], ["--template", ROOT / "starting_kit/template_dev.csv"]
    commands = {
        "demo": ["--report", folder / "demo.html"],
        "validate": [SAMPLE, *template],
        "pack": [SAMPLE, *template, "--out", folder / "packed.zip"],
        "score": [SAMPLE, *dev],
        "score --intervals": [SAMPLE, *dev],
        "score --details": [SAMPLE, *dev],
        "check": [DEV],
        "bundle": [ROOT, "--out", folder / "bundle.zip"],
        "rehearse": [folder / "bundle.zip", SAMPLE],
    }
    refusal = run_json("validate", DEV / "images.csv", *template, status=1)
    return _run_all(commands) | {"a refusal": refusal}


def submitting(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.url, site.statuses = f"http://127.0.0.1:{site.server_port}", ["Finished!"]
        site.rows, site.calls, site.faults, site.quota, site.sheet = [], [], {}, 1, None
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            words = [SAMPLE, "--server", site.url, "--competition", 7]
            return {"submit": run_json("submit", *words, env={"CODABENCH_TOKEN": TOKEN})}
        finally:
            site.shutdown()


def vectors(folder):
    samples.simulated_vectors(folder)
    plain, annotations, held = folder / "vectors.npz", folder / "annotations.csv", folder / "held"
    fitting = ["--train", plain, "--annotations", annotations, "--methods", "centre,groups"]
    saved, fair = folder / "correction.npz", folder / "fair.npz"
    systems = samples.labelled_systems(folder)
    commands = {
        "split": [annotations, "--share", 0.4, "--pairs", 600, "--out", held],
        "mitigate": [plain, *fitting, "--save", saved, "--out", fair],
        "mitigate --correction": [saved, plain, "--out", folder / "again.npz"],
        "suspects": [plain, "--reference", held],
        "compare": [plain, fair, "--reference", held, "--fmr", 0.05],
        "score --require": ["accuracy>0.5", plain, "--reference", held],
        "evaluate": [*systems, "--given", "light", "--fmr", 0.001],
    }
    return _run_all(commands)


def embedding(folder):
    photos, made, held = folder / "photos", folder / "made.npz", folder / "held"
    labels, annotations = draw_people(photos, 16), folder / "labels/annotations.csv"
    model = flattener(folder / "flat.onnx", [1, 3, 32, 32])
    commands = {
        "import folder": [photos, "--labels", labels, "--protected", "kind"],
        "embed": [model, photos, "--detector", "none", "--annotations", annotations, "--out", made],
        "split": [annotations, "--share", 1, "--out", held],
        "score, from embed": [made, "--reference", held],
        "evaluate, from embed": [made, "--labels", labels, "--by", "kind"],
    }
    commands["import folder"] += ["--out", annotations.parent]
    return _run_all(commands)


def imports(folder):
    members = "".join(f"{n} {n // 2} {n // 3}\n" for n in range(48))
    pairs = "".join(f"{n} {n + k} {int(k == 1)}\n" for n in range(0, 22, 2) for k in (1, 2))
    members, pairs = (
        put(folder / "members.txt", members),
        put(folder / "pairs.txt", pairs),
    )
    np.save(folder / "rows.npy", np.eye(3) + 0.5)
    failed, folds = folder / "failed", folder / "folds"
    columns = ["--columns", "a,b,score,label", "--protected", "kind"]
    ids = ["--ids", put(folder / "ids.txt", "a/1.jpg\na/2.jpg\nb/1.jpg\n")]
    commands = {
        "import pairs": [pairs, "--templates", members, "--out", folder / "pooled"],
        "import pairs, a .bin": [samples.insightface_bin(folder), "--out", folder / "bin"],
        "import lfw": [samples.lfw_layout(folder / "lfw"), "--out", folder / "labels"],
        "import embeddings": [folder / "rows.npy", *ids, "--out", folder / "rows.npz"],
        "import trials": [samples.list_in_folds(folder), *columns, "--out", folds],
        "score, in folds": [folds / "predictions.csv", "--reference", folds / "reference"],
        "import trials --failed": ["drop", *samples.failing_trials(folder), "--out", failed],
    }
    found = _run_all(commands)
    ours = found["import trials --failed"]["predictions"]
    reference = ["--reference", failed / "reference"]
    commands = {
        "score, with failures": [ours, *reference],
        "compare, with failures": [ours, ours, *reference, "--fmr", 0.2],
    }
    return found | _run_all(commands)


def _photo_kit(folder, *options):
    labels = draw_people(folder / "photos")
    roles = ["--protected", "kind", "--legitimate", "light", "--out", folder / "labels"]
    run_cli("import", "folder", folder / "photos", "--labels", labels, *roles)
    inputs = [folder / "labels/annotations.csv", "--images", folder / "photos"]
    return run_json("build", *inputs, *samples.BUILD, *options, "--out", folder / "kit")


def challenge(folder):
    """From a kit to its ranking, by way of a verification, a sealed run and an amendment."""
    built, kit, runs = _photo_kit(folder), folder / "kit", folder / "runs"
    images, test = kit / "images/test", kit / "reference_data/test"
    template, submission = kit / "starting_kit/template_test.csv", folder / "ours.csv"
    predict = [sys.executable, EXAMPLE / "predict.py", images, template, submission]
    subprocess.run(predict, check=True)
    inputs = ["--reference", test, "--images", images, "--no-sandbox"]
    image = (test / "images.csv").read_text().splitlines()[1].split(",")[0]
    corrections = f"{samples.CORRECTIONS}withdraw,{image},,,,blurred\n"
    commands = {
        "verify": [EXAMPLE, "--submission", submission, *inputs, "--out", folder / "record"],
        "run": [ROOT / "starting_kit/example_embed_entry", *inputs, "--out", runs / "ours"],
        "amend": [kit, put(folder / "corrections.csv", corrections)],
        "rank": [runs, "--verifications", runs, "--reference", test],
    }
    return {"build": built} | _run_all(commands)


def _small_dataset():
    rows, rng = np.arange(48), np.random.RandomState(0)
    return fairverify_audit.Dataset.from_arrays(
        rng.randint(0, 256, (48, 3, 8, 8)).astype(np.uint8),
        labels=rows % 2,
        groups=rows // 2 % 2,
        split=np.repeat(["train", "validation", "test"], 16),
        people=None,
    )


def python_owners(folder):
    """The packages, and under a function's name in brackets, what it returns."""
    samples.simulated_vectors(folder)
    ours, annotations = folder / "vectors.npz", folder / "annotations.csv"
    run_cli("split", annotations, "--share", 0.4, "--pairs", 600, "--out", folder / "held")
    reference, loaded = fairverify.Reference.load(folder / "held"), fairverify.Embeddings.load(ours)
    fair = fairverify.mitigate(loaded, train=ours, annotations=annotations, methods="centre")
    labels, systems = pd.read_csv(annotations), {"ours": loaded, "fair": fair}
    model, photos = flattener(folder / "flat.onnx", [1, 3, 32, 32]), folder / "photos"
    return {
        "fairverify": fairverify,
        "fairverify_audit": fairverify_audit,
        "(load)": reference,
        "(score)": fairverify.score(ours, reference),
        "(compare_all)": fairverify.compare_all(systems, reference),
        "(evaluate)": fairverify.evaluate(systems, people=labels.SUBJECT_ID, groups=labels.kind),
        "(embed)": fairverify.embed(model, samples.plain_photos(photos), detector="none"),
        "(mitigate)": fair,
        "(from_arrays)": _small_dataset(),
    }


def library(folder):
    """A DataFrame's columns and index count as its keys."""
    owners = python_owners(folder)
    found = {"(score).scores": owners["(score)"].scores}
    for name in ("(score)", "(compare_all)", "(evaluate)", "(embed)", "(mitigate)"):
        found[f"{name}.to_dict()"] = owners[name].to_dict()
    for name in ("(score)", "(compare_all)", "(evaluate)"):
        found[f"{name}.error_rates"] = owners[name].error_rates.reset_index().to_dict()
    return found | {"(score).cells": owners["(score)"].cells.to_dict()}


def _audits_from_python(kit, config, out):
    """With every documented option, since the signatures take them all as `**options`."""
    torch.manual_seed(0)
    layers = (torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(48, 2))
    model, skip = torch.nn.Sequential(*layers), ["robustness", "privacy", "explainability"]
    options = {"name": "ours", "runs": 1, "quick": True, "seed": 0, "skip": skip}
    options |= {"limits": "practical", "config": config, "examples": False, "device": "cpu"}
    first, second = out / "classifier", out / "verifier"
    classifier = fairverify_audit.audit_classifier(model, _small_dataset(), first, **options)
    verifier = fairverify_audit.audit_verifier(model, kit, second, size=32, **options)
    both = fairverify_audit.aggregate([first, second])
    return {"(audit_classifier)": classifier, "(audit_verifier)": verifier, "(aggregate)": both}


def networks(folder):
    _photo_kit(folder)
    kit, run, classifier = folder / "kit", folder / "run", folder / "classifier"
    config = put(folder / "budgets.json", json.dumps({"budgets": AUDIT_BUDGETS}))
    quick = ["--quick", "--no-examples", "--config", config]
    training = [kit, *TINY, "--steps", 2, "--out", run]
    test = ["--images", kit / "images/test", "--template", kit / "starting_kit/template_test.csv"]
    rows = "".join(f"p{n // 4}/{n % 4}.jpg,{n % 2},{n // 2 % 2}\n" for n in range(240))
    put(folder / "photos/labels.csv", "file,gender,race\n" + rows)
    commands = {
        "baseline crop": [
            *(kit / "images/train", "--annotations", kit / "starting_kit/train_annotations.csv"),
            *("--size", 32, "--out", kit / "private/crops-32-1.0"),
        ],
        "baseline train": training,
        "baseline run": training,
        "baseline predict": [run, *test, "--out", folder / "entry.zip"],
        "audit verifier": [run, "--kit", kit, *quick],
        "audit train": [
            *("--dataset", "csv", "--data", folder / "photos", "--sensitive", "race"),
            *("--model", "test_resnet", "--no-pretrained", "--size", 32, "--epochs", 1),
            *("--out", classifier),
        ],
        "audit run": [classifier, *quick],
        "audit aggregate": [classifier, run],
    }
    return _run_all(commands) | _audits_from_python(kit, config, folder / "python")


WITHOUT_NETWORKS = (scoring, submitting, vectors, embedding, imports, challenge, library)
