"""Files from before PyTorch 1.6, which torch 2.16 no longer reads safely."""

import argparse
import pickle
from collections import Counter, OrderedDict
from pathlib import Path

import facenet_pytorch
import numpy as np
import pytest
import torch

from fairverify import FairverifyError
from fairverify_baseline.networks.mtcnn import Mtcnn
from fairverify_baseline.networks.weights import read_weights
from fairverify_baseline.recipe import Recipe
from fairverify_baseline.runtime.pickles import NotOnlyWeightsError, read_arrays, read_torch_file
from fairverify_baseline.training.loop import starting_model
from support import put

TYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
TYPES += [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]


def save_old(content, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(content, path, _use_new_zipfile_serialization=False, **options)
    return path


@pytest.fixture
def without_torch_load(monkeypatch):
    """So that an older torch cannot hide a call that the newest would refuse."""
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("torch.load was called"))


@pytest.mark.parametrize("seed", range(12))
def test_what_was_saved_is_read(seed, tmp_path, without_torch_load):
    rng, saved = np.random.default_rng(seed), OrderedDict()
    for kind in TYPES:
        shape = rng.integers(0, 5, rng.integers(0, 4)).tolist()
        whole = torch.tensor(rng.uniform(0, 100, shape)).to(kind)
        saved[f"{kind}"] = whole
        saved[f"{kind} turned"] = whole.permute(rng.permutation(len(shape)).tolist())
        saved[f"{kind} part"] = whole.flatten()[1::2]
    saved["parameter"] = torch.nn.Parameter(torch.rand(3))
    saved["parameter"].note = "kept with it"
    beside = {"epoch": 3, "on": torch.device("cpu"), "as": torch.float16, "at": Counter([1])}
    content = beside | {"model": saved} if seed % 2 else saved
    loaded = read_torch_file(save_old(content, tmp_path / "w.pt", pickle_protocol=2 + seed % 3))
    loaded = loaded["model"] if seed % 2 else loaded
    assert list(loaded) == list(saved)
    for name, tensor in saved.items():
        assert loaded[name].dtype == tensor.dtype and torch.equal(loaded[name], tensor), name


def test_mtcnn_has_the_weights_that_torch_reads(monkeypatch):
    folder = Path(facenet_pytorch.__file__).with_name("data")
    files = [folder / f"{stage}net.pt" for stage in "pro"]
    wanted = [torch.load(file, weights_only=False) for file in files]  # an installed package's own
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("torch.load was called"))
    for stage, tensors in zip(Mtcnn("cpu")._stages, wanted, strict=True):
        torch.testing.assert_close(stage.state_dict(), tensors, rtol=0, atol=0)


def test_inception_starts_from_its_old_file(tmp_path, monkeypatch, without_torch_load):
    def offline(url, file):
        raise OSError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(FairverifyError, match=r"Get https://\S+/20180402-114759-vggface2.pt"):
        starting_model(Recipe(backbone="inception"))
    state = facenet_pytorch.InceptionResnetV1(classify=True, num_classes=3).state_dict()
    save_old(state, tmp_path / "checkpoints/20180402-114759-vggface2.pt")
    loaded = starting_model(Recipe(backbone="inception", seed=5)).backbone.state_dict()
    assert set(state) - set(loaded) == {"logits.weight", "logits.bias"}
    assert all(torch.equal(state[name], tensor) for name, tensor in loaded.items())


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = save_old({"a": torch.ones(3), "b": torch.ones(2)}, tmp_path / "w.pt").read_bytes()
    assert len(read_weights(tmp_path / "w.pt", "timm/resnet50")[1]) == 2
    for length in range(len(whole)):
        with pytest.raises(FairverifyError, match=r"cut short|downloaded whole"):
            read_weights(put(tmp_path / "cut.pt", whole[:length]), "timm/resnet50")


def test_a_tensor_cannot_reach_past_its_storage(tmp_path):
    whole = save_old({"a": torch.ones(7)}, tmp_path / "w.pt").read_bytes()
    shape = pickle.BININT1 + b"\x07" + pickle.TUPLE1
    assert whole.count(shape) == 1
    with pytest.raises(FairverifyError, match="not a plain file"):
        read_weights(put(tmp_path / "w.pt", whole.replace(shape, b"K\x08\x85")), "timm/resnet50")


@pytest.mark.parametrize("is_old", [True, False])
@pytest.mark.parametrize("holds", ["options", "network"])
def test_a_refusal_says_how_to_convert(holds, is_old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = torch.nn.Linear(2, 2)
    with_options = {"model": model.state_dict(), "args": argparse.Namespace()}
    content = with_options if holds == "options" else model
    torch.save(content, "w.pt", _use_new_zipfile_serialization=not is_old)
    with pytest.raises(FairverifyError, match=r"it holds '.*(Namespace|Linear|network)") as refusal:
        read_weights(Path("w.pt"), "timm/resnet50")
    exec(str(refusal.value).rpartition(": ")[2], {"torch": torch, "model": model})
    assert torch.equal(read_weights(Path("weights.pt"), "timm/resnet50")[1]["bias"], model.bias)


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_pickled_arrays(protocol, tmp_path):
    values = np.random.default_rng(0).uniform(0, 99, (2, 3, 4))
    saved = {kind: values.astype(kind) for kind in ("<f4", ">f4", "f2", "f8", "i8", "u1", "?")}
    saved |= {"fortran": np.asfortranarray(values), "one": np.array(5)}
    loaded = read_arrays(put(tmp_path / "w.pkl", pickle.dumps(saved, protocol)))
    assert list(loaded) == list(saved)
    assert all(np.array_equal(torch.tensor(loaded[name]), saved[name]) for name in saved)


def test_arrays_that_python_2_pickled(tmp_path):
    """Their data is a string there. It is how VGGFace2's weights come."""
    data = np.float32([1.5, -2]).tobytes()
    today = pickle.dumps({"a": np.frombuffer(data, "f4")}, 3)
    then = today.replace(pickle.SHORT_BINBYTES + b"\x08", pickle.SHORT_BINSTRING + b"\x08")
    assert then != today and read_arrays(put(tmp_path / "w.pkl", then))["a"].tolist() == [1.5, -2]


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_files_bytes_never_become_pointers(tmp_path):
    pointers = Calls(np.ndarray, (1,), np.dtype("O"), b"AAAAAAAA")
    for content in (Calls(OrderedDict, pointers), {"a": pointers}, {"a": np.array([None])}):
        with pytest.raises(FairverifyError, match="not a plain file"):
            read_weights(put(tmp_path / "w.pkl", pickle.dumps(content, 3)), "timm/resnet50")


def test_a_file_cannot_change_a_class(tmp_path):
    whole = save_old({"a": 77}, tmp_path / "w.pt").read_bytes()
    sets_attribute = b"ccollections\nCounter\nN}X\x04\x00\x00\x00markK\x07s\x86b"
    assert whole.count(b"KM") == 1
    read_torch_file(put(tmp_path / "w.pt", whole.replace(b"KM", sets_attribute)))
    assert not hasattr(Counter, "mark")


def test_a_negated_view_is_not_read_as_its_storage(tmp_path):
    with pytest.raises(NotOnlyWeightsError, match="flags"):
        read_torch_file(save_old({"a": torch.ones(2)._neg_view()}, tmp_path / "w.pt"))


@pytest.mark.parametrize("is_old", [True, False])
@pytest.mark.parametrize("name", ["w.pkl", "w.safetensors", "w.bin"])
def test_a_torch_file_under_another_name(name, is_old, tmp_path):
    """Only a pickle of arrays is VGGFace2's own network, whatever a torch file is called."""
    content = {"a": torch.ones(2), "fc.weight": torch.zeros(1).expand(8631, 2048)}
    torch.save(content, tmp_path / name, _use_new_zipfile_serialization=not is_old)
    backbone, tensors = read_weights(tmp_path / name, "timm/resnet50")
    assert (backbone, tensors["a"].tolist()) == ("timm/resnet50", [1, 1])


def test_damaged_values_are_blamed_on_the_file(tmp_path):
    whole = save_old({"a": torch.ones(3)}, tmp_path / "w.pt").read_bytes()
    with pytest.raises(FairverifyError, match="NaN in 'a'"):
        read_weights(put(tmp_path / "w.pt", whole[:-4] + b"\xff" * 4), "timm/resnet50")
