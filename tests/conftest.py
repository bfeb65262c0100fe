import json
import os
import re
import shutil
import tempfile

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.demo.simulate import Verifier
from support import DEV, ROOT, SHARED, TINY, draw_people, put, run_cli

# Each of these could lead a library back into the user's own folders, or to their hub account.
_OWN_PLACES = re.compile(
    r"XDG_\w+_HOME|HF_\w+|HUGGING_?FACE_\w+|TORCH_HOME|MPLCONFIGDIR|IPYTHONDIR|JUPYTER_\w+"
)


def pytest_configure(config):
    """An empty home for each worker, before any test is imported.

    ART writes ~/.art/config.json on import, and two workers that share a home race for it.
    """
    home, patch = tempfile.TemporaryDirectory(prefix="fairverify-home-"), pytest.MonkeyPatch()
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    for name in list(filter(_OWN_PLACES.fullmatch, os.environ)):
        patch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        patch.setenv(name, home.name)
    patch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def cli():
    return run_cli


@pytest.fixture(scope="session")
def photo_kit(tmp_path_factory):
    """A kit with generated images. Tests must not change its public parts."""
    folder = tmp_path_factory.mktemp("photos")
    labels = draw_people(folder / "photos")
    columns = ["--protected", "kind", "--legitimate", "light"]
    run_cli(
        "import",
        "folder",
        folder / "photos",
        "--labels",
        labels,
        *columns,
        "--out",
        folder / "labels",
    )
    options = ["--images", folder / "photos", "--split", "50/25/25", "--reserve", 0, "--seed", 1]
    run_cli("build", folder / "labels/annotations.csv", *options, "--out", folder / "kit")
    return folder / "kit"


@pytest.fixture(scope="session")
def trained(photo_kit):
    """The baseline's default recipe, on a tiny network."""
    run_cli(
        "baseline",
        "run",
        photo_kit,
        *TINY,
        "--steps",
        60,
        "--validate-every",
        30,
        "--keep-baseline",
    )
    return photo_kit / "private/baseline"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared")
    return SHARED


@pytest.fixture
def worked(tmp_path):
    """A copy of the example in docs/metric.md, which the test may change."""
    return shutil.copytree(ROOT / "tests/fixtures/worked", tmp_path / "worked")


@pytest.fixture
def browse():
    """Open a page in headless Chromium, and fail on any error, dialog, request or overflow."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=quiet)

        def visit(path):
            page, events = browser.new_page(), []
            for kind in ("console", "pageerror", "dialog"):
                page.on(kind, lambda event: events.append(event))
            page.on("request", lambda r: r.url == path.as_uri() or events.append(r.url))
            page.goto(path.as_uri())
            for width in (1200, 360):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt)")
            assert (events, page.locator("script").count()) == ([], 0)
            return page

        yield visit
        browser.close()


@pytest.fixture(scope="session")
def voices(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    trials = pd.read_csv(shared / "data/scores/resnetse34v2_H-eval_scores.csv.xz", dtype=str).iloc[
        :, :3
    ]
    trials.columns = ["TEMPLATE_ID1", "TEMPLATE_ID2", "SCORE"]
    images = pd.DataFrame(
        {"TEMPLATE_ID": pd.concat([trials.TEMPLATE_ID1, trials.TEMPLATE_ID2]).unique()}
    )
    images["SUBJECT_ID"] = images.TEMPLATE_ID.str[:7]
    speakers = pd.read_csv(shared / "data/scores/vox1_meta.csv", sep="\t", index_col=0)
    put(folder / "reference/images.csv", images.join(speakers, on="SUBJECT_ID").to_csv(index=False))
    text = trials.to_csv(index=False)
    put(folder / "reference/pairs.csv", text)
    put(folder / "predictions.csv", text)
    put(
        folder / "reference/protocol.json",
        '{"protected": ["Gender"], "legitimate": ["Nationality"]}',
    )
    expected = {
        "accuracy": 0.9970286999710394,
        "bias_positive": 0.0015510601043598868,
        "bias_negative": 0.0007327657722026197,
    }
    put(folder / "expected.json", json.dumps(expected))
    return folder


@pytest.fixture(scope="module")
def reference():
    return fairverify.Reference.load(DEV)


@pytest.fixture(scope="module")
def fair(reference):
    return Verifier().scores(reference.people, 0.0, np.random.RandomState(2))
