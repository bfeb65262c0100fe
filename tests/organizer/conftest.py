"""An entry to verify, and the command that verifies it."""

import shutil
import subprocess
import sys

import pytest

from support import EXAMPLE, run_cli, run_json


@pytest.fixture(scope="session")
def submission(photo_kit, tmp_path_factory):
    path = tmp_path_factory.mktemp("team") / "predictions.csv"
    inputs = photo_kit / "images/test", photo_kit / "starting_kit/template_test.csv"
    subprocess.run([sys.executable, EXAMPLE / "predict.py", *inputs, path], check=True)
    return path


@pytest.fixture(scope="session")
def final_kit(photo_kit, tmp_path_factory):
    """The same people, with a reserve. Tests must not change it."""
    source, kit = photo_kit.parent, tmp_path_factory.mktemp("final") / "kit"
    options = ["--images", source / "photos", "--split", "60/15/25", "--reserve", 0.4, "--seed", 1]
    run_cli("build", source / "labels/annotations.csv", *options, "--out", kit)
    return kit


@pytest.fixture
def entry(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "entry")


@pytest.fixture
def verify_words(photo_kit, submission, tmp_path):
    phase = [
        "--reference",
        photo_kit / "reference_data/test",
        "--images",
        photo_kit / "images/test",
    ]
    return ["--submission", submission, *phase, "--out", tmp_path / "record"]


@pytest.fixture
def verify(verify_words, entry):
    def run(*options, status=1, source=entry):
        return run_json("verify", source, *verify_words, *options, status=status)

    return run
