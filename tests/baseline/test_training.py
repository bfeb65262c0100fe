import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import fairverify
from fairverify.io.annotations import Annotations
from fairverify.io.ids import IdIndex
from fairverify.io.template import Template
from fairverify.metrics.matcher import Matcher
from fairverify_baseline.networks.inference import for_inference, pair_scores
from fairverify_baseline.networks.model import Embedder
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training import objectives
from fairverify_baseline.training.augmentation import augment
from fairverify_baseline.training.loop import Learner
from fairverify_baseline.training.objectives import margin_loss
from fairverify_baseline.training.sampling import PairSampler
from support import TINY, edit, run_cli, run_json

SHORT = [*TINY, "--steps", 6, "--validate-every", 2]
# A gloo thread that outlives Python aborts the process only now and then, so look for the thread.
# Linux lists threads by name; elsewhere this only runs the command.
LEAVES_NO_THREAD = """
from pathlib import Path
import torch
from fairverify.cli import main

try:
    main()
finally:
    names = [file.read_text() for file in Path("/proc/self/task").glob("*/comm")]
    assert torch.__version__ < "2.8" or not any("gloo" in name for name in names), names
"""


def test_it_learns_and_keeps_the_best(trained):
    report = json.loads((trained / "training.json").read_text())
    start, *_, end = report["history"]
    assert end["accuracy"] > max(start["accuracy"] + 0.05, 0.8)
    assert report["best"]["accuracy"] == max(row["accuracy"] for row in report["history"])
    assert (trained / "curves.png").stat().st_size > 5000


def test_a_killed_run_resumes_to_the_same_weights(photo_kit, tmp_path, monkeypatch):
    command = ["baseline", "train", photo_kit, *SHORT, "--device", "cpu", "--out"]
    whole, step = run_json(*command, tmp_path / "whole"), Learner.step

    def dying(self, number, *args):
        if number == 3:
            raise KeyboardInterrupt
        return step(self, number, *args)

    with monkeypatch.context() as patch:
        patch.setattr(Learner, "step", dying)
        run_cli(*command, tmp_path / "cut", status=130)
    assert "seed was 0" in run_cli(*command, tmp_path / "cut", "--seed", 1, status=2).stderr
    resumed = run_cli(*command, tmp_path / "cut", "--json")
    assert "at step 2" in resumed.stderr
    assert json.loads(resumed.stdout)["weights"] == whole["weights"]
    assert run_json(*command, tmp_path / "other", "--seed", 1)["weights"] != whole["weights"]


def test_two_processes_end_with_the_same_weights(photo_kit, tmp_path):
    """EfficientNet has layers that the embedding does not use, which torchrun must not wait for."""
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    command = [
        "baseline",
        "train",
        photo_kit,
        *("timm/test_efficientnet" if word == "timm/test_resnet" else word for word in SHORT),
        "--device",
        "cpu",
        "--out",
    ]
    (script := tmp_path / "watched.py").write_text(LEAVES_NO_THREAD)
    done = subprocess.run(
        [*launch, script, *map(str, command), tmp_path / "two", "--json"],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert done.returncode == 0, done.stderr
    first, second = json.loads(done.stdout)["weights"]
    assert first == second != run_json(*command, tmp_path / "one")["weights"][0]


def test_run_sets_the_bar_and_predict_meets_it(photo_kit, trained, tmp_path):
    kit = shutil.copytree(photo_kit, tmp_path / "kit")
    run_cli("baseline", "run", kit, *TINY, "--steps", 60, "--validate-every", 30)
    assert (
        "--force"
        in run_cli("baseline", "run", kit, *SHORT, "--out", tmp_path / "other", status=2).stderr
    )
    command = [
        "baseline",
        "predict",
        trained,
        "--images",
        kit / "images/test",
        "--template",
        kit / "starting_kit/template_test.csv",
        "--out",
    ]
    run_cli(*command, tmp_path / "entry.zip")
    scored = fairverify.score(tmp_path / "entry.zip", kit / "reference_data/test").to_dict()
    assert scored["accuracy"] == pytest.approx(scored["baseline"]["accuracy"], abs=1e-3)
    run_cli(*command, tmp_path / "fp32.zip", "--precision", "fp32")
    assert (tmp_path / "fp32.zip").read_bytes() == (tmp_path / "entry.zip").read_bytes()
    broken, gone, *_ = (kit / "images/test").iterdir()
    broken.write_text("not an image")
    gone.unlink()
    report = run_json(*command, tmp_path / "gaps.zip")
    assert (report["unreadable"], report["missing"]) == ([broken.stem], [gone.stem])
    assert (
        fairverify.validate(tmp_path / "gaps.zip", kit / "starting_kit/template_test.csv")
        == scored["pairs"]
    )


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_the_exported_baseline_is_reproduced(photo_kit, trained, tmp_path):
    run_cli("baseline", "export", trained, "--out", tmp_path / "entry")
    # It finds its own baseline, whichever fairverify the organizer has.
    (declared,) = (tmp_path / "entry").glob("fairverify-*.dist-info/entry_points.txt")
    assert "torch_model" in declared.read_text()
    # Beside another test, torch's threads would spend their time waiting for each other.
    edit(tmp_path / "entry/entry.yaml", "predict: ", "predict: OMP_NUM_THREADS=1 ")
    inputs = [
        "--reference",
        photo_kit / "reference_data/test",
        "--images",
        photo_kit / "images/test",
    ]
    record = run_json(
        "verify",
        tmp_path / "entry",
        "--submission",
        trained / "submission_test.zip",
        *inputs,
        "--out",
        tmp_path / "record",
        "--no-probe",
    )
    assert record["verdict"] == "reproduced"


def test_batches(photo_kit):
    images = Annotations.load(photo_kit / "starting_kit/train_annotations.csv")
    usable = np.arange(len(images.ids)) % 5 > 0
    sampler, person = PairSampler(images, usable, 8, seed=0), images.subjects.codes
    for step in range(30):
        rows, (a, b) = sampler.draw(step)
        assert len(set(rows)) == 16 and usable[rows].all()
        assert (person[rows[::2]] == person[rows[1::2]]).all()
        assert len(set(zip(a, b, strict=True))) == 8 and (person[rows[a]] != person[rows[b]]).all()


@pytest.mark.parametrize("mining", ["variety", "hard", "all"])
def test_losses_against_loops(mining):
    torch.manual_seed(0)
    vectors, drawn = (
        torch.nn.functional.normalize(torch.randn(8, 3)),
        [(0, 2), (1, 7), (3, 4), (5, 6)],
    )

    def distance(pair):
        return float((vectors[pair[0]] - vectors[pair[1]]).norm())

    positives, others = (
        [(i, i + 1) for i in (0, 2, 4, 6)],
        [(a, b) for a in range(8) for b in range(8) if a // 2 < b // 2],
    )
    negatives = {"variety": drawn, "hard": sorted(others, key=distance)[:4], "all": others}[mining]
    pull, push = (
        np.mean([distance(p) ** 2 for p in positives]),
        np.mean([max(objectives.MARGIN - distance(n), 0) ** 2 for n in negatives]),
    )
    assert objectives.pair_loss(
        vectors, torch.tensor(drawn).T, "contrastive", mining
    ) == pytest.approx((pull + objectives.NEGATIVE_WEIGHT * push) / 2, rel=1e-4)
    terms = []
    for image in range(8):
        rivals = [n for n in negatives if mining != "all" or image in n]
        weights = [
            np.exp(-(distance(pair) ** 2) / 2 / objectives.TEMPERATURE)
            for pair in (positives[image // 2], *rivals)
        ]
        terms.append(-np.log(weights[0] / sum(weights)))
    assert objectives.pair_loss(vectors, torch.tensor(drawn).T, "infonce", mining) == pytest.approx(
        np.mean(terms), rel=1e-4
    )


def test_fast_paths_agree_with_plain_ones(trained):
    model, x = Embedder.load(trained), torch.rand(5, 3, 32, 32)
    frozen = for_inference(model, Device.pick("cpu"), x)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in frozen.modules())
    assert torch.allclose(frozen(x), model(x), atol=1e-4)

    rng = np.random.default_rng(0)
    vectors, (a, b) = rng.standard_normal((50, 512), np.float32), rng.integers(50, size=(2, 700))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[7] = 0  # an unreadable image
    scores = pair_scores(vectors, Template(IdIndex(list(map(str, range(50)))), a, b))
    wanted, is_lost = (vectors[a] * vectors[b]).sum(axis=1), (a == 7) | (b == 7)
    wanted[is_lost] = np.median(wanted[~is_lost])
    assert scores == pytest.approx(wanted, abs=1e-6)
    exact = Matcher.of(vectors, np.arange(50), None, False).scores(a[~is_lost], b[~is_lost])
    assert scores[~is_lost] == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(
    "device",
    [
        Device(torch.device("cpu"), torch.bfloat16),
        pytest.param(
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
        ),
        pytest.param(
            "mps",
            marks=pytest.mark.skipif(
                not torch.backends.mps.is_available(), reason="needs an Apple GPU"
            ),
        ),
    ],
    ids=["bf16", "cuda", "mps"],
)
def test_other_devices_train_and_repeat(device, photo_kit, tmp_path, monkeypatch):
    chosen = Device.pick(device) if isinstance(device, str) else device
    monkeypatch.setattr(Device, "pick", lambda *_: chosen)
    first, second = (
        run_json("baseline", "train", photo_kit, *SHORT, "--out", tmp_path / name) for name in "ab"
    )
    assert first["device"] == str(chosen)
    assert first["history"][-1]["accuracy"] != first["history"][0]["accuracy"]
    assert first["weights"] == second["weights"] or device == "mps"


@pytest.mark.parametrize("loss", ["arcface", "cosface"])
def test_margin_losses_equal_their_formulas(loss):
    generator = torch.Generator().manual_seed(0)
    vectors, centres = (
        torch.nn.functional.normalize(torch.randn(n, 16, generator=generator), dim=1)
        for n in (6, 4)
    )
    person, total = torch.tensor([0, 1, 2, 3, 0, 1]), 0.0
    for vector, mate in zip(vectors, person, strict=True):
        cosines = [float(vector @ centre) for centre in centres]
        cosines[mate] = (
            np.cos(np.arccos(cosines[mate]) + 0.5) if loss == "arcface" else cosines[mate] - 0.35
        )
        total += np.log(np.exp(64 * np.array(cosines)).sum()) - 64 * cosines[mate]
    assert float(margin_loss(vectors, 3 * centres, person, loss)) == pytest.approx(total / 6, 1e-5)


def test_a_margin_loss_learns_and_its_centres_stay_behind(photo_kit, tmp_path):
    report = run_json(
        "baseline",
        "run",
        photo_kit,
        *TINY,
        "--loss",
        "cosface",
        "--steps",
        60,
        "--validate-every",
        30,
        "--keep-baseline",
        "--out",
        tmp_path,
    )
    assert report["best"]["accuracy"] > report["history"][0]["accuracy"] + 0.05
    assert report["warning_codes"][0] == "weak-baseline"


def test_a_student_learns_from_an_onnx_teacher(trained, photo_kit, tmp_path):
    run_cli("baseline", "export", trained, "--out", tmp_path / "teacher.onnx")
    command = [
        "baseline",
        "train",
        photo_kit,
        *TINY,
        "--seed",
        5,
        "--teacher",
        tmp_path / "teacher.onnx",
        "--steps",
        60,
        "--validate-every",
        20,
    ]
    report = run_json(*command, "--out", tmp_path / "student")
    assert report["history"][-1]["loss"] < 0.8 * report["history"][1]["loss"]
    assert report["best"]["accuracy"] > report["history"][0]["accuracy"] + 0.05
    leaky = ["--extra-images", photo_kit / "images/test", "--out", tmp_path / "other"]
    assert "the kit's own images" in run_cli(*command, *leaky, status=2).stderr


def test_augmentation_asks_for_no_padding_that_mps_lacks(monkeypatch):
    sample = torch.nn.functional.grid_sample

    def checked(pixels, grid, **options):
        assert options.get("padding_mode", "zeros") == "zeros"
        sampled = sample(pixels, grid, **options)
        assert torch.allclose(
            sampled, sample(pixels, grid, padding_mode="border", **options), atol=1e-5
        )
        return sampled

    monkeypatch.setattr(torch.nn.functional, "grid_sample", checked)
    assert augment(torch.rand(4, 3, 16, 16)).shape == (4, 3, 16, 16)
