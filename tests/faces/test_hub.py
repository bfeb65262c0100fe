"""Models by name, through the hub's real client, against a hub of our own on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from onnx_models import flattener, with_weights_apart
from support import put

MAIN, PINNED = "a" * 40, "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
YUNET, REPOSITORY = "face_detection_yunet_2023mar.onnx", "opencv/face_detection_yunet"
ADDRESS = f"https://huggingface.co/{REPOSITORY}/resolve/{PINNED}/{YUNET}"


class Hub(BaseHTTPRequestHandler):
    """`server.files` maps (repository, revision, file) to the content."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        path, files = self.path.partition("?")[0][1:], self.server.files
        if repository := path.partition("api/models/")[2]:
            names = [{"rfilename": file} for owner, _, file in files if owner == repository]
            body = names and json.dumps({"id": repository, "siblings": names}).encode()
            revision = MAIN
        else:
            repository, _, rest = path.partition("/resolve/")
            revision, _, file = rest.replace("main/", f"{MAIN}/").partition("/")
            body = files.get((repository, revision, file))
        self.send_response(200 if body else 403)
        self.send_header("X-Repo-Commit", revision)
        self.send_header("ETag", f'"{hashlib.sha256(body or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def embed(hub, tmp_path):
    """In a process of its own, since the client reads its address once, on import."""
    flattener(tmp_path / "m.onnx", [1, 3, 32, 32])
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (32, 32), "red").save(tmp_path / "photos/a.png")

    def run(model, *options, status=0, offline=False):
        variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": str(int(offline)),
            "no_proxy": "127.0.0.1",
        }
        words = ["embed", model, "photos", "--out", "e.npz", "--force", "--json", *options]
        done = subprocess.run(
            [sys.executable, "-m", "fairverify", *words],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout) | {"stderr": done.stderr}

    return run


def test_the_default_detector(embed, hub, shared, tmp_path):
    with zipfile.ZipFile(shared / "data/lfw/lfw-deepfunneled.zip") as archive:
        name = min(name for name in archive.namelist() if name.endswith(".jpg"))
        put(tmp_path / "photos/face.jpg", archive.read(name))
    real = (shared / "data/models" / YUNET).read_bytes()
    hub.files = {(REPOSITORY, PINNED, YUNET): real, (REPOSITORY, MAIN, YUNET): b"a later one"}
    first = embed("m.onnx")
    assert first["preprocessing"]["detector"] == "yunet-8f2383e4dd3c"
    assert (first["counts"]["face"], first["no_face"]) == (1, ["a"])

    hub.asked.clear()
    assert embed("m.onnx")["preprocessing"] == first["preprocessing"]
    assert not hub.asked

    (cached,) = (tmp_path / "cache").rglob(f"snapshots/*/{YUNET}")
    cached.resolve().chmod(0o644)
    cached.write_bytes(real[:-1])
    assert "wrong checksum" in embed("m.onnx", status=2, offline=True)["error"]
    assert embed("m.onnx")["preprocessing"] == first["preprocessing"]


def test_without_the_detector_it_says_which_file_to_get(embed, hub):
    for offline, reason in ((True, "Offline"), (False, "it answered 403")):
        error = embed("m.onnx", status=2, offline=offline)["error"]
        assert reason in error and ADDRESS in error and "--detector FILE" in error
    hub.files = {(REPOSITORY, PINNED, YUNET): b"another file"}
    error = embed("m.onnx", status=2)["error"]
    assert "wrong checksum" in error and ADDRESS in error


def test_a_named_model_works_from_the_cache(embed, hub, tmp_path):
    def named(name, **options):
        return embed(name, "--detector", "none", **options)

    assert (
        "https://huggingface.co/someone/faces/tree/main"
        in named("someone/faces", status=2)["error"]
    )
    hub.files = {
        ("someone/faces", MAIN, "README.md"): b"Our model.",
        ("someone/faces", MAIN, "onnx/m.onnx"): (tmp_path / "m.onnx").read_bytes(),
    }
    online = named("someone/faces")
    assert online["preprocessing"]["model"] == "someone/faces" and "cached" not in online["stderr"]
    for litter in ("someone--faces/refs/._main", "another--model/refs/._main"):
        put(tmp_path / f"cache/hub/models--{litter}", b"\x00\x05\xff")
    hub.shutdown()
    hub.server_close()
    cached = named("someone/faces")
    assert cached["preprocessing"] == online["preprocessing"]
    assert "its cached onnx/m.onnx is used" in cached["stderr"]
    by_file = named("someone/faces/onnx/m.onnx")
    assert by_file["preprocessing"]["sha256"] == online["preprocessing"]["sha256"]
    for absent in ("someone/faces/other.onnx", "someone/else"):
        assert "not in the cache" in named(absent, status=2, offline=True)["error"]


def test_several_models_are_not_guessed_among(embed, hub, tmp_path):
    model = (tmp_path / "m.onnx").read_bytes()
    hub.files = {("someone/faces", MAIN, name): model for name in ("a.onnx", "b.onnx")}
    for name in "ab":
        embed(f"someone/faces/{name}.onnx", "--detector", "none")
    for offline in (False, True):
        assert "several models" in embed("someone/faces", status=2, offline=offline)["error"]


def test_weights_in_another_file_come_with_the_model(embed, hub, tmp_path):
    model = with_weights_apart(tmp_path / "m.onnx", seed=0)
    local = embed("m.onnx", "--detector", "none")["preprocessing"]["sha256"]
    hub.files = {("someone/faces", MAIN, "onnx/m.onnx"): model.read_bytes()}
    assert "onnx/weights/all.bin" in embed("someone/faces", "--detector", "none", status=2)["error"]
    weights = (tmp_path / "weights/all.bin").read_bytes()
    hub.files["someone/faces", MAIN, "onnx/weights/all.bin"] = weights
    for offline in (False, True):
        report = embed("someone/faces", "--detector", "none", offline=offline)
        assert report["preprocessing"]["sha256"] == local
