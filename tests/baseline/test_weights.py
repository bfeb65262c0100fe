"""The layouts of published weights, with random values: the real ones are not redistributable."""

import pickle
from collections import OrderedDict

import pytest
import torch
from facenet_pytorch import InceptionResnetV1
from torchvision.models import resnet50

from fairverify import FairverifyError
from fairverify_baseline.networks.backbones import iresnet
from fairverify_baseline.networks.model import Embedder
from fairverify_baseline.networks.weights import read_weights
from fairverify_baseline.recipe import Recipe
from fairverify_baseline.training.loop import starting_model
from support import put, run_json

normalize = torch.nn.functional.normalize


def load(path, **options):
    return starting_model(Recipe(weights=str(path), **options), path).eval()


@torch.no_grad()
def test_vggface2(tmp_path):
    stock = resnet50(num_classes=8631).eval()
    arrays = {
        name: value.numpy()
        for name, value in stock.state_dict().items()
        if "num_batches" not in name
    }
    model = load(put(tmp_path / "resnet50_ft_weight.pkl", pickle.dumps(arrays, protocol=3)))
    seen = {}
    for name in ("conv1", "maxpool", "layer2.0.conv1"):
        model.backbone.get_submodule(name).register_forward_hook(
            lambda _, x, y, name=name: seen.update({name: (x[0], y)})
        )
    x = torch.rand(1, 3, 224, 224)
    vectors = model(x)
    prepared = 255 * x[:, [2, 1, 0]] - torch.tensor([91.4953, 103.8827, 131.0912]).view(3, 1, 1)
    assert torch.allclose(seen["conv1"][0], prepared, atol=1e-3)
    assert torch.equal(seen["maxpool"][1][..., 0, 0], seen["maxpool"][0][..., :3, :3].amax((2, 3)))
    assert (seen["maxpool"][1].shape[-1], seen["layer2.0.conv1"][1].shape[-1]) == (56, 28)
    stock.fc = torch.nn.Identity()
    assert not torch.allclose(vectors, normalize(stock(prepared)), atol=1e-4)


@torch.no_grad()
def test_arcface(tmp_path):
    network = iresnet(50).eval()
    state = network.state_dict()
    assert sum(p.numel() for p in network.parameters()) == 43_590_848
    assert {
        "prelu.weight",
        "layer1.0.downsample.1.running_var",
        "layer3.13.bn3.bias",
        "features.weight",
    } <= set(state)
    torch.save(
        {f"module.{name}": value for name, value in state.items()}, tmp_path / "backbone.pth"
    )
    x = torch.rand(1, 3, 112, 112)
    assert torch.allclose(
        load(tmp_path / "backbone.pth")(x), normalize(network(2 * x - 1)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("depth", "weights"),
    [(18, 24_025_600), (34, 34_139_328), (100, 65_156_160), (200, 118_833_920)],
)
def test_iresnets_are_as_large_as_insightfaces(depth, weights):
    with torch.device("meta"):
        assert sum(p.numel() for p in iresnet(depth).parameters()) == weights


@torch.no_grad()
@pytest.mark.parametrize("prefix", ["", "features.module.", "module.features."])
def test_another_depth_and_magface(prefix, tmp_path):
    network, x = iresnet(18, 2e-5 if prefix else 1e-5).eval(), torch.rand(1, 3, 112, 112)
    network.bn1.running_var.fill_(1e-5)  # so that the epsilon shows
    state = {prefix + name: value for name, value in network.state_dict().items()}
    classifier = {"fc.weight": torch.zeros(512, 9)} if prefix else {}
    torch.save({"epoch": 25, "state_dict": state | classifier}, tmp_path / "w.pth")
    model = load(tmp_path / "w.pth")
    wanted = normalize(network(x.flip(1) if prefix else 2 * x - 1))
    assert torch.allclose(model(x), wanted, atol=1e-5) and model.backbone.bn1.eps == network.bn1.eps
    model.save(tmp_path / "model.safetensors", {})
    assert torch.equal(Embedder.load(tmp_path)(x), model(x))


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (["model.input_layer.0.weight"], "--preprocess adaface"),
        (["prelu.weight", "layer1.0.conv1.weight"], "1, 0, 0, 0 blocks"),
        (["layers.0.layers.0.weight"], "does not show which network"),
    ],
)
def test_embed_advises_only_what_it_can_do(names, advice, tmp_path):
    torch.save({name: torch.zeros(3) for name in names}, tmp_path / "w.pth")
    put(tmp_path / "a.png", "")
    error = run_json("embed", tmp_path / "w.pth", tmp_path, "--out", tmp_path / "e.npz", status=2)
    assert advice in error["error"] and "torch.onnx.export" in error["error"]
    assert "--backbone" not in error["error"]


@torch.no_grad()
def test_inception_and_its_checkpoint(tmp_path):
    network = InceptionResnetV1(classify=True, num_classes=10).eval()
    torch.save(network.state_dict(), tmp_path / "facenet.pt")
    load(tmp_path / "facenet.pt").save(tmp_path / "model.safetensors", {})
    network.classify, x = False, torch.rand(1, 3, 160, 160)
    assert torch.allclose(Embedder.load(tmp_path)(x), network((255 * x - 127.5) / 128), atol=1e-4)


class Opens:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("name", ["plain.pkl", "zipped.pth", "old.pth"])
def test_a_pickle_runs_no_code(name, tmp_path):
    path, content = tmp_path / name, {"conv1.weight": Opens(tmp_path / "ran")}
    if name == "plain.pkl":
        path.write_bytes(pickle.dumps(content))
    else:
        torch.save(content, path, _use_new_zipfile_serialization=name == "zipped.pth")
    with pytest.raises(FairverifyError, match="not a plain file of weights"):
        load(path)
    assert not (tmp_path / "ran").exists()


def test_unclear_or_partial_weights_are_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "w.pth")
    with pytest.raises(FairverifyError, match="Add --backbone"):
        load(tmp_path / "w.pth")
    with pytest.raises(FairverifyError, match="do not fit"):
        load(tmp_path / "w.pth", backbone="vggface2")


def test_a_backbone_cannot_contradict_the_file(tmp_path):
    imagenet, people = torch.zeros(1000, 2048), torch.zeros(8631, 2048)
    torch.save({"model": {"fc.weight": imagenet}}, tmp_path / "imagenet.pth")
    torch.save({"fc.weight": people}, tmp_path / "either.pth")
    put(tmp_path / "caffe.pkl", pickle.dumps({"fc.weight": people.numpy()}, protocol=3))
    for name, backbone, message in (
        ("imagenet.pth", "vggface2", "not vggface2"),
        ("caffe.pkl", "timm/resnet50", "not timm/resnet50"),
        ("either.pth", None, "Add --backbone"),
    ):
        with pytest.raises(FairverifyError, match=message):
            load(tmp_path / name, backbone=backbone)
    assert read_weights(tmp_path / "either.pth", "timm/resnet50")[0] == "timm/resnet50"


def test_other_files_are_named_for_what_they_are(trained):
    for path, text in ((trained, "not a file"), (trained / "model.safetensors", "whole trained")):
        with pytest.raises(FairverifyError, match=text):
            load(path)


@pytest.mark.parametrize("low_rank", [False, True])
def test_edgeface_checkpoints(low_rank, tmp_path):
    """Random weights in the authors' layout: timm's network under `model.`."""
    import timm

    network = timm.create_model("edgenext_xx_small", num_classes=512).eval()
    for name, layer in list(network.named_modules()):
        if low_rank and isinstance(layer, torch.nn.Linear):
            parts = OrderedDict(
                linear1=torch.nn.Linear(layer.in_features, 9, bias=False),
                linear2=torch.nn.Linear(9, layer.out_features),
            )
            network.set_submodule(name, torch.nn.Sequential(parts))
    torch.save({f"model.{k}": v for k, v in network.state_dict().items()}, tmp_path / "e.pt")
    pixels = torch.rand(2, 3, 112, 112)
    ours = starting_model(Recipe(weights="e.pt"), tmp_path / "e.pt").eval()
    wanted = torch.nn.functional.normalize(network(2 * pixels - 1), dim=1)
    assert torch.allclose(ours(pixels), wanted, atol=1e-5)
