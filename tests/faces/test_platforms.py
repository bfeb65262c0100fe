"""What other machines need. Their libraries are simulated here, from how their source behaves."""

import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import fairverify
from fairverify import FairverifyError
from fairverify.faces import onnx_models
from fairverify.faces.yunet import YuNet
from fairverify_audit import Dataset
from fairverify_baseline.networks import running
from fairverify_baseline.runtime.devices import Device
from onnx_models import flattener
from support import TINY, run_cli, run_json

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def test_opencv_before_4_13(monkeypatch):
    levels = []
    monkeypatch.setattr(cv2, "utils", SimpleNamespace())
    monkeypatch.setattr(cv2, "setLogLevel", levels.append, raising=False)
    with pytest.raises(FairverifyError, match="not a YuNet"):
        YuNet(b"no model")
    assert levels == [0]


@pytest.fixture
def embed(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (32, 32), "red").save(tmp_path / "photos/a.png")
    command = ["embed", flattener(tmp_path / "m.onnx", [1, 3, 32, 32]), tmp_path / "photos"]
    command += ["--out", tmp_path / "e.npz", "--force", "--detector", "none", "--json"]
    return lambda device, status=0: run_cli(*command, "--device", device, status=status)


@pytest.fixture
def gpu_build(monkeypatch):
    """onnxruntime-gpu with pip's CUDA: it takes the CPU unless the libraries were preloaded."""
    machine = SimpleNamespace(has_driver=True, is_preloaded=False)

    def preload():
        print("It talks on standard output.")
        machine.is_preloaded = True

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers):
            super().__init__(path, options, [CPU])
            self.on_gpu = providers[0][0] == CUDA and machine.is_preloaded and machine.has_driver

        def get_providers(self):
            return [CUDA, CPU] if self.on_gpu else [CPU]

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload, raising=False)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    return machine


@pytest.mark.parametrize(("device", "used"), [("auto", "CUDA"), ("cuda", "CUDA"), ("cpu", "CPU")])
def test_pips_cuda_libraries_are_preloaded(device, used, embed, gpu_build):
    done = embed(device)
    assert json.loads(done.stdout)["preprocessing"]["runs_on"] == used
    assert "runs on the CPU" not in done.stderr and gpu_build.is_preloaded == (used == "CUDA")


def test_a_gpu_build_that_cannot_start_says_so(embed, gpu_build):
    gpu_build.has_driver = False
    assert "installed, but could not start CUDA" in embed("cuda", status=2).stderr
    assert "Warning: The model runs on the CPU. onnxruntime-gpu is" in embed("auto").stderr


@pytest.mark.parametrize(("has_both", "advice"), [(False, "has no CUDA"), (True, "overwritten")])
def test_a_build_without_cuda(has_both, advice, embed, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    monkeypatch.setattr(onnx_models, "distributions", lambda name: [name] * has_both)
    assert advice in embed("cuda", status=2).stderr
    assert ("runs on the CPU" in embed("auto").stderr) == has_both
    assert "does not run on MPS" in embed("mps", status=2).stderr


@pytest.mark.parametrize(("kind", "threads"), [("mps", 1), ("cpu", 3)])
def test_mps_is_called_from_one_thread(kind, threads, trained, photo_kit, tmp_path, monkeypatch):
    seen = set()

    def pixels(self, images):
        seen.add(threading.get_ident())
        time.sleep(0.005)
        return images / 255

    monkeypatch.setattr(Device, "pick", lambda *_: Device(torch.device(kind), None))
    monkeypatch.setattr(Device, "pixels", pixels)
    monkeypatch.setattr(running, "for_inference", lambda model, *_: model)
    options = ["--out", tmp_path / "e.npz", "--detector", "none", "--workers", 3]
    run_cli("embed", trained, photo_kit / "images/dev", *options)
    assert len(seen) == threads


class NoWeights(pickle.Pickler):
    def reducer_override(self, value):
        assert not isinstance(value, torch.nn.Parameter), "on a GPU, this would be a CUDA tensor"
        return NotImplemented


@pytest.mark.parametrize("objective", ["contrastive", "arcface", "teacher"])
def test_a_loaders_workers_are_sent_no_weights(
    objective, photo_kit, trained, tmp_path, monkeypatch
):
    """Windows, macOS and Python 3.14 start a worker afresh, and pickle its work to it."""
    options = ["--teacher", trained] if objective == "teacher" else ["--loss", objective]
    command = ["baseline", "train", photo_kit, *TINY, *options, "--steps", 2, "--device", "cpu"]
    plain, loader = run_json(*command, "--out", tmp_path / "plain"), Device.loader

    def through_a_pickle(self, make, keys):
        with (tmp_path / "sent").open("wb") as file:
            NoWeights(file).dump(make)
        return loader(self, pickle.loads((tmp_path / "sent").read_bytes()), keys)

    monkeypatch.setattr(Device, "loader", through_a_pickle)
    assert run_json(*command, "--out", tmp_path / "sent on")["weights"] == plain["weights"]


def test_an_audits_arrays_can_be_sent_to_a_worker():
    images, codes = np.arange(2400).astype(np.uint8).reshape(200, 3, 2, 2), np.arange(200)
    data = Dataset.from_arrays(images, labels=codes % 2, groups=codes // 2 % 2)
    assert np.array_equal(pickle.loads(pickle.dumps(data.images))([5, 1]), images[[5, 1]])


def test_embed_gives_the_caller_its_threads_back(trained, photo_kit):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        fairverify.embed(trained, photo_kit / "images/dev", detector="none")
        with ThreadPoolExecutor() as pool:  # a new thread starts from the process's setting
            assert pool.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
