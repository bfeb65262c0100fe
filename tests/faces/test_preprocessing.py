"""`--preprocess`: presets, what the graph shows, and real models on real faces."""

import shutil
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import fairverify
from fairverify.faces import api, journal
from fairverify.faces.onnx_files import shown_scalings
from fairverify.io.provenance import read_provenance
from onnx_models import flattener
from preprocessing import IMAGENET, RANGES, wrapped
from support import put, run_cli, run_json

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def with_steps(path, *steps, shape=(1, 3, 32, 32)):
    """A flattener that first does some arithmetic with constants."""
    model, value = onnx.load(flattener(path, shape)), "x"
    for place, (kind, number) in enumerate(steps):
        model.graph.initializer.append(numpy_helper.from_array(np.float32([number]), f"c{place}"))
        model.graph.node.insert(place, helper.make_node(kind, [value, f"c{place}"], [f"v{place}"]))
        value = f"v{place}"
    model.graph.node[len(steps)].input[0] = value
    onnx.save(model, path)
    return path


def fed(model, folder, **options):
    Image.new("RGB", (32, 32), "teal").save(folder / "a.png")
    report = fairverify.embed(model, folder, detector="none", **options).to_dict()
    settings = report["preprocessing"]
    return settings["mean"][0], settings["std"][0], settings["bgr"], report["doubts"]


MXNET = (("Sub", 127.5), ("Mul", 1 / 128))


@pytest.mark.parametrize(
    ("steps", "options", "expected"),
    [
        ((), {"preprocess": "insightface"}, (127.5, 127.5, False, [])),
        (MXNET, {"preprocess": "insightface"}, (0, 1, False, [])),
        ((), {"preprocess": "sface"}, (0, 1, False, [])),
        ((), {"preprocess": "adaface"}, (127.5, 127.5, True, [])),
        ((), {"preprocess": "magface"}, (0, 255, True, [])),
        ((), {"preprocess": "facenet"}, (127.5, 128, False, [])),
        (MXNET, {"preprocess": "edgeface"}, (127.5, 127.5, False, [])),
        ((), {"preprocess": "magface", "mean": 3, "bgr": False}, (3, 255, False, [])),
        (MXNET, {}, (0, 1, False, ["guessed"])),
        ((("Div", 255),), {}, (0, 1, False, ["guessed"])),
        ((("Mul", 2), ("Add", -1)), {}, (0, 255, False, ["guessed"])),
        ((("Add", 1), ("Mul", 127.5)), {}, (127.5, 127.5, False, ["guessed"])),
    ],
)
def test_presets_and_what_the_graph_shows(steps, options, expected, tmp_path):
    assert fed(with_steps(tmp_path / "m.onnx", *steps), tmp_path, **options) == expected


@pytest.mark.parametrize(
    ("steps", "shown"),
    [(MXNET, 1), ((("Mul", 0.017),), 2), ((("Sub", 1), ("Div", np.inf)), 0), ((("Pow", 2),), 0)],
)
def test_a_bare_factor_does_not_show_the_mean(steps, shown, tmp_path):
    assert len(shown_scalings(with_steps(tmp_path / "m.onnx", *steps))) == shown


def test_an_option_may_amend_what_the_file_says(tmp_path):
    model = onnx.load(with_steps(tmp_path / "m.onnx"))
    helper.set_model_props(model, {"fairverify": '{"mean": [0, 0, 0], "std": [255, 255, 255]}'})
    onnx.save(model, tmp_path / "m.onnx")
    assert fed(tmp_path / "m.onnx", tmp_path, bgr=True) == (0, 255, True, [])


def test_an_unknown_preset_lists_the_known(tmp_path):
    with pytest.raises(fairverify.FairverifyError, match="auto, insightface, sface"):
        fed(with_steps(tmp_path / "m.onnx"), tmp_path, preprocess="arcface")


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    """24 people with two photos each, MobileFaceNet as MagFace would take it, and the options."""
    folder = tmp_path_factory.mktemp("real")
    with zipfile.ZipFile(shared / "data/lfw/lfw-deepfunneled.zip") as archive:
        people = {}
        for name in sorted(name for name in archive.namelist() if name.endswith(".jpg")):
            people.setdefault(name.split("/")[1], []).append(name)
        for number, names in enumerate(list(people.values())[::36]):
            for photo, name in enumerate(names[:2]):
                put(folder / f"photos/{number}/{photo}.jpg", archive.read(name))
    models = shared / "data/models"
    wrapped(models / "MobileFaceNet.onnx", folder / "m.onnx", IMAGENET, RANGES["0 to 1"], bgr=True)
    return folder / "m.onnx", folder / "photos", models / "face_detection_yunet_2023mar.onnx"


def test_a_real_model_is_found_out_and_a_resumed_run_keeps_that(real, tmp_path, monkeypatch):
    model, photos, detector = real
    photos, out = shutil.copytree(photos, tmp_path / "photos"), tmp_path / "e.npz"
    command = ["embed", model, photos, "--detector", detector, "--out", out]
    with monkeypatch.context() as patch:
        patch.setattr(api.Embedded, "write", lambda *_, **__: open(tmp_path))  # noqa: SIM115
        said = " ".join(run_cli(*command, status=2).stderr.split())
    assert "feed it is BGR from 0 to 1" in said and "behind (standard error" in said
    shutil.rmtree(photos / "3")
    put(tmp_path / "e.npz.partial/empty.npz", "")
    monkeypatch.setattr(journal, "search_preprocessing", None)
    report = run_json(*command)
    assert report["doubts"] == [] and report["preprocessing"]["assumed"] == ["zoom"]
    assert report["trial"]["best"] == {"mean": [0] * 3, "std": [255] * 3, "bgr": True}
    monkeypatch.undo()
    right = fairverify.embed(model, photos, detector=detector, preprocess="magface")
    assert np.array_equal(np.load(out)["embeddings"], right.vectors) and not right.warnings


def test_evaluate_takes_the_people_from_its_labels(real, tmp_path):
    model, photos, detector = real
    rows = ["file,SUBJECT_ID,kind"]
    for number, path in enumerate(sorted(photos.rglob("*.jpg"))):
        put(tmp_path / f"flat/{number}.jpg", path.read_bytes())
        rows.append(f"{number}.jpg,{path.parent.name},{'ab'[number // 2 % 2]}")
    labels = put(tmp_path / "flat/labels.csv", "\n".join(rows))
    options = ["--images", tmp_path / "flat", "--labels", labels, "--by", "kind", "--fmr", 0.02]
    done = run_cli("evaluate", model, *options, "--detector", detector, "--preprocess", "adaface")
    said, finding = (" ".join(text.split()) for text in (done.stderr, done.stdout))
    assert "not known" not in said and "again with --mean 0 --std 255 --bgr" in said
    assert said.count("again with") == 1 and "skipped" not in said
    assert finding.startswith("These figures may not be the model's own, since it was not fed")


def test_a_few_unknown_people_get_the_margin_and_a_stored_warning(real, tmp_path):
    model, photos, detector = real
    for path in photos.glob("[0-5]/*.jpg"):
        for side in (250, 230, 210):
            name = f"{path.parent.name}-{path.stem}-{side}.png"
            Image.open(path).resize((side, side)).save(tmp_path / name)
    command = ["embed", model, tmp_path, "--detector", detector, "--out", tmp_path / "e.npz"]
    said = " ".join(run_cli(*command).stderr.split())
    assert "could not show" in said and "the way that led" in said and "standard error" in said
    run_cli(*command, "--preprocess", "sface", "--force")
    stored = fairverify.Embeddings.load(tmp_path / "e.npz").about
    assert read_provenance(stored, list)[1][0].code == "perhaps-outdone"
    for codes in ([], ["<b>"]):  # an older file has none
        assert read_provenance(stored | {"warning_codes": codes}, list)[1][0].code == "from-embed"


def test_unaligned_photos_are_blamed_on_the_detector(real, tmp_path):
    model, photos, _ = real
    (warning,) = fairverify.embed(model, photos, detector="none").warnings
    assert "Leave out --detector none" in warning and "--mean" not in warning
    large = flattener(tmp_path / "large.onnx", [1, 1, 128, 128])
    embedded = fairverify.embed(large, photos, detector="none", mean=0, std=1)
    assert embedded.to_dict()["doubts"] == ["unaligned"]
    for number, path in enumerate(photos.rglob("*.jpg")):
        Image.open(path).resize((112, 112), box=(55, 50, 195, 190)).save(tmp_path / f"{number}.png")
    assert "unaligned" not in fairverify.embed(model, tmp_path, detector="none").to_dict()["doubts"]


def test_two_people_side_by_side_are_doubtful(real, tmp_path):
    model, photos, detector = real
    for name, side in (("equals", 250), ("behind", 120)):
        both = Image.new("RGB", (500, 250))
        both.paste(Image.open(photos / "0/0.jpg"))
        both.paste(Image.open(photos / "1/0.jpg").resize((side, side)), (250, 0))
        both.save(tmp_path / f"{name}.png")
    assert fairverify.embed(model, tmp_path, detector=detector).to_dict()["doubtful"] == ["equals"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, lambda x: 2 * x - 1), ({"preprocess": "magface"}, lambda x: x.flip(1))],
)
def test_an_iresnets_weights_take_a_preset(options, expected, tmp_path):
    import torch

    from fairverify_baseline.networks.backbones import iresnet

    network = iresnet(18).eval()
    torch.save(network.state_dict(), tmp_path / "w.pth")
    pixels = np.random.default_rng(0).integers(0, 256, (112, 112, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    vectors = fairverify.embed(tmp_path / "w.pth", tmp_path, detector="none", **options).vectors
    with torch.no_grad():
        wanted = network(expected(torch.tensor(pixels).permute(2, 0, 1)[None] / 255))
    assert vectors == pytest.approx((wanted / wanted.norm()).numpy(), abs=1e-5)


def test_a_checkpoint_takes_no_preset(trained, photo_kit, tmp_path):
    command = ["embed", trained, photo_kit / "images/dev", "--out", tmp_path / "e.npz"]
    error = run_json(*command, "--preprocess", "magface", status=2)["error"]
    assert "Leave out --preprocess" in error
