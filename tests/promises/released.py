"""What a release shows to programs, and what it leaves on users' disks.

Run under a released commit, this file records both: `python tests/promises/released.py FOLDER`.
The tests take the same measurements under today's code. So it uses the public interface alone.
"""

import importlib
import inspect
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import click
import numpy as np
from PIL import Image

import fairverify
from fairverify.cli import root
from support import DEV, ROOT, SAMPLE, TINY, draw_people, put, run_cli, run_json

MEMBERS = {
    "fairverify.Reference": ["load", "signature", "__len__"],
    "fairverify.Result": [
        *("accuracy", "bias_positive", "bias_negative", "scores", "signature", "warnings"),
        *("cells", "to_dict", "write_report", "_repr_html_"),
    ],
    "fairverify_audit.Dataset": ["from_arrays", "images", "rows", "labels"],
}
# Each set of ids reaches another part of the signature's hash.
ID_FORMS = {
    "short": "{}",
    "nine bytes": "{:09}",
    "long": "id10001/1zcIwhmdeo4/" * 3 + "{:05}.wav",
    "longest": "x" * 509 + "{:03}",
    "not ASCII": "Zo\u00eb_\u674e\u96f7_\U0001f600_{}",
}
AUDIT_BUDGETS = {
    "substitute": "test_resnet",
    "substitute_pretrained": False,
    "substitute_epochs": 1,
    "clever_images": 1,
    "robustness_images": 8,
    "explained_images": 4,
    "pgd_steps": 1,
}
BUILD = ["--split", "50/25/25", "--seed", 1, "--start", "2030-01-01"]


def _parameters(function):
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def python_surface():
    """Each public name, with its parameters if it is a function and its bases if an error."""
    found = {}
    for package in ("fairverify", "fairverify_audit"):
        module = importlib.import_module(package)
        for name in module.__all__:
            value, path = getattr(module, name), f"{package}.{name}"
            found[path] = _parameters(value) if inspect.isfunction(value) else None
            if inspect.isclass(value) and issubclass(value, Exception):
                found[path] = [base.__name__ for base in value.__mro__]
            for member in MEMBERS.get(path, ()):
                assert hasattr(value, member) or member in value.__dataclass_fields__, member
                part = getattr(value, member, None)
                is_call = inspect.isfunction(part) or inspect.ismethod(part)
                found[f"{path}.{member}"] = _parameters(part) if is_call else None
    return found


def command_surface(command=root, path="fairverify"):
    """Each command's options by flag, and its arguments by place."""
    context, facts = click.Context(command), {}
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for param in command.params:
        is_plain = isinstance(param.default, str | int | float)
        for name in [f"argument {arguments.index(param)}"] if param in arguments else param.opts:
            facts[name] = {
                "required": param.required,
                "flag": getattr(param, "is_flag", False),
                "repeats": param.multiple or param.nargs == -1,
                "default": param.default if is_plain else None,
                "choices": list(getattr(param.type, "choices", [])),
                "opposite": param.secondary_opts,
            }
    found = {path: facts}
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= command_surface(command.get_command(context, name), f"{path} {name}")
    return found


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return sorted({path for item in value for path in key_paths(item, f"{prefix}[]")})
    if not isinstance(value, dict):
        return []
    return sorted(
        path
        for key, item in value.items()
        for path in (f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}"))
    )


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


def scoring_outputs(folder):
    """What each command that needs no images prints with --json."""
    dev, template = ["--reference", DEV], ["--template", ROOT / "starting_kit/template_dev.csv"]
    people = put(folder / "people.csv", "id,kind\na,x\nb,x\nc,y\nd,y\n")
    trials = "".join(f"{a}/1,{b}/2,{n}\n" for n, (a, b) in enumerate(["ab", "cd", "aa", "cc"]))
    trials = put(folder / "trials.csv", "ref_file,com_file,sc\n" + trials)
    put(folder / "teams/a.zip", SAMPLE.read_bytes())
    commands = {
        "demo": ["--report", folder / "demo.html"],
        "validate": [SAMPLE, *template],
        "pack": [SAMPLE, *template, "--out", folder / "packed.zip"],
        "score": [SAMPLE, *dev],
        "score --intervals": [SAMPLE, *dev],
        "score --details": [SAMPLE, *dev],
        "compare": [SAMPLE, SAMPLE, *dev],
        "import trials": [trials, "--subjects", people, "--protected", "kind"],
        "build": [DEV / "images.csv", "--pairs", 20_000, "--seed", 1, "--out", folder / "kit"],
        "check": [DEV],
        "bundle": [ROOT, "--out", folder / "bundle.zip"],
        "rehearse": [folder / "bundle.zip", SAMPLE],
        "rank": [folder / "teams", *dev],
    }
    commands["import trials"] += ["--out", folder / "trials"]
    found = {name: run_json(*name.split(), *words) for name, words in commands.items()}
    return found | {"a refusal": run_json("validate", people, *template, status=1)}


def photo_kit(folder):
    labels = draw_people(folder / "photos")
    roles = ["--protected", "kind", "--legitimate", "light", "--out", folder / "labels"]
    found = run_json("import", "folder", folder / "photos", "--labels", labels, *roles)
    annotations, photos = folder / "labels/annotations.csv", ["--images", folder / "photos"]
    run_cli("build", annotations, *photos, *BUILD, "--out", folder / "kit")
    return {"import folder": found}


def verification_outputs(folder):
    kit, entry = folder / "kit", ROOT / "starting_kit/example_entry"
    images, submission = kit / "images/test", put(folder / "teams/ours.csv", "")
    template = kit / "starting_kit/template_test.csv"
    subprocess.run([sys.executable, entry / "predict.py", images, template, submission], check=True)
    inputs = ["--reference", kit / "reference_data/test", "--images", images]
    options = ["--probe", "--no-sandbox", "--team", "ours", "--out", folder / "record"]
    return {"verify": run_json("verify", entry, "--submission", submission, *inputs, *options)}


def network_outputs(folder):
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
        "baseline export": [run, "--out", folder / "entry"],
        "audit verifier": [run, "--kit", kit, *quick],
        "audit train": [
            *("--dataset", "csv", "--data", folder / "photos", "--sensitive", "race"),
            *("--model", "test_resnet", "--no-pretrained", "--size", 32, "--epochs", 1),
            *("--out", classifier),
        ],
        "audit run": [classifier, *quick],
        "audit aggregate": [classifier, run],
    }
    return {name: run_json(*name.split(), *words) for name, words in commands.items()}


def checkpoint_layouts(folder):
    """The metadata, and each tensor's shape and type, of the checkpoints in `network_outputs`."""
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


def _keep_files(work, out):
    """Keep the small files, less the names of this machine's folders."""
    images = shutil.ignore_patterns("images", "crops-*", ".gitignore", "*.ipynb")
    shutil.copytree(work / "kit", out / "kit", ignore=images)
    for name in (
        *("labels/annotations.csv", "labels/protocol.json", "teams/ours.csv"),
        *("record/verification.json", "run/audit-quick/results.json"),
        "classifier/audit-quick/results.json",
    ):
        text = (work / name).read_text()
        for place in (work, tempfile.gettempdir(), sys.prefix):
            text = text.replace(str(place), "...")
        put(out / name, text)


def record(out):
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        outputs = scoring_outputs(work / "scoring") | photo_kit(work)
        outputs |= verification_outputs(work) | network_outputs(work)
        layouts = checkpoint_layouts(work)
        _keep_files(work, out)
        totals = ("trustworthiness", "accuracy_score", "dimensions")
        pins = {
            "python": python_surface(),
            "commands": command_surface(),
            "json_keys": {name: key_paths(value) for name, value in outputs.items()},
            "identities": identities(work),
            "checkpoints": layouts,
            "values": {
                "checkpoint": checkpoint_scores(work, layouts["run/model"]),
                "audits": [{k: a[k] for k in totals} for a in outputs["audit aggregate"]["audits"]],
            },
        }
    for name, value in pins.items():
        put(out / f"{name}.json", json.dumps(value, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
