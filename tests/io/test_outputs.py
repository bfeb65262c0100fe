"""Outputs are whole or absent, wherever they go."""

import os
import shutil
import subprocess
import sys

import pytest

from fairverify import FairverifyError
from fairverify.io.outputs import atomic_file, atomic_folder
from support import DEV, SAMPLE, put, run_cli

BUILD = ["build", DEV / "images.csv", "--pairs", 20_000, "--out"]


@pytest.mark.parametrize("exists", [False, True])
def test_of_two_runs_one_is_refused(exists, tmp_path):
    out = tmp_path / "out"
    if exists:
        (out / "lost+found").mkdir(parents=True)
    with atomic_folder(out) as draft:
        put(draft / "mine", "")
        assert "Another run" in run_cli(*BUILD, out, status=2).stderr
    assert set(os.listdir(out)) - {"lost+found"} == {"mine"} and os.listdir(tmp_path) == ["out"]

    def overtaken():
        with atomic_file(tmp_path / "f") as draft:
            put(draft, "second")
            put(tmp_path / "f", "first")

    with pytest.raises(FairverifyError, match="exists"):
        overtaken()
    assert (tmp_path / "f").read_text() == "first"


def test_what_a_killed_run_left_is_cleared(tmp_path):
    put(tmp_path / ".out.fairverify.part/old/labels.csv", "")
    with atomic_folder(tmp_path / "out") as draft:
        put(draft / "new", "")
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "new"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(put(tmp_path / "real", "old"))
    with atomic_file(tmp_path / "link", force=True) as draft:
        put(draft, "new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"


def test_outputs_are_checked_first(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    put(tmp_path / "file", "")
    for name, message in (
        ("link", "not there"),
        ("link/kit", "not there"),
        ("file/kit", "is a file"),
    ):
        assert message in run_cli(*BUILD, tmp_path / name, status=2).stderr
    both = ["--csv", tmp_path / "x", "--report", tmp_path / "x", "--force"]
    assert "another output" in run_cli("rank", SAMPLE, *both, status=2).stderr


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap makes the mount points")
def test_mount_points(tmp_path):
    def inside(mounts, *words):
        box = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", *[tmp_path / "tmp"] * 2]
        command = [*box, *mounts, sys.executable, "-m", "fairverify", *words]
        variables = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
        return subprocess.run(
            list(map(str, command)), capture_output=True, text=True, env=variables
        )

    for name in ("tmp", "out/lost+found", "small"):
        (tmp_path / name).mkdir(parents=True)
    out, file = tmp_path / "out", put(tmp_path / "entry.zip", "old")
    assert not inside(["--bind", out, out], *BUILD, out).returncode
    assert (out / "competition.yaml").exists()
    assert "read-only" in inside([], *BUILD, tmp_path / "new").stderr
    full = inside(["--size", 300_000, "--tmpfs", tmp_path / "small"], *BUILD, tmp_path / "small")
    assert full.returncode == 2 and "No space left" in full.stderr and "[(" not in full.stderr
    template = ["--template", DEV.parents[1] / "starting_kit/template_dev.csv"]
    assert not inside(
        ["--bind", file, file], "pack", SAMPLE, *template, "--out", file, "--force"
    ).returncode
    assert file.read_bytes().startswith(b"PK") and not os.listdir(tmp_path / "tmp")
